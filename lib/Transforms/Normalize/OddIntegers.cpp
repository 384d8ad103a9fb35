//===- OddIntegers.cpp - Widths that are no power of two ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// An i48 becomes the low bits of an i64, whose other bits may be anything. Sums
// and products then need no extra step, so TOSA's convolutions in i48 are plain
// ones in i64. Only an op whose result depends on the sign or the size of its
// operand first extends it.

#include "Transforms/Builders.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// The width of the elements of `type` if it is odd, or else 0.
static unsigned getOddWidth(Type type) {
  auto integer = dyn_cast<IntegerType>(getElementTypeOrSelf(type));
  unsigned width = integer && integer.isSignless() ? integer.getWidth() : 0;
  return width < 64 && !llvm::isPowerOf2_32(width) ? width : 0;
}

static Type getContainer(Type type) {
  unsigned width = getOddWidth(type);
  if (width == 0)
    return type;
  Type element = IntegerType::get(type.getContext(), width < 32 ? 32 : 64);
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(element) : element;
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
      op->getDialect());
}

static bool canWiden(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, DenseIntElementsAttr>(constant.getValue());
  if (isArithmetic(op))
    return op->getNumResults() == 1 && !isa<arith::BitcastOp>(op) &&
           !isa<ShapedType>(op->getResult(0).getType());
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return fill.value().getType() == getElementTypeOrSelf(fill.output());
  return isa<linalg::GenericOp, linalg::YieldOp>(op) ||
         (isa_and_present<tensor::TensorDialect, scf::SCFDialect>(
              op->getDialect()) &&
          !isa<tensor::BitcastOp>(op));
}

static bool readsAsSigned(Operation *op) {
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return stringifyEnum(compare.getPredicate()).starts_with("s");
  return isa<arith::CeilDivSIOp, arith::DivSIOp, arith::ExtSIOp,
             arith::FloorDivSIOp, arith::IndexCastOp, arith::MaxSIOp,
             arith::MinSIOp, arith::RemSIOp, arith::ShRSIOp, arith::SIToFPOp,
             math::AbsIOp, math::FPowIOp, math::IPowIOp>(op);
}

/// Whether the low bits of the result need only those of `operand`.
static bool ignoresHighBits(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isa<arith::AddIOp, arith::AndIOp, arith::MulIOp, arith::OrIOp,
             arith::SelectOp, arith::SubIOp, arith::TruncIOp, arith::XOrIOp>(
             op) ||
         (isa<arith::ShLIOp>(op) && operand.getOperandNumber() == 0);
}

template <typename Op>
static Value apply(LocBuilder &builder, Value lhs, int64_t rhs) {
  return Op::create(builder, lhs,
                    arith::ConstantIntOp::create(builder, lhs.getType(), rhs));
}

static Value extend(LocBuilder &builder, Value value, unsigned width,
                    bool isSigned) {
  if (!isSigned)
    return apply<arith::AndIOp>(builder, value, llvm::maxUIntN(width));
  int64_t spare = value.getType().getIntOrFloatBitWidth() - width;
  return apply<arith::ShRSIOp>(
      builder, apply<arith::ShLIOp>(builder, value, spare), spare);
}

static void widenConstant(arith::ConstantOp op) {
  Type element = getElementTypeOrSelf(op.getType());
  auto widen = [&](const APInt &value) {
    return value.sext(element.getIntOrFloatBitWidth());
  };
  if (auto scalar = dyn_cast<IntegerAttr>(op.getValue()))
    op.setValueAttr(IntegerAttr::get(element, widen(scalar.getValue())));
  else
    op.setValueAttr(
        cast<DenseIntElementsAttr>(op.getValue()).mapValues(element, widen));
}

/// `op` has its new types already. Its operands had the odd `widths`.
static void widenArithmetic(Operation *op, ArrayRef<unsigned> widths) {
  LocBuilder builder(op->getLoc(), op);
  for (auto [operand, width] : llvm::zip_equal(op->getOpOperands(), widths))
    if (width != 0 && !ignoresHighBits(operand))
      operand.set(extend(builder, operand.get(), width, readsAsSigned(op)));
  // Flags such as `nsw` speak of the old width.
  if (auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
    op->setAttr(flags.getIntegerOverflowAttrName(),
                builder.getAttr<arith::IntegerOverflowFlagsAttr>(
                    arith::IntegerOverflowFlags::none));

  Value result = op->getResult(0);
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op)) {
    result.replaceAllUsesWith(
        convertScalarToDtype(builder, op->getLoc(), op->getOperand(0),
                             result.getType(), !readsAsSigned(op)));
    op->erase();
  } else if (isa<math::CountLeadingZerosOp, math::CountTrailingZerosOp>(op)) {
    builder.setInsertionPointAfter(op);
    Value count =
        isa<math::CountTrailingZerosOp>(op)
            ? apply<arith::MinUIOp>(builder, result, widths[0])
            : apply<arith::SubIOp>(builder, result,
                                   result.getType().getIntOrFloatBitWidth() -
                                       widths[0]);
    result.replaceAllUsesExcept(count, count.getDefiningOp());
  }
}

/// All at once, since folders would undo the casts between single steps.
bool transforms::widenOddIntegers(Operation *root) {
  SmallVector<std::pair<Operation *, SmallVector<unsigned, 3>>> ops;
  SmallVector<Value> values;
  WalkResult scan = root->walk([&](Operation *op) {
    size_t known = values.size();
    auto collect = [&](ValueRange defined) {
      llvm::copy_if(defined, std::back_inserter(values), [](Value value) {
        return getOddWidth(value.getType()) != 0;
      });
    };
    collect(op->getResults());
    for (Region &region : op->getRegions())
      for (Block &block : region)
        collect(block.getArguments());
    if (values.size() == known &&
        llvm::none_of(op->getOperandTypes(), getOddWidth))
      return WalkResult::advance();
    ops.emplace_back(
        op, llvm::map_to_vector<3>(op->getOperandTypes(), getOddWidth));
    return WalkResult(success(canWiden(op)));
  });
  if (scan.wasInterrupted() || ops.empty())
    return false;

  for (Value value : values)
    value.setType(getContainer(value.getType()));
  for (auto &[op, widths] : ops) {
    if (auto constant = dyn_cast<arith::ConstantOp>(op))
      widenConstant(constant);
    else if (isArithmetic(op))
      widenArithmetic(op, widths);
  }
  return true;
}
