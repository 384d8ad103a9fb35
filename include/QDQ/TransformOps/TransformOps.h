//===- TransformOps.h - QDQ's ops of the transform dialect ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMOPS_TRANSFORMOPS_H
#define QDQ_TRANSFORMOPS_TRANSFORMOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"
#include "mlir/IR/OpImplementation.h"

#define GET_OP_CLASSES
#include "QDQ/TransformOps/TransformOps.h.inc"

namespace qdq {

/// Adds `transform.qdq.*` and `transform.apply_patterns.qdq.*` to the transform
/// dialect. They need `registerInterfaces` too.
void registerTransformOps(mlir::DialectRegistry &registry);

} // namespace qdq

#endif // QDQ_TRANSFORMOPS_TRANSFORMOPS_H
