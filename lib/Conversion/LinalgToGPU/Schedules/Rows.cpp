//===- Rows.cpp - Threads that reduce a row together ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/Rows.h"

#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Up to this many elements of a row stay in a thread's registers, so that
/// softmax and the norms read their input once.
constexpr int64_t kMaxUnrolledElements = 32;
/// More rows side by side have enough loads in flight, and no registers to
/// spare.
constexpr int64_t kMaxPrefetchedRepeats = 8;

/// How many consecutive rows read one vector, as the rows of a matrix do.
static int64_t findSharedRows(const Group &group) {
  constexpr int64_t kMaxRepeats = 32;
  int last = group.getRowDims().find_last();
  if (group.getRowReductions().size() > 1 || group.needsRows() || last < 0)
    return 1;
  const Atom *row = getVariable(group.getRootIndices()[last]);
  bool isShared = llvm::any_of(group.getLeaves(), [&](const ElementRead &leaf) {
    SmallVector<const Atom *> variables = leaf.getVariables();
    return leaf.isInReduction && !variables.empty() &&
           !llvm::is_contained(variables, row);
  });
  return isShared ? getDividingWidth(row->extent, kMaxRepeats) : 1;
}

/// Whether `leaf` is a broadcast, other than along symbolic loops that run once
/// in the `scenario`.
static bool isShared(const ElementRead &leaf, const Scenario &scenario) {
  SmallVector<const Atom *> variables = leaf.getVariables();
  return leaf.isBroadcast() && llvm::any_of(leaf.loops, [&](const Index &loop) {
           const Atom *variable = getVariable(loop);
           return variable && !llvm::is_contained(variables, variable) &&
                  scenario[variable->extent] > 1;
         });
}

Extent qdq::getRowLength(const Group &group) {
  Extent longest = getProduct(group.getColumnShape());
  for (const ElementRead *reduction : group.getRowReductions()) {
    Extent length = ReducedLoops(reduction->value.getDefiningOp<GenericOp>())
                        .getTripCount();
    // A part of a symbolic row is estimated to be empty.
    if ((longest == 1 && !length.isNumber()) ||
        length.estimate() > longest.estimate())
      longest = length;
  }
  return longest;
}

plan::RowsAttr qdq::selectRows(const Group &group, const Chip &chip,
                               const Scenario &scenario) {
  if (group.getRowReductions().empty())
    return {};
  int64_t rows = scenario[getProduct(group.getRowShape())];
  Extent longest = getRowLength(group);
  int64_t length = scenario[longest];
  int64_t narrowest = kVectorBits;
  bool isContiguous = false;
  for (const ElementRead *reduction : group.getRowReductions()) {
    const Atom *innermost =
        getVariable(group.getReducedIndices(*reduction).back());
    for (const ElementRead &leaf : group.getLeaves()) {
      if (!innermost || isShared(leaf, scenario) ||
          linearize(leaf.at, getShape(leaf.value)).getStep(innermost) != 1)
        continue;
      isContiguous = true;
      narrowest =
          std::min(narrowest, plan::getStorageBits(leaf.value.getType()));
    }
  }

  // A thread for each result wins on short rows, and on rows that lie across
  // memory if there are enough of them.
  constexpr int64_t kShortRow = 32, kLongRow = 256;
  int64_t threadsToFill = chip.computeUnits * kDefaultThreads;
  if (!group.needsRows() &&
      (length < kShortRow ||
       (!isContiguous && (length < kLongRow || rows >= threadsToFill / 16))))
    return {};

  int64_t maxWidth = std::min<int64_t>(kVectorBits / narrowest, 32);
  int64_t width = getDividingWidth(longest, maxWidth);
  if (constexpr int64_t kRaggedWidth = 4; !longest.isNumber())
    width = std::max(width, std::min(maxWidth, kRaggedWidth));
  int64_t vectors = llvm::divideCeilSigned(length, width);
  // Threads beyond a wave cost a barrier, so they must be needed.
  int64_t threads =
      std::min<int64_t>(llvm::PowerOf2Ceil(vectors), chip.getWaveSize());
  while (threads < 1024 && 2 * threads <= vectors &&
         (length > threads * kMaxUnrolledElements ||
          (rows < chip.computeUnits && threads < kDefaultThreads)))
    threads *= 2;

  int64_t repeats = findSharedRows(group);
  while (repeats > 1 && rows / repeats * threads < threadsToFill / 2)
    repeats /= 2;
  rows /= repeats;

  int64_t rowsPerWorkgroup = std::max<int64_t>(kDefaultThreads / threads, 1);
  while (rowsPerWorkgroup * threads > chip.getWaveSize() &&
         rowsPerWorkgroup > 1 && rows < rowsPerWorkgroup * chip.computeUnits)
    rowsPerWorkgroup /= 2;
  return plan::RowsAttr::get(group.getRoot().getContext(), width, threads,
                             rowsPerWorkgroup, repeats);
}

RowsEmitter::RowsEmitter(GPUBuilder &builder, plan::RowsAttr schedule,
                         const Index &row, const Group *own)
    : RowsEmitter(builder, schedule, own ? *own : builder.getGroup()) {
  for (int64_t i : llvm::seq(schedule.getRepeats()))
    rows.push_back(
        delinearize(row * schedule.getRepeats() + i, group.getRowShape()));
}

int64_t RowsEmitter::getWidthFor(ArrayRef<Extent> shape) const {
  auto sizes = llvm::filter_to_vector(
      shape, [](const Extent &size) { return !isAtMost(size, 1); });
  if (sizes.empty())
    return 1;
  int64_t width = getDividingWidth(sizes.back(), schedule.getWidth());
  // A symbolic row ends in a tail of single elements, one for a thread.
  if (sizes.size() == 1 && !sizes.back().isNumber())
    return std::max(width,
                    std::min(schedule.getWidth(), schedule.getThreads()));
  return width;
}

/// Visits this thread's share of a row that has `shape`, or of a `span` of it.
SmallVector<Value> RowsEmitter::forEachVector(ArrayRef<Extent> shape,
                                              std::optional<Span> span,
                                              ValueRange initial,
                                              Visitor visit) {
  int64_t threads = schedule.getThreads(), width = getWidthFor(shape);
  Extent length = getProduct(shape);
  Extent inRow = length / width, inSpan = span ? span->size / width : inRow;
  Extent trips = divideCeil(inSpan, threads);
  auto body = [&](const Index &trip, ValueRange carried) {
    Index own = trip * threads + builder.getThread().id % threads;
    Index vector =
        (span ? span->first / width : 0) + builder.clamp(own, inSpan);
    Index position = builder.clamp(vector, inRow) * width +
                     builder.getSpace().getLane(width);
    return visit(position, *builder.isWithin({own, vector}, {inSpan, inRow}),
                 carried);
  };
  SmallVector<Value> carried =
      builder.emitUnlessZero(span ? inRow : 1, initial, [&] {
        if (trips.isNumber() &&
            trips.getNumber() * width <= kMaxUnrolledElements)
          return KernelBuilder::emitUnrolled(trips.getNumber(), initial, body);
        if (span || kept || initial.empty() ||
            schedule.getRepeats() > kMaxPrefetchedRepeats)
          return builder.emitLoop(trips, initial, body);
        // Each of two vectors arrives while the other is added.
        Extent pairs = divideCeil(trips, 2);
        return builder.emitUnlessZero(pairs, initial, [&] {
          return builder.emitLoop(pairs, initial,
                                  [&](const Index &pair, ValueRange carried) {
                                    SmallVector<Value> sums = carried;
                                    for (int64_t half : {0, 1}) {
                                      sums = body(pair * 2 + half, sums);
                                      if (pairs != 1)
                                        markPrefetch(builder);
                                    }
                                    return sums;
                                  });
        });
      });
  if (isMultipleOf(length, width))
    return carried;

  Extent tail = length % width, end = inRow * width;
  Indices tested = {0};
  Extents limits = {tail};
  if (span) {
    tested.push_back(Index(end) - span->first);
    limits.push_back(span->size);
  }
  return builder.emitWhere(*builder.isWithin(tested, limits), carried, [&] {
    Index own = builder.getThread().id % threads;
    return visit(builder.clamp(own + end, length), *builder.isWithin(own, tail),
                 carried);
  });
}

/// Adds a vector to a `total` that may be narrower.
Value RowsEmitter::accumulate(Operation *combiner, Value total, Value summand) {
  int64_t width = getWidth(total);
  for (int64_t offset = 0; offset < getWidth(summand); offset += width)
    total =
        builder.apply(combiner, {total, builder.slice(summand, offset, width)});
  return total;
}

SmallVector<Value> RowsEmitter::reduce(OpResult result,
                                       ArrayRef<Indices> places,
                                       std::optional<Blocks> blocks) {
  auto op = cast<GenericOp>(result.getOwner());
  Operation *combiner = getCombiner(op);
  Evaluator &evaluator = builder.getEvaluator();
  ReducedLoops loops(op);
  int64_t width = getWidthFor(loops.extents);
  // Packed instructions take two words at most.
  int64_t totalWidth =
      std::min(width, 64 / plan::getStorageBits(result.getType()));
  Value neutral = builder.splat(
      arith::ConstantOp::create(builder, *arith::getNeutralElement(combiner)),
      totalWidth);

  auto add = [&](const Index &position, Value isInRow, ValueRange carried) {
    SmallVector<Value> next;
    for (auto [at, sum] : llvm::zip_equal(places, carried)) {
      Indices iteration =
          getLoopIndices(result, at, delinearize(position, loops.extents));
      Value summand = evaluator.evaluateSummand(combiner, iteration);
      if (kept && result == group.getRowReductions().back()->value) {
        Indices own = applyMap(op.getIndexingMapsArray().front(), iteration);
        Value value = evaluator.evaluate(kept, own);
        builder.emitIf(isInRow, [&] {
          builder.store(keptIn.buffer, value,
                        keptIn.locate(linearize(own, getShape(kept))));
        });
      }
      if (position.getLane() || totalWidth == 1) {
        summand = builder.splat(summand, position.getLane() ? width : 1);
      } else {
        // An element of the tail.
        SmallVector<Value> lanes(totalWidth, builder.slice(neutral, 0, 1));
        lanes.front() = summand;
        summand = builder.concat(lanes);
      }
      next.push_back(
          builder.select(isInRow, accumulate(combiner, sum, summand), sum));
    }
    return next;
  };
  auto addBlock = [&](const Index &block, ValueRange carried) {
    blocks->prepare(block);
    return forEachVector(
        loops.extents, Span{block * blocks->size, blocks->size}, carried, add);
  };
  SmallVector<Value> sums(places.size(), neutral);
  if (blocks) {
    // A loop that prefetches must have a first trip.
    Extent count = divideCeil(loops.getTripCount(), blocks->size);
    sums = builder.emitUnlessZero(
        count, sums, [&] { return builder.emitLoop(count, sums, addBlock); });
  } else {
    sums = forEachVector(loops.extents, std::nullopt, sums, add);
  }
  for (auto [at, sum] : llvm::zip_equal(places, sums)) {
    sum = reduceAcrossThreads(builder, combiner,
                              builder.reduceLanes(combiner, sum),
                              schedule.getThreads());
    sum = builder.apply(
        combiner, {evaluator.evaluate(op.getDpsInits().front(), at), sum});
  }
  return sums;
}

void RowsEmitter::reduce(std::optional<Blocks> blocks) {
  for (const ElementRead *reduction : group.getRowReductions()) {
    auto places = llvm::map_to_vector<1>(
        rows, [&](const Indices &at) { return group.locate(*reduction, at); });
    totals = reduce(cast<OpResult>(reduction->value), places, blocks);
    builder.getEvaluator().bindElement(reduction->value, totals.front());
  }
  if (kept)
    builder.getEvaluator().bindBuffer(kept, keptIn);
}

void RowsEmitter::write(std::optional<Span> span) {
  Extents shape = group.getColumnShape();
  for (auto [row, total] : llvm::zip_equal(rows, totals)) {
    builder.getEvaluator().bindElement(group.getRowReductions().back()->value,
                                       total);
    auto store = [&, &row = row](const Index &position, Value isInRow,
                                 ValueRange) {
      Indices at = delinearize(position, shape);
      for (auto [index, start] : llvm::zip_equal(at, row))
        index = index + start;
      builder.emitIf(isInRow, [&] {
        builder.storeResult(builder.evaluateRoot(at),
                            linearize(at, getShape(group.getRoot())));
      });
      return SmallVector<Value>();
    };
    forEachVector(shape, span, {}, store);
  }
}

void RowsEmitter::emitUniformReductions(GPUBuilder &builder) {
  for (const ElementRead *reduction :
       builder.getGroup().getUniformReductions()) {
    auto result = cast<OpResult>(reduction->value);
    int64_t length = ReducedLoops(cast<GenericOp>(result.getOwner()))
                         .getTripCount()
                         .getMax();
    int64_t threads =
        std::min<int64_t>(llvm::PowerOf2Ceil(length),
                          builder.getThread().lane.getMax().getNumber() + 1);
    RowsEmitter emitter(builder,
                        plan::RowsAttr::get(builder.getContext(), /*width=*/1,
                                            threads,
                                            /*rows=*/1, /*repeats=*/1),
                        builder.getGroup());
    builder.getEvaluator().bindElement(
        result,
        emitter.reduce(result, Indices(reduction->at.size()), std::nullopt)
            .front());
  }
}

Extent qdq::countWorkgroups(const Group &group, plan::RowsAttr schedule) {
  return divideCeil(getProduct(group.getRowShape()),
                    schedule.getRepeats() * schedule.getRows());
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::RowsAttr schedule,
                              GPUBuilder &builder) {
  const Group &group = builder.getGroup();
  if (group.getRowReductions().empty())
    return kernel.emitOpError("expected a reduction for the threads of a row "
                              "to share");
  Extent rows = getProduct(group.getRowShape());
  if (schedule.getRepeats() > 1 && (group.getRowReductions().size() > 1 ||
                                    !isMultipleOf(rows, schedule.getRepeats())))
    return kernel.emitOpError("expected one reduction, and rows that ")
           << schedule.getRepeats() << " repeats divide";

  rows = rows / schedule.getRepeats();
  const GPUBuilder::Thread &thread =
      builder.launch(countWorkgroups(group, schedule),
                     schedule.getRows() * schedule.getThreads());
  RowsEmitter::emitUniformReductions(builder);
  // Threads past the last row repeat it, since all must reach the barriers.
  Index row =
      thread.workgroup * schedule.getRows() + thread.id / schedule.getThreads();
  RowsEmitter emitter(builder, schedule, builder.clamp(row, rows));
  emitter.reduce();
  builder.emitIf(*builder.isWithin(row, rows), [&] { emitter.write(); });
  return success();
}
