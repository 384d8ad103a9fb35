//===- ExpandNarrowFloats.cpp - 8- and 4-bit floats as bits ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/FloatFormat.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

#include <cmath>

namespace qdq {
#define GEN_PASS_DEF_EXPANDNARROWFLOATSPASS
#include "QDQ/Conversion/QDQToLinalg/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using Predicate = arith::CmpIPredicate;

static bool isNarrow(Type type) {
  return isa<Float4E2M1FNType, Float8E4M3FNType, Float8E4M3FNUZType,
             Float8E5M2Type, Float8E5M2FNUZType, Float8E8M0FNUType>(type);
}

namespace {
/// Converts scalars or vectors between a narrow float and a wide one, f32 or
/// f64, in integers of the wide one's size.
class Converter {
public:
  Converter(OpBuilder &builder, Location loc, Type shape, FloatType wideType)
      : builder(builder), loc(loc), vectorType(dyn_cast<VectorType>(shape)),
        wideType(wideType), width(wideType.getWidth()),
        mantissaBits(wideType.getFPMantissaWidth() - 1),
        bias(APFloat::semanticsMaxExponent(wideType.getFloatSemantics())) {}

  /// Converts any float to the wide type, exactly.
  Value widen(Value value) {
    auto type = cast<FloatType>(getElementTypeOrSelf(value));
    if (isNarrow(type))
      return decode(value, FloatFormat(type.getFloatSemantics()));
    return type == wideType ? value : convert<arith::ExtFOp>(value, wideType);
  }

  /// Rounds a value of the wide type to any float that is no wider.
  Value narrow(Value value, FloatType type) {
    if (isNarrow(type))
      return convert<arith::BitcastOp>(
          encode(value, FloatFormat(type.getFloatSemantics())), type);
    return type == wideType ? value : convert<arith::TruncFOp>(value, type);
  }

private:
  Value decode(Value value, const FloatFormat &format);
  Value encode(Value value, const FloatFormat &format);
  Value roundMagnitude(Value magnitude, const FloatFormat &format);

  Type withShape(Type type) {
    return vectorType ? vectorType.clone(type) : type;
  }
  template <typename Op>
  Value convert(Value value, Type type) {
    return Op::create(builder, loc, withShape(type), value);
  }
  Value constant(TypedAttr value) {
    if (vectorType)
      value = DenseElementsAttr::get(vectorType.clone(value.getType()), value);
    return arith::ConstantOp::create(builder, loc, value);
  }
  Value integer(uint64_t value) {
    return constant(builder.getIntegerAttr(builder.getIntegerType(width),
                                           APInt(width, value)));
  }
  Value real(double value) {
    return constant(builder.getFloatAttr(wideType, value));
  }
  template <typename Op>
  Value apply(Value lhs, Value rhs) {
    return Op::create(builder, loc, lhs, rhs);
  }
  template <typename Op>
  Value apply(Value lhs, uint64_t rhs) {
    return apply<Op>(lhs, integer(rhs));
  }
  Value compare(Value lhs, Predicate predicate, uint64_t rhs) {
    return arith::CmpIOp::create(builder, loc, predicate, lhs, integer(rhs));
  }
  Value select(Value condition, Value onTrue, Value onFalse) {
    return arith::SelectOp::create(builder, loc, condition, onTrue, onFalse);
  }
  Value asBits(Value value) {
    return convert<arith::BitcastOp>(value, builder.getIntegerType(width));
  }
  Value asFloat(Value bits) {
    return convert<arith::BitcastOp>(bits, wideType);
  }
  /// The wide encoding of `value`.
  uint64_t getBits(double value) {
    return width == 64 ? llvm::bit_cast<uint64_t>(value)
                       : llvm::bit_cast<uint32_t>(float(value));
  }

  OpBuilder &builder;
  Location loc;
  VectorType vectorType;
  FloatType wideType;
  unsigned width;
  unsigned mantissaBits;
  int bias;
};
} // namespace

Value Converter::decode(Value value, const FloatFormat &format) {
  Value code = convert<arith::ExtUIOp>(
      convert<arith::BitcastOp>(value, builder.getIntegerType(format.width)),
      builder.getIntegerType(width));
  Value magnitude = format.isExponentOnly()
                        ? code
                        : apply<arith::AndIOp>(code, format.signBit - 1);

  // A normal value only needs its fields moved and its exponent rebiased.
  Value bits =
      apply<arith::ShLIOp>(magnitude, mantissaBits - format.mantissaBits);
  bits =
      apply<arith::AddIOp>(bits, uint64_t(bias - format.bias) << mantissaBits);
  // A subnormal one counts steps. The least power of two is subnormal in f32.
  Value isTiny = compare(magnitude, Predicate::ult, 1U << format.mantissaBits);
  Value tiny = format.isExponentOnly()
                   ? integer(getBits(format.decode(0)))
                   : asBits(apply<arith::MulFOp>(
                         convert<arith::SIToFPOp>(magnitude, wideType),
                         real(format.decode(1))));
  bits = select(isTiny, tiny, bits);

  if (format.hasNaN()) {
    Value isSpecial =
        format.hasNegativeZero()
            ? compare(magnitude, Predicate::ugt, format.largestCode)
            : compare(code, Predicate::eq, format.nanCode);
    bits = select(isSpecial, integer(getBits(NAN)), bits);
  }
  if (format.hasInfinity()) {
    Value isInfinite = compare(magnitude, Predicate::eq, format.overflowCode);
    bits = select(isInfinite, integer(getBits(INFINITY)), bits);
  }
  if (format.isExponentOnly())
    return asFloat(bits);
  Value sign = apply<arith::ShLIOp>(apply<arith::AndIOp>(code, format.signBit),
                                    width - format.width);
  return asFloat(apply<arith::OrIOp>(bits, sign));
}

/// The code of a magnitude, as if the format's exponents went on for ever.
Value Converter::roundMagnitude(Value magnitude, const FloatFormat &format) {
  // Add just under a half, and the last bit that stays: ties go to even.
  unsigned dropped = mantissaBits - format.mantissaBits;
  Value isOdd =
      format.isExponentOnly()
          ? integer(1)
          : apply<arith::AndIOp>(apply<arith::ShRUIOp>(magnitude, dropped), 1);
  Value normal = apply<arith::AddIOp>(
      apply<arith::AddIOp>(magnitude, (uint64_t(1) << (dropped - 1)) - 1),
      isOdd);
  normal =
      apply<arith::SubIOp>(apply<arith::ShRUIOp>(normal, dropped),
                           uint64_t(bias - format.bias) << format.mantissaBits);

  Value tiny;
  if (format.isExponentOnly()) {
    tiny = convert<arith::ExtUIOp>(
        compare(magnitude, Predicate::uge, getBits(1.5 * format.decode(0))),
        builder.getIntegerType(width));
  } else {
    // The last bit of this sum is worth one subnormal step.
    double anchor = std::ldexp(format.decode(1), mantissaBits);
    Value anchored = asFloat(magnitude);
    anchored = apply<arith::AddFOp>(anchored, real(anchor));
    tiny = apply<arith::SubIOp>(asBits(anchored), getBits(anchor));
  }
  Value isTiny = compare(magnitude, Predicate::ult,
                         getBits(std::ldexp(1, 1 - format.bias)));
  return select(isTiny, tiny, normal);
}

Value Converter::encode(Value value, const FloatFormat &format) {
  Value bits = asBits(value);
  Value magnitude = apply<arith::AndIOp>(bits, getBits(-0.0) - 1);
  // In every format the overflow code is the largest one, or follows it.
  Value code = apply<arith::MinUIOp>(roundMagnitude(magnitude, format),
                                     format.overflowCode);
  Value isNaN;
  if (format.hasInfinity() || !format.hasNaN())
    isNaN = compare(magnitude, Predicate::ugt, getBits(INFINITY));
  if (format.hasInfinity())
    code = select(isNaN, integer(format.nanCode), code);

  if (!format.isExponentOnly()) {
    Value sign = apply<arith::AndIOp>(
        apply<arith::ShRUIOp>(bits, width - format.width), format.signBit);
    Value signedCode = apply<arith::OrIOp>(code, sign);
    if (!format.hasNegativeZero())
      code = select(compare(code, Predicate::eq, 0), code, signedCode);
    else
      code = format.hasNaN() ? signedCode : select(isNaN, code, signedCode);
  }
  return convert<arith::TruncIOp>(code, builder.getIntegerType(format.width));
}

static LogicalResult expandConversion(Operation *op,
                                      PatternRewriter &rewriter) {
  Value input = op->getOperand(0);
  auto from = cast<FloatType>(getElementTypeOrSelf(input));
  auto to = cast<FloatType>(getElementTypeOrSelf(op->getResult(0)));
  unsigned width = std::max(from.getWidth(), to.getWidth());
  if (!isNarrow(from) && !isNarrow(to))
    return rewriter.notifyMatchFailure(op, "neither type is narrow");
  if (isa<TensorType>(input.getType()) || width > 64)
    return rewriter.notifyMatchFailure(op, "not a machine type");
  if (isa_and_present<linalg::LinalgOp>(op->getParentOp()) &&
      !isa<linalg::GenericOp, linalg::MapOp, linalg::ReduceOp>(
          op->getParentOp()))
    return rewriter.notifyMatchFailure(op, "a named op's body is fixed");

  Converter converter(rewriter, op->getLoc(), input.getType(),
                      width == 64 ? rewriter.getF64Type()
                                  : rewriter.getF32Type());
  rewriter.replaceOp(op, converter.narrow(converter.widen(input), to));
  return success();
}

static LogicalResult expandExtension(arith::ExtFOp op,
                                     PatternRewriter &rewriter) {
  return expandConversion(op, rewriter);
}

static LogicalResult expandTruncation(arith::TruncFOp op,
                                      PatternRewriter &rewriter) {
  if (op.getRoundingmode() &&
      op.getRoundingmode() != arith::RoundingMode::to_nearest_even)
    return rewriter.notifyMatchFailure(op, "ties do not go to even");
  return expandConversion(op, rewriter);
}

void qdq::populateExpandNarrowFloatsPatterns(RewritePatternSet &patterns) {
  patterns.add(expandExtension);
  patterns.add(expandTruncation);
}

namespace {
struct ExpandNarrowFloats final
    : qdq::impl::ExpandNarrowFloatsPassBase<ExpandNarrowFloats> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    populateExpandNarrowFloatsPatterns(patterns);
    walkAndApplyPatterns(getOperation(), std::move(patterns));
  }
};
} // namespace
