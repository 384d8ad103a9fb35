//===- Bounds.cpp - Keeps every access within its buffer ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// MLIR's verifiers accept many ops that leave their operands. linalg's, for
// one, tries only the first and the last iteration, so `(i, j) -> (i - j)`
// passes. Rather than know each such op, check the few that they all lower to.

#include "Verify/Reference/Lowering.h"

#include "QDQ/Support/Tensor.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/RuntimeVerifiableOpInterface.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Test = arith::CmpFPredicate;

namespace {
/// Inserts the assertions of one op.
///
/// Sizes are multiplied in f64, which is exact for any that fit in memory, and
/// unlike an integer cannot wrap back into range.
class BoundsChecker {
public:
  explicit BoundsChecker(Operation *op) : builder(op->getLoc(), op) {}

  void checkAccess(Value buffer, ValueRange indices);
  void check(memref::AllocOp op);
  void check(memref::SubViewOp op);
  void check(memref::ExpandShapeOp op);
  void check(memref::ReshapeOp op);
  void check(scf::ForOp op);

private:
  void require(Value condition, StringRef message) {
    if (!matchPattern(condition, m_One()))
      cf::AssertOp::create(builder, condition, message);
  }
  Value compare(Value lhs, Test test, Value rhs) {
    return builder.createOrFold<arith::CmpFOp>(test, lhs, rhs);
  }
  Value getReal(double number) {
    return arith::ConstantOp::create(builder, builder.getF64FloatAttr(number));
  }
  Value toReal(OpFoldResult index);
  /// The product of `sizes`, none of which may be negative.
  Value countElements(ArrayRef<OpFoldResult> sizes);
  SmallVector<OpFoldResult> getSizes(Value buffer) {
    return memref::getMixedSizes(builder, builder.getLoc(), buffer);
  }

  ImplicitLocOpBuilder builder;
};
} // namespace

Value BoundsChecker::toReal(OpFoldResult index) {
  if (std::optional<int64_t> known = getConstantIntValue(index))
    return getReal(double(*known));
  Value integer = arith::IndexCastOp::create(builder, builder.getI64Type(),
                                             cast<Value>(index));
  return arith::SIToFPOp::create(builder, builder.getF64Type(), integer);
}

Value BoundsChecker::countElements(ArrayRef<OpFoldResult> sizes) {
  Value count = getReal(1);
  for (OpFoldResult size : sizes) {
    Value real = toReal(size);
    require(compare(real, Test::OGE, getReal(0)), "a size is negative");
    count = builder.createOrFold<arith::MulFOp>(count, real);
  }
  return count;
}

/// Whether `index` counts a loop that stays from 0 to below `size`.
static bool isLoopWithin(Value index, int64_t size) {
  scf::ForOp loop = scf::getForInductionVarOwner(index);
  return loop && ShapedType::isStatic(size) &&
         isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
         uint64_t(getConstantIntValue(loop.getUpperBound()).value_or(-1)) <=
             uint64_t(size);
}

void BoundsChecker::checkAccess(Value buffer, ValueRange indices) {
  auto type = cast<MemRefType>(buffer.getType());
  for (auto [dim, index] : llvm::enumerate(indices)) {
    if (isLoopWithin(index, type.getDimSize(dim)))
      continue;
    Value size = builder.createOrFold<memref::DimOp>(buffer, int64_t(dim));
    require(builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult,
                                                index, size),
            "an index is out of bounds");
  }
}

void BoundsChecker::check(memref::AllocOp op) {
  require(compare(countElements(op.getMixedSizes()), Test::OLE,
                  getReal(qdq::kMaxTensorBytes)),
          "a tensor is too large");
}

void BoundsChecker::check(memref::SubViewOp op) {
  Value zero = getReal(0);
  Value isEmpty = compare(countElements(op.getMixedSizes()), Test::OEQ, zero);
  for (auto [offset, size, stride, extent] :
       llvm::zip_equal(op.getMixedOffsets(), op.getMixedSizes(),
                       op.getMixedStrides(), getSizes(op.getSource()))) {
    Value first = toReal(offset);
    Value steps = builder.createOrFold<arith::SubFOp>(toReal(size), getReal(1));
    Value last = builder.createOrFold<arith::AddFOp>(
        first, builder.createOrFold<arith::MulFOp>(steps, toReal(stride)));
    for (Value end : {first, last}) {
      Value isNotBefore = compare(end, Test::OGE, zero);
      Value isInside = builder.createOrFold<arith::AndIOp>(
          isNotBefore, compare(end, Test::OLT, toReal(extent)));
      require(builder.createOrFold<arith::OrIOp>(isEmpty, isInside),
              "a slice is out of bounds");
    }
  }
}

constexpr StringLiteral kBadReshape =
    "a reshape changes the number of elements";

void BoundsChecker::check(memref::ExpandShapeOp op) {
  builder.setInsertionPointAfter(op);
  SmallVector<OpFoldResult> sizes = getSizes(op);
  for (auto [extent, group] :
       llvm::zip(getSizes(op.getSrc()), op.getReassociationIndices())) {
    Value count = countElements(ArrayRef(sizes).slice(group[0], group.size()));
    require(compare(count, Test::OEQ, toReal(extent)), kBadReshape);
  }
}

void BoundsChecker::check(memref::ReshapeOp op) {
  builder.setInsertionPointAfter(op);
  Value count = countElements(getSizes(op));
  require(compare(count, Test::OEQ, countElements(getSizes(op.getSource()))),
          kBadReshape);
}

/// A loop must end. Upstream's lowering lets a narrow counter wrap, so an i8
/// that goes to 127 in steps of 100 is counted in 64 bits.
void BoundsChecker::check(scf::ForOp op) {
  Value counter = op.getInductionVar();
  Type type = counter.getType();
  if (type.isInteger() && type.getIntOrFloatBitWidth() < 64) {
    Type wide = builder.getI64Type();
    for (OpOperand *bound : {&op.getLowerBoundMutable(),
                             &op.getUpperBoundMutable(), &op.getStepMutable()})
      bound->set(convertScalarToDtype(builder, op.getLoc(), bound->get(), wide,
                                      op.getUnsignedCmp()));
    counter.setType(wide);
    auto inside = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), op.getBody());
    auto narrow = arith::TruncIOp::create(inside, type, counter);
    counter.replaceAllUsesExcept(narrow, narrow);
  }
  if (getConstantIntValue(op.getStep()) > 0)
    return;
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(counter.getType()));
  require(arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt,
                                op.getStep(), zero),
          "the step of a loop is not positive");
}

void qdq::reference::assertBounds(ModuleOp module) {
  module.walk([](Operation *op) {
    TypeSwitch<Operation *>(op)
        .Case<memref::LoadOp, memref::StoreOp>([](auto access) {
          BoundsChecker(access).checkAccess(access.getMemref(),
                                            access.getIndices());
        })
        .Case<memref::AllocOp, memref::SubViewOp, memref::ExpandShapeOp,
              memref::ReshapeOp, scf::ForOp>(
            [](auto checked) { BoundsChecker(checked).check(checked); })
        .Case([&](memref::CastOp) {
          OpBuilder builder(op);
          cast<RuntimeVerifiableOpInterface>(op).generateRuntimeVerification(
              builder, op->getLoc(),
              [](Operation *, StringRef message) { return message.str(); });
        });
  });
}
