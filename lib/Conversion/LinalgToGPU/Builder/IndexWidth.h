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

/// Decides which kernels of a module get a copy with 64-bit indices.
///
/// Any kernel that may need one gets it, but for one case. Copies of matmuls
/// would add a third to the time to compile, for sizes that few runs have. So
/// in a module with a matmul, symbols without bounds are taken to keep each
/// tensor below 2^31 bytes and elements.
class IndexWidths {
public:
  explicit IndexWidths(mlir::ModuleOp module);

  /// Whether 32 bits hold the positions and addresses in a kernel, as 1 or 0.
  Extent isNarrow(plan::KernelOp kernel) const;
  /// Has each function refuse the sizes at which `isNarrow` would be wrong for
  /// a kernel that it dispatches.
  void requireNarrow(mlir::ModuleOp module) const;

private:
  bool hasMatmul;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_BUILDER_INDEXWIDTH_H
