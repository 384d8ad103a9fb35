//===- IndexWidth.h - Where 32-bit indices are enough ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_BUILDER_INDEXWIDTH_H
#define QDQ_CONVERSION_LINALGTOGPU_BUILDER_INDEXWIDTH_H

#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/IR/BuiltinOps.h"

namespace qdq {

/// Whether 32 bits hold the positions and addresses in a kernel, as 1 or 0.
///
/// A 64-bit copy of each kernel would double the time to compile, for sizes
/// that few runs have. So it is made only where bounds on the symbols allow
/// such sizes. Without bounds this is 1, and `requireNarrowIndices` makes it
/// true.
Extent hasNarrowIndices(plan::KernelOp kernel);

/// Has each function refuse the sizes at which `hasNarrowIndices` would be
/// wrong for a kernel that it dispatches.
void requireNarrowIndices(mlir::ModuleOp module);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_INDEXWIDTH_H
