//===- SplitFloats.cpp - f32 on a matrix unit that lacks it ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/SplitFloats.h"

#include "Analysis/OpSemantics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

constexpr int64_t kPieces = 3;

static bool isOne(linalg::GenericOp op, Value scalar) {
  if (auto element = dyn_cast<BlockArgument>(scalar))
    scalar = op.getMatchingOpOperand(element)->get();
  return matchPattern(scalar, m_OneFloat());
}

/// Whether `operand` is converted from integers of up to 8 bits, with no scale.
/// Those are finite too, so a piece that is zero adds nothing.
static bool holdsBytes(Value operand) {
  while (isView(operand.getDefiningOp()) &&
         !operand.getDefiningOp<tensor::PadOp>())
    operand = operand.getDefiningOp()->getOperand(0);
  auto op = operand.getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumResults() != 1 || op.getNumReductionLoops() != 0)
    return false;
  Value element = op.getBody()->getTerminator()->getOperand(0);
  if (auto product = element.getDefiningOp<arith::MulFOp>();
      product && isOne(op, product.getRhs()))
    element = product.getLhs();
  Operation *cast = element.getDefiningOp();
  return isa_and_present<arith::SIToFPOp, arith::UIToFPOp>(cast) &&
         plan::getStorageBits(cast->getOperand(0).getType()) <= 8;
}

/// `operand`, as [batch, rows, 3 * K], where `body` gives each of the thirds.
static Value triple(TensorBuilder &builder, Value operand,
                    TensorBuilder::Body body) {
  Extents shape = getShape(operand);
  shape.insert(shape.begin() + 2, kPieces);
  auto pieces = builder.generic(
      operand, builder.empty(shape, builder.getBF16Type()),
      {builder.getProjection(4, {0, 1, 3}), builder.getMultiDimIdentityMap(4)},
      body);
  return builder.collapse(pieces.getResult(0), {1, 1, 2});
}

/// The upper half of an f32, which rounds it toward zero.
static Value truncate(TensorBuilder &builder, Value number) {
  Type i32 = builder.getI32Type();
  Value bits = arith::BitcastOp::create(builder, i32, number);
  bits = arith::ShRUIOp::create(builder, bits, builder.getInteger(i32, 16));
  return arith::BitcastOp::create(
      builder, builder.getBF16Type(),
      builder.convertScalar(bits, builder.getI16Type()));
}

/// What `truncate` leaves of `number`. Of an infinity, that is nothing.
static Value getRest(TensorBuilder &builder, Value number) {
  Type i32 = builder.getI32Type();
  Value bits = arith::BitcastOp::create(builder, i32, number);
  bits = arith::AndIOp::create(builder, bits, builder.getInteger(i32, ~0xffff));
  Value upper = arith::BitcastOp::create(builder, number.getType(), bits);
  Value isWhole =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, number, upper);
  Value zero = arith::ConstantOp::create(builder, builder.getF32FloatAttr(0));
  return arith::SelectOp::create(builder, isWhole, zero,
                                 arith::SubFOp::create(builder, number, upper));
}

bool qdq::splitIntoBF16(TensorBuilder &builder, Value &lhs, Value &rhs,
                        ConstantSizes &constants) {
  bool isOnRight = holdsBytes(rhs);
  Value &bytes = isOnRight ? rhs : lhs, &floats = isOnRight ? lhs : rhs;
  if (!holdsBytes(bytes) || !getElementTypeOrSelf(bytes).isF32() ||
      !getElementTypeOrSelf(floats).isF32())
    return false;

  // Each tile would otherwise convert and split its operands anew.
  auto store = [&](Value operand) -> Value {
    if (constants.isConstant(operand))
      return operand;
    return plan::MaterializeOp::create(builder, operand);
  };
  bytes = builder.map(bytes, builder.getBF16Type(), [&](ValueRange elements) {
    return truncate(builder, elements[0]);
  });
  bytes = triple(builder, store(bytes),
                 [](ValueRange elements) { return elements[0]; });
  floats = triple(builder, floats, [&](ValueRange elements) {
    Value piece = linalg::IndexOp::create(builder, 2), number = elements[0];
    for (int64_t earlier : llvm::seq(kPieces - 1)) {
      Value isLater = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::ugt, piece,
          arith::ConstantIndexOp::create(builder, earlier));
      number = arith::SelectOp::create(builder, isLater,
                                       getRest(builder, number), number);
    }
    return truncate(builder, number);
  });
  floats = store(floats);
  return true;
}
