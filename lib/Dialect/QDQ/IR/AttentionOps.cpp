//===- AttentionOps.cpp - The rules of qdq.attention ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/SizeRules.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

#define GET_OP_CLASSES
#include "QDQ/Dialect/QDQ/AttentionOps.cpp.inc"

FloatType AttentionOp::getScoreType() {
  Builder builder(getContext());
  return getElementTypeOrSelf(getQuery()).isF64() ? builder.getF64Type()
                                                  : builder.getF32Type();
}

int64_t AttentionOp::getGroupSize() {
  return getQuery().getType().getDimSize(1) / getKey().getType().getDimSize(1);
}

bool AttentionOp::hasKernel() {
  RankedTensorType key = getKey().getType(), value = getValue().getType();
  return key.getElementType() == value.getElementType() &&
         !key.getElementType().isF64() && key.getDimSize(2) != 0 &&
         key.getDimSize(3) > 0 && value.getDimSize(3) > 0;
}

SmallVector<SizeRule> qdq::getSizeRules(AttentionOp op) {
  Dimension batch{"query", op.getQuery(), 0}, heads{"query", op.getQuery(), 1},
      queries{"query", op.getQuery(), 2}, depth{"query", op.getQuery(), 3},
      keyHeads{"key", op.getKey(), 1}, keys{"key", op.getKey(), 2},
      columns{"value", op.getValue(), 3};
  SmallVector<SizeRule> rules;
  auto require = [&](StringRef name, Value tensor, ArrayRef<Dimension> shape,
                     bool broadcasts = false) {
    for (auto [index, reference] : llvm::enumerate(shape)) {
      Dimension found{name, tensor, int64_t(index)};
      if (tensor && tensor != reference.tensor &&
          !(broadcasts && found.getSize() == 1))
        rules.push_back({"operand-shape", found, reference});
    }
  };
  require("key", op.getKey(), {batch, keyHeads, keys, depth});
  require("value", op.getValue(), {batch, keyHeads, keys});
  require("lengths", op.getLengths(), batch);
  require("starts", op.getStarts(), batch);
  require("sinks", op.getSinks(), heads);
  for (Value input : op.getInputs())
    require("an input", input, {batch, heads, queries, keys},
            /*broadcasts=*/true);
  require("init", op.getInit(), {batch, heads, queries, columns});
  return rules;
}

LogicalResult AttentionOp::verify() {
  int64_t heads = getQuery().getType().getDimSize(1);
  int64_t keyHeads = getKey().getType().getDimSize(1);
  if (heads < 1 || keyHeads < 1 || heads % keyHeads != 0)
    return violate(*this, "head-groups",
                   "expected a fixed number of heads that the key heads "
                   "divide, but got ",
                   getQuery().getType(), " and ", getKey().getType());
  if (getSinks() && getElementTypeOrSelf(getSinks()) != getScoreType())
    return violate(*this, "sink-type", "expected sinks of ", getScoreType(),
                   ", but got ", getElementTypeOrSelf(getSinks()));
  return verifySizes(*this, getSizeRules(*this));
}

LogicalResult AttentionOp::verifyRegions() {
  if (getBody().empty() && getInputs().empty())
    return success();
  SmallVector<Type> expected = {getScoreType()};
  for (Value input : getInputs())
    expected.push_back(getElementTypeOrSelf(input));
  if (!llvm::equal(expected, getBody().getArgumentTypes()))
    return violate(*this, "body-arguments", "expected a body that takes (",
                   expected, "), but got (", getBody().getArgumentTypes(), ")");

  Block &block = getBody().front();
  for (Operation &op : block.without_terminator())
    if (!isa_and_present<arith::ArithDialect, math::MathDialect>(
            op.getDialect()) ||
        llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>))
      return violate(*this, "body-ops",
                     "expected scalar ops of arith and math, but got '",
                     op.getName(), "'");
  auto yield = dyn_cast<YieldOp>(block.getTerminator());
  if (!yield || yield.getScore().getType() != getScoreType())
    return violate(*this, "body-ops", "expected the body to yield an ",
                   getScoreType(), ", but got (",
                   block.getTerminator()->getOperandTypes(), ")");
  return success();
}
