//===- AlikeValues.h - Finds values that are computed alike ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_VALUES_ALIKEVALUES_H
#define QDQ_IMPORT_VALUES_ALIKEVALUES_H

#include "mlir/IR/Value.h"
#include "llvm/ADT/DenseMap.h"

namespace qdq::importer {

/// Numbers values as CSE would, but leaves the IR as it is. Exporters repeat
/// themselves: two `NonZero(x > 0)` then have one count, and not two that only
/// a run shows to be equal.
///
/// All questions together take linear time.
class AlikeValues {
public:
  /// The same value for all that the same ops compute from the same operands.
  /// It is only a key, since it need not dominate `value`.
  mlir::Value getLeader(mlir::Value value);

private:
  mlir::Value lookUp(mlir::Value value) const;
  bool areAlike(mlir::Operation *a, mlir::Operation *b) const;
  mlir::Operation *findLeader(mlir::Operation *op,
                              llvm::ArrayRef<mlir::Value> inputs);

  llvm::DenseMap<mlir::Operation *, mlir::Operation *> leaders;
  llvm::DenseMap<llvm::hash_code, llvm::SmallVector<mlir::Operation *, 1>>
      leadersByHash;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_VALUES_ALIKEVALUES_H
