//===- Rows.cpp - Threads that reduce a row together ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

/// Up to this many elements of a row stay in a thread's registers, so that
/// softmax and the norms read their input once.
constexpr int64_t kMaxUnrolledElements = 32;

/// How many consecutive rows read one vector, as the rows of a matrix do.
static int64_t findSharedRows(const Group &group) {
  constexpr int64_t kMaxRepeats = 8;
  int last = group.getRowDims().find_last();
  if (group.getRowReductions().size() > 1 || group.needsRows() || last < 0)
    return 1;
  const Atom *row = getVariable(group.getRootIndices()[last]);
  bool isShared = llvm::any_of(group.getLeaves(), [&](const Access &leaf) {
    SmallVector<const Atom *> variables = leaf.getVariables();
    return leaf.isInReduction && !variables.empty() &&
           !llvm::is_contained(variables, row);
  });
  return isShared ? getDividingWidth(row->extent, kMaxRepeats) : 1;
}

plan::RowsAttr qdq::selectRows(const Group &group, const Chip &chip) {
  if (group.getRowReductions().empty())
    return {};
  int64_t rows = llvm::product_of(group.getRowShape());
  int64_t length = getNumElements(group.getRoot()) / rows;
  int64_t narrowest = kVectorBits;
  bool isContiguous = false;
  for (const Access *reduction : group.getRowReductions()) {
    ReducedLoops loops(reduction->value.getDefiningOp<GenericOp>());
    length = std::max(length, loops.getTripCount());
    const Atom *innermost =
        getVariable(group.getReducedIndices(*reduction).back());
    for (const Access &leaf : group.getLeaves()) {
      if (!innermost || leaf.isBroadcast() ||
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

  int64_t width =
      getDividingWidth(length, std::min<int64_t>(kVectorBits / narrowest, 32));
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

namespace {
class RowsEmitter {
public:
  RowsEmitter(plan::RowsAttr schedule, GPUBuilder &builder,
              const GPUBuilder::Thread &thread)
      : schedule(schedule), builder(builder), group(builder.getGroup()),
        thread(thread) {}

  /// Gives the element of `result` at each of `places`.
  SmallVector<Value> reduce(OpResult result, ArrayRef<Indices> places);
  void write(ArrayRef<Index> rowIndices);

private:
  using Visitor = function_ref<SmallVector<Value>(
      const Index &position, Value isInRow, ValueRange carried)>;
  SmallVector<Value> forEachVector(int64_t length, int64_t width,
                                   ValueRange initial, Visitor visit);
  int64_t getWidthFor(ArrayRef<int64_t> shape) const;
  Value accumulate(Operation *combiner, Value total, Value summand);
  Value reduceAcrossThreads(Operation *combiner, Value value);
  Value exchange(Value value, int64_t distance);

  plan::RowsAttr schedule;
  GPUBuilder &builder;
  const Group &group;
  const GPUBuilder::Thread &thread;
};
} // namespace

int64_t RowsEmitter::getWidthFor(ArrayRef<int64_t> shape) const {
  int64_t width = 1;
  for (int64_t size : shape)
    if (size > 1)
      width = getDividingWidth(size, schedule.getWidth());
  return width;
}

/// Visits this thread's share of a row.
SmallVector<Value> RowsEmitter::forEachVector(int64_t length, int64_t width,
                                              ValueRange initial,
                                              Visitor visit) {
  int64_t threads = schedule.getThreads();
  int64_t trips = llvm::divideCeilSigned(length / width, threads);
  auto body = [&](const Index &trip, ValueRange carried) {
    Index vector = trip * threads + thread.id % threads;
    Index position = builder.clamp(vector, length / width) * width +
                     builder.getSpace().getLane(width);
    return visit(position, *builder.isWithin(vector, length / width), carried);
  };
  if (trips * width <= kMaxUnrolledElements)
    return KernelBuilder::emitUnrolled(trips, initial, body);
  return builder.emitLoop(trips, initial, body);
}

/// The `value` of a lane in the other half of this lane's run of
/// `2 * distance`, each half of which agrees on it.
Value RowsEmitter::exchange(Value value, int64_t distance) {
  constexpr int64_t kDPPRow = 16;
  Type type = value.getType();
  if (distance >= kDPPRow || !(type.isF32() || type.isInteger(32)))
    return gpu::ShuffleOp::create(builder, value, distance,
                                  builder.getChip().getWaveSize(),
                                  gpu::ShuffleMode::XOR)
        .getShuffleResult();

  using amdgpu::DPPPerm;
  DPPPerm kind = distance == 8 ? DPPPerm::row_mirror : DPPPerm::row_half_mirror;
  Attribute lanes = builder.getUnitAttr();
  if (auto bit = int32_t(distance); bit < 4) {
    kind = DPPPerm::quad_perm;
    lanes = builder.getI32ArrayAttr({bit, 1 ^ bit, 2 ^ bit, 3 ^ bit});
  }
  return amdgpu::DPPOp::create(builder, type, value, value, kind, lanes,
                               /*row_mask=*/0xf, /*bank_mask=*/0xf,
                               /*bound_ctrl=*/true);
}

/// Gives every thread of the row the same total.
Value RowsEmitter::reduceAcrossThreads(Operation *combiner, Value value) {
  int64_t threads = schedule.getThreads();
  int64_t waveSize = builder.getChip().getWaveSize();
  for (int64_t distance = 1; distance < std::min(threads, waveSize);
       distance *= 2)
    value = builder.apply(combiner, {value, exchange(value, distance)});
  if (threads <= waveSize)
    return value;

  int64_t waves = threads / waveSize;
  Type type = value.getType();
  Value totals = builder.allocateLDS(schedule.getRows() * waves *
                                     plan::getStorageBytes(type));
  builder.emitIf(*builder.isWithin(thread.lane, 1),
                 [&] { builder.store(totals, value, thread.wave); });
  builder.synchronize();
  Index first = thread.wave / waves * waves;
  value = builder.load(totals, type, first);
  for (int64_t wave : llvm::seq<int64_t>(1, waves))
    value = builder.apply(combiner,
                          {value, builder.load(totals, type, first + wave)});
  return value;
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
                                       ArrayRef<Indices> places) {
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

  SmallVector<Value> totals = forEachVector(
      loops.getTripCount(), width, SmallVector<Value>(places.size(), neutral),
      [&](const Index &position, Value isInRow, ValueRange carried) {
        SmallVector<Value> next;
        for (auto [at, total] : llvm::zip_equal(places, carried)) {
          Value summand = evaluator.evaluateSummand(
              combiner,
              getLoopIndices(result, at, delinearize(position, loops.extents)));
          next.push_back(builder.select(
              isInRow,
              accumulate(combiner, total, builder.splat(summand, width)),
              total));
        }
        return next;
      });
  for (auto [at, total] : llvm::zip_equal(places, totals)) {
    total = reduceAcrossThreads(combiner, builder.reduceLanes(combiner, total));
    total = builder.apply(
        combiner, {evaluator.evaluate(op.getDpsInits().front(), at), total});
  }
  return totals;
}

void RowsEmitter::write(ArrayRef<Index> rowIndices) {
  SmallVector<int64_t> columnShape = group.getColumnShape();
  forEachVector(llvm::product_of(columnShape), getWidthFor(columnShape), {},
                [&](const Index &position, Value isInRow, ValueRange) {
                  Indices at = delinearize(position, columnShape);
                  for (auto [index, rowIndex] : llvm::zip_equal(at, rowIndices))
                    index = index + rowIndex;
                  builder.emitIf(isInRow, [&] {
                    builder.storeResult(
                        builder.evaluateRoot(at),
                        linearize(at, getShape(group.getRoot())));
                  });
                  return SmallVector<Value>();
                });
}

void qdq::emitUniformReductions(GPUBuilder &builder,
                                const GPUBuilder::Thread &thread) {
  for (const Access *reduction : builder.getGroup().getUniformReductions()) {
    int64_t length = ReducedLoops(reduction->value.getDefiningOp<GenericOp>())
                         .getTripCount();
    int64_t threads =
        std::min<int64_t>(llvm::PowerOf2Ceil(length), thread.lane.getMax() + 1);
    auto schedule =
        plan::RowsAttr::get(builder.getContext(), /*width=*/1, threads,
                            /*rows=*/1, /*repeats=*/1);
    builder.getEvaluator().bindElement(
        reduction->value, RowsEmitter(schedule, builder, thread)
                              .reduce(cast<OpResult>(reduction->value),
                                      Indices(reduction->at.size()))
                              .front());
  }
}

void qdq::emitRow(GPUBuilder &builder, plan::RowsAttr schedule,
                  const GPUBuilder::Thread &thread, const Index &row,
                  Value isOwn) {
  const Group &group = builder.getGroup();
  RowsEmitter emitter(schedule, builder, thread);
  auto rows =
      llvm::map_to_vector<1>(llvm::seq(schedule.getRepeats()), [&](int64_t i) {
        return delinearize(row * schedule.getRepeats() + i,
                           group.getRowShape());
      });

  Value last;
  SmallVector<Value> totals;
  for (const Access *reduction : group.getRowReductions()) {
    last = reduction->value;
    totals =
        emitter.reduce(cast<OpResult>(last),
                       llvm::map_to_vector<1>(rows, [&](const Indices &at) {
                         return group.locate(*reduction, at);
                       }));
    builder.getEvaluator().bindElement(last, totals.front());
  }
  builder.emitIf(isOwn, [&] {
    for (auto [at, total] : llvm::zip_equal(rows, totals)) {
      builder.getEvaluator().bindElement(last, total);
      emitter.write(at);
    }
  });
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::RowsAttr schedule,
                              GPUBuilder &builder) {
  const Group &group = builder.getGroup();
  if (group.getRowReductions().empty())
    return kernel.emitOpError("expected a reduction for the threads of a row "
                              "to share");
  int64_t rows = llvm::product_of(group.getRowShape());
  if (schedule.getRepeats() > 1 && (group.getRowReductions().size() > 1 ||
                                    rows % schedule.getRepeats() != 0))
    return kernel.emitOpError("expected one reduction, and rows that ")
           << schedule.getRepeats() << " repeats divide";

  rows /= schedule.getRepeats();
  GPUBuilder::Thread thread =
      builder.launch(llvm::divideCeilSigned(rows, schedule.getRows()),
                     schedule.getRows() * schedule.getThreads());
  emitUniformReductions(builder, thread);
  // Threads past the last row repeat it, since all must reach the barriers.
  Index row =
      thread.workgroup * schedule.getRows() + thread.id / schedule.getThreads();
  Value isOwn = *builder.isWithin(row, rows);
  emitRow(builder, schedule, thread, builder.clamp(row, rows), isOwn);
  return success();
}
