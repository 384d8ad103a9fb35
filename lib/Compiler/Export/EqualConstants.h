//===- EqualConstants.h - Weights that programs share ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_EXPORT_EQUALCONSTANTS_H
#define QDQ_COMPILER_EXPORT_EQUALCONSTANTS_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseMap.h"

#include <unordered_map>

namespace qdq {

/// Finds the constants that different functions compute in the same way. Each
/// branch of a plan has its own ops for a weight, and a bundle holds it once.
class EqualConstants {
public:
  /// Looks at the ops of one more function.
  void add(mlir::Block &body);
  /// The first value that was seen to equal `value`.
  mlir::Value getLeader(mlir::Value value) const {
    return leaders.lookup_or(value, value);
  }

private:
  bool areEqual(mlir::Operation *lhs, mlir::Operation *rhs) const;

  llvm::DenseMap<mlir::Value, mlir::Value> leaders;
  std::unordered_multimap<size_t, mlir::Operation *> byHash;
};

} // namespace qdq

#endif // QDQ_COMPILER_EXPORT_EQUALCONSTANTS_H
