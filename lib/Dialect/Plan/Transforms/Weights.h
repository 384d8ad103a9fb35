//===- Weights.h - Which constants are worth storing ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_PLAN_TRANSFORMS_WEIGHTS_H
#define QDQ_DIALECT_PLAN_TRANSFORMS_WEIGHTS_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace qdq {

/// Finds the values that depend on constants alone, and the fewest bytes from
/// which a kernel could compute each. It remembers its answers, so it must not
/// be asked after an op that it has seen is erased.
class ConstantSizes {
public:
  bool isConstant(mlir::Value value) { return lookUp(value).has_value(); }

  /// Whether `value` is a constant that is best stored as it is. A splat, a
  /// broadcast or a dequantized weight is not: it is larger than its sources.
  bool isCompact(mlir::Value value);

private:
  struct Size {
    int64_t bytes;
    bool isCompact;
  };

  std::optional<Size> lookUp(mlir::Value value);
  std::optional<Size> measure(mlir::Value value);

  llvm::DenseMap<mlir::Value, std::optional<Size>> sizes;
};

} // namespace qdq

#endif // QDQ_DIALECT_PLAN_TRANSFORMS_WEIGHTS_H
