//===- ExpandHostOps.cpp - Keeps narrow types and math in vectors ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Cpu.h"
#include "QDQ/Target/Passes.h"
#include "Target/Lowering/Expansions.h"
#include "Target/Lowering/MathFormulas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace qdq {
#define GEN_PASS_DEF_EXPANDHOSTOPSPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static Type withElementType(Type type, Type elementType) {
  auto vectorType = dyn_cast<VectorType>(type);
  return vectorType ? vectorType.clone(elementType) : elementType;
}

//===----------------------------------------------------------------------===//
// Packed integers
//===----------------------------------------------------------------------===//

namespace {
/// Moves the elements of a packed vector to a byte each, and back.
class Packing {
public:
  Packing(PatternRewriter &rewriter, Location loc, Type type)
      : b(loc, rewriter), packed(cast<VectorType>(type)),
        bits(packed.getElementTypeBitWidth()),
        groups(VectorType::get({packed.getNumElements() * bits / 8},
                               b.getIntegerType(8 * 8 / bits))) {}

  static bool isPacked(Type type) {
    auto vector = dyn_cast<VectorType>(type);
    return vector &&
           (vector.getElementType().isInteger(4) ||
            vector.getElementType().isInteger(2)) &&
           vector.getNumElements() * vector.getElementTypeBitWidth() % 8 == 0;
  }

  Value unpack(Value value, bool isSigned) {
    value = vector::BitCastOp::create(b, groups.clone(b.getI8Type()), value);
    value = smear<arith::ShLIOp>(arith::ExtUIOp::create(b, groups, value));
    value = mask(vector::BitCastOp::create(b, getByteType(), value));
    if (!isSigned)
      return value;
    Value sign = constant(getByteType(), 1 << (bits - 1));
    return arith::SubIOp::create(b, arith::XOrIOp::create(b, value, sign),
                                 sign);
  }

  Value pack(Value bytes) {
    Value value = smear<arith::ShRUIOp>(
        vector::BitCastOp::create(b, groups, mask(bytes)));
    value = arith::TruncIOp::create(b, groups.clone(b.getI8Type()), value);
    return vector::BitCastOp::create(b, packed, value);
  }

  VectorType getByteType() { return packed.clone(b.getI8Type()); }

private:
  Value constant(Type type, int64_t value) {
    return createScalarOrSplatConstant(b, b.getLoc(), type, value);
  }
  Value mask(Value bytes) {
    return arith::AndIOp::create(b, bytes,
                                 constant(getByteType(), (1 << bits) - 1));
  }
  /// Element `i` of a group lies `i * (8 - bits)` bits from its own byte.
  template <typename Shift>
  Value smear(Value value) {
    for (int64_t count = 1; count < 8 / bits; count *= 2)
      value = arith::OrIOp::create(
          b, value,
          Shift::create(b, value, constant(groups, count * (8 - bits))));
    return value;
  }

  ImplicitLocOpBuilder b;
  VectorType packed;
  int64_t bits;
  /// An integer for each packed byte, with a byte for each of its elements.
  VectorType groups;
};
} // namespace

/// convert(x : i4) -> convert(unpack(x) : i8)
template <typename Op, bool IsSigned>
static LogicalResult unpackOperand(Op op, PatternRewriter &rewriter) {
  if (!Packing::isPacked(op.getIn().getType()) ||
      getElementTypeOrSelf(op.getType()).getIntOrFloatBitWidth() < 8)
    return rewriter.notifyMatchFailure(op, "unpacks nothing");
  Value bytes = Packing(rewriter, op.getLoc(), op.getIn().getType())
                    .unpack(op.getIn(), IsSigned);
  if (bytes.getType() == op.getType())
    rewriter.replaceOp(op, bytes);
  else
    rewriter.replaceOpWithNewOp<Op>(op, op.getType(), bytes);
  return success();
}

/// truncate(x) : i4 -> pack(truncate(x) : i8)
static LogicalResult packResult(arith::TruncIOp op, PatternRewriter &rewriter) {
  if (!Packing::isPacked(op.getType()) ||
      getElementTypeOrSelf(op.getIn()).getIntOrFloatBitWidth() < 8)
    return rewriter.notifyMatchFailure(op, "packs nothing");
  Packing packing(rewriter, op.getLoc(), op.getType());
  Value bytes = op.getIn();
  if (bytes.getType() != packing.getByteType())
    bytes = arith::TruncIOp::create(rewriter, op.getLoc(),
                                    packing.getByteType(), bytes);
  rewriter.replaceOp(op, packing.pack(bytes));
  return success();
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

static bool isHalf(Type type) { return getElementTypeOrSelf(type).isFloat(16); }

namespace {
/// f(x : f16) -> truncate(f(extend(x) : f32)), and likewise for bf16.
///
/// For the basic operations, f32 has enough digits to round only once.
struct ComputeHalvesInF32 final : OpTraitRewritePattern<OpTrait::Elementwise> {
  using OpTraitRewritePattern::OpTraitRewritePattern;

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<arith::BitcastOp, arith::SelectOp>(op) ||
        (llvm::none_of(op->getOperandTypes(), isHalf) &&
         llvm::none_of(op->getResultTypes(), isHalf)))
      return rewriter.notifyMatchFailure(op, "does no arithmetic on halves");
    Type f32 = rewriter.getF32Type(), result = op->getResult(0).getType();
    // LLVM converts f16 to and from anything, but needs a library for bf16.
    if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      Type types[] = {getElementTypeOrSelf(op->getOperand(0)),
                      getElementTypeOrSelf(result)};
      if (llvm::is_contained(types, f32) ||
          !llvm::is_contained(types, rewriter.getBF16Type()))
        return rewriter.notifyMatchFailure(op, "is a direct conversion");
    }

    Operation *wide = rewriter.clone(*op);
    rewriter.setInsertionPoint(wide);
    for (OpOperand &operand : wide->getOpOperands())
      if (Type type = operand.get().getType(); isHalf(type))
        operand.set(arith::ExtFOp::create(
            rewriter, op->getLoc(), withElementType(type, f32), operand.get()));
    rewriter.setInsertionPoint(op);
    if (!isHalf(result)) {
      rewriter.replaceOp(op, wide);
      return success();
    }
    wide->getResult(0).setType(withElementType(result, f32));
    rewriter.replaceOpWithNewOp<arith::TruncFOp>(op, result,
                                                 wide->getResult(0));
    return success();
  }
};
} // namespace

/// exp(x) -> x < -104 ? 0 : exp(x), without computing what is discarded
///
/// A product that underflows is slow, and a masked softmax is full of them.
static void skipUnderflow(math::ExpOp op) {
  if (getElementTypeOrSelf(op.getType()).isF64())
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto constant = [&](double value) {
    return createScalarOrSplatConstant(
        b, b.getLoc(), op.getType(),
        b.getFloatAttr(getElementTypeOrSelf(op.getType()), value).getValue());
  };
  Value zero = constant(0);
  Value vanishes = arith::CmpFOp::create(b, arith::CmpFPredicate::OLT,
                                         op.getOperand(), constant(-104));
  Value power = math::ExpOp::create(
      b, arith::SelectOp::create(b, vanishes, zero, op.getOperand()));
  op.replaceAllUsesWith(
      arith::SelectOp::create(b, vanishes, zero, power).getResult());
  op.erase();
}

/// A true fused multiply-add would be a call where the CPU has none.
static LogicalResult allowUnfused(math::FmaOp op, PatternRewriter &rewriter) {
  if (isHalf(op.getType()))
    return rewriter.notifyMatchFailure(op, "is not yet in f32");
  rewriter.replaceOpWithNewOp<LLVM::FMulAddOp>(op, op.getA(), op.getB(),
                                               op.getC());
  return success();
}

/// roundeven(x) -> copysign(|x| + 2^23 - 2^23, x), if |x| < 2^23
static LogicalResult roundByAdding(math::RoundEvenOp op,
                                   PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return rewriter.notifyMatchFailure(op, "is not in f32");
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value limit = createScalarOrSplatConstant(b, b.getLoc(), op.getType(),
                                            APFloat(0x1p23F));
  Value x = op.getOperand(), size = math::AbsFOp::create(b, x);
  Value rounded =
      arith::SubFOp::create(b, arith::AddFOp::create(b, size, limit), limit);
  Value isSmall =
      arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, size, limit);
  rewriter.replaceOpWithNewOp<arith::SelectOp>(
      op, isSmall, math::CopySignOp::create(b, rounded, x), x);
  return success();
}

namespace {
struct ExpandHostOpsPass : qdq::impl::ExpandHostOpsPassBase<ExpandHostOpsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void ExpandHostOpsPass::runOnOperation() {
  llvm::Expected<const Cpu &> cpu = lookUpCpu(target);
  if (!cpu) {
    emitError(getOperation().getLoc(), toString(cpu.takeError()));
    return signalPassFailure();
  }

  if (failed(verifyMachineTypes(getOperation())))
    return signalPassFailure();

  getOperation().walk(skipUnderflow);
  RewritePatternSet patterns(&getContext());
  patterns.add<ComputeHalvesInF32>(&getContext());
  patterns.add(allowUnfused);
  if (cpu->isPortable())
    patterns.add(roundByAdding);
  populateCompositeOpPatterns(patterns);
  populatePolynomialApproximateErfcPattern(patterns);
  populateMathFormulaPatterns(patterns, [](Operation *) { return true; });
  arith::populateExpandBFloat16Patterns(patterns);
  (void)applyPatternsGreedily(getOperation(), std::move(patterns));
  getOperation().walk([&](Operation *op) {
    if (isIntegerDivision(op))
      avoidDivisionTraps(op);
    if (isa<math::ErfcOp>(op)) {
      emitError(getOperation().getLoc(), "'math.erfc' of ")
          << getElementTypeOrSelf(op->getResult(0))
          << " is not supported on a CPU";
      signalPassFailure();
    }
  });

  RewritePatternSet packing(&getContext());
  packing.add(unpackOperand<arith::ExtSIOp, true>);
  packing.add(unpackOperand<arith::ExtUIOp, false>);
  packing.add(unpackOperand<arith::SIToFPOp, true>);
  packing.add(unpackOperand<arith::UIToFPOp, false>);
  packing.add(packResult);
  walkAndApplyPatterns(getOperation(), std::move(packing));
}
