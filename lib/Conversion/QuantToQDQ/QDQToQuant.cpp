//===- QDQToQuant.cpp - Converts qdq to the quant dialect -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"

#include "QDQ/Dialect/QDQ/Numerics.h"

#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/PatternMatch.h"

#include <cmath>

namespace qdq {
#define GEN_PASS_DEF_CONVERTQDQTOQUANTPASS
#include "QDQ/Conversion/QuantToQDQ/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static InFlightDiagnostic refuse(Operation *op) {
  return op->emitOpError("has no form in the quant dialect: ");
}

static FailureOr<quant::QuantizedType>
getSubChannelType(QuantizationOpInterface op, unsigned flags, Interval codes,
                  ArrayRef<double> scales, ArrayRef<int64_t> zeroPoints) {
  Parameters parameters = op.getParameters();
  RankedTensorType dataType = op.getInput().getType();
  if (!dataType.hasStaticShape() || dataType.getNumElements() == 0)
    return refuse(op) << "expected blocks of a static shape that is not empty, "
                         "but got "
                      << dataType;
  int64_t size = dataType.getDimSize(*parameters.axis);
  SmallVector<int64_t> blockSizes(dataType.getRank(), 1);
  int64_t blockSize = blockSizes[*parameters.axis] =
      std::min(*parameters.blockSize, size);
  if (size % blockSize != 0)
    return refuse(op) << "expected a whole number of blocks of " << blockSize
                      << ", but got " << size << " elements";

  FloatType real = op.getRealType();
  Type storage = op.getStorageType();
  auto type = cast<ShapedType>(parameters.scale.getType());
  auto scaleAttr = DenseElementsAttr::get(
      type.clone(real), llvm::map_to_vector(scales, [&](double scale) {
        return FloatAttr::get(real, scale).getValue();
      }));
  auto zeroPointAttr = DenseElementsAttr::get(
      type.clone(storage), llvm::map_to_vector(zeroPoints, [&](int64_t code) {
        return APInt(storage.getIntOrFloatBitWidth(), code, code < 0);
      }));
  return quant::UniformQuantizedSubChannelType::get(
      flags, storage, real, scaleAttr, zeroPointAttr,
      llvm::to_vector(llvm::seq<int32_t>(dataType.getRank())), blockSizes,
      codes.low, codes.high);
}

static FailureOr<quant::QuantizedType>
getQuantizedType(QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  Type storage = op.getStorageType();
  FloatType real = op.getRealType();
  if (!storage.isInteger())
    return refuse(op) << "expected integer storage, but got " << storage;
  std::optional<std::vector<double>> scales =
      getConstantValues(parameters.scale);
  std::optional<std::vector<double>> offsets;
  if (scales)
    offsets = parameters.zeroPoint ? getConstantValues(parameters.zeroPoint,
                                                       parameters.signedness)
                                   : std::vector<double>(scales->size());
  if (!offsets)
    return refuse(op) << "expected a constant "
                      << (scales ? "zero point" : "scale")
                      << ", but got one that is known only at run time";
  if (scales->empty())
    return refuse(op) << "expected at least one scale, but got none";
  for (double scale : *scales)
    if (scale <= 0 || !std::isfinite(scale) ||
        FloatAttr::get(real, scale).getValueAsDouble() != scale)
      return refuse(op) << "expected the scale to be a positive " << real
                        << ", but got " << scale;

  unsigned flags = parameters.signedness == Signedness::Signed
                       ? quant::QuantizationFlags::Signed
                       : 0;
  Interval codes = getCodeRange(storage, parameters.signedness);
  auto zeroPoints = llvm::to_vector_of<int64_t>(*offsets);
  if (parameters.isPerTensor())
    return quant::UniformQuantizedType::get(flags, storage, real,
                                            scales->front(), zeroPoints.front(),
                                            codes.low, codes.high);
  if (parameters.isPerAxis())
    return quant::UniformQuantizedPerAxisType::get(
        flags, storage, real, *scales, zeroPoints, *parameters.axis, codes.low,
        codes.high);
  return getSubChannelType(op, flags, codes, *scales, zeroPoints);
}

static LogicalResult convert(QuantizationOpInterface op) {
  FailureOr<quant::QuantizedType> element = getQuantizedType(op);
  if (failed(element))
    return failure();
  IRRewriter rewriter(op);
  Type type = op.getInput().getType().clone(*element);
  Type resultType = op->getResult(0).getType();
  if (isa<QuantizeOp>(op))
    rewriter.replaceOpWithNewOp<quant::StorageCastOp>(
        op, resultType,
        quant::QuantizeCastOp::create(rewriter, op.getLoc(), type,
                                      op.getInput()));
  else
    rewriter.replaceOpWithNewOp<quant::DequantizeCastOp>(
        op, resultType,
        quant::StorageCastOp::create(rewriter, op.getLoc(), type,
                                     op.getInput()));
  return success();
}

namespace {
struct ConvertQDQToQuant final
    : qdq::impl::ConvertQDQToQuantPassBase<ConvertQDQToQuant> {
  void runOnOperation() override {
    // Users first, so that a scale that is itself dequantized is still
    // constant.
    SmallVector<QuantizationOpInterface> ops;
    getOperation()->walk(
        [&](QuantizationOpInterface op) { ops.push_back(op); });
    for (QuantizationOpInterface op : llvm::reverse(ops))
      if (failed(convert(op)))
        signalPassFailure();
  }
};
} // namespace
