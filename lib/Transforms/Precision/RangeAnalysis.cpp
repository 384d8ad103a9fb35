//===- RangeAnalysis.cpp - The range of each float in a graph -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/RangeAnalysis.h"

#include "Interpreter/FloatFormat.h"
#include "Transforms/Conditions.h"
#include "Transforms/Grid/Movement.h"
#include "Transforms/Matchers.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/Normalizers.h"

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Numerics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Origin = RealRange::Origin;

static bool isFloatLike(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

//===----------------------------------------------------------------------===//
// Constants and codes
//===----------------------------------------------------------------------===//

static RealRange measure(const Tensor &tensor) {
  RealRange range;
  Interval finite = range.bounds;
  auto add = [&](double value) {
    if (std::isfinite(value))
      finite = {std::min(finite.low, value), std::max(finite.high, value)};
    else
      range.include(Interval{value, value});
  };
  // Weights come in millions, for which APFloat is too slow.
  ElementType type = tensor.getElementType();
  if (type == ElementType::F32) {
    llvm::for_each(tensor.getValues<float>(), add);
  } else if (isFloat(type) && getBitWidth(type) == 16) {
    FloatFormat format(getFloatSemantics(type));
    for (uint16_t code : tensor.getValues<uint16_t>())
      add(format.decode(code));
  } else {
    for (int64_t index : llvm::seq(tensor.getNumElements()))
      add(tensor.getDouble(index));
  }
  range.bounds = finite;
  range.peak = {range.getMagnitude(), range.getMagnitude()};
  return range;
}

static std::optional<RealRange>
measureConstant(Value value, Signedness signedness = Signedness::Signed) {
  if (APFloat splat(0.0); matchPattern(value, m_ConstantFloat(&splat)))
    return RealRange::getConstant(FloatAttr::getValueAsDouble(splat));
  std::optional<Tensor> tensor = tryEvaluateConstant(value, signedness);
  return tensor ? std::optional(measure(*tensor)) : std::nullopt;
}

std::optional<RealRange> transforms::getCodedRange(QuantizationOpInterface op) {
  std::optional<std::vector<Interval>> channels = getRealRanges(op);
  if (!channels)
    return std::nullopt;
  RealRange range;
  double least = INFINITY;
  for (Interval channel : *channels) {
    range.include(channel);
    if (double magnitude = std::max(-channel.low, channel.high); magnitude > 0)
      least = std::min(least, magnitude);
  }
  double greatest = std::min(range.getMagnitude(), 0x1p500);
  range.peak = {std::min(least, greatest), greatest};
  range.origin = Origin::Codes;
  return range;
}

/// Whether `tensor` only ever multiplies floats that are computed, as the
/// weights of a model do that quantizes nothing else.
static bool weighsFloats(Value tensor, int budget = 4) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    if (isa<tensor::DimOp, AttentionOp>(user))
      return true;
    std::optional<Reduction> sum = matchReduction(user);
    if (!sum || getFactors(*sum).empty())
      return budget > 0 && Movement::match(user) &&
             weighsFloats(user->getResult(0), budget - 1);
    auto isComputed = [&](OpOperand *factor) {
      Value other = factor->get();
      return other != tensor && !other.getDefiningOp<DequantizeOp>() &&
             !isShallowConstant(other);
    };
    return llvm::any_of(getFactors(*sum), isComputed) &&
           errorToBool(checkFusion(*sum));
  });
}

RealRange RangeAnalysis::inferDequantize(DequantizeOp op) {
  bool isWeights = isShallowConstant(op.getInput());
  std::optional<RealRange> range;
  if (!isWeights && !op.getBlockSize())
    range = getCodedRange(op);

  if (!range) {
    Signedness signedness = op.getSignedness();
    RealRange all = RealRange::get(
        getCodeRange(op.getStorageType(), signedness), Origin::Constants);
    // Weights use all their codes, but a bias few of the 2^32.
    RealRange offsets = all;
    if (op.getStorageType().isInteger(32))
      offsets = measureConstant(op.getInput()).value_or(all);
    if (Value zeroPoint = op.getZeroPoint())
      offsets = RealRange::get(
          (all + -measureConstant(zeroPoint, signedness).value_or(all)).bounds,
          Origin::Constants);
    RealRange scale = get(op.getScale());
    range = offsets * scale;
    if (std::isinf(scale.getMagnitude()))
      range = RealRange::getUnbounded();
    if (!isWeights)
      range->origin = std::max(range->origin, Origin::Data);
  }
  // A function may take its weights as arguments.
  if (op.getAxis() && (isa<BlockArgument>(op.getInput()) ||
                       (op.getBlockSize() && !isWeights))) {
    bool isCalibrated = isShallowConstant(op.getScale()) &&
                        !op.getStorageType().isInteger(32) && !weighsFloats(op);
    range->origin = isCalibrated ? Origin::Codes : Origin::Data;
  }
  if (isa<Float8E5M2Type>(op.getStorageType()))
    range->hasMinusInfinity = range->hasPlusInfinity = true;
  return *range;
}

//===----------------------------------------------------------------------===//
// Scalars
//===----------------------------------------------------------------------===//

SizeAnalysis &RangeAnalysis::getSizes(Operation *op) {
  std::unique_ptr<SizeAnalysis> &sizes =
      sizesByFunction[op->getParentOfType<func::FuncOp>()];
  if (!sizes)
    sizes = std::make_unique<SizeAnalysis>(op);
  return *sizes;
}

/// The range of an integer that is converted to a float.
RealRange RangeAnalysis::inferInteger(Value value, Signedness signedness) {
  unsigned width = value.getType().getIntOrFloatBitWidth();
  RealRange range =
      RealRange::get(getCodeRange(value.getType(), signedness),
                     width > 1 && width <= 16 ? Origin::Data : Origin::Indices);
  if (width <= 16)
    return range;
  range.peak = {1, 1};
  if (std::optional<Extent> size =
          getSizes(*value.user_begin()).getExtent(value);
      size && size->getMin() >= 0)
    range.bounds = {double(size->getMin()), double(size->getMax())};

  // The sums of a contraction of codes are no indices.
  auto generic =
      dyn_cast<linalg::GenericOp>(value.getParentBlock()->getParentOp());
  if (OpOperand *input = generic ? getInputOf(generic, value) : nullptr;
      input && followsAccumulator(input->get())) {
    range.origin = Origin::Data;
    range.peak = {0x1p14, 0x1p14};
  }
  return range;
}

RealRange RangeAnalysis::inferScalar(Operation *op) {
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return inferInteger(op->getOperand(0), isa<arith::SIToFPOp>(op)
                                               ? Signedness::Signed
                                               : Signedness::Unsigned);
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    RealRange element = get(extract.getTensor());
    element.rowSum = INFINITY;
    // What is looked up in a table, as embeddings are, is no constant.
    if (!extract.getIndices().empty())
      element.origin = std::max(element.origin, Origin::Data);
    return element;
  }
  SmallVector<RealRange, 3> operands;
  for (Value operand : llvm::make_filter_range(op->getOperands(), isFloatLike))
    operands.push_back(get(operand));
  RealRange plain = inferScalarRange(op, operands);
  std::optional<RealRange> normalized =
      inferNormalizedRange(op, plain, [&](Value value) { return get(value); });
  if (normalized && !isa<arith::SubFOp>(op))
    normalizers.insert(op->getParentOp());
  return normalized.value_or(plain);
}

//===----------------------------------------------------------------------===//
// Generics
//===----------------------------------------------------------------------===//

double RangeAnalysis::countIterations(linalg::GenericOp op, unsigned loop) {
  int64_t size = op.getStaticLoopRanges()[loop];
  return ShapedType::isStatic(size)
             ? size
             : getSizes(op).getLoopSize(op, loop).getMax();
}

/// Whether `loop` alone is the last index of `map`, and is part of no other.
static bool runsAlongRows(AffineMap map, unsigned loop) {
  return map.getNumResults() > 0 &&
         map.getResults().back() == getAffineDimExpr(loop, map.getContext()) &&
         !map.dropResult(map.getNumResults() - 1).isFunctionOfDim(loop);
}

void RangeAnalysis::visitGeneric(linalg::GenericOp op) {
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  // In the body, a row sum runs along this loop.
  std::optional<unsigned> rowLoop;
  if (reduced.size() == 1)
    rowLoop = reduced[0];
  else if (matchElementwise(op) && op.getNumLoops() > 0)
    rowLoop = op.getNumLoops() - 1;
  double rowLength = rowLoop ? countIterations(op, *rowLoop) : INFINITY;
  auto record = [&](Value scalar, RealRange range) {
    if (rowLoop && range.getMagnitude() < range.rowSum / rowLength)
      range.rowSum = range.getMagnitude() * rowLength;
    ranges[scalar] = range;
  };

  for (OpOperand *input : op.getDpsInputOperands()) {
    RealRange range = get(input->get());
    if (!rowLoop || !runsAlongRows(op.getMatchingIndexingMap(input), *rowLoop))
      range.rowSum = INFINITY;
    record(op.getMatchingBlockArgument(input), range);
  }
  for (Operation &nested : op.getBody()->without_terminator())
    if (nested.getNumResults() == 1 && isFloatLike(nested.getResult(0)) &&
        !isa<ShapedType>(nested.getResult(0).getType()))
      record(nested.getResult(0), isa<arith::ConstantOp>(nested)
                                      ? inferTensor(&nested)
                                      : inferScalar(&nested));

  if (std::optional<Reduction> reduction = matchReduction(op)) {
    RealRange term = get(reduction->term), start = get(reduction->getInit());
    RealRange result = RealRange::getUnbounded(term.origin);
    if (isa<arith::AddFOp>(reduction->combiner)) {
      double count = 1;
      for (unsigned loop : reduced)
        count *= countIterations(op, loop);
      RealRange sum = term * RealRange::get({0, count}, Origin::Constants);
      sum.bounds = {std::max(sum.bounds.low, -term.rowSum),
                    std::min(sum.bounds.high, term.rowSum)};
      // Terms of both signs cancel, and few are near their own peak.
      sum.peak = term.peak;
      result = sum + start;
    } else if (isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
                   arith::MinNumFOp>(reduction->combiner)) {
      result = join(term, start);
    }
    result.rowSum = INFINITY;
    for (Value value : {Value(op.getResult(0)), getYielded(op)})
      ranges[value] = result;
    return;
  }

  // An accumulator is unbounded, and so is what depends on it.
  for (auto [result, yielded, init] :
       llvm::zip(op.getResults(), op.getBody()->getTerminator()->getOperands(),
                 op.getOutputs())) {
    RealRange range = get(yielded);
    if (!matchElementwise(op)) {
      range = join(range, get(init));
      range.rowSum = INFINITY;
    }
    ranges[result] = range;
  }
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

/// Whether each row of the result of a reshape is a row of its source.
template <typename Reshape>
static bool keepsRows(Operation *op) {
  auto reshape = dyn_cast<Reshape>(op);
  return reshape && !reshape.getReassociation().empty() &&
         reshape.getReassociationIndices().back().size() == 1;
}

/// A tensor that has the values among which `op` inserts. In a loop that only
/// ever inserts, the others were there from the start.
static Value getSurroundings(tensor::InsertSliceOp op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  auto carried = dyn_cast<BlockArgument>(op.getDest());
  OpOperand *next =
      loop && carried ? loop.getTiedLoopYieldedValue(carried) : nullptr;
  return next && next->get() == op ? loop.getTiedLoopInit(carried)->get()
                                   : op.getDest();
}

RealRange RangeAnalysis::inferTensor(Operation *op) {
  if (isa<arith::ConstantOp>(op))
    return measureConstant(op->getResult(0))
        .value_or(RealRange::getUnbounded());
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return inferDequantize(dequantize);
  if (keepsRows<tensor::CollapseShapeOp>(op) ||
      keepsRows<tensor::ExpandShapeOp>(op))
    return get(op->getOperand(0));

  SmallVector<Value> sources;
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    sources = {pad.getSource(), pad.getBody()->getTerminator()->getOperand(0)};
  else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    sources = {insert.getSource(), getSurroundings(insert)};
  else if (auto attention = dyn_cast<AttentionOp>(op))
    sources = {attention.getValue()};
  else if (auto scatter = dyn_cast<irregular::ScatterOp>(op);
           scatter && scatter.getCombiner() != irregular::Combiner::Add &&
           scatter.getCombiner() != irregular::Combiner::Multiply)
    sources = {scatter.getUpdates(), scatter.getInit()};
  else if (auto fill = dyn_cast<linalg::FillOp>(op))
    sources = {fill.value()};
  else if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ConcatOp,
               tensor::EmptyOp, tensor::ExpandShapeOp, tensor::ExtractSliceOp,
               UpdateCacheOp>(op))
    sources = llvm::filter_to_vector(op->getOperands(), isFloatLike);
  else
    return RealRange::getUnbounded();
  RealRange range = joinAll(sources);
  // Attention's weights may add up to less than 1, and a tail may be cleared.
  if (isa<AttentionOp, UpdateCacheOp>(op))
    range.include(Interval{0, 0});
  if (isa<AttentionOp>(op))
    range.origin = std::max(range.origin, Origin::Data);
  return range;
}

/// Without a quantizer's word, estimates drift from one layer to the next. So
/// once the proof is too loose to use, one that is plausible starts afresh.
static void resetLooseEstimate(RealRange &range) {
  if (range.origin != Origin::Codes && !findExponents(range) &&
      isOrdinary(range))
    range.peak = {1, 1};
}

static RealRange calibrate(Value value, RealRange range,
                           const Calibrations &calibrations) {
  if (auto given = calibrations.find(value); given != calibrations.end()) {
    range.origin = Origin::Codes;
    range.peak = given->second.peak;
    range.limit(given->second.bounds);
  }
  return range;
}

/// The values that may become `result`, if its op branches or loops.
static SmallVector<Value> getCarriedSources(OpResult result) {
  Operation *op = result.getOwner();
  unsigned index = result.getResultNumber();
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.thenYield().getOperand(index),
            branch.elseYield().getOperand(index)};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getInitArgs()[index], loop.getYieldedValues()[index]};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getArgs()[index]};
  return {};
}

/// What a loop carries is unbounded, and comes from codes if anything in it
/// does.
void RangeAnalysis::visitRegions(Operation *op,
                                 const Calibrations &calibrations) {
  auto comesFromCodes = [&](Value value) {
    return get(value).origin == Origin::Codes || calibrations.contains(value) ||
           (value.getDefiningOp<DequantizeOp>() && !isShallowConstant(value));
  };
  auto readsCodes = [&](Operation *nested) {
    return llvm::any_of(nested->getOperands(), comesFromCodes)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  bool carriesCodes = isa<scf::ForOp, scf::WhileOp>(op) &&
                      op->walk(readsCodes).wasInterrupted();
  RealRange unknown =
      RealRange::getUnbounded(carriesCodes ? Origin::Codes : Origin::Data);
  for (Region &region : op->getRegions()) {
    for (Value argument : region.getArguments())
      ranges[argument] = calibrate(argument, unknown, calibrations);
    for (Operation &nested : region.getOps())
      visit(&nested, calibrations);
  }
}

RealRange RangeAnalysis::joinAll(ValueRange values) const {
  RealRange range;
  range.peak = {0, 0};
  for (Value value : values)
    range = join(range, get(value));
  return range;
}

RealRange RangeAnalysis::inferResult(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<linalg::GenericOp>(op))
    return get(result);
  if (SmallVector<Value> sources = getCarriedSources(result); !sources.empty())
    return joinAll(sources);
  if (op->getNumResults() != 1)
    return RealRange::getUnbounded();
  return isa<ShapedType>(result.getType()) || isa<arith::ConstantOp>(op)
             ? inferTensor(op)
             : inferScalar(op);
}

void RangeAnalysis::visit(Operation *op, const Calibrations &calibrations) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    visitGeneric(generic);
  else if (!isa<tensor::PadOp, linalg::FillOp>(op))
    visitRegions(op, calibrations);

  for (OpResult result :
       llvm::make_filter_range(op->getResults(), isFloatLike)) {
    RealRange range = calibrate(result, inferResult(result), calibrations);
    resetLooseEstimate(range);
    ranges[result] = range;
  }
}

RangeAnalysis::RangeAnalysis(Operation *root,
                             const Calibrations &calibrations) {
  visit(root, calibrations);
  // The rewrites that follow will erase ops that these have seen.
  sizesByFunction.clear();
}

RealRange RangeAnalysis::get(Value value) const {
  auto found = ranges.find(value);
  return found == ranges.end() ? RealRange::getUnbounded() : found->second;
}
