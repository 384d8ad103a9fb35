//===- RangeAnalysis.h - The range of each float in a graph ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_RANGEANALYSIS_H
#define QDQ_TRANSFORMS_PRECISION_RANGEANALYSIS_H

#include "Transforms/Precision/RealRange.h"

#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace qdq::transforms {

/// The values that the codes of `op` can stand for, if its parameters are
/// constant. The low estimate is that of the channel with the least range.
std::optional<RealRange> getCodedRange(QuantizationOpInterface op);

/// What the quantizers that were stripped said of their values.
using Calibrations = llvm::DenseMap<mlir::Value, RealRange>;

/// Finds the range of each float tensor, and of each float in the body of a
/// generic, in one walk forward from the constants and the dequantizes.
///
/// It computes over the reals, so a cast keeps its operand's range, and a range
/// may pass its type's: that is how an overflow shows. Arguments are unbounded,
/// as are the results of an op that has no rule. It expects the normal form.
class RangeAnalysis {
public:
  explicit RangeAnalysis(mlir::Operation *root,
                         const Calibrations &calibrations = Calibrations());

  RealRange get(mlir::Value value) const;

  /// Whether a step of `op` divides by a norm, as a softmax's last does.
  bool normalizes(mlir::Operation *op) const {
    return normalizers.contains(op);
  }

private:
  void visit(mlir::Operation *op, const Calibrations &calibrations);
  void visitRegions(mlir::Operation *op, const Calibrations &calibrations);
  RealRange joinAll(mlir::ValueRange values) const;
  RealRange inferResult(mlir::OpResult result);
  RealRange inferTensor(mlir::Operation *op);
  RealRange inferDequantize(DequantizeOp op);
  RealRange inferScalar(mlir::Operation *op);
  RealRange inferInteger(mlir::Value value, Signedness signedness);
  void visitGeneric(mlir::linalg::GenericOp op);
  SizeAnalysis &getSizes(mlir::Operation *op);
  double countIterations(mlir::linalg::GenericOp op, unsigned loop);

  llvm::DenseMap<mlir::Value, RealRange> ranges;
  llvm::DenseSet<mlir::Operation *> normalizers;
  llvm::DenseMap<mlir::Operation *, std::unique_ptr<SizeAnalysis>>
      sizesByFunction;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_RANGEANALYSIS_H
