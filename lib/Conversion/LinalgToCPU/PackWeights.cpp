//===- PackWeights.cpp - Stores weights in the order that tiles read ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/PackWeights.h"

#include "Analysis/OpSemantics.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

static Value pack(TensorBuilder &builder, Value weights, int64_t columns,
                  int64_t group, int64_t taps = 1) {
  Extents shape = getShape(weights);
  Extent panels = divideCeil(shape[1], columns),
         steps = divideCeil(shape[2], group);
  Extents parts = {steps, group};
  SmallVector<int64_t> order = {0, 1, 3, 2, 4};
  if (taps > 1) {
    parts = {taps, steps / taps, group};
    order = {0, 1, 4, 3, 2, 5};
  }
  Value padded =
      builder.resize(weights, {shape[0], panels * columns, steps * group});
  Value stored = builder.transpose(
      builder.expand(padded, {{shape[0]}, {panels, columns}, parts}), order);
  stored = plan::WeightOp::create(builder, stored, /*packed=*/true);
  // Either order is its own inverse.
  return builder.resize(builder.collapse(builder.transpose(stored, order),
                                         {1, 2, int64_t(parts.size())}),
                        shape);
}

Value qdq::packWeights(TensorBuilder &builder, Value rhs, int64_t columns,
                       int64_t group, int64_t taps, ConstantSizes &constants) {
  auto isCompact = [&](Value value) { return constants.isCompact(value); };
  return builder.sinkElementwise(rhs, isCompact, [&](Value source) {
    return isCompact(source) ? pack(builder, source, columns, group, taps)
                             : source;
  });
}

/// Gives `scales` in 16 bits if that changes none of them, as when they come
/// from a checkpoint in half precision. In f32 they are a fifth of the bytes
/// that a token reads of 4-bit weights in blocks of 32.
static Value narrowScales(TensorBuilder &builder, Value scales) {
  if (!getElementTypeOrSelf(scales).isF32())
    return scales;
  std::optional<Tensor> stored =
      tryEvaluateConstant(skipViews(scales, Indices(3)).first);
  if (!stored)
    return scales;
  for (FloatType type : {builder.getBF16Type(), builder.getF16Type()}) {
    const llvm::fltSemantics &format = type.getFloatSemantics();
    int droppedBits = std::numeric_limits<float>::digits -
                      int(APFloat::semanticsPrecision(format));
    float least = APFloat::getSmallestNormalized(format).convertToFloat();
    float greatest = APFloat::getLargest(format).convertToFloat();
    if (llvm::all_of(stored->getValues<float>(), [&](float scale) {
          return scale == 0 ||
                 (least <= std::abs(scale) && std::abs(scale) <= greatest &&
                  llvm::countr_zero(llvm::bit_cast<uint32_t>(scale)) >=
                      droppedBits);
        }))
      return builder.convert(scales, type);
  }
  return scales;
}

Value qdq::packWeights(TensorBuilder &builder, const ScaledWeights &weights,
                       int64_t columns) {
  ScaledWeights packed = weights;
  packed.scales = narrowScales(builder, weights.scales);
  packed.codes =
      pack(builder, weights.codes, columns, weights.getCodesPerWord());
  return createDequantize(builder, packed, [&](Value parameters) {
    return pack(builder, parameters, columns, /*group=*/1);
  });
}
