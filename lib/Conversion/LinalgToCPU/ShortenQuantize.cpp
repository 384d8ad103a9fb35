//===- ShortenQuantize.cpp - Rounds and saturates in few instructions -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "Dialect/Plan/Transforms/QuantizeMatcher.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_SHORTENCPUQUANTIZEPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
class QuantizeRewriter {
public:
  QuantizeRewriter(arith::TruncIOp op, const Quantize &quantize, const Cpu &cpu)
      : op(op), quantize(quantize), cpu(cpu),
        b(op.getLoc(), IntegerType::get(op.getContext(), 32)) {
    b.setInsertionPoint(op);
    zeroPoint = quantize.zeroPoint ? quantize.zeroPoint : getConstant(0);
  }
  void rewrite();

private:
  Value getConstant(float value) {
    return createScalarOrSplatConstant(b, b.getLoc(), quantize.real.getType(),
                                       APFloat(value));
  }
  Value limit(Value value, arith::CmpFPredicate isBeyond, float code);
  Value limitBelow(Value value) {
    return limit(value, arith::CmpFPredicate::ULE, quantize.low);
  }
  Value limitAbove(Value value) {
    return isLimitedAbove
               ? value
               : limit(value, arith::CmpFPredicate::OGT, quantize.high);
  }
  void avoidDivision();
  void bypassCode(Value shifted);
  Value pack();

  arith::TruncIOp op;
  Quantize quantize;
  /// Whether `quantize.real` is known not to round above the highest code.
  bool isLimitedAbove = false;
  const Cpu &cpu;
  KernelBuilder b;
  Value zeroPoint;
};

struct ShortenCPUQuantizePass
    : qdq::impl::ShortenCPUQuantizePassBase<ShortenCPUQuantizePass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// A bound is a whole number, so it may as well come before the rounding. In
/// this form it is one instruction, and NaN ends up at the low one.
Value QuantizeRewriter::limit(Value value, arith::CmpFPredicate isBeyond,
                              float code) {
  Value bound = b.createOrFold<arith::SubFOp>(getConstant(code), zeroPoint);
  return arith::SelectOp::create(
      b, arith::CmpFOp::create(b, isBeyond, value, bound), bound, value);
}

/// Whether `estimate(x)` rounds to the same integer as `x / scale`, for every x
/// whose quotient is in [low, high]. An estimate that is within two units in
/// the last place can differ only next to a tie, so this tries the floats
/// there.
static bool roundsAlike(function_ref<float(float)> estimate, float scale,
                        int64_t low, int64_t high) {
  constexpr int64_t kNeighbours = 8;
  for (int64_t code : llvm::seq_inclusive(low - 1, high)) {
    auto tie = llvm::bit_cast<int32_t>((float(code) + 0.5F) * scale);
    for (int32_t offset :
         llvm::seq_inclusive<int32_t>(-kNeighbours, kNeighbours))
      if (auto x = llvm::bit_cast<float>(tie + offset);
          std::rint(estimate(x)) != std::rint(x / scale))
        return false;
  }
  return true;
}

/// x / scale -> fma(x, high, x * low), where high + low is 1 / scale
///
/// A divider takes longer than all the rest of a matmul's epilogue. For nearly
/// every scale, the two instructions give the same codes.
void QuantizeRewriter::avoidDivision() {
  // Within these, `x * low` is finite, and nothing near a tie is subnormal.
  constexpr float kLeastScale = 0x1p-24F, kGreatestScale = 0x1p60F;
  auto division = quantize.real.getDefiningOp<arith::DivFOp>();
  std::optional<float> scale =
      division ? getFloatConstant(skipBroadcast(division.getRhs()))
               : std::nullopt;
  std::optional<float> zero = getFloatConstant(skipBroadcast(zeroPoint));
  if (cpu.isPortable() || !scale || !zero ||
      !(*scale >= kLeastScale && *scale <= kGreatestScale) ||
      quantize.high - quantize.low > UINT8_MAX)
    return;
  float high = 1 / *scale;
  auto low = float(1 / double(*scale) - high);
  auto estimate = [&](float x) { return std::fma(x, high, x * low); };
  float most = quantize.high - *zero;
  if (!roundsAlike(estimate, *scale, int64_t(quantize.low - *zero),
                   int64_t(most)))
    return;

  // Infinities of two signs would add up to NaN, which is the lowest code. That
  // is right below, and above the limit comes first.
  Value x = division.getLhs(), bound = getConstant(most * *scale);
  x = arith::SelectOp::create(
      b, arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, x, bound), bound,
      x);
  isLimitedAbove = true;
  quantize.real = math::FmaOp::create(
      b, x, getConstant(high), arith::MulFOp::create(b, x, getConstant(low)));
}

/// Gives a dequantize in the same kernel the rounded float.
void QuantizeRewriter::bypassCode(Value shifted) {
  Value steps = arith::SubFOp::create(b, shifted, getConstant(kRounder));
  auto codes =
      float(1 << getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth());
  for (Operation *user : op->getUsers()) {
    float lowest = isa<arith::SIToFPOp>(user) ? -codes / 2 : 0;
    if (!isa<arith::SIToFPOp, arith::UIToFPOp>(user) ||
        user->getResult(0).getType() != steps.getType() ||
        quantize.low < lowest || quantize.high >= lowest + codes)
      continue;
    for (Operation *next : user->getUsers())
      if (auto difference = dyn_cast<arith::SubFOp>(next);
          difference && difference.getRhs() == zeroPoint)
        difference.replaceAllUsesWith(steps);
    user->getResult(0).replaceAllUsesWith(
        arith::AddFOp::create(b, steps, zeroPoint));
  }
}

/// Turns four registers of floats into one of bytes at a time, or gives null.
/// Fewer registers are repeated.
Value QuantizeRewriter::pack() {
  int64_t lanes = cpu.getLanes(), width = getWidth(op);
  bool isUnsigned = quantize.high > INT8_MAX;
  float lowest = isUnsigned ? 0 : INT8_MIN;
  Value scalar = skipBroadcast(zeroPoint);
  if (std::optional<float> constant = getFloatConstant(zeroPoint))
    scalar = arith::ConstantOp::create(b, b.getF32FloatAttr(*constant));
  if (cpu.isPortable() || !getElementTypeOrSelf(op.getType()).isInteger(8) ||
      width % lanes != 0 || getWidth(scalar) > 1 || quantize.low < lowest ||
      quantize.high > lowest + UINT8_MAX)
    return {};

  auto call = [&](StringRef wide, StringRef narrow, int64_t bits,
                  ValueRange operands) {
    auto type = VectorType::get({lanes * 32 / bits}, b.getIntegerType(bits));
    return callX86(b, lanes == 16 ? wide : narrow, type, operands);
  };
  auto convert = [&](Value floats) {
    constexpr int64_t kCurrentRounding = 4;
    SmallVector<Value> operands = {floats};
    if (lanes == 16)
      operands.append({b.getZero(VectorType::get({lanes}, b.getI32Type())),
                       arith::ConstantIntOp::create(b, -1, 16),
                       arith::ConstantIntOp::create(b, kCurrentRounding, 32)});
    return call("avx512.mask.cvtps2dq.512", "avx.cvt.ps2dq.256", 32, operands);
  };

  // NaN and what is far below zero convert to the least integer by themselves.
  Value real = limitAbove(quantize.low > lowest ? limitBelow(quantize.real)
                                                : quantize.real);
  Value offset =
      b.splat(arith::FPToSIOp::create(b, b.getI16Type(), scalar), 2 * lanes);
  // A pack works within each 128 bits.
  auto order = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
    return i % (lanes / 4) * 4 + i / (lanes / 4);
  });
  SmallVector<Value> pieces;
  for (int64_t first = 0; first < width; first += 4 * lanes) {
    SmallVector<Value> halves;
    for (int64_t start : {first, first + 2 * lanes}) {
      Value low = convert(b.slice(real, start % width, lanes));
      Value high = convert(b.slice(real, (start + lanes) % width, lanes));
      Value half =
          call("avx512.packssdw.512", "avx2.packssdw", 16, {low, high});
      halves.push_back(LLVM::SAddSat::create(b, half, offset));
    }
    Value bytes = isUnsigned
                      ? call("avx512.packuswb.512", "avx2.packuswb", 8, halves)
                      : call("avx512.packsswb.512", "avx2.packsswb", 8, halves);
    Value words = b.bitcast(bytes, b.getI32Type());
    pieces.push_back(b.bitcast(
        vector::ShuffleOp::create(b, words, words, order), b.getI8Type()));
  }
  return b.slice(b.concat(pieces), 0, width);
}

void QuantizeRewriter::rewrite() {
  avoidDivision();
  Value shifted = arith::AddFOp::create(
      b, limitAbove(limitBelow(quantize.real)), getConstant(kRounder));
  bypassCode(shifted);
  Value code = pack();
  if (!code) {
    // Added before the rounding, an odd zero point would turn ties the other
    // way.
    code = arith::AddFOp::create(b, shifted, zeroPoint);
    code = arith::TruncIOp::create(
        b, op.getType(),
        arith::BitcastOp::create(b, getVectorType(b.getI32Type(), getWidth(op)),
                                 code));
  }
  op.replaceAllUsesWith(code);
}

void ShortenCPUQuantizePass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu)
    return signalPassFailure();
  getOperation()->walk([&](arith::TruncIOp op) {
    if (std::optional<Quantize> quantize = Quantize::match(op))
      QuantizeRewriter(op, *quantize, *cpu).rewrite();
  });
}
