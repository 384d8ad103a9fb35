//===- Chain.h - Kernels whose stages hand rows on through LDS ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_CHAIN_H
#define QDQ_CONVERSION_LINALGTOGPU_CHAIN_H

#include "Codegen/Kernel.h"

namespace qdq {

/// The attribute on an op whose result is a stage of a chain.
constexpr llvm::StringLiteral kStageAttrName = "plan.stage";

/// Follows the ops of a stage from its root to arguments and earlier stages.
Group analyzeStage(IndexSpace &space, mlir::Value root);

/// The stages of a kernel, each a tensor of `batch * rows` rows. A row depends
/// on no other row of an earlier stage, so a workgroup can take a strip of rows
/// through them all.
struct Chain {
  /// Gives nothing unless the marked stages of `kernel` are such.
  static std::optional<Chain> analyze(plan::KernelOp kernel);

  int64_t getRowLength(mlir::Value stage) const {
    return getNumElements(stage) / (batch * rows);
  }
  /// The elements from one row to the next in LDS.
  int64_t getPitch(mlir::Value stage) const;
  int64_t getLDSBytes(mlir::Value stage, int64_t stripRows) const;
  /// For all stages but the last, which goes to global memory.
  int64_t getLDSBytes(int64_t stripRows) const;

  llvm::SmallVector<mlir::Value> stages;
  int64_t batch, rows;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_CHAIN_H
