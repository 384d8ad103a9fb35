//===- OnlineSoftmax.cpp - What all schedules of attention share ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/OnlineSoftmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace qdq;
using llvm::numbers::log2e;

/// The reference before any key. From minus infinity, a hidden key would have
/// a weight of NaN.
constexpr double kLowest = std::numeric_limits<float>::lowest();
/// What the first key of a share is a multiple of, so that masks are read in
/// aligned vectors.
constexpr int64_t kKeyAlignment = 16;
/// A weight may be 2^8 times that of the score which last moved the reference.
constexpr double kMaxGrowth = 8;
/// In f16, that one is 2^7, so the greatest is 2^15. Small weights then stay
/// clear of the subnormal numbers, which gfx90a's matrix unit takes for zero.
constexpr double kHalfHeadroom = 7;

namespace {
/// The numbers at the start of a record.
enum Header { Reference, Total, BusySplits };
} // namespace

OnlineSoftmax::OnlineSoftmax(KernelBuilder &builder, Evaluator &evaluator,
                             const Attention &attention, const Index &head,
                             PowerOfTwo powerOfTwo)
    : builder(builder), evaluator(evaluator), attention(attention),
      op(attention.op), head(head), batch(head / attention.keyHeads),
      keyHead(head % attention.keyHeads), powerOfTwo(std::move(powerOfTwo)) {
  // The lowest reference must still weigh nothing once it is scaled, and a
  // negative scale would turn the greatest score into the least.
  double scale = op.getScale().convertToDouble();
  appliesBody = !op.getBody().empty() || !(0x1p-32 < scale && scale < 0x1p32);
  pendingScale = appliesBody ? 1 : scale;
  headroom = getElementTypeOrSelf(op).isF16() ? kHalfHeadroom : 0;
}

Value OnlineSoftmax::getFloat(double number) {
  return arith::ConstantOp::create(builder,
                                   builder.getF32FloatAttr(float(number)));
}

Value OnlineSoftmax::multiply(Value vector, Value factor) {
  return arith::MulFOp::create(builder, vector,
                               builder.splat(factor, getWidth(vector)));
}

Indices OnlineSoftmax::locate(const Index &row, const Index &last) const {
  int64_t size = attention.groupSize;
  return {batch, keyHead * size + row % size, row / size, last};
}

Value OnlineSoftmax::read(Value tensor, ArrayRef<Index> at) {
  const Atom *lane = getLane(at);
  int64_t width = lane ? lane->getWidth() : 1;
  Value zero = builder.getZero(getElementTypeOrSelf(tensor));
  Extent depth = getShape(tensor).back();
  if (at.back().isBelow(depth) || depth == 0)
    return builder.splat(evaluator.evaluatePadded(tensor, at, zero), width);

  // Padding reads its own row again. The next one may be a cache's, which
  // another workgroup has yet to write.
  Index first = lane ? at.back().substitute(lane, 0) : at.back();
  int64_t run =
      std::gcd(width, std::gcd(first.getDivisor(), depth.getDivisor()));
  return builder.concat(
      llvm::map_to_vector(llvm::seq(width / run), [&](int64_t i) {
        Index number = first / run + i;
        Indices inside(at);
        inside.back() = builder.clamp(number, depth / run) * run +
                        builder.getSpace().getLane(run);
        return builder.splat(
            builder.select(*builder.isWithin(number, depth / run),
                           evaluator.evaluatePadded(tensor, inside, zero),
                           zero),
            run);
      }));
}

Value OnlineSoftmax::readQuery(const Index &row, const Index &depth) {
  return read(op.getQuery(), locate(row, depth));
}

Value OnlineSoftmax::readKey(const Index &key, const Index &depth) {
  return read(op.getKey(), {batch, keyHead, key, depth});
}

Value OnlineSoftmax::readValue(const Index &key, const Index &column) {
  return read(op.getValue(), {batch, keyHead, key, column});
}

//===----------------------------------------------------------------------===//
// Keys
//===----------------------------------------------------------------------===//

OnlineSoftmax::Keys OnlineSoftmax::getVisibleKeys(const Index &row) {
  Keys keys{builder.materialize(Index()), builder.materialize(attention.keys)};
  if (!op.getLengths() && !op.getBehind() && !op.getAhead())
    return keys;

  // Lengths and starts are data, so they keep 64 bits until they are clamped.
  auto convert = [&](Value value, Type type) {
    return convertScalarToDtype(builder, builder.getLoc(), value, type,
                                /*isUnsignedCast=*/true);
  };
  Type wide = builder.getI64Type(), narrow = keys.end.getType();
  auto add = [&](Value value, int64_t number) -> Value {
    return builder.createOrFold<arith::AddIOp>(
        value, arith::ConstantIntOp::create(builder, wide, number));
  };
  auto clamp = [&](Value value, Value limit) {
    value = arith::MaxSIOp::create(builder, value, builder.getZero(wide));
    return convert(arith::MinSIOp::create(builder, value, convert(limit, wide)),
                   narrow);
  };

  Value position =
      convert(builder.materialize(row / attention.groupSize), wide);
  if (Value starts = op.getStarts())
    position = arith::AddIOp::create(builder, position,
                                     evaluator.evaluate(starts, batch));
  if (Value lengths = op.getLengths()) {
    Value length = evaluator.evaluate(lengths, batch);
    position = arith::MinSIOp::create(builder, position, add(length, -1));
    keys.end = clamp(length, keys.end);
  }
  if (std::optional<int64_t> behind = op.getBehind())
    keys.first = clamp(add(position, -*behind), keys.end);
  if (std::optional<int64_t> ahead = op.getAhead())
    keys.end = clamp(add(position, *ahead + 1), keys.end);
  return keys;
}

static Value divideRoundingUp(KernelBuilder &builder, Value lhs, Value rhs) {
  Value most = builder.createOrFold<arith::SubIOp>(rhs, builder.materialize(1));
  return builder.createOrFold<arith::DivUIOp>(
      builder.createOrFold<arith::AddIOp>(lhs, most), rhs);
}

static Value cover(KernelBuilder &builder, OnlineSoftmax::Keys keys,
                   int64_t size) {
  Value end = builder.createOrFold<arith::MaxUIOp>(keys.end, keys.first);
  return divideRoundingUp(builder,
                          builder.createOrFold<arith::SubIOp>(end, keys.first),
                          builder.materialize(size));
}

/// For a number below `extent` that all threads agree on.
static Index toIndex(KernelBuilder &builder, Value number,
                     const Extent &extent) {
  if (std::optional<int64_t> constant = getConstantIntValue(number))
    return *constant;
  return builder.addVariable(number, extent, /*isUniform=*/true);
}

Index OnlineSoftmax::getFirstKey(Keys keys) {
  Value block = builder.createOrFold<arith::DivUIOp>(
      keys.first, builder.materialize(kKeyAlignment));
  return toIndex(builder, block, divideCeil(attention.keys, kKeyAlignment)) *
         kKeyAlignment;
}

Index OnlineSoftmax::countBlocks(Keys keys, int64_t size) {
  return toIndex(builder, cover(builder, keys, size),
                 divideCeil(attention.keys, size) + 1);
}

OnlineSoftmax::Share OnlineSoftmax::shareKeys(const Index &firstRow,
                                              int64_t rows, const Index &split,
                                              const Extent &splits,
                                              int64_t granule) {
  Keys all{
      builder.createOrFold<arith::AndIOp>(getVisibleKeys(firstRow).first,
                                          builder.materialize(-kKeyAlignment)),
      getVisibleKeys(builder.clamp(firstRow + rows - 1, attention.rows)).end};
  Value one = builder.materialize(1);
  if (splits == 1)
    return {all, one};

  Value granules =
      builder.createOrFold<arith::MaxUIOp>(cover(builder, all, granule), one);
  Value each = divideRoundingUp(builder, granules, builder.materialize(splits));
  Value size =
      arith::MulIOp::create(builder, each, builder.materialize(granule));
  Value first = arith::AddIOp::create(
      builder, all.first,
      arith::MulIOp::create(builder, builder.materialize(split), size));
  Value end = arith::MinUIOp::create(
      builder, arith::AddIOp::create(builder, first, size), all.end);
  return {{first, end}, divideRoundingUp(builder, granules, each)};
}

//===----------------------------------------------------------------------===//
// Scores
//===----------------------------------------------------------------------===//

Value OnlineSoftmax::getScores(Value products, const Index &row,
                               const Index &keys) {
  if (!appliesBody)
    return products;
  Value scores = multiply(products, getFloat(op.getScale().convertToDouble()));
  if (op.getBody().empty())
    return scores;

  Block &body = op.getBody().front();
  IRMapping values;
  values.map(body.getArgument(0), scores);
  for (auto [input, argument] :
       llvm::zip_equal(op.getInputs(), body.getArguments().drop_front())) {
    Indices at = locate(row, keys);
    for (auto [index, size] : llvm::zip_equal(at, getShape(input)))
      if (size == 1)
        index = 0;
    values.map(argument, read(input, at));
  }
  for (Operation &scalar : body.without_terminator())
    values.map(scalar.getResult(0),
               builder.apply(&scalar, llvm::map_to_vector(
                                          scalar.getOperands(), [&](Value own) {
                                            return values.lookup(own);
                                          })));
  return builder.splat(values.lookup(body.getTerminator()->getOperand(0)),
                       getWidth(products));
}

/// A NaN makes its own weight NaN whatever the reference is. So the one
/// instruction that ignores the matter will do, once its result is frozen.
Value OnlineSoftmax::getGreatest(ArrayRef<Value> scores) {
  Value greatest = scores.consume_front();
  for (Value score : scores)
    greatest = arith::MaxNumFOp::create(builder, greatest, score,
                                        arith::FastMathFlags::nnan);
  return LLVM::FreezeOp::create(builder, greatest);
}

static Value fold(KernelBuilder &builder, Value vector,
                  function_ref<Value(Value, Value)> combine) {
  for (int64_t half = getWidth(vector) / 2; half >= 1; half /= 2) {
    Value low = builder.slice(vector, 0, half);
    vector = combine(low, builder.slice(vector, half, half));
  }
  return vector;
}

Value OnlineSoftmax::getGreatestLane(Value scores) {
  return fold(builder, scores,
              [&](Value lhs, Value rhs) { return getGreatest({lhs, rhs}); });
}

Value OnlineSoftmax::getSum(Value weights) {
  return fold(builder, weights, [&](Value lhs, Value rhs) {
    return arith::AddFOp::create(builder, lhs, rhs);
  });
}

Value OnlineSoftmax::isTooLow(Value reference, Value score) {
  return arith::CmpFOp::create(
      builder, arith::CmpFPredicate::OGT,
      arith::SubFOp::create(builder, score, reference),
      getFloat((headroom + kMaxGrowth) / (pendingScale * log2e)));
}

Value OnlineSoftmax::moveReference(Value reference, Value score) {
  Value below = getFloat(headroom / (pendingScale * log2e));
  return getGreatest(
      {reference, builder.createOrFold<arith::SubFOp>(score, below)});
}

/// Subtracts first. A fused multiply-add would leave the rounding error of a
/// huge reference, as in a row that a mask of -1e30 hides whole.
Value OnlineSoftmax::weigh(Value scores, Value reference) {
  // A GPU has an instruction that adds pairs, but none that subtracts them.
  Value differences = arith::AddFOp::create(
      builder, scores,
      builder.splat(arith::NegFOp::create(builder, reference),
                    getWidth(scores)),
      arith::FastMathFlags::nsz);
  return powerOfTwo(multiply(differences, getFloat(pendingScale * log2e)));
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

OnlineSoftmax::Partial OnlineSoftmax::getEmpty(int64_t width) {
  return {getFloat(kLowest), getFloat(0), builder.splat(getFloat(0), width)};
}

OnlineSoftmax::Partial OnlineSoftmax::merge(const Partial &lhs,
                                            const Partial &rhs) {
  Value reference = getGreatest({lhs.reference, rhs.reference});
  Value lhsWeight = weigh(lhs.reference, reference);
  Value rhsWeight = weigh(rhs.reference, reference);
  auto combine = [&](Value left, Value right) -> Value {
    left = multiply(left, lhsWeight);
    return arith::AddFOp::create(builder, left, multiply(right, rhsWeight));
  };
  return {reference, combine(lhs.total, rhs.total),
          combine(lhs.sums, rhs.sums)};
}

Index OnlineSoftmax::locateRecord(const Index &row, const Index &split,
                                  const Extent &splits) const {
  return ((head * attention.rows + row) * splits + split) *
         Attention::getRecordSize(attention.columns);
}

void OnlineSoftmax::store(Value buffer, const Index &start,
                          const Index &columns, const Partial &partial,
                          Value busySplits) {
  builder.store(buffer, partial.sums, start + Attention::kHeaderSize + columns);
  Index first = columns.substitute(columns.getLane(), 0);
  if (isLess(0, first.getMin()))
    return;
  builder.emitIf(*builder.isWithin(first, 1), [&] {
    Value zero = getFloat(0);
    Value count = busySplits ? arith::UIToFPOp::create(builder, zero.getType(),
                                                       busySplits)
                             : zero;
    builder.store(
        buffer, builder.concat({partial.reference, partial.total, count, zero}),
        start + builder.getSpace().getLane(Attention::kHeaderSize));
  });
}

OnlineSoftmax::Partial OnlineSoftmax::load(Value buffer, const Index &start,
                                           const Index &columns) {
  Type type = builder.getF32Type();
  Value header =
      builder.load(buffer, type, start + builder.getSpace().getLane(2));
  // No wider vector is known to fit a buffer of symbolic size.
  const Atom *lane = columns.getLane();
  int64_t width = lane ? lane->getWidth() : 1;
  int64_t piece = std::min(width, Attention::kHeaderSize);
  Index first = start + Attention::kHeaderSize + columns.substitute(lane, 0);
  auto pieces = llvm::map_to_vector(llvm::seq(width / piece), [&](int64_t i) {
    return builder.load(buffer, type,
                        first + i * piece + builder.getSpace().getLane(piece));
  });
  return {builder.slice(header, Reference, 1), builder.slice(header, Total, 1),
          builder.concat(pieces)};
}

Index OnlineSoftmax::loadBusySplits(Value buffer, const Index &start,
                                    const Extent &splits) {
  Value count = builder.load(buffer, builder.getF32Type(), start + BusySplits);
  return builder.addVariable(
      arith::FPToUIOp::create(builder, builder.getI32Type(), count),
      splits + 1);
}

OnlineSoftmax::Partial
OnlineSoftmax::mergeAll(const Index &count, const Extent &limit, int64_t width,
                        function_ref<Partial(const Index &)> read) {
  auto flatten = [](const Partial &partial) -> SmallVector<Value> {
    return {partial.reference, partial.total, partial.sums};
  };
  SmallVector<Value> merged = builder.emitLoop(
      count, limit, flatten(getEmpty(width)),
      [&](const Index &number, ValueRange carried) {
        return flatten(
            merge({carried[0], carried[1], carried[2]}, read(number)));
      });
  return {merged[0], merged[1], merged[2]};
}

Value OnlineSoftmax::normalize(const Index &row, const Partial &partial) {
  Value share = getFloat(1), total = partial.total;
  if (Value sinks = op.getSinks()) {
    Value sink = evaluator.evaluate(sinks, locate(row, 0)[1]);
    Value reference =
        getGreatest({multiply(partial.reference, getFloat(pendingScale)),
                     getFloat(kLowest)});
    Value shift = getGreatest({reference, sink});
    auto weighScaled = [&](Value score) {
      return powerOfTwo(multiply(arith::SubFOp::create(builder, score, shift),
                                 getFloat(log2e)));
    };
    share = weighScaled(reference);
    total = multiply(total, share);
    total = arith::AddFOp::create(builder, total, weighScaled(sink));
  }
  Value results =
      multiply(partial.sums, arith::DivFOp::create(builder, share, total));
  results = builder.select(*builder.isWithin(Index(), attention.keys), results,
                           getFloat(0));
  if (!op.getAllowsEmpty() && !op.getZeroesNan())
    return results;
  Value isVoid = arith::CmpFOp::create(
      builder,
      op.getZeroesNan() ? arith::CmpFPredicate::UEQ : arith::CmpFPredicate::OEQ,
      total, getFloat(0));
  return builder.select(isVoid, getFloat(0), results);
}

std::pair<Value, Index> OnlineSoftmax::finish(const Group &group,
                                              const Index &row,
                                              const Index &columns,
                                              const Partial &partial) {
  Value results = normalize(row, partial);
  Type type = getVectorType(getElementTypeOrSelf(op), getWidth(results));
  if (type != results.getType())
    results = arith::TruncFOp::create(builder, type, results);
  evaluator.bindElement(op, results);
  Indices at = group.mapMatmulToRoot(locate(row, columns));
  return {evaluator.evaluate(group.getRoot(), at),
          linearize(at, getShape(group.getRoot()))};
}
