//===- Attention.cpp - Spells attention out in linalg ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Attention.h"
#include "Conversion/QDQToLinalg/Lowering.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;
using Predicate = arith::CmpIPredicate;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
/// Builds the steps of one op. Heads are split into key heads and the members
/// of their groups, so that keys broadcast and are not repeated.
class Decomposer : ImplicitLocOpBuilder {
public:
  Decomposer(AttentionOp op, OpBuilder &builder);
  Value run();

private:
  enum Loop { Batch, KeyHead, Member, Query, Key, Depth, Column, NumLoops };
  using Loops = ArrayRef<unsigned>;
  static constexpr unsigned kRows[] = {Batch, KeyHead, Member, Query};
  static constexpr unsigned kScores[] = {Batch, KeyHead, Member, Query, Key};
  static constexpr unsigned kValues[] = {Batch, KeyHead, Key, Column};

  MappedTensor at(Value tensor, Loops loops) {
    return {tensor,
            AffineMap::getMultiDimMapWithTargets(NumLoops, loops, context)};
  }
  MappedTensor splitHeads(Value tensor, Loops loops);
  Value getScalar(double number) {
    return arith::ConstantOp::create(*this, getFloatAttr(scoreType, number));
  }
  Value convert(Value scalar, Type type) {
    return convertScalarToDtype(*this, getLoc(), scalar, type,
                                /*isUnsignedCast=*/false);
  }
  /// Within a body, where its result's dimension `dim` stands.
  Value getPosition(unsigned dim) {
    return convert(linalg::IndexOp::create(*this, dim), getI64Type());
  }

  using Body = function_ref<Value(ValueRange)>;
  /// A tensor over `loops`. With an `initial` element the other loops are
  /// reduced, and `body` gets the accumulator last.
  Value compute(ArrayRef<MappedTensor> inputs, Loops loops, Type type,
                Body body, Value initial = {});
  Value multiply(MappedTensor lhs, MappedTensor rhs, Loops loops, Type type);
  Value applyBody(Value products);
  Value hideKeys(Value scores);
  Value softmax(Value scores);
  Value getLiveValues();

  AttentionOp op;
  Type scoreType, valueType;
  SmallVector<OpFoldResult> sizes;
};
} // namespace

Decomposer::Decomposer(AttentionOp op, OpBuilder &builder)
    : ImplicitLocOpBuilder(op.getLoc(), builder), op(op),
      scoreType(op.getScoreType()),
      valueType(getElementTypeOrSelf(op.getValue())) {
  auto getSize = [&](Value tensor, int64_t dim) {
    return tensor::getMixedSize(*this, getLoc(), tensor, dim);
  };
  sizes = {getSize(op.getQuery(), 0),       getSize(op.getKey(), 1),
           getIndexAttr(op.getGroupSize()), getSize(op.getQuery(), 2),
           getSize(op.getKey(), 2),         getSize(op.getQuery(), 3),
           getSize(op.getValue(), 3)};
}

/// Reads `tensor` along `loops`, in which a key head and a member stand for its
/// heads. A dimension of 1 broadcasts.
MappedTensor Decomposer::splitHeads(Value tensor, Loops loops) {
  SmallVector<OpFoldResult> shape;
  SmallVector<ReassociationIndices> groups;
  SmallVector<AffineExpr> indices;
  for (auto [dim, loop] : llvm::enumerate(loops)) {
    if (loop != Member)
      groups.emplace_back();
    groups.back().push_back(dim);
    OpFoldResult own =
        tensor::getMixedSize(*this, getLoc(), tensor, groups.size() - 1);
    bool isBroadcast = isOneInteger(own) && !isOneInteger(sizes[loop]);
    bool isHead = loop == KeyHead || loop == Member;
    shape.push_back(isHead && !isBroadcast ? sizes[loop] : own);
    indices.push_back(isBroadcast ? getAffineConstantExpr(0)
                                  : getAffineDimExpr(loop));
  }
  auto type =
      lowering::getType(tensor).clone(decomposeMixedValues(shape).first);
  return {tensor::ExpandShapeOp::create(*this, type, tensor, groups, shape),
          AffineMap::get(NumLoops, 0, indices, context)};
}

Value Decomposer::compute(ArrayRef<MappedTensor> inputs, Loops loops, Type type,
                          Body body, Value initial) {
  Value init = tensor::EmptyOp::create(
      *this,
      llvm::map_to_vector(loops, [&](unsigned loop) { return sizes[loop]; }),
      type);
  if (initial)
    init = linalg::FillOp::create(*this, initial, init).getResult(0);
  return createGeneric(*this, getLoc(), inputs, at(init, loops),
                       [&](OpBuilder &inner, ValueRange elements) {
                         InsertionGuard guard(*this);
                         setInsertionPointToEnd(inner.getInsertionBlock());
                         return SmallVector<Value, 2>{body(elements)};
                       })
      .front();
}

Value Decomposer::multiply(MappedTensor lhs, MappedTensor rhs, Loops loops,
                           Type type) {
  auto accumulate = [&](ValueRange elements) -> Value {
    Value left = convert(elements[0], type);
    Value product =
        arith::MulFOp::create(*this, left, convert(elements[1], type));
    return arith::AddFOp::create(*this, elements[2], product);
  };
  return compute({lhs, rhs}, loops, type, accumulate,
                 arith::ConstantOp::create(*this, getZeroAttr(type)));
}

Value Decomposer::applyBody(Value products) {
  SmallVector<MappedTensor> inputs = {at(products, kScores)};
  for (Value input : op.getInputs())
    inputs.push_back(splitHeads(input, kScores));
  return compute(inputs, kScores, scoreType, [&](ValueRange elements) {
    Value score = arith::MulFOp::create(
        *this, elements[0], getScalar(op.getScale().convertToDouble()));
    if (op.getBody().empty())
      return score;
    Block &body = op.getBody().front();
    IRMapping mapping;
    mapping.map(body.getArguments(), elements);
    mapping.map(body.getArgument(0), score);
    for (Operation &scalar : body.without_terminator())
      clone(scalar, mapping);
    return mapping.lookup(body.getTerminator()->getOperand(0));
  });
}

Value Decomposer::hideKeys(Value scores) {
  if (!op.getLengths() && !op.getBehind() && !op.getAhead())
    return scores;
  SmallVector<MappedTensor> inputs = {at(scores, kScores)};
  for (Value vector : {Value(op.getStarts()), Value(op.getLengths())})
    if (vector)
      inputs.push_back(at(vector, Batch));
  return compute(inputs, kScores, scoreType, [&](ValueRange elements) {
    auto getInteger = [&](int64_t number) -> Value {
      return arith::ConstantIntOp::create(*this, number, 64);
    };
    Value score = elements[0], key = getPosition(Key);
    auto hideUnlessAtMost = [&](Value lhs, Value rhs) {
      Value holds = arith::CmpIOp::create(*this, Predicate::sle, lhs, rhs);
      score =
          arith::SelectOp::create(*this, holds, score, getScalar(-kInfinity));
    };
    Value position = getPosition(Query);
    if (op.getStarts())
      position = arith::AddIOp::create(*this, position, elements[1]);
    if (op.getLengths()) {
      Value last = arith::SubIOp::create(*this, elements.drop_back().back(),
                                         getInteger(1));
      position = arith::MinSIOp::create(*this, position, last);
      hideUnlessAtMost(key, last);
    }
    Value distance = arith::SubIOp::create(*this, position, key);
    if (std::optional<int64_t> behind = op.getBehind())
      hideUnlessAtMost(distance, getInteger(*behind));
    if (std::optional<int64_t> ahead = op.getAhead())
      hideUnlessAtMost(getInteger(-*ahead), distance);
    return score;
  });
}

Value Decomposer::softmax(Value scores) {
  auto maximize = [&](ValueRange elements) -> Value {
    return arith::MaximumFOp::create(*this, elements[0], elements[1]);
  };
  auto expOfDifference = [&](ValueRange elements) -> Value {
    return math::ExpOp::create(
        *this, arith::SubFOp::create(*this, elements[0], elements[1]));
  };
  auto add = [&](ValueRange elements) -> Value {
    return arith::AddFOp::create(*this, elements[0], elements[1]);
  };
  auto combineRows = [&](MappedTensor lhs, Value rhs, Body body) {
    return compute({lhs, at(rhs, kRows)}, kRows, scoreType, body);
  };

  MappedTensor sinks;
  Value shift = compute(at(scores, kScores), kRows, scoreType, maximize,
                        getScalar(-kInfinity));
  if (op.getSinks()) {
    sinks = splitHeads(op.getSinks(), {KeyHead, Member});
    shift = combineRows(sinks, shift, maximize);
  }
  Value weights = compute({at(scores, kScores), at(shift, kRows)}, kScores,
                          scoreType, expOfDifference);
  Value total =
      compute(at(weights, kScores), kRows, scoreType, add, getScalar(0));
  if (op.getSinks())
    total = combineRows(at(combineRows(sinks, shift, expOfDifference), kRows),
                        total, add);

  return compute(
      {at(weights, kScores), at(total, kRows), at(shift, kRows)}, kScores,
      valueType, [&](ValueRange elements) {
        Value weight = arith::DivFOp::create(*this, elements[0], elements[1]);
        if (op.getAllowsEmpty()) {
          Value isEmpty =
              arith::CmpFOp::create(*this, arith::CmpFPredicate::OEQ,
                                    elements[2], getScalar(-kInfinity));
          weight =
              arith::SelectOp::create(*this, isEmpty, getScalar(0), weight);
        }
        if (op.getZeroesNan()) {
          Value isNaN = arith::CmpFOp::create(*this, arith::CmpFPredicate::UNO,
                                              weight, weight);
          weight = arith::SelectOp::create(*this, isNaN, getScalar(0), weight);
        }
        return convert(weight, valueType);
      });
}

/// A NaN past the length would survive its weight of zero.
Value Decomposer::getLiveValues() {
  if (!op.getLengths())
    return op.getValue();
  return compute(
      {at(op.getValue(), kValues), at(op.getLengths(), Batch)}, kValues,
      valueType, [&](ValueRange elements) -> Value {
        Value isLive = arith::CmpIOp::create(*this, Predicate::slt,
                                             getPosition(2), elements[1]);
        return arith::SelectOp::create(
            *this, isLive, elements[0],
            arith::ConstantOp::create(*this, getZeroAttr(valueType)));
      });
}

Value Decomposer::run() {
  Value products = multiply(
      splitHeads(op.getQuery(), {Batch, KeyHead, Member, Query, Depth}),
      at(op.getKey(), {Batch, KeyHead, Key, Depth}), kScores, scoreType);
  Value weights = softmax(hideKeys(applyBody(products)));

  constexpr unsigned kResults[] = {Batch, KeyHead, Member, Query, Column};
  Value result =
      multiply(at(weights, kScores), at(getLiveValues(), kValues), kResults,
               valueType.isF64() ? valueType : getF32Type());
  if (getElementTypeOrSelf(result) != valueType)
    result = compute(
        at(result, kResults), kResults, valueType,
        [&](ValueRange elements) { return convert(elements[0], valueType); });
  result = tensor::CollapseShapeOp::create(
      *this, result, ArrayRef<ReassociationIndices>{{0}, {1, 2}, {3}, {4}});
  return castTo(*this, getLoc(), result, op.getType());
}

Value lowering::decomposeAttention(OpBuilder &builder, AttentionOp op) {
  assertSizes(builder, op, getSizeRules(op));
  return Decomposer(op, builder).run();
}

LogicalResult lowering::lowerAttention(AttentionOp op,
                                       PatternRewriter &rewriter) {
  rewriter.replaceOp(op, decomposeAttention(rewriter, op));
  return success();
}

LogicalResult lowering::lowerAttentionUnlessFused(AttentionOp op,
                                                  PatternRewriter &rewriter) {
  if (!op.hasKernel())
    return lowerAttention(op, rewriter);
  assertSizes(rewriter, op, getSizeRules(op));
  return success();
}
