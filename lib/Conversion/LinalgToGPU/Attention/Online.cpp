//===- Online.cpp - The plan.online schedule ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Attention/StagedTile.h"
#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace qdq;
using Axis = OnlineLayout::Axis;
using Place = OnlineLayout::Place;
using Partial = OnlineSoftmax::Partial;
using Predicate = arith::CmpIPredicate;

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
/// What a lane has summed for its row of one fragment.
struct RowState {
  Value reference;
  /// Of this lane's keys only.
  Value total;
  /// A vector for each fragment of the wave's columns.
  SmallVector<Value> sums;
};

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
  /// `at` is the workgroup's place in `getGrid`.
  OnlineEmitter(plan::KernelOp kernel, GPUBuilder &builder,
                const Attention &attention, const OnlineLayout &layout,
                ArrayRef<Index> at);
  void emit();

private:
  using State = SmallVector<RowState, 2>;
  /// For each fragment of rows, a vector for each run of the lane's keys.
  using Scores = SmallVector<SmallVector<Value>, 2>;
  /// Gives the unit of an operand that starts at `depth`.
  using Operand = function_ref<Value(const Index &row, const Index &depth)>;
  using Visitor = function_ref<void(const Index &row, const Index &columns,
                                    const Partial &)>;

  static SmallVector<Value> flatten(const State &state);
  State unflatten(ValueRange values) const;

  /// Within the tile.
  Index getFirst(Axis axis, int64_t fragment = 0) const {
    return wave[axis] * layout.getShare(axis) + fragment * kFragmentSize;
  }
  Index getOwnRow(int64_t fragment) const {
    return getFirst(Axis::Rows, fragment) + thread.lane % kFragmentSize;
  }
  /// Rows past the end repeat the last one, and their results are dropped.
  Index locateRow(const Index &row) {
    return builder.clamp(firstRow + row, attention.rows);
  }
  Index getKeyOrder(const Index &row) const;
  Index locateKey(const Index &key);

  Value readSlice(Operand operand, const Index &row, const Index &step);
  void multiply(Operand first, const Index &firstRow, const Index &step,
                ArrayRef<Value> seconds, ArrayRef<Value *> sums);
  Value readQuery(const Index &row, const Index &depth);
  void prepareQueries();

  Scores computeScores(const Index &firstKey);
  void hideKeys(Scores &scores, const Index &firstKey);
  State moveReferences(const Scores &scores, const State &state);
  void weighValues(const Scores &scores, State &state);
  State goAlongKeys();

  void forEachOwnVector(const State &state, int64_t maxWidth, Visitor visit);
  void conclude(function_ref<void(Visitor)> forEachVector);
  void mergeWaves(const State &state);

  plan::KernelOp kernel;
  GPUBuilder &builder;
  const Attention &attention;
  const OnlineLayout &layout;
  const MatrixUnit &unit;
  const GPUBuilder::Thread &thread;
  Type type;
  Index head, split, firstRow, firstColumn;
  /// The wave's place along each axis, and the lane's group in the wave.
  Indices wave;
  Index group;
  /// The keys in a run.
  int64_t runLength;
  OnlineSoftmax softmax;
  OnlineSoftmax::Share share;
  /// What the lane's row of each fragment sees of that share.
  SmallVector<OnlineSoftmax::Keys, 2> visible;
  std::optional<StagedTile> queries, keys, values;
};
} // namespace

OnlineEmitter::OnlineEmitter(plan::KernelOp kernel, GPUBuilder &builder,
                             const Attention &attention,
                             const OnlineLayout &layout, ArrayRef<Index> at)
    : kernel(kernel), builder(builder), attention(attention), layout(layout),
      unit(*layout.unit), thread(builder.getThread()),
      type(getElementTypeOrSelf(attention.op)), head(at[3]), split(at[1]),
      firstRow(at[0] * layout.getTile(Axis::Rows)),
      firstColumn(at[2] * layout.getTile(Axis::Columns)),
      wave(delinearize(thread.wave, toExtents(layout.schedule.getWaves()))),
      group(thread.lane / kFragmentSize),
      runLength(layout.getKeyStep() / unit.getResultGroups()),
      softmax(createSoftmax(builder, attention, head)) {}

SmallVector<Value> OnlineEmitter::flatten(const State &state) {
  SmallVector<Value> flat;
  for (const RowState &row : state) {
    flat.append({row.reference, row.total});
    flat.append(row.sums);
  }
  return flat;
}

OnlineEmitter::State OnlineEmitter::unflatten(ValueRange flat) const {
  State state;
  size_t sums = layout.getFragments(Axis::Columns);
  for (; !flat.empty(); flat = flat.drop_front(2 + sums))
    state.push_back({flat[0], flat[1], flat.slice(2, sums)});
  return state;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// The key that stands in `row` of the first product. The order gives each lane
/// the scores of consecutive keys, which the second product expects of it.
Index OnlineEmitter::getKeyOrder(const Index &row) const {
  int64_t step = layout.getKeyStep(), results = unit.getResultsPerLane();
  Index order = layout.getResultOrder(row % kFragmentSize);
  return row / step * step + order / results * runLength +
         row % step / kFragmentSize * results + order % results;
}

/// Keys past the end repeat the last one. What memory holds there could be NaN,
/// or be written by another split.
Index OnlineEmitter::locateKey(const Index &key) {
  Value last =
      arith::SubIOp::create(builder, share.keys.end, builder.materialize(1));
  return builder.addVariable(
      arith::MinUIOp::create(builder, builder.materialize(key), last),
      attention.keys);
}

Value OnlineEmitter::readSlice(Operand operand, const Index &row,
                               const Index &step) {
  int64_t depth = layout.getSliceDepth();
  Index first =
      step * layout.getStepDepth() + group % unit.operandGroups * depth;
  return builder.concat(
      llvm::map_to_vector(llvm::seq(depth / layout.unitWidth), [&](int64_t i) {
        return operand(row, first + i * layout.unitWidth);
      }));
}

/// Multiplies a step of the fragment of `first` that starts at `firstRow` by
/// each of `seconds`, and adds the products to as many `sums`.
void OnlineEmitter::multiply(Operand first, const Index &firstRow,
                             const Index &step, ArrayRef<Value> seconds,
                             ArrayRef<Value *> sums) {
  if (unit.kind != MatrixUnit::Kind::FMA) {
    Value slice =
        readSlice(first, firstRow + thread.lane % kFragmentSize, step);
    auto depth = uint32_t(layout.instruction->depth);
    int64_t width = depth / unit.operandGroups;
    for (int64_t offset = 0; offset < getWidth(slice); offset += width) {
      Value a = builder.slice(slice, offset, width);
      for (auto [second, sum] : llvm::zip_equal(seconds, sums)) {
        Value b = builder.slice(second, offset, width);
        *sum = unit.kind == MatrixUnit::Kind::MFMA
                   ? Value(amdgpu::MFMAOp::create(builder, kFragmentSize,
                                                  kFragmentSize, depth,
                                                  /*blocks=*/1, a, b, *sum))
                   : amdgpu::WMMAOp::create(builder, kFragmentSize,
                                            kFragmentSize, depth, a, b, *sum,
                                            /*subwordOffset=*/0, false, false);
      }
    }
    return;
  }

  // With no matrix unit to pass them around, a lane reads the row of each of
  // its results.
  int64_t results = unit.getResultsPerLane();
  auto rows = llvm::map_to_vector(llvm::seq(results), [&](int64_t i) {
    return readSlice(first, firstRow + group * results + i, step);
  });
  for (auto [second, sum] : llvm::zip_equal(seconds, sums)) {
    SmallVector<Value> own;
    for (auto [i, row] : llvm::enumerate(rows)) {
      Value &result = own.emplace_back(builder.slice(*sum, i, 1));
      for (int64_t k : llvm::seq(getWidth(row))) {
        Value factor = builder.slice(row, k, 1);
        result = math::FmaOp::create(builder, factor,
                                     builder.slice(second, k, 1), result);
      }
    }
    // LLVM would read far ahead, and spill what it has read.
    builder.pin(*sum = builder.concat(own));
  }
}

Value OnlineEmitter::readQuery(const Index &row, const Index &depth) {
  if (queries)
    return queries->load(type, row, depth);
  return softmax.readQuery(
      locateRow(row), depth + builder.getSpace().getLane(layout.unitWidth));
}

void OnlineEmitter::prepareQueries() {
  if (layout.queries == Place::Registers) {
    // The evaluator remembers them.
    auto read = [&](const Index &row, const Index &depth) {
      return readQuery(row, depth);
    };
    for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Rows)))
      for (int64_t step = 0; step * layout.getStepDepth() < attention.depth;
           ++step)
        readSlice(read, getOwnRow(fragment), step);
  } else if (layout.queries == Place::LDS) {
    queries.emplace(builder, layout, layout.getTile(Axis::Rows),
                    layout.getPaddedDepth());
    queries->fill([&](const Index &row, const Index &depth) {
      Value zeros = builder.getZero(VectorType::get(layout.unitWidth, type));
      return builder
          .emitWhere(*builder.isWithin(firstRow + row, attention.rows), zeros,
                     [&]() -> SmallVector<Value> {
                       return {softmax.readQuery(locateRow(row), depth)};
                     })
          .front();
    });
  }
}

//===----------------------------------------------------------------------===//
// The main loop
//===----------------------------------------------------------------------===//

OnlineEmitter::Scores OnlineEmitter::computeScores(const Index &firstKey) {
  int64_t rowFragments = layout.getFragments(Axis::Rows);
  int64_t keyFragments = layout.getFragments(Axis::Keys);
  auto query = [&](const Index &row, const Index &depth) {
    return readQuery(row, depth);
  };
  auto key = [&](const Index &row, const Index &depth) {
    return keys ? keys->load(type, row, depth)
                : softmax.readKey(
                      locateKey(firstKey + getKeyOrder(row)),
                      depth + builder.getSpace().getLane(layout.unitWidth));
  };
  auto emitStep = [&](const Index &step, ValueRange carried) {
    SmallVector<Value> products = carried;
    auto slices =
        llvm::map_to_vector(llvm::seq(rowFragments), [&](int64_t row) {
          return readSlice(query, getOwnRow(row), step);
        });
    for (int64_t fragment : llvm::seq(keyFragments))
      multiply(key, getFirst(Axis::Keys, fragment), step, slices,
               llvm::map_to_vector(llvm::seq(rowFragments), [&](int64_t row) {
                 return &products[row * keyFragments + fragment];
               }));
    return products;
  };

  SmallVector<Value> products(
      rowFragments * keyFragments,
      builder.splat(softmax.getFloat(0), unit.getResultsPerLane()));
  // A loop's trip takes a whole period of the swizzle.
  int64_t steps = llvm::divideCeil(attention.depth, layout.getStepDepth());
  int64_t unrolled = steps;
  if (unit.kind == MatrixUnit::Kind::FMA || layout.queries == Place::Memory)
    unrolled =
        OnlineLayout::kSwizzledUnits * layout.unitWidth / layout.getStepDepth();
  products = builder.emitLoop(
      llvm::divideCeil(steps, unrolled), products,
      [&](const Index &trip, ValueRange carried) {
        return GPUBuilder::emitUnrolled(
            unrolled, carried, [&](const Index &step, ValueRange carried) {
              return emitStep(trip * unrolled + step, carried);
            });
      });

  Scores scores(rowFragments);
  int64_t perRun = layout.getKeyStep() / kFragmentSize;
  for (int64_t row : llvm::seq(rowFragments))
    for (int64_t fragment = 0; fragment < keyFragments; fragment += perRun)
      scores[row].push_back(softmax.getScores(
          builder.concat(
              ArrayRef(products).slice(row * keyFragments + fragment, perRun)),
          locateRow(getOwnRow(row)),
          firstKey + getFirst(Axis::Keys, fragment) + group * runLength +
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
  Value origin =
      builder.materialize(firstKey + getFirst(Axis::Keys) + group * runLength);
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

OnlineEmitter::State OnlineEmitter::moveReferences(const Scores &scores,
                                                   const State &state) {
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
  auto value = [&](const Index &row, const Index &depth) {
    return values->load(type, row, depth);
  };
  int64_t stepsPerRun = layout.getKeyStep() / layout.getStepDepth();
  for (int64_t run : llvm::seq<int64_t>(scores.front().size())) {
    SmallVector<Value> operands;
    for (auto [runs, row] : llvm::zip_equal(scores, state)) {
      Value weights = softmax.weigh(runs[run], row.reference);
      row.total =
          arith::AddFOp::create(builder, row.total, softmax.getSum(weights));
      if (!type.isF32())
        weights = arith::TruncFOp::create(
            builder, VectorType::get(runLength, type), weights);
      // Where the groups hold copies of an operand, each needs the other's run.
      if (unit.operandGroups < unit.getResultGroups())
        weights = joinHalfWaves(builder, weights);
      operands.push_back(weights);
    }
    for (int64_t step : llvm::seq(stepsPerRun)) {
      auto slices = llvm::map_to_vector(operands, [&](Value weights) {
        return builder.slice(weights, step * layout.getSliceDepth(),
                             layout.getSliceDepth());
      });
      for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Columns)))
        multiply(value, getFirst(Axis::Columns, fragment),
                 getFirst(Axis::Keys) / layout.getStepDepth() +
                     run * stepsPerRun + step,
                 slices, llvm::map_to_vector(state, [&](RowState &row) {
                   return &row.sums[fragment];
                 }));
    }
  }
}

OnlineEmitter::State OnlineEmitter::goAlongKeys() {
  int64_t tileKeys = layout.getTile(Axis::Keys);
  prepareQueries();
  if (layout.queries != Place::Memory)
    keys.emplace(builder, layout, tileKeys, layout.getPaddedDepth());
  values.emplace(builder, layout, layout.getTile(Axis::Columns), tileKeys);

  State empty;
  for (int64_t fragment : llvm::seq(layout.getFragments(Axis::Rows))) {
    Partial none = softmax.getEmpty(unit.getResultsPerLane());
    empty.push_back(
        {none.reference, none.total,
         SmallVector<Value>(layout.getFragments(Axis::Columns), none.sums)});
    OnlineSoftmax::Keys &own = visible.emplace_back(
        softmax.getVisibleKeys(locateRow(getOwnRow(fragment))));
    own.end = builder.createOrFold<arith::MinUIOp>(own.end, share.keys.end);
  }

  Index start = softmax.getFirstKey(share.keys);
  auto emitTrip = [&](const Index &trip, ValueRange carried) {
    Index firstKey = start + trip * tileKeys;
    builder.synchronize();
    if (keys)
      keys->fill([&](const Index &row, const Index &depth) {
        return softmax.readKey(locateKey(firstKey + getKeyOrder(row)), depth);
      });
    values->fillTransposed(layout.getValueWidth(),
                           [&](const Index &columns, const Index &key) {
                             return softmax.readValue(locateKey(firstKey + key),
                                                      firstColumn + columns);
                           });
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
      Predicate::ult, share.keys.first, share.keys.end);
  State state = unflatten(builder.emitWhere(hasKeys, flatten(empty), [&] {
    Extent most = divideCeil(attention.keys, tileKeys);
    return builder.emitLoop(
        most == 1 ? 1 : softmax.countBlocks(share.keys, tileKeys), most,
        flatten(empty), emitTrip);
  }));
  for (RowState &row : state)
    row.total = reduceAcrossGroups(builder, row.total, [&](Value a, Value b) {
      return arith::AddFOp::create(builder, a, b);
    });
  return state;
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// Visits the lane's sums, with their places in the tile, for the rows that
/// exist.
void OnlineEmitter::forEachOwnVector(const State &state, int64_t maxWidth,
                                     Visitor visit) {
  int64_t perRun = layout.getValueWidth();
  int64_t length = perRun * unit.getResultsPerLane();
  int64_t width =
      getDividingWidth(attention.columns, std::min(length, maxWidth));
  auto visitRow = [&](const Index &row, const RowState &own) {
    for (size_t first = 0; first < own.sums.size(); first += perRun) {
      for (int64_t offset = 0; offset < length; offset += width) {
        Value sums = builder.concat(llvm::map_to_vector(
            llvm::seq(offset, offset + width), [&](int64_t i) {
              return builder.slice(own.sums[first + i % perRun], i / perRun, 1);
            }));
        visit(row,
              getFirst(Axis::Columns, first) + group * length + offset +
                  builder.getSpace().getLane(width),
              {own.reference, own.total, sums});
      }
    }
  };
  for (size_t fragment : llvm::seq(state.size())) {
    Index row = getOwnRow(fragment);
    builder.emitIf(*builder.isWithin(firstRow + row, attention.rows),
                   [&] { visitRow(row, state[fragment]); });
  }
}

/// Writes the result or, for one of several splits, its records.
void OnlineEmitter::conclude(function_ref<void(Visitor)> forEachVector) {
  auto writeAll = [&](Visitor write) {
    forEachVector(
        [&](const Index &row, const Index &own, const Partial &partial) {
          int64_t width = getWidth(partial.sums),
                  vectors = attention.columns / width;
          Index vector = (firstColumn + own) / width;
          if (isAtMost(vectors, vector.getMin()))
            return;
          builder.emitIf(*builder.isWithin(vector, vectors), [&] {
            write(builder.assumeBelow(firstRow + row, attention.rows),
                  builder.assumeBelow(vector, vectors) * width +
                      builder.getSpace().getLane(width),
                  partial);
          });
        });
  };
  Extent splits = layout.schedule.getSplits();
  if (splits.getMin() == 1)
    builder.emitIf(*builder.isWithin(splits - 1, 1), [&] {
      writeAll(
          [&](const Index &row, const Index &columns, const Partial &partial) {
            auto [value, position] =
                softmax.finish(builder.getGroup(), row, columns, partial);
            builder.storeResult(value, position);
          });
    });
  if (splits.getMax() > 1)
    builder.emitIf(*builder.isWithin(Index(), splits - 1), [&] {
      writeAll(
          [&](const Index &row, const Index &columns, const Partial &partial) {
            softmax.store(builder.getResultBuffer(getWorkspaceNumber(kernel)),
                          softmax.locateRecord(row, split, splits), columns,
                          partial, share.busySplits);
          });
    });
}

/// The waves that share the keys leave their records in LDS. All threads then
/// merge those, in a fixed order.
void OnlineEmitter::mergeWaves(const State &state) {
  constexpr int64_t kMaxWidth = kVectorBits / 32;
  int64_t recordSize = Attention::getRecordSize(layout.getTile(Axis::Columns));
  int64_t waves = layout.getWaves(Axis::Keys);
  Value records =
      builder.allocateLDS(layout.getMergeBytes(), GPUBuilder::Reuse::AnySize);
  auto locate = [&](const Index &wave, const Index &row) {
    return (wave * layout.liveRows + row) * recordSize;
  };
  forEachOwnVector(
      state, kMaxWidth,
      [&](const Index &row, const Index &columns, const Partial &partial) {
        softmax.store(records, locate(wave[Axis::Keys], row), columns, partial);
      });
  builder.synchronize();

  int64_t width = getDividingWidth(attention.columns, kMaxWidth);
  int64_t vectors = layout.getTile(Axis::Columns) / width;
  int64_t threads = layout.getThreads();
  auto emitTrip = [&](const Index &trip, ValueRange) {
    Index number = trip * threads + thread.id, row = number / vectors;
    Index columns =
        number % vectors * width + builder.getSpace().getLane(width);
    Value exists = *builder.isWithin({row, firstRow + row},
                                     {layout.liveRows, attention.rows});
    builder.emitIf(exists, [&] {
      Partial all = softmax.load(records, locate(0, row), columns);
      for (int64_t other : llvm::seq<int64_t>(1, waves))
        all = softmax.merge(all,
                            softmax.load(records, locate(other, row), columns));
      conclude([&](Visitor visit) { visit(row, columns, all); });
    });
    return SmallVector<Value>();
  };
  builder.emitLoop(llvm::divideCeil(layout.liveRows * vectors, threads), {},
                   emitTrip);
}

void OnlineEmitter::emit() {
  // A split's records should be much smaller than its keys and values.
  int64_t rows = layout.getTile(Axis::Rows);
  int64_t granule =
      llvm::alignTo(2 * layout.liveRows, layout.getTile(Axis::Keys));
  Extent splits = layout.schedule.getSplits();
  share = softmax.shareKeys(firstRow, rows, split, splits, granule);
  // LLVM cannot always see that the lanes agree on what a length gives.
  for (Value *value : {&share.keys.first, &share.keys.end, &share.busySplits})
    if (!matchPattern(*value, m_Constant()))
      *value =
          ROCDL::ReadfirstlaneOp::create(builder, value->getType(), *value);

  Value isBusy;
  std::optional<OnlineSoftmax::Keys> own;
  if (splits != 1) {
    auto compare = [&](const Index &number, Predicate predicate) -> Value {
      return arith::CmpIOp::create(
          builder, predicate, builder.materialize(number), share.busySplits);
    };
    isBusy = compare(split, Predicate::ult);
    // The first and the last split also write the new rows that nobody reads.
    own = {builder.select(*builder.isWithin(split, 1),
                          builder.materialize(Index()), share.keys.first),
           builder.select(compare(split + 1, Predicate::eq),
                          builder.materialize(builder.hasNarrowIndices()
                                                  ? INT32_MAX
                                                  : INT64_MAX),
                          share.keys.end)};
  }
  builder.emitIf(isBusy, [&] {
    updateOwnRows(kernel, layout.schedule, builder, head, own);
    State state;
    if (layout.getWaves(Axis::Keys) > 1) {
      builder.emitWithOwnLDS([&] { state = goAlongKeys(); });
      return mergeWaves(state);
    }
    state = goAlongKeys();
    conclude([&](Visitor visit) {
      forEachOwnVector(state, layout.unitWidth, visit);
    });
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
  OnlineEmitter(kernel, builder, *attention, *layout, at).emit();
  return success();
}
