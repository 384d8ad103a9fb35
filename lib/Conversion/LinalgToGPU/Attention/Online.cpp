//===- Online.cpp - The plan.online schedule ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/OnlineProducts.h"
#include "Conversion/LinalgToGPU/Attention/OnlineResults.h"
#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace qdq;
using Axis = OnlineLayout::Axis;
using Predicate = arith::CmpIPredicate;
using State = OnlineTile::State;

/// The workgroups along the rows, the splits, the columns and the heads.
static Extents getGrid(const Attention &attention, plan::OnlineAttr schedule) {
  return {attention.countRowTiles(schedule), schedule.getSplits(),
          attention.countColumnTiles(schedule), attention.heads};
}

Extent qdq::countWorkgroups(const Attention &attention,
                            plan::OnlineAttr schedule) {
  return getProduct(getGrid(attention, schedule));
}

namespace {
/// The main loop is:
///
///   barrier
///   write this trip's keys and values to LDS
///   issue the global loads of the next trip's
///   barrier
///   scores = keys * queries
///   if the trip has hidden keys: mask them
///   if a score is far above its reference: move that, and rescale the sums
///   sums += values * exp(scores - reference)
class OnlineEmitter {
public:
  explicit OnlineEmitter(const OnlineTile &tile)
      : tile(tile), builder(tile.builder), attention(tile.attention),
        layout(tile.layout), softmax(tile.softmax),
        runLength(layout.getRunLength()), products(tile) {}
  State goAlongKeys();

private:
  /// For each fragment of rows, a vector for each run of the lane's keys.
  using Scores = SmallVector<SmallVector<Value>, 2>;

  static SmallVector<Value> flatten(const State &state);
  State unflatten(ValueRange values) const;

  Scores computeScores(const Index &firstKey);
  void hideKeys(Scores &scores, const Index &firstKey);
  State moveReferences(const Scores &scores, const State &state);
  void weighValues(const Scores &scores, State &state);

  const OnlineTile &tile;
  GPUBuilder &builder;
  const Attention &attention;
  const OnlineLayout &layout;
  OnlineSoftmax &softmax;
  int64_t runLength;
  OnlineProducts products;
  /// What the lane's row of each fragment sees of the tile's keys.
  SmallVector<OnlineSoftmax::Keys, 2> visible;
};
} // namespace

SmallVector<Value> OnlineEmitter::flatten(const State &state) {
  SmallVector<Value> flat;
  for (const OnlineTile::Row &row : state) {
    flat.append({row.reference, row.total});
    flat.append(row.sums);
  }
  return flat;
}

State OnlineEmitter::unflatten(ValueRange flat) const {
  State state;
  size_t sums = layout.getFragments(Axis::Columns);
  for (; !flat.empty(); flat = flat.drop_front(2 + sums))
    state.push_back({flat[0], flat[1], flat.slice(2, sums)});
  return state;
}

OnlineEmitter::Scores OnlineEmitter::computeScores(const Index &firstKey) {
  int64_t rowFragments = layout.getFragments(Axis::Rows);
  int64_t keyFragments = layout.getFragments(Axis::Keys);
  SmallVector<Value> all = products.multiplyKeys(firstKey);
  Scores scores(rowFragments);
  int64_t perRun = layout.getKeyStep() / kFragmentSize;
  for (int64_t row : llvm::seq(rowFragments))
    for (int64_t fragment = 0; fragment < keyFragments; fragment += perRun)
      scores[row].push_back(
          softmax.getScores(builder.concat(ArrayRef(all).slice(
                                row * keyFragments + fragment, perRun)),
                            tile.locateRow(tile.getOwnRow(row)),
                            firstKey + tile.getFirst(Axis::Keys, fragment) +
                                tile.getGroup() * runLength +
                                builder.getSpace().getLane(runLength)));
  return scores;
}

/// Most trips lie wholly inside what each row sees, and skip this.
void OnlineEmitter::hideKeys(Scores &scores, const Index &firstKey) {
  AttentionOp op = attention.op;
  if (!op.getLengths() && !op.getBehind() && !op.getAhead() &&
      isMultipleOf(attention.keys, layout.getTile(Axis::Keys)))
    return;
  // Positions count from the lane's first key.
  Value origin = builder.materialize(firstKey + tile.getFirst(Axis::Keys) +
                                     tile.getGroup() * runLength);
  auto isHidden = [&](int64_t row, int64_t least, int64_t most) {
    auto compare = [&](int64_t position, Predicate predicate, Value key) {
      return arith::CmpIOp::create(builder, predicate,
                                   builder.materialize(position),
                                   arith::SubIOp::create(builder, key, origin));
    };
    Value isPast = compare(most, Predicate::sge, visible[row].end);
    if (!op.getBehind())
      return isPast;
    return Value(arith::OrIOp::create(
        builder, isPast, compare(least, Predicate::slt, visible[row].first)));
  };

  int64_t last =
      layout.getShare(Axis::Keys) - layout.getKeyStep() + runLength - 1;
  // In scalars, which LLVM passes around a branch without copies.
  SmallVector<Value> all, tests;
  for (auto [row, runs] : llvm::enumerate(scores)) {
    for (Value run : runs)
      for (int64_t i : llvm::seq(runLength))
        all.push_back(builder.slice(run, i, 1));
    tests.push_back(isHidden(row, 0, last));
  }
  all = builder.emitWhere(holdsInAnyLane(builder, tests), all, [&] {
    Value hidden = softmax.getFloat(-std::numeric_limits<double>::infinity());
    int64_t perRow = all.size() / scores.size();
    return llvm::map_to_vector(llvm::seq<int64_t>(all.size()), [&](int64_t i) {
      int64_t position =
          i % perRow / runLength * layout.getKeyStep() + i % runLength;
      return builder.select(isHidden(i / perRow, position, position), hidden,
                            all[i]);
    });
  });
  ArrayRef<Value> rest = all;
  for (SmallVector<Value> &runs : scores)
    for (Value &run : runs) {
      run = builder.concat(rest.take_front(runLength));
      rest = rest.drop_front(runLength);
    }
}

State OnlineEmitter::moveReferences(const Scores &scores, const State &state) {
  SmallVector<Value> greatest, tests;
  for (auto [runs, row] : llvm::zip_equal(scores, state)) {
    SmallVector<Value> all;
    for (Value run : runs)
      for (int64_t i : llvm::seq(runLength))
        all.push_back(builder.slice(run, i, 1));
    greatest.push_back(softmax.getGreatest(all));
    tests.push_back(softmax.isTooLow(row.reference, greatest.back()));
  }
  auto move = [&] {
    State moved = state;
    for (auto [row, own] : llvm::zip_equal(moved, greatest)) {
      Value reference = softmax.moveReference(
          row.reference,
          reduceAcrossGroups(builder, own, [&](Value a, Value b) {
            return softmax.getGreatest({a, b});
          }));
      Value weight = softmax.weigh(row.reference, reference);
      row.reference = reference;
      row.total = arith::MulFOp::create(builder, row.total, weight);
      for (Value &sums : row.sums)
        sums = arith::MulFOp::create(builder, sums,
                                     builder.splat(weight, getWidth(sums)));
    }
    return flatten(moved);
  };
  return unflatten(
      builder.emitWhere(holdsInAnyLane(builder, tests), flatten(state), move));
}

void OnlineEmitter::weighValues(const Scores &scores, State &state) {
  for (int64_t run : llvm::seq<int64_t>(scores.front().size())) {
    SmallVector<Value> weights;
    for (auto [runs, row] : llvm::zip_equal(scores, state)) {
      weights.push_back(softmax.weigh(runs[run], row.reference));
      row.total = arith::AddFOp::create(builder, row.total,
                                        softmax.getSum(weights.back()));
    }
    products.multiplyValues(run, weights, state);
  }
}

State OnlineEmitter::goAlongKeys() {
  int64_t tileKeys = layout.getTile(Axis::Keys);
  State empty;
  for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Rows))) {
    OnlineSoftmax::Partial none =
        softmax.getEmpty(layout.unit->getResultsPerLane());
    empty.push_back(
        {none.reference, none.total,
         SmallVector<Value>(layout.getFragments(Axis::Columns), none.sums)});
    OnlineSoftmax::Keys &own = visible.emplace_back(
        softmax.getVisibleKeys(tile.locateRow(tile.getOwnRow(fragment))));
    own.end =
        builder.createOrFold<arith::MinUIOp>(own.end, tile.share.keys.end);
  }

  Index start = softmax.getFirstKey(tile.share.keys);
  auto emitTrip = [&](const Index &trip, ValueRange carried) {
    Index firstKey = start + trip * tileKeys;
    builder.synchronize();
    products.stage(firstKey);
    bool prefetches = !isAtMost(attention.keys, tileKeys);
    if (prefetches)
      markPrefetch(builder);
    builder.synchronize();

    Scores scores = computeScores(firstKey);
    if (prefetches && !attention.op.getInputs().empty())
      markPrefetch(builder);
    hideKeys(scores, firstKey);
    State state = moveReferences(scores, unflatten(carried));
    weighValues(scores, state);
    return flatten(state);
  };

  // The loads of the first trip go before the loop, so that trip must exist.
  Value hasKeys = builder.createOrFold<arith::CmpIOp>(
      Predicate::ult, tile.share.keys.first, tile.share.keys.end);
  State state = unflatten(builder.emitWhere(hasKeys, flatten(empty), [&] {
    Extent most = divideCeil(attention.keys, tileKeys);
    return builder.emitLoop(
        most == 1 ? 1 : softmax.countBlocks(tile.share.keys, tileKeys), most,
        flatten(empty), emitTrip);
  }));
  for (OnlineTile::Row &row : state)
    row.total = reduceAcrossGroups(builder, row.total, [&](Value a, Value b) {
      return arith::AddFOp::create(builder, a, b);
    });
  return state;
}

/// The keys that the workgroup's split goes along.
static OnlineSoftmax::Share shareKeys(const OnlineTile &tile) {
  const OnlineLayout &layout = tile.layout;
  // A split's records should be much smaller than its keys and values.
  int64_t granule =
      llvm::alignTo(2 * layout.liveRows, layout.getTile(Axis::Keys));
  OnlineSoftmax::Share share =
      tile.softmax.shareKeys(tile.firstRow, layout.getTile(Axis::Rows),
                             tile.split, layout.schedule.getSplits(), granule);
  // LLVM cannot always see that the lanes agree on what a length gives.
  for (Value *value : {&share.keys.first, &share.keys.end, &share.busySplits})
    if (!matchPattern(*value, m_Constant()))
      *value = ROCDL::ReadfirstlaneOp::create(tile.builder, value->getType(),
                                              *value);
  return share;
}

static void emitOnlineTile(plan::KernelOp kernel, const OnlineTile &tile) {
  GPUBuilder &builder = tile.builder;
  const OnlineSoftmax::Share &share = tile.share;
  Value isBusy;
  std::optional<OnlineSoftmax::Keys> own;
  if (tile.layout.schedule.getSplits() != 1) {
    auto compare = [&](const Index &number, Predicate predicate) -> Value {
      return arith::CmpIOp::create(
          builder, predicate, builder.materialize(number), share.busySplits);
    };
    isBusy = compare(tile.split, Predicate::ult);
    // The first and the last split also write the new rows that nobody reads.
    own = {builder.select(*builder.isWithin(tile.split, 1),
                          builder.materialize(Index()), share.keys.first),
           builder.select(compare(tile.split + 1, Predicate::eq),
                          builder.materialize(builder.hasNarrowIndices()
                                                  ? INT32_MAX
                                                  : INT64_MAX),
                          share.keys.end)};
  }
  builder.emitIf(isBusy, [&] {
    updateOwnRows(kernel, tile.layout.schedule, builder, tile.head, own);
    State state;
    auto goAlongKeys = [&] { state = OnlineEmitter(tile).goAlongKeys(); };
    // Merging the waves takes LDS of its own.
    if (tile.layout.getWaves(Axis::Keys) > 1)
      builder.emitWithOwnLDS(goAlongKeys);
    else
      goAlongKeys();
    writeOnlineResults(kernel, tile, state);
  });
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::OnlineAttr schedule,
                              GPUBuilder &builder) {
  std::optional<Attention> attention = Attention::find(kernel);
  if (!attention)
    return kernel.emitOpError("expected attention for a plan.online schedule");
  llvm::Expected<OnlineLayout> layout =
      OnlineLayout::get(builder.getChip(), *attention, schedule);
  if (!layout)
    return kernel.emitOpError(toString(layout.takeError()));

  Extents grid = getGrid(*attention, schedule);
  Indices at = delinearize(
      builder.launch(getProduct(grid), layout->getThreads()).workgroup, grid);
  RowsEmitter::emitUniformReductions(builder);
  // Under a causal mask the last rows see the most keys, so they start first.
  at[0] = Index(grid[0] - 1) - at[0];
  for (auto [index, extent] : llvm::zip_equal(at, grid))
    index = builder.addVariable(builder.materialize(index), extent,
                                /*isUniform=*/true);
  OnlineSoftmax softmax = createSoftmax(builder, *attention, at[3]);
  OnlineTile tile{
      builder,
      *attention,
      *layout,
      /*head=*/at[3],
      /*split=*/at[1],
      /*firstRow=*/at[0] * layout->getTile(Axis::Rows),
      /*firstColumn=*/at[2] * layout->getTile(Axis::Columns),
      delinearize(builder.getThread().wave, toExtents(schedule.getWaves())),
      softmax};
  tile.share = shareKeys(tile);
  emitOnlineTile(kernel, tile);
  return success();
}
