//===- DestinationOps.cpp - The ops that write into a destination ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/DestinationOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/DestinationOps.cpp.inc"

/// What a twin's name has after that of its plain op.
constexpr StringLiteral kSuffix = "_into";

bool qdq::canTakeDestination(Operation *op) {
  return isa<QuantizeOp, DequantizeOp, PackOp, UnpackOp>(op);
}

bool qdq::isDestinationOp(Operation *op) {
  return isa<QuantizeIntoOp, DequantizeIntoOp, PackIntoOp, UnpackIntoOp>(op);
}

Operation *qdq::createWithDestination(OpBuilder &builder, Operation *op,
                                      Value destination) {
  SmallVector<Value> operands = op->getOperands();
  if (auto unpack = dyn_cast<UnpackOp>(op))
    operands = {unpack.getInput()};
  operands.push_back(destination);
  return builder.create(
      op->getLoc(),
      builder.getStringAttr(op->getName().getStringRef() + kSuffix), operands,
      destination.getType(), op->getAttrs());
}

Operation *qdq::createWithoutDestination(OpBuilder &builder, Operation *twin) {
  SmallVector<Value> operands = twin->getOperands();
  Value destination = operands.pop_back_val();
  auto type = cast<RankedTensorType>(destination.getType());
  if (isa<UnpackIntoOp>(twin))
    llvm::append_range(operands, tensor::createDynamicDimValues(
                                     builder, twin->getLoc(), destination));
  else if (!isa<PackIntoOp>(twin))
    type = type.clone(cast<ShapedType>(operands[0].getType()).getShape());
  StringRef name = twin->getName().getStringRef().drop_back(kSuffix.size());
  return builder.create(twin->getLoc(), builder.getStringAttr(name), operands,
                        type, twin->getAttrs());
}

Parameters qdq::getParameters(Operation *op) {
  return TypeSwitch<Operation *, Parameters>(op)
      .Case<QuantizeOp, DequantizeOp, QuantizeIntoOp, DequantizeIntoOp>(
          [](auto typed) { return typed.getParameters(); });
}

/// op_into(x, destination) -> op(x)
template <typename Op>
static LogicalResult dropDestination(Op twin, PatternRewriter &rewriter) {
  Value result = createWithoutDestination(rewriter, twin)->getResult(0);
  rewriter.replaceOp(twin, rewriter.createOrFold<tensor::CastOp>(
                               twin.getLoc(), twin.getType(), result));
  return success();
}

void qdq::populateDropDestinationPatterns(RewritePatternSet &patterns) {
  patterns.add(dropDestination<QuantizeIntoOp>);
  patterns.add(dropDestination<DequantizeIntoOp>);
  patterns.add(dropDestination<PackIntoOp>);
  patterns.add(dropDestination<UnpackIntoOp>);
}
