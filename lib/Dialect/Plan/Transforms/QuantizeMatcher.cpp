//===- QuantizeMatcher.cpp - Recognizes a quantize in an emitted kernel ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/QuantizeMatcher.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

std::optional<float> qdq::getFloatConstant(Value value) {
  APFloat constant(0.0F);
  if (!value || !matchPattern(value, m_ConstantFloat(&constant)))
    return std::nullopt;
  return constant.convertToFloat();
}

Value qdq::skipBroadcast(Value value) {
  auto broadcast = value.getDefiningOp<vector::BroadcastOp>();
  return broadcast ? broadcast.getSource() : value;
}

static bool isCode(Value value) {
  if (std::optional<float> constant = getFloatConstant(value))
    return std::abs(*constant) <= kMaxCode && std::rint(*constant) == *constant;
  Operation *op = skipBroadcast(value).getDefiningOp();
  return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(op) &&
         getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() <= 16;
}

std::optional<Quantize> Quantize::match(arith::TruncIOp op) {
  auto cast = op.getIn().getDefiningOp<arith::FPToSIOp>();
  auto min = cast ? cast.getIn().getDefiningOp<arith::MinNumFOp>() : nullptr;
  auto max = min ? min.getLhs().getDefiningOp<arith::MaxNumFOp>() : nullptr;
  if (!max || !getElementTypeOrSelf(max.getType()).isF32() ||
      getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth() > 16)
    return std::nullopt;
  std::optional<float> low = getFloatConstant(max.getRhs());
  std::optional<float> high = getFloatConstant(min.getRhs());
  if (!low || !high || !isCode(max.getRhs()) || !isCode(min.getRhs()))
    return std::nullopt;

  Value rounded = max.getLhs(), zeroPoint;
  if (auto sum = rounded.getDefiningOp<arith::AddFOp>())
    std::tie(rounded, zeroPoint) = std::pair(sum.getLhs(), sum.getRhs());
  auto round = rounded.getDefiningOp<math::RoundEvenOp>();
  if (!round || (zeroPoint && !isCode(zeroPoint)))
    return std::nullopt;
  return Quantize{round.getOperand(), zeroPoint, *low, *high};
}
