//===- Precision.h - Keeps values within half precision -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_H
#define QDQ_TRANSFORMS_PRECISION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

#include <string>
#include <vector>

namespace qdq {

/// A tensor that is held in f32 where half precision was written or asked for.
struct WideTensor {
  mlir::Location location;
  llvm::StringRef reason;
  /// The greatest magnitude that its values may have; infinite if unknown.
  double magnitude;

  /// The reason, and the magnitude if it is known.
  std::string describe() const;
};

/// The passes and the pipeline of Passes.h, which also add each such tensor to
/// `kept`. Run them on a module, since they do not lock it.
std::unique_ptr<mlir::Pass>
createWidenOverflowsPass(std::vector<WideTensor> &kept);
std::unique_ptr<mlir::Pass>
createNarrowFloatsPass(std::vector<WideTensor> &kept);
std::unique_ptr<mlir::Pass> createStripPass(std::vector<WideTensor> &kept);
void buildReportingOptimizePipeline(mlir::OpPassManager &manager,
                                    std::vector<WideTensor> &kept);

/// Makes `function`, which is in the normal form, compute in f32 what it did in
/// f16. Gives a `tensor<f32>` for each f16 tensor that may overflow, in order
/// and with its location, that holds its greatest finite magnitude.
llvm::SmallVector<mlir::Value> measureHalfTensors(mlir::func::FuncOp function);

} // namespace qdq

#endif // QDQ_TRANSFORMS_PRECISION_H
