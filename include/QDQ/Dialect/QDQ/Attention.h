//===- Attention.h - Attention as one op ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_ATTENTION_H
#define QDQ_DIALECT_QDQ_ATTENTION_H

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/AttentionOps.h.inc"

#endif // QDQ_DIALECT_QDQ_ATTENTION_H
