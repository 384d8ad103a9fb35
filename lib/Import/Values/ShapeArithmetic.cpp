//===- ShapeArithmetic.cpp - Scalar ops on symbolic sizes -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Values/ShapeArithmetic.h"

#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <numeric>

using namespace mlir;

namespace qdq::importer {

using Scalar = SymbolicScalar;

/// The largest denominator, and the largest factor of a float. Times any likely
/// size, such a number is exact in f32.
constexpr int64_t kMaxFloatFactor = 1 << 10;

/// Turns a constant into a fraction.
static std::optional<Scalar> toFraction(const Scalar &scalar) {
  if (!scalar.constant)
    return scalar;
  if (auto integer = dyn_cast<IntegerAttr>(scalar.constant)) {
    APInt bits = integer.getValue();
    return Scalar{{},
                  bits.getBitWidth() == 1 ? bits.getBoolValue()
                                          : bits.getSExtValue()};
  }
  double number = cast<FloatAttr>(scalar.constant).getValueAsDouble();
  for (int64_t denominator = 1; denominator <= kMaxFloatFactor;
       denominator *= 2, number *= 2)
    if (number == std::trunc(number) && std::abs(number) <= 0x1p24)
      return Scalar{{}, int64_t(number), denominator};
  return std::nullopt;
}

std::optional<Extent> SymbolicScalar::toExtent() const {
  std::optional<Scalar> fraction = datum ? std::nullopt : toFraction(*this);
  if (!fraction || fraction->denominator == 1)
    return fraction ? std::optional(fraction->numerator) : std::nullopt;
  return divideExactly(fraction->numerator, fraction->denominator);
}

static std::optional<Scalar> foldConstants(Operation *op,
                                           ArrayRef<Scalar> operands) {
  // A folder may rewrite its op.
  OwningOpRef<Operation *> copy = op->clone();
  auto constants =
      llvm::map_to_vector(operands, [](const Scalar &scalar) -> Attribute {
        return scalar.constant;
      });
  SmallVector<OpFoldResult> results;
  // It looks at the operands' producers first, so give it none.
  Block arguments;
  for (OpOperand &operand : copy.get()->getOpOperands())
    operand.set(arguments.addArgument(operand.get().getType(), op->getLoc()));
  bool isFolded =
      succeeded(copy.get()->fold(constants, results)) && results.size() == 1;
  copy = nullptr;
  if (!isFolded)
    return std::nullopt;
  if (auto operand = dyn_cast<Value>(results[0]))
    return operands[cast<BlockArgument>(operand).getArgNumber()];
  if (!isa<IntegerAttr, FloatAttr>(cast<Attribute>(results[0])))
    return std::nullopt;
  return Scalar{cast<TypedAttr>(cast<Attribute>(results[0]))};
}

/// A truth is a size of 0 or 1, so a comparison that the bounds do not decide
/// still has a value.
static std::optional<Extent> compare(arith::CmpIPredicate test, Extent lhs,
                                     Extent rhs) {
  using Test = arith::CmpIPredicate;
  // No size comes near these, and the difference must not overflow.
  for (Extent *side : {&lhs, &rhs})
    if (side->isNumber())
      *side =
          std::clamp(side->getNumber(), -(int64_t(1) << 47), int64_t(1) << 47);
  Extent atMost = indicateAtMost(lhs, rhs), atLeast = indicateAtMost(rhs, lhs);
  switch (test) {
  case Test::eq:
    return minimum(atMost, atLeast);
  case Test::ne:
    return 1 - minimum(atMost, atLeast);
  case Test::sle:
    return atMost;
  case Test::slt:
    return 1 - atLeast;
  case Test::sge:
    return atLeast;
  case Test::sgt:
    return 1 - atMost;
  default:
    return std::nullopt;
  }
}

static std::optional<Extent> evaluateIntegerOp(Operation *op,
                                               ArrayRef<Extent> e) {
  using namespace arith;
  Type type = op->getResult(0).getType();
  if (auto comparison = dyn_cast<CmpIOp>(op))
    return compare(comparison.getPredicate(), e[0], e[1]);
  if (type.isInteger(1)) {
    if (isa<AndIOp, MinUIOp>(op))
      return minimum(e[0], e[1]);
    if (isa<OrIOp, MaxUIOp>(op))
      return maximum(e[0], e[1]);
    if (isa<XOrIOp>(op))
      return maximum(e[0], e[1]) - minimum(e[0], e[1]);
    if (!isa<SelectOp>(op))
      return std::nullopt;
  } else if (!type.isIndex() && type.getIntOrFloatBitWidth() < 32) {
    return std::nullopt;
  }
  // An exporter's "no limit".
  if (isa<MinSIOp>(op) && (e[0] == INT64_MAX || e[1] == INT64_MAX))
    return e[e[0] == INT64_MAX];
  if (!llvm::all_of(e, isManageable))
    return std::nullopt;
  if (isa<SelectOp>(op)) {

    std::optional<Extent> change = multiplyChecked(e[0], e[1] - e[2]);
    return change ? e[2] + *change : change;
  }
  if (isa<ExtSIOp, TruncIOp>(op) || (isa<ExtUIOp>(op) && isNonNegative(e[0])))
    return e[0];
  return applyToExtents(op, e);
}

/// Floats round, so a fraction stands for one only where it is exact, or is
/// about to become a whole number: `floor(n / 3.0)`, but not `n / 3.0 * 3.0`.
static std::optional<Scalar> evaluateFloatOp(Operation *op,
                                             ArrayRef<Scalar> e) {
  using namespace arith;
  if (!llvm::all_of(e,
                    [](const Scalar &x) { return isManageable(x.numerator); }))
    return std::nullopt;
  Type type = op->getResult(0).getType();
  if (type.getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  const Scalar &a = e.front(), &b = e.back();
  if (isa<math::FloorOp>(op) ||
      (isa<FPToSIOp>(op) && (a.denominator == 1 || isNonNegative(a.numerator))))
    return Scalar{{}, a.numerator / a.denominator};
  if (isa<math::CeilOp>(op))
    return Scalar{{}, divideCeil(a.numerator, a.denominator)};
  if (!llvm::isPowerOf2_64(a.denominator) ||
      !llvm::isPowerOf2_64(b.denominator))
    return std::nullopt;

  Extent left = a.numerator * b.denominator,
         right = b.numerator * a.denominator;
  int64_t common = a.denominator * b.denominator;
  if (isa<SIToFPOp, ExtFOp, TruncFOp>(op))
    return a;
  if (isa<AddFOp, SubFOp>(op))
    return Scalar{{}, isa<AddFOp>(op) ? left + right : left - right, common};
  if (isa<MinimumFOp, MaximumFOp>(op))
    return Scalar{{},
                  isa<MinimumFOp>(op) ? minimum(left, right)
                                      : maximum(left, right),
                  common};
  if (isa<DivFOp>(op) && right.isNumber() && right.getNumber() > 0)
    return Scalar{{}, left, right.getNumber()};
  if (isa<DivFOp>(op))
    if (std::optional<Extent> quotient = divideExactly(left, right);
        quotient && right != 0)
      return Scalar{{}, *quotient};
  if (isa<MulFOp>(op) && std::max(a.numerator.getDivisor(),
                                  b.numerator.getDivisor()) <= kMaxFloatFactor)
    if (std::optional<Extent> product =
            multiplyChecked(a.numerator, b.numerator))
      return Scalar{{}, *product, common};
  return std::nullopt;
}

static std::optional<Scalar> evaluateWithData(Operation *op,
                                              ArrayRef<Scalar> e) {
  const Scalar &a = e.front(), &b = e.back();
  if (op->getResult(0).getType().isInteger(64) && isa<arith::ExtSIOp>(op))
    return a;
  if (!isa<arith::AddIOp, arith::SubIOp>(op) ||
      op->getResult(0).getType().getIntOrFloatBitWidth() < 32 ||
      !isManageable(a.numerator) || !isManageable(b.numerator))
    return std::nullopt;
  if (isa<arith::AddIOp>(op) && !(a.datum && b.datum))
    return Scalar{
        {}, a.numerator + b.numerator, 1, a.datum ? a.datum : b.datum};
  if (isa<arith::SubIOp>(op) && !b.datum)
    return Scalar{{}, a.numerator - b.numerator, 1, a.datum};
  if (isa<arith::SubIOp>(op) && a.datum == b.datum && a.datum->first)
    return Scalar{{}, a.numerator - b.numerator};
  return std::nullopt;
}

std::optional<Scalar> evaluateScalarOp(Operation *op,
                                       ArrayRef<Scalar> operands) {
  if (isa<arith::SelectOp>(op) && operands[0].constant)
    return operands[cast<IntegerAttr>(operands[0].constant).getValue().isOne()
                        ? 1
                        : 2];
  if (llvm::all_of(operands, [](const Scalar &x) { return bool(x.constant); }))
    return foldConstants(op, operands);

  SmallVector<Scalar> fractions;
  for (const Scalar &operand : operands) {
    std::optional<Scalar> fraction = toFraction(operand);
    if (!fraction)
      return std::nullopt;
    fractions.push_back(*fraction);
  }
  Type type = op->getResult(0).getType();
  std::optional<Scalar> result;
  if (llvm::any_of(operands, [](const Scalar &x) { return bool(x.datum); }))
    result = type.isIndex() ? std::nullopt : evaluateWithData(op, fractions);
  else if (isa<FloatType>(type) || isa<FloatType>(op->getOperand(0).getType()))
    result = evaluateFloatOp(op, fractions);
  else if (std::optional<Extent> whole = evaluateIntegerOp(
               op,
               llvm::map_to_vector(fractions, std::mem_fn(&Scalar::numerator))))
    result = Scalar{{}, *whole};
  if (!result || !isManageable(result->numerator))
    return std::nullopt;

  int64_t common =
      std::gcd(result->numerator.getDivisor(), result->denominator);
  result->numerator = result->numerator / common;
  result->denominator /= common;
  if (result->denominator > kMaxFloatFactor)
    return std::nullopt;
  if (result->datum || !result->numerator.isNumber())
    return result;
  int64_t number = result->numerator.getNumber();
  if (isa<FloatType>(type))
    return Scalar{
        FloatAttr::get(type, double(number) / double(result->denominator))};
  return Scalar{IntegerAttr::get(
      type,
      APInt(64, number, /*isSigned=*/true)
          .sextOrTrunc(type.isIndex() ? 64 : type.getIntOrFloatBitWidth()))};
}

} // namespace qdq::importer
