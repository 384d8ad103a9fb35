//===- Updates.cpp - Writes the new rows of attention's caches ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Emit/Scatter.h"

using namespace mlir;
using namespace qdq;

namespace {
/// One of a kernel's updates.
struct Update {
  explicit Update(OpOperand &result)
      : scatter(result.get().getDefiningOp<plan::ScatterOp>()),
        number(result.getOperandNumber()), shape(getShape(scatter.getRows())),
        count(shape[scatter.getAxis()]) {
    shape.erase(shape.begin() + scatter.getAxis());
  }

  /// Whether all rows are new.
  bool isWhole() const {
    return !scatter.getStarts() &&
           count == getShape(scatter)[scatter.getAxis()];
  }
  /// The elements that a thread writes at a time.
  int64_t getWidth() const {
    constexpr int64_t kMaxWidth = 8;
    return getDividingWidth(
        getShape(scatter.getRows()).back(),
        std::min(kMaxWidth,
                 kVectorBits / plan::getStorageBits(scatter.getType())));
  }

  mutable plan::ScatterOp scatter;
  /// Among the kernel's results.
  unsigned number;
  /// Of one position in the cache, and how many positions are new.
  Extents shape;
  Extent count;
};
} // namespace

static SmallVector<Update> getUpdates(plan::KernelOp kernel) {
  auto results = cast<plan::ReturnOp>(kernel.front().getTerminator());
  return llvm::map_to_vector(results.getUpdatesMutable(),
                             [](OpOperand &result) { return Update(result); });
}

/// The elements that each key head has at one position of the cache, if the
/// heads lie there in order, and each reads nothing but its own keys there.
static std::optional<int64_t> findHeadSize(plan::KernelOp kernel,
                                           const Update &update) {
  Attention attention = *Attention::find(kernel);
  std::optional<Extent> size =
      divideExactly(getProduct(update.shape), attention.heads);
  unsigned axis = update.scatter.getAxis();
  if (!size || !size->isNumber() || axis == update.shape.size() ||
      !isMultipleOf(*size, update.shape.back()) ||
      update.scatter.getBatchAxis() == update.shape.size())
    return std::nullopt;

  IndexSpace space;
  Group whole = analyzeKernel(space, kernel);
  for (const ElementRead &leaf : whole.getLeaves())
    if (leaf.value == update.scatter &&
        leaf.part != ElementRead::Part::KeyOrValue)
      return std::nullopt;
  for (Value operand : {attention.op.getKey(), attention.op.getValue()}) {
    Group group(space, operand, llvm::IsaPred<BlockArgument>);
    for (const ElementRead &leaf : group.getLeaves()) {
      if (leaf.value != update.scatter)
        continue;
      ArrayRef<Index> own = group.getRootIndices();
      Indices at = leaf.at;
      at.erase(at.begin() + axis);
      if (leaf.at[axis] != own[2] || linearize(at, update.shape) / *size !=
                                         own[0] * attention.keyHeads + own[1])
        return std::nullopt;
    }
  }
  return size->getNumber();
}

/// Whether `update` writes a whole cache of which attention may read little:
/// one with a window, or one that has kept its size. Few workgroups would be
/// busy.
static bool isMostlyUnread(plan::KernelOp kernel, const Update &update) {
  AttentionOp op = Attention::find(kernel)->op;
  return update.isWhole() &&
         (op.getBehind() ||
          (op.getLengths() && llvm::is_contained(kernel.getArgumentTypes(),
                                                 update.scatter.getType())));
}

/// Workgroups cannot wait for each other, so each key must have one reader.
Extent qdq::needsUpdate(plan::KernelOp kernel, plan::OnlineAttr schedule) {
  SmallVector<Update> updates = getUpdates(kernel);
  if (updates.empty())
    return 0;
  Attention attention = *Attention::find(kernel);
  if (attention.countColumnTiles(schedule) > 1 ||
      llvm::any_of(updates, [&](const Update &update) {
        return !findHeadSize(kernel, update) || isMostlyUnread(kernel, update);
      }))
    return 1;
  Extent tiles = attention.countRowTiles(schedule);
  return 1 - getIndicator(tiles, 1) + getIndicator(tiles, 2);
}

void qdq::emitUpdate(plan::KernelOp kernel, GPUBuilder &builder) {
  SmallVector<Update> updates = getUpdates(kernel);
  auto countVectors = [](const Update &update) {
    return getNumElements(update.scatter.getRows()) / update.getWidth();
  };
  Extent most = 0;
  for (const Update &update : updates)
    most = maximum(most, countVectors(update));
  const GPUBuilder::Thread &thread =
      builder.launch(divideCeil(most, kDefaultThreads), kDefaultThreads);
  Index number = thread.workgroup * kDefaultThreads + thread.id;

  Evaluator &evaluator = builder.getEvaluator();
  for (const Update &update : updates) {
    builder.emitIf(*builder.isWithin(number, countVectors(update)), [&] {
      int64_t width = update.getWidth();
      Index first = builder.assumeBelow(number, countVectors(update)) * width;
      storeScattered(
          update.scatter, builder, evaluator,
          builder.getResultBuffer(update.number),
          evaluator.evaluateRun(update.scatter.getRows(), first, width),
          first + builder.getSpace().getLane(width));
    });
  }
}

static void writeOwnRows(const Update &update, int64_t headSize,
                         GPUBuilder &builder, const Index &head,
                         std::optional<OnlineSoftmax::Keys> own) {
  plan::ScatterOp scatter = update.scatter;
  Evaluator &evaluator = builder.getEvaluator();
  unsigned axis = scatter.getAxis();
  int64_t width = update.getWidth(), vectors = headSize / width;
  Extent all = update.count * vectors;

  // Where all rows are new, their positions are known, and need no test.
  Index first = 0, count = all;
  if (own && update.isWhole()) {
    Value end = arith::MinUIOp::create(builder, own->end,
                                       builder.materialize(update.count));
    Value rows = arith::SubIOp::create(builder, end, own->first);
    first =
        builder.addVariable(own->first, update.count + 1, /*isUniform=*/true) *
        vectors;
    count = builder.addVariable(rows, update.count + 1, /*isUniform=*/true) *
            vectors;
    own.reset();
  }
  auto isBelow = [&](Value lhs, Value rhs) -> Value {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, lhs,
                                               rhs);
  };
  auto write = [&](const Index &number) {
    Indices at = delinearize(head * headSize + number % vectors * width +
                                 builder.getSpace().getLane(width),
                             update.shape);
    at.insert(at.begin() + axis, number / vectors);
    Indices target = at;
    target[axis] = locateRow(scatter, builder, evaluator, at);
    Value isOwn;
    if (own)
      isOwn =
          isBelow(arith::SubIOp::create(
                      builder, builder.materialize(target[axis]), own->first),
                  arith::SubIOp::create(builder, own->end, own->first));
    builder.emitIf(isOwn, [&] {
      builder.store(builder.getResultBuffer(update.number),
                    evaluator.evaluate(scatter.getRows(), at),
                    linearize(target, getShape(scatter)));
    });
  };

  int64_t threads = builder.getNumThreads();
  builder.emitLoop(
      (count + (threads - 1)) / threads, divideCeil(all, threads), {},
      [&](const Index &trip, ValueRange) {
        Index number = trip * threads + builder.getThread().id;
        builder.emitIf(
            isBelow(builder.materialize(number), builder.materialize(count)),
            [&] { write(builder.assumeBelow(first + number, all)); });
        return SmallVector<Value>();
      });
}

void qdq::updateOwnRows(plan::KernelOp kernel, plan::OnlineAttr schedule,
                        GPUBuilder &builder, const Index &head,
                        std::optional<OnlineSoftmax::Keys> own) {
  SmallVector<Update> updates = getUpdates(kernel);
  for (const Update &update : updates)
    builder.getEvaluator().bindBuffer(update.scatter,
                                      builder.getResultBuffer(update.number));
  Extent isDone = needsUpdate(kernel, schedule);
  if (updates.empty() || isDone == 1)
    return;
  builder.emitIf(*builder.isWithin(isDone, 1), [&] {
    for (const Update &update : updates)
      writeOwnRows(update, *findHeadSize(kernel, update), builder, head, own);
    // Unlike `synchronize`, this orders global memory too.
    gpu::BarrierOp::create(builder);
  });
}
