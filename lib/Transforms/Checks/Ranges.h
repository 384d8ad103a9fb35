//===- Ranges.h - Bounds on integers and on tensors of them ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_CHECKS_RANGES_H
#define QDQ_TRANSFORMS_CHECKS_RANGES_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

namespace qdq::transforms {

/// Bounds an integer, or every element of a tensor of integers. Upstream's
/// analysis knows `arith`; this one also follows elements through generics and
/// views. For example, an argmax over 10 columns lies in [0, 9].
///
/// It remembers its answers, so no op may be erased while it lives.
class IntegerRanges {
public:
  mlir::ConstantIntRanges get(mlir::Value value);

private:
  mlir::ConstantIntRanges compute(mlir::Value value);
  mlir::ConstantIntRanges computeArgument(mlir::linalg::GenericOp op,
                                          mlir::BlockArgument argument);
  mlir::ConstantIntRanges computeScalar(mlir::InferIntRangeInterface op,
                                        mlir::Value result);
  mlir::ConstantIntRanges getAssuming(mlir::Value value, mlir::Value condition,
                                      bool holds);
  void boundAccumulators(mlir::linalg::GenericOp op);

  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> known;
  unsigned depth = 0;
};

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_CHECKS_RANGES_H
