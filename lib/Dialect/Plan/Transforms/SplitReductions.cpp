//===- SplitReductions.cpp - Spreads long reductions over many threads ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Group.h"
#include "Analysis/LeastSize.h"
#include "Analysis/Matmul.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "Dialect/Plan/Transforms/Weights.h"
#include "QDQ/Dialect/Plan/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_SPLITREDUCTIONSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// A part is worth a wave from this length on.
constexpr int64_t kMinPartLength = 1024;
/// Partial results are worth a launch when they are this many to a result.
constexpr int64_t kMinParts = 32;
/// Few enough for a consumer to finish by itself.
constexpr int64_t kMaxParts = 128, kMaxSpreadParts = kMaxUniformLength;
/// From this length on, even a few parts save more than their launch.
constexpr int64_t kVeryLong = 1 << 17;
/// Over all results, about what fills a chip.
constexpr int64_t kMaxPartials = 1024;

namespace {
/// Rewrites a reduction whose accumulators are independent of each other.
class Splitter {
public:
  Splitter(GenericOp op, const TargetCosts &costs)
      : op(op), builder(op), spreads(costs.maxLoneBytes != 0) {}
  void run();

private:
  /// Reduces the last dimension of `inputs` as `op` does for `result`.
  Value reduceRows(OpResult result, ValueRange inputs, Value init);
  Value finish(OpResult result, Value partials);
  Value takeLast(Value rows, const Extent &count);

  GenericOp op;
  TensorBuilder builder;
  /// Whether the target has far more compute units than a CPU has cores.
  bool spreads;
};

struct SplitReductionsPass
    : qdq::impl::SplitReductionsPassBase<SplitReductionsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

Value Splitter::reduceRows(OpResult result, ValueRange inputs, Value init) {
  AffineMap identity =
      builder.getMultiDimIdentityMap(getShape(init).size() + 1);
  SmallVector<AffineMap> maps(inputs.size(), identity);
  maps.push_back(identity.dropResult(getShape(init).size()));
  Operation *combiner = getCombiner(op, result.getResultNumber());
  auto body = [&](ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), elements);
    mapping.map(op.getRegionOutputArgs()[result.getResultNumber()],
                elements.back());
    ValueRange indices = elements.drop_front(op.getNumDpsInputs());
    for (Operation &scalar : op.getBody()->without_terminator())
      if (isa<linalg::IndexOp>(scalar))
        mapping.map(scalar.getResult(0),
                    std::exchange(indices, indices.drop_front()).front());
      else if (&scalar == combiner ||
               !llvm::is_contained(op.getBody()->getTerminator()->getOperands(),
                                   scalar.getResult(0)))
        builder.clone(scalar, mapping);
    return mapping.lookup(combiner->getResult(0));
  };
  return builder.generic(inputs, init, maps, body).getResult(0);
}

/// Reduces `partials[result's indices..., part, result's number]`.
Value Splitter::finish(OpResult result, Value partials) {
  unsigned rank = getShape(result).size();
  AffineMap identity = builder.getMultiDimIdentityMap(rank + 1);
  AffineMap own = identity.insertResult(
      builder.getAffineConstantExpr(result.getResultNumber()), rank + 1);
  Operation *combiner = getCombiner(op, result.getResultNumber());
  auto body = [&](ValueRange elements) {
    return builder.combine(combiner, {elements[1], elements[0]});
  };
  return builder
      .generic(partials, op.getDpsInits()[result.getResultNumber()],
               {own, identity.dropResult(rank)}, body)
      .getResult(0);
}

/// The last `count` elements of each row.
Value Splitter::takeLast(Value rows, const Extent &count) {
  Extents shape = getShape(rows), offsets(shape.size());
  offsets.back() = shape.back() - count;
  shape.back() = count;
  return builder.slice(rows, offsets, shape);
}

/// Foresees the index that will run along memory, where `tensor` is read `at`.
/// Layouts are chosen later, but a tensor keeps that of the matmul or the
/// argument that its elements come from.
static Index findInnermostIndex(Value tensor, Indices at) {
  constexpr int kMaxSteps = 64;
  for (int step = 0; step < kMaxSteps; ++step) {
    std::tie(tensor, at) = skipViews(tensor, at);
    if (auto concat = tensor.getDefiningOp<tensor::ConcatOp>()) {
      tensor = concat.getInputs().front();
      continue;
    }
    auto generic = tensor.getDefiningOp<GenericOp>();
    if (!generic || isScheduledMatmul(generic))
      break;
    Indices loops = getLoopIndices(cast<OpResult>(tensor), at);
    if (generic.getNumDpsInputs() == 0) {
      auto reads = generic.getBody()->getOps<tensor::ExtractOp>();
      if (reads.empty())
        break;
      tensor::ExtractOp read = *reads.begin();
      at = llvm::map_to_vector<4>(read.getIndices(), [&](Value index) {
        return getSymbolicValue(index, loops).value_or(Index());
      });
      tensor = read.getTensor();
      continue;
    }
    SmallVector<OpOperand *> inputs = generic.getDpsInputOperands();
    OpOperand *largest =
        *llvm::max_element(inputs, [](OpOperand *lhs, OpOperand *rhs) {
          return getNumElements(lhs->get()).estimate() <
                 getNumElements(rhs->get()).estimate();
        });
    // A gather's elements do not come from its indices.
    if (!generic.getOps<tensor::ExtractOp>().empty())
      break;
    at = applyMap(generic.getMatchingIndexingMap(largest), loops);
    tensor = largest->get();
  }
  return at.empty() ? Index() : at.back();
}

/// The reduced loops, in an order that makes each part a run of memory. For the
/// range of a convolution's result, the channels come last.
static ReducedLoops orderReducedLoops(GenericOp op) {
  ReducedLoops reduced(op);
  if (reduced.dims.size() < 2)
    return reduced;
  IndexSpace space;
  Indices loops = space.addVariables(getLoopExtents(op));
  OpOperand *input = op.getDpsInputOperand(0);
  Index innermost = findInnermostIndex(
      input->get(), applyMap(op.getMatchingIndexingMap(input), loops));
  for (size_t position : llvm::reverse(llvm::seq(reduced.dims.size()))) {
    const Atom *loop = getVariable(loops[reduced.dims[position]]);
    if (!loop || innermost.getStep(loop) != 1)
      continue;
    auto sink = [&](auto &list) {
      std::rotate(list.begin() + position, list.begin() + position + 1,
                  list.end());
    };
    sink(reduced.dims);
    sink(reduced.extents);
    break;
  }
  return reduced;
}

void Splitter::run() {
  OpResult first = op->getOpResult(0);
  ReducedLoops reduced = orderReducedLoops(op);
  Extent length = reduced.getTripCount();
  // To spread, go by the run that would leave the most compute units idle.
  Extent numResults = getNumElements(first);
  int64_t rows = spreads ? getLeastNonZero(numResults)
                         : std::max<int64_t>(numResults.estimate(), 1);
  int64_t longest = length.estimate();
  if (spreads && numResults == 1 && op.getNumResults() == 1 &&
      !length.isNumber())
    longest = std::min(length.getMax(), kMaxParts * kMinPartLength);
  int64_t wanted = std::clamp<int64_t>(
      std::min(longest / kMinPartLength, kMaxPartials / rows), 1,
      spreads && op.getNumResults() == 1 ? kMaxSpreadParts : kMaxParts);
  int64_t minParts = spreads && longest >= kVeryLong ? 4 : kMinParts;
  int64_t parts = wanted;
  while (length.getDivisor() % parts != 0)
    --parts;
  // A symbolic part has no known divisor but what is left of the length's, and
  // needs one to be read in vectors: 384 * n makes 12 parts of 32 * n.
  constexpr int64_t kAlignment = 32, kFewParts = 8;
  if (!length.isNumber() && op.getNumResults() > 1 &&
      length.getDivisor() % kAlignment == 0)
    for (int64_t aligned = wanted; aligned >= kFewParts; --aligned)
      if (length.getDivisor() / kAlignment % aligned == 0) {
        parts = wanted = aligned;
        break;
      }
  // Without a good divisor, a short tail is reduced apart.
  Extent partLength = length / parts;
  if ((parts < wanted / 2 || (spreads && parts < minParts)) &&
      wanted >= minParts)
    std::tie(parts, partLength) = std::pair(wanted, length / wanted / 16 * 16);
  Extent tail = length - parts * partLength;
  // A kernel has one root, so several must share a tensor in any case.
  bool hasPartials = op.getNumResults() > 1
                         ? !isAtMost(length, kMaxUniformLength)
                         : parts >= minParts;
  if (!hasPartials && op.getNumResults() == 1)
    return;

  // View each input as [result's indices..., part, element].
  Extents shape = getShape(first);
  unsigned rank = shape.size();
  AffineMap toResult = op.getIndexingMapMatchingResult(first);
  SmallVector<AffineExpr> loops(toResult.getNumDims(),
                                builder.getAffineConstantExpr(0));
  for (auto [position, expr] : llvm::enumerate(toResult.getResults()))
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      loops[loop.getPosition()] = builder.getAffineDimExpr(position);
  for (auto [position, loop] : llvm::enumerate(reduced.dims))
    loops[loop] = builder.getAffineDimExpr(rank + position);
  SmallVector<int64_t> counts(rank, 1);
  counts.push_back(reduced.dims.size());
  SmallVector<Extents> groups;
  for (const Extent &size : shape)
    groups.push_back({size});
  groups.push_back({parts, partLength});

  // The parts have other loops, so each index that the body uses is an input.
  SmallVector<std::pair<Value, AffineMap>> sources;
  for (OpOperand *input : op.getDpsInputOperands())
    sources.emplace_back(input->get(), op.getMatchingIndexingMap(input));
  for (auto index : op.getBody()->getOps<linalg::IndexOp>()) {
    Value numbers =
        builder
            .generic({},
                     builder.empty(getLoopExtents(op)[index.getDim()],
                                   builder.getIndexType()),
                     builder.getMultiDimIdentityMap(1),
                     [&](ValueRange) -> Value {
                       return linalg::IndexOp::create(builder, 0);
                     })
            .getResult(0);
    sources.emplace_back(
        numbers,
        builder.getProjection(op.getNumLoops(), unsigned(index.getDim())));
  }

  SmallVector<Value> inputs, tails;
  Extents head = shape;
  head.push_back(parts * partLength);
  auto whole = llvm::to_vector(llvm::concat<Extent>(shape, reduced.extents));
  for (auto [source, own] : sources) {
    AffineMap map = own.replaceDimsAndSymbols(loops, {}, whole.size(), 0);
    Value flat = builder.collapse(builder.copy(source, map, whole), counts);
    inputs.push_back(hasPartials
                         ? builder.expand(builder.resize(flat, head), groups)
                         : flat);
    if (tail != 0)
      tails.push_back(takeLast(flat, tail));
  }

  SmallVector<Value> results;
  shape.push_back(parts);
  for (OpResult result : op->getResults()) {
    unsigned number = result.getResultNumber();
    if (!hasPartials) {
      results.push_back(reduceRows(result, inputs, op.getDpsInits()[number]));
      continue;
    }
    Value neutral = builder.splat(
        shape, *arith::getNeutralElement(getCombiner(op, number)));
    groups.back() = {parts, 1};
    results.push_back(
        builder.expand(reduceRows(result, inputs, neutral), groups));
  }
  if (hasPartials) {
    Value partials =
        plan::MaterializeOp::create(builder, builder.concat(results, rank + 1));
    for (auto [result, value] : llvm::zip_equal(op->getResults(), results)) {
      value = finish(result, partials);
      if (tail != 0)
        value = reduceRows(result, tails, value);
    }
  }
  op->replaceAllUsesWith(results);
  op.erase();
}

static bool canSplit(GenericOp op) {
  auto isIndependent = [&](OpResult result) {
    return result.getType() == op.getType(0) &&
           op.getIndexingMapMatchingResult(result) ==
               op.getIndexingMapsArray().back() &&
           getCombiner(op, result.getResultNumber());
  };
  return isReduction(op) && op.getNumDpsInputs() > 0 &&
         !isScheduledMatmul(op) &&
         !getElementTypeOrSelf(op.getType(0)).isIndex() &&
         !llvm::is_contained(getLoopExtents(op), 0) &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>) &&
         llvm::all_of(op->getResults(), isIndependent);
}

void SplitReductionsPass::runOnOperation() {
  llvm::Expected<TargetCosts> costs = lookUpCosts(target);
  if (!costs) {
    getOperation().emitError(llvm::toString(costs.takeError()));
    return signalPassFailure();
  }
  if (failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  ConstantSizes constants;
  SmallVector<GenericOp> worklist;
  for (auto op : getOperation().getOps<GenericOp>())
    if (canSplit(op) && !constants.isConstant(op.getResult(0)))
      worklist.push_back(op);
  for (GenericOp op : worklist)
    Splitter(op, *costs).run();
}
