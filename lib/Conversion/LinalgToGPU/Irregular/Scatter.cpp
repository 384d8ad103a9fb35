//===- Scatter.cpp - Scatters on a GPU ------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// One launch copies the op's `init` to the result, and the next updates that.

#include "Conversion/LinalgToGPU/Irregular/Schedules.h"
#include "Dialect/Irregular/Transforms/Formulas.h"
#include "Emit/Irregular/Access.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace qdq::irregular {

static std::optional<LLVM::AtomicBinOp> findAtomic(ScatterOp op) {
  Type type = op.getType().getElementType();
  if (!type.isInteger(32) && !type.isInteger(64))
    return std::nullopt;
  switch (op.getCombiner()) {
  case Combiner::Add:
    return LLVM::AtomicBinOp::add;
  case Combiner::Maximum:
    return LLVM::AtomicBinOp::max;
  case Combiner::Minimum:
    return LLVM::AtomicBinOp::min;
  case Combiner::UnsignedMaximum:
    return LLVM::AtomicBinOp::umax;
  case Combiner::UnsignedMinimum:
    return LLVM::AtomicBinOp::umin;
  case Combiner::Replace:
  case Combiner::Multiply:
    return std::nullopt;
  }
  llvm_unreachable("unknown combiner");
}

ScatterMethod getMethod(ScatterOp op) {
  // So few updates take less time than one more launch, and so many columns
  // keep a chip busy.
  constexpr int64_t kFewUpdates = 16, kManyColumns = 1 << 14;
  if (findAtomic(op))
    return ScatterMethod::Atomic;
  Extents shape = getShape(op.getUpdates());
  return isAtMost(shape[1], kFewUpdates) ||
                 isAtMost(kManyColumns, shape[0] * shape[2])
             ? ScatterMethod::Serial
             : ScatterMethod::Sorted;
}

namespace {
class Scatterer {
public:
  Scatterer(GPUBuilder &builder, ScatterOp op, plan::RowsAttr schedule)
      : builder(builder), op(op), schedule(schedule), shape(getShape(op)),
        updates(getShape(op.getUpdates())),
        result(builder, builder.getResultBuffer(0), op) {}

  void copyInit();
  void updateSerially();
  void updateAtomically();
  void updateInSortedOrder();

private:
  /// Launches a thread for each position in `extents`, up to a limit past which
  /// each thread takes several.
  void share(ArrayRef<Extent> extents, function_ref<void(Indices)> body);
  Expr get(const Index &index) { return materialize(builder, index); }
  Expr read(Value tensor, ArrayRef<Index> at) {
    return evaluate(builder, builder.getEvaluator(), tensor, at);
  }
  Expr getIndex(ArrayRef<Index> at) {
    return read(op.getIndices(), at.drop_back(op.movesSlices()));
  }
  /// Calls `body` with the place in the result of the update `at`, if it has
  /// one.
  void ifInside(ArrayRef<Index> at, function_ref<void(const Index &)> body);

  GPUBuilder &builder;
  ScatterOp op;
  plan::RowsAttr schedule;
  Extents shape, updates;
  Array result;
};
} // namespace

void Scatterer::share(ArrayRef<Extent> extents,
                      function_ref<void(Indices)> body) {
  constexpr int64_t kMaxWorkgroups = 1 << 16;
  int64_t threads = schedule.getThreads();
  Extent count = getProduct(extents);
  Extent workgroups = minimum(divideCeil(count, threads), kMaxWorkgroups);
  const GPUBuilder::Thread &thread = builder.launch(workgroups, threads);
  Index first = thread.workgroup * threads + thread.id;
  builder.emitLoop(
      divideCeil(count, workgroups * threads), {},
      [&](const Index &trip, ValueRange) {
        Expr item = get(trip * (workgroups * threads) + first);
        when(item < get(count), [&] {
          body(delinearize(assumeBelow(builder, item, count), extents));
        });
        return SmallVector<Value>();
      });
}

void Scatterer::ifInside(ArrayRef<Index> at,
                         function_ref<void(const Index &)> body) {
  Expr index = getIndex(at);
  when(index < get(shape[1]).to(index.getElementType()), [&] {
    body(linearize({at[0], assumeBelow(builder, index, shape[1]), at[2]},
                   shape));
  });
}

void Scatterer::copyInit() {
  Extent count = getProduct(shape);
  int64_t width = getDividingWidth(count, schedule.getWidth());
  share(count / width, [&](Indices at) {
    Index position = at[0] * width + builder.getSpace().getLane(width);
    result.store(position, read(op.getInit(), delinearize(position, shape)));
  });
}

void Scatterer::updateSerially() {
  share({shape[0], shape[2]}, [&](Indices column) {
    forEach({0, get(updates[1])}, [&](Expr j) {
      Indices at = {column[0], assumeBelow(builder, j, updates[1]), column[1]};
      ifInside(at, [&](const Index &place) {
        result.store(place, combine(op.getCombiner(), result.load(place),
                                    read(op.getUpdates(), at)));
      });
    });
  });
}

/// The atomic of `memref` would order all of the thread's other accesses too,
/// and against the host.
void Scatterer::updateAtomically() {
  constexpr unsigned kGlobalAddressSpace = 1;
  Type i64 = builder.getI64Type();
  int64_t bytes = op.getType().getElementTypeBitWidth() / 8;
  share(updates, [&](Indices at) {
    ifInside(at, [&](const Index &place) {
      Expr start(builder, memref::ExtractAlignedPointerAsIndexOp::create(
                              builder, builder.getResultBuffer(0)));
      Value address = start.to(i64) + get(place).to(i64) * bytes;
      Value pointer = LLVM::IntToPtrOp::create(
          builder,
          LLVM::LLVMPointerType::get(op.getContext(), kGlobalAddressSpace),
          address);
      LLVM::AtomicRMWOp::create(builder, *findAtomic(op), pointer,
                                read(op.getUpdates(), at).getValue(),
                                LLVM::AtomicOrdering::monotonic, "agent");
    });
  });
}

/// The thread at the start of each run of equal indices goes through the run.
void Scatterer::updateInSortedOrder() {
  share(updates, [&](Indices own) {
    Expr rank = get(own[1]), count = get(updates[1]);
    auto getUpdate = [&](Expr other) -> Indices {
      Expr j = read(op.getOrder(), {own[0], op.movesSlices() ? 0 : own[2],
                                    assumeBelow(builder, other, updates[1])});
      return {own[0], assumeBelow(builder, j, updates[1]), own[2]};
    };
    Indices first = getUpdate(rank);
    Expr index = getIndex(first);
    auto isInRun = [&](Expr other) {
      Expr isThere = other < count;
      return isThere &
             (getIndex(getUpdate(select(isThere, other, rank))) == index);
    };
    auto takeNext = [&](Carried state) {
      return Exprs{state[0] + 1,
                   combine(op.getCombiner(), state[1],
                           read(op.getUpdates(), getUpdate(state[0])))};
    };
    when(~isInRun(rank - 1), [&] {
      ifInside(first, [&](const Index &place) {
        Exprs last = repeatWhile(
            {rank, result.load(place)},
            [&](Carried state) { return isInRun(state[0]); }, takeNext);
        result.store(place, last[1]);
      });
    });
  });
}

plan::RowsAttr selectSchedule(ScatterOp op, const Chip &) {
  constexpr int64_t kMaxWidth = 8;
  int64_t width = kVectorBits / plan::getStorageBits(op.getType());
  return plan::RowsAttr::get(op.getContext(), std::min(width, kMaxWidth),
                             kThreads, /*rows=*/1, /*repeats=*/1);
}

void addLaunches(ScatterOp op, plan::RowsAttr schedule, Launches &launches) {
  launches.add("", 1, [&](GPUBuilder &builder) {
    Scatterer(builder, op, schedule).copyInit();
  });
  launches.add("_updates", getIndicator(getNumElements(op.getUpdates()), 1),
               [&](GPUBuilder &builder) {
                 Scatterer scatterer(builder, op, schedule);
                 if (getMethod(op) == ScatterMethod::Atomic)
                   scatterer.updateAtomically();
                 else if (op.getOrder())
                   scatterer.updateInSortedOrder();
                 else
                   scatterer.updateSerially();
               });
}

} // namespace qdq::irregular
