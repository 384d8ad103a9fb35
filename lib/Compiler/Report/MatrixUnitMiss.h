//===- MatrixUnitMiss.h - Contractions that run as loops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_REPORT_MATRIXUNITMISS_H
#define QDQ_COMPILER_REPORT_MATRIXUNITMISS_H

#include "mlir/IR/Operation.h"

#include <optional>
#include <string>

namespace qdq {

/// A contraction in a kernel that the target's matrix unit does not compute. On
/// a CPU, the tiles of its matmul schedule stand for that unit.
struct MatrixUnitMiss {
  static std::optional<MatrixUnitMiss> find(mlir::Operation *op,
                                            llvm::StringRef target);

  /// As in `i32 x i32 -> i64`.
  std::string precision;
  std::string reason;
};

} // namespace qdq

#endif // QDQ_COMPILER_REPORT_MATRIXUNITMISS_H
