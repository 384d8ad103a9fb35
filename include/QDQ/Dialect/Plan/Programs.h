//===- Programs.h - Branches and loops of a plan --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_PROGRAMS_H
#define QDQ_DIALECT_PLAN_PROGRAMS_H

#include "QDQ/Dialect/Plan/Plan.h"

#include "QDQ/Dialect/Plan/ProgramInterfaces.h.inc"

#define GET_OP_CLASSES
#include "QDQ/Dialect/Plan/ProgramOps.h.inc"

#endif // QDQ_DIALECT_PLAN_PROGRAMS_H
