//===- ShortenQuantize.cpp - Quantizes without dividing or converting -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/QuantizeMatcher.h"
#include "QDQ/Dialect/Plan/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_SHORTENQUANTIZEPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// Preparing a divisor costs as much as this many divisions save.
constexpr int64_t kMinDivisions = 4;

namespace {
/// x / scale = (x * power) / mantissa, where `power` is a power of two that
/// keeps the steps of the division far from overflow and underflow.
struct Divisor {
  Value power, mantissa, reciprocal;
};

class Shortener : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  void shorten(arith::TruncIOp op, const Quantize &quantize);

private:
  Value constant(Value like, float value) {
    return createScalarOrSplatConstant(*this, getLoc(), like.getType(),
                                       APFloat(value));
  }
  Value add(Value lhs, float rhs) {
    return arith::AddFOp::create(*this, lhs, constant(lhs, rhs));
  }
  Value clamp(Value value, float low, float high) {
    value = arith::MaxNumFOp::create(*this, value, constant(value, low));
    return arith::MinNumFOp::create(*this, value, constant(value, high));
  }
  Value getBits(Value value) {
    return arith::BitcastOp::create(*this, cloneToI32(value.getType()), value);
  }
  Type cloneToI32(Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector ? Type(vector.clone(getI32Type())) : getI32Type();
  }

  Value divide(Value dividend, Value divisor, Value reciprocal);
  Divisor prepare(Value scale);
  Value roundWithConstants(const Quantize &quantize);
  Value shortenQuotient(Value real);

  DenseMap<Value, Divisor> divisors;
};

struct ShortenQuantizePass
    : qdq::impl::ShortenQuantizePassBase<ShortenQuantizePass> {
  void runOnOperation() override;
};
} // namespace

/// The correctly rounded quotient, given the correctly rounded reciprocal and
/// no overflow or underflow (Brisebarre, Muller and Raina, 2004).
Value Shortener::divide(Value dividend, Value divisor, Value reciprocal) {
  Value estimate = arith::MulFOp::create(*this, dividend, reciprocal);
  Value residue = math::FmaOp::create(
      *this, estimate, createOrFold<arith::NegFOp>(divisor), dividend);
  return math::FmaOp::create(*this, residue, reciprocal, estimate);
}

Divisor Shortener::prepare(Value scale) {
  if (auto known = divisors.find(scale); known != divisors.end())
    return known->second;
  InsertionGuard guard(*this);
  setInsertionPointAfterValue(scale);
  auto exponent = [&](int64_t biased) {
    return createScalarOrSplatConstant(
        *this, getLoc(), cloneToI32(scale.getType()), biased << 23);
  };
  Value bits = arith::AndIOp::create(*this, getBits(scale), exponent(255));
  bits = arith::MinUIOp::create(*this, bits, exponent(253));
  bits = arith::SubIOp::create(*this, exponent(254), bits);
  Value power = math::CopySignOp::create(
      *this, arith::BitcastOp::create(*this, scale.getType(), bits), scale);
  Value mantissa = arith::MulFOp::create(*this, scale, power);
  Value one = constant(scale, 1);
  Value reciprocal = arith::DivFOp::create(*this, one, mantissa);

  // Dividing by zero, infinity or NaN is multiplying by its reciprocal.
  Value product = arith::MulFOp::create(*this, mantissa, reciprocal);
  Value isOrdinary =
      arith::CmpFOp::create(*this, arith::CmpFPredicate::ORD, product, product);
  Value inverse = arith::MulFOp::create(*this, power, reciprocal);
  return divisors[scale] = {
             arith::SelectOp::create(*this, isOrdinary, power, inverse),
             arith::SelectOp::create(*this, isOrdinary, mantissa, one),
             arith::SelectOp::create(*this, isOrdinary, reciprocal, one)};
}

/// With a constant scale and zero point the dividend can be clamped instead of
/// the code, since every step between them is monotonic.
Value Shortener::roundWithConstants(const Quantize &quantize) {
  auto division = quantize.real.getDefiningOp<arith::DivFOp>();
  std::optional<float> scale =
      getFloatConstant(division ? division.getRhs() : nullptr);
  std::optional<float> zeroPoint =
      quantize.zeroPoint ? getFloatConstant(quantize.zeroPoint) : 0.0F;
  if (!scale || !zeroPoint || !(*scale > 0x1p-60F && *scale < 0x1p60F))
    return {};

  Value value = clamp(division.getLhs(), (quantize.low - *zeroPoint) * *scale,
                      (quantize.high - *zeroPoint) * *scale);
  value = divide(value, division.getRhs(), constant(value, 1 / *scale));
  // An odd zero point would change which way a tie goes.
  if (std::fmod(*zeroPoint, 2) == 0)
    return add(value, kRounder + *zeroPoint);
  return add(add(value, kRounder), *zeroPoint);
}

/// Gives a value that rounds and saturates as `real` does.
Value Shortener::shortenQuotient(Value real) {
  auto division = real.getDefiningOp<arith::DivFOp>();
  if (!division)
    return real;
  Value scale = skipBroadcast(division.getRhs());
  int64_t uses = division.getRhs().getNumUses();
  auto vector = dyn_cast<VectorType>(real.getType());
  if (vector && scale.getType() != vector)
    uses *= vector.getNumElements();
  if (uses < kMinDivisions)
    return real;

  Divisor divisor = prepare(scale);
  auto splat = [&](Value value) {
    return vector ? createOrFold<vector::BroadcastOp>(vector, value) : value;
  };
  // The mantissa is below 4, so what this clamps would saturate anyway.
  constexpr float kLimit = 16 * kMaxCode;
  Value dividend =
      arith::MulFOp::create(*this, division.getLhs(), splat(divisor.power));
  return divide(clamp(dividend, -kLimit, kLimit), splat(divisor.mantissa),
                splat(divisor.reciprocal));
}

void Shortener::shorten(arith::TruncIOp op, const Quantize &quantize) {
  setInsertionPoint(op);
  Value rounded = roundWithConstants(quantize);
  if (!rounded) {
    rounded = add(shortenQuotient(quantize.real), kRounder);
    if (quantize.zeroPoint)
      rounded = arith::AddFOp::create(*this, rounded, quantize.zeroPoint);
    rounded = clamp(rounded, kRounder + quantize.low, kRounder + quantize.high);
  }
  op.getInMutable().set(getBits(rounded));

  // A dequantize in the same kernel needs no conversion either.
  float codes = std::ldexp(
      1.0F, getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth());
  for (Operation *user : op->getUsers()) {
    float lowest = isa<arith::SIToFPOp>(user) ? -codes / 2 : 0;
    if (isa<arith::SIToFPOp, arith::UIToFPOp>(user) &&
        user->getResult(0).getType() == rounded.getType() &&
        quantize.low >= lowest && quantize.high < lowest + codes)
      user->getResult(0).replaceAllUsesWith(add(rounded, -kRounder));
  }
}

void ShortenQuantizePass::runOnOperation() {
  Shortener shortener(UnknownLoc::get(&getContext()), &getContext());
  getOperation()->walk([&](arith::TruncIOp op) {
    if (std::optional<Quantize> quantize = Quantize::match(op))
      shortener.shorten(op, *quantize);
  });
}
