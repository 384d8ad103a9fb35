//===- CarriedValues.h - Tensors that control flow passes on --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TRANSFORMS_PRECISION_CARRIEDVALUES_H
#define QDQ_TRANSFORMS_PRECISION_CARRIEDVALUES_H

#include "Transforms/Precision/RangeAnalysis.h"

namespace qdq::transforms {

/// Analyzes `root`, once each branch or loop that would carry an overflow in
/// f16 carries f32 instead. Casts on both sides keep the graph as it was, for a
/// `Rescaler` to remove.
RangeAnalysis
analyzeAndWidenCarried(mlir::Operation *root,
                       const Calibrations &calibrations = Calibrations());

} // namespace qdq::transforms

#endif // QDQ_TRANSFORMS_PRECISION_CARRIEDVALUES_H
