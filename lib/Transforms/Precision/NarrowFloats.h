//===- NarrowFloats.h - Stores tensors in half precision ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_NARROWFLOATS_H
#define QDQ_TRANSFORMS_PRECISION_NARROWFLOATS_H

#include "Transforms/Precision/RangeAnalysis.h"

#include "QDQ/Transforms/Precision.h"

namespace qdq::transforms {

/// The type that `f16` or `bf16` names. Anything else is an error.
mlir::FailureOr<mlir::FloatType> parsePrecision(mlir::MLIRContext *context,
                                                llvm::StringRef name);

/// Adds the passes that bring a graph to the form that `narrowFloats` needs.
void addNarrowingPrerequisites(mlir::OpPassManager &passes);

/// Stores in `precision` the tensors that are likely to be stored, and the
/// factors of contractions. In f16, it scales each by a power of two so that it
/// fits, and leaves in f32 those for which it cannot.
///
/// If `precision` is null, it does so only for the tensors written in f16.
mlir::LogicalResult narrowFloats(mlir::Operation *root,
                                 mlir::FloatType precision,
                                 const Calibrations &calibrations,
                                 std::vector<WideTensor> *kept);

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_NARROWFLOATS_H
