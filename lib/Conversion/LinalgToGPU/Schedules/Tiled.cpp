//===- Tiled.cpp - Emits matmuls in tiles ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Matmul/Fragments.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

/// Whether the kernel's result is contiguous along M rather than N.
static Axis findRunAxis(GPUBuilder &builder, const TileLayout &tiling) {
  const Group &group = builder.getGroup();
  Indices at =
      builder.getSpace().addVariables(getShape(group.getMatmul()->value));
  Index position =
      linearize(group.mapMatmulToRoot(at), getShape(group.getRoot()));
  bool runsAlongM = !at[1].isConstant() && !at[2].isConstant() &&
                    position.getStep(getVariable(at[1])) == 1;
  return runsAlongM && !tiling.isOnVectorUnit() ? Axis::M : Axis::N;
}

namespace {
/// The main loop is, with two buffers in LDS and so one barrier:
///
///   write this trip's tiles to LDS
///   issue the global loads of the next trip's tiles
///   barrier
///   for each step: read fragments, multiply, and issue the next trip's loads
///                  of the fragments that bypass LDS
///
/// Where a tile is loaded straight to LDS, its loads follow the barrier. In a
/// long loop over large tiles, the first two lines come a trip earlier, among
/// the last products, so that the matrix unit does not idle meanwhile.
class TileEmitter {
public:
  TileEmitter(GPUBuilder &builder, const Matmul &matmul,
              const TileLayout &tiling, const TilePosition &position)
      : builder(builder), matmul(matmul), tiling(tiling), position(position),
        wave(delinearize(builder.getThread().wave, toExtents(tiling.waves))),
        runAxis(findRunAxis(builder, tiling)),
        readers{{builder, matmul, tiling, position, Axis::M, runAxis},
                {builder, matmul, tiling, position, Axis::N, runAxis}} {}
  void emit();

private:
  /// One vector for each fragment of the wave, N-major within M. Any carries
  /// follow in the same order.
  using Accumulators = SmallVector<Value>;

  /// A lane's vector of results that starts at [m, n].
  struct Sums {
    Value vector;
    Index m, n;
  };

  Value multiply(const Fragment &lhs, const Fragment &rhs, Value accumulator);
  Accumulators emitTrip(const Index &trip, ValueRange accumulators,
                        bool prefetches);
  Accumulators emitStep(const Index &trip, const Index &tileStep,
                        Accumulators accumulators, bool prefetches,
                        bool stagesNext);
  bool stagesAhead() const;
  void stageAmongProducts(const Index &trip);
  int64_t countFragments() const {
    return tiling.getFragments(Axis::M) * tiling.getFragments(Axis::N);
  }
  bool hasCarries() const {
    return getWordsPerResult(matmul) > 1 &&
           builder.getVariant().getMax(matmul.k) > kCarryDepth;
  }
  Value getCarryShift(Type type);
  Accumulators moveCarries(const Index &trip, Accumulators accumulators);
  Accumulators widen(Accumulators accumulators);
  void sumAcrossWaves(Accumulators accumulators);
  void finish(Value sums, const Index &m, const Index &n);
  void finishTail(ArrayRef<Sums> row, const Index &column);
  void forEachVector(ArrayRef<Value> accumulators, int64_t width,
                     function_ref<void(const Sums &)> visit);
  void emitEpilogue(ArrayRef<Value> accumulators);

  GPUBuilder &builder;
  const Matmul &matmul;
  const TileLayout &tiling;
  const TilePosition &position;
  /// The wave's position along M, N and K.
  Indices wave;
  /// The axis along which a lane's results are consecutive.
  Axis runAxis;
  FragmentReader readers[2];
};
} // namespace

Value TileEmitter::multiply(const Fragment &lhs, const Fragment &rhs,
                            Value accumulator) {
  bool runsAlongN = runAxis == Axis::N;
  return multiplyFragments(builder, tiling.getUnit(), tiling.instruction->depth,
                           runsAlongN ? rhs : lhs, runsAlongN ? lhs : rhs,
                           accumulator);
}

/// Only an MFMA runs beside a wave's other instructions. Small tiles leave room
/// for other workgroups, which fill the gaps anyway.
bool TileEmitter::stagesAhead() const {
  // One tile is loaded and written in vain.
  constexpr int64_t kMinTrips = 16, kMinFragments = 8;
  int64_t tileK = tiling.tile[Axis::K];
  return tiling.getUnit().kind == MatrixUnit::Kind::MFMA &&
         !tiling.chip->loadsToLDS && !tiling.isChained &&
         (tiling.isStaged(Axis::M) || tiling.isStaged(Axis::N)) &&
         countFragments() >= kMinFragments &&
         tiling.getSteps() * tiling.depth > tiling.getSliceDepth() &&
         isMultipleOf(matmul.k, tileK) && isAtMost(kMinTrips * tileK, matmul.k);
}

/// Stages the next trip's tiles. Asks LLVM to spread their conversions, their
/// writes and the loads that refill their registers among the products of the
/// slice that follows.
void TileEmitter::stageAmongProducts(const Index &trip) {
  // The masks of `llvm.amdgcn.sched.group.barrier`.
  constexpr uint32_t kVector = 0x2, kProducts = 0x8, kLoads = 0x20,
                     kWrites = 0x200;
  int64_t bytes = 0;
  bool converts = false;
  for (Axis axis : {Axis::M, Axis::N}) {
    if (!tiling.isStaged(axis))
      continue;
    readers[axis].stageNext(trip, matmul.k / tiling.tile[Axis::K]);
    bytes += tiling.getTileBytes(axis);
    converts |= readers[axis].getSource().opsPerElement > 0;
  }
  int64_t writes =
      llvm::divideCeilSigned(bytes, tiling.getThreads() * kVectorBits / 8);
  int64_t products =
      countFragments() * tiling.getSliceDepth() / tiling.getInstructionDepth();
  int64_t perWrite = std::max<int64_t>(products / (writes + 1), 1);
  // An instruction takes 4 cycles to issue, and so does the product itself.
  int64_t inShadow = tiling.instruction->cycles / 4 - 1;
  auto place = [&](uint32_t kind, int64_t count) {
    ROCDL::SchedGroupBarrier::create(builder, kind, count, /*groupId=*/0);
  };
  for ([[maybe_unused]] int64_t write : llvm::seq(writes)) {
    if (!converts)
      place(kProducts, perWrite);
    for (int64_t i = 0; converts && i < perWrite; ++i) {
      place(kProducts, 1);
      place(kVector, inShadow);
    }
    place(kWrites, 1);
    place(kLoads, 1);
  }
}

TileEmitter::Accumulators
TileEmitter::emitTrip(const Index &trip, ValueRange carried, bool prefetches) {
  if (position.prepareTrip)
    position.prepareTrip(trip, /*isInLoop=*/prefetches);
  bool hasStaged = tiling.isStaged(Axis::M) || tiling.isStaged(Axis::N);
  bool hasDirect = !tiling.isStaged(Axis::M) || !tiling.isStaged(Axis::N);
  bool loadsToLDS = false;
  if (!stagesAhead()) {
    for (FragmentReader &reader : readers)
      loadsToLDS |= reader.stage(trip);
    if (prefetches && hasStaged && !loadsToLDS)
      markPrefetch(builder);
  }
  if (hasStaged)
    builder.synchronize();
  // Until the barrier, other waves may be reading the next trip's buffer.
  if (prefetches && loadsToLDS)
    markPrefetch(builder);

  Accumulators accumulators = carried;
  for (int64_t step : llvm::seq(tiling.getSteps())) {
    Index tileStep = wave[Axis::K] * tiling.getSteps() + step;
    Index first =
        trip * tiling.tile[Axis::K] + tileStep * tiling.getStepDepth();
    if (isAtMost(matmul.k, first.getMin()))
      break;
    // In the last trip of a symbolic K, a wave skips the steps past the end.
    Value isNeeded = prefetches || matmul.k.isNumber()
                         ? nullptr
                         : *builder.isWithin(first, matmul.k);
    accumulators = builder.emitWhere(isNeeded, accumulators, [&] {
      return emitStep(trip, tileStep, accumulators, prefetches && hasDirect,
                      stagesAhead() && step == tiling.getSteps() - 1);
    });
  }
  return hasCarries() ? moveCarries(trip, accumulators) : accumulators;
}

/// A result is `(carry << shift) + sum`.
Value TileEmitter::getCarryShift(Type type) {
  constexpr int64_t kCarryShift = 24;
  return builder.splat(arith::ConstantIntOp::create(builder, type, kCarryShift),
                       tiling.getUnit().getResultsPerLane());
}

TileEmitter::Accumulators TileEmitter::moveCarries(const Index &trip,
                                                   Accumulators accumulators) {
  int64_t period = kCarryDepth / tiling.tile[Axis::K];
  Value isDue = *builder.isWithin((trip + 1) % period, 1);
  return builder.emitWhere(isDue, accumulators, [&] {
    Value shift = getCarryShift(builder.getI32Type());
    Accumulators moved = accumulators;
    for (int64_t fragment : llvm::seq(countFragments())) {
      Value &sum = moved[fragment], &carry = moved[countFragments() + fragment];
      Value top = arith::ShRSIOp::create(builder, sum, shift);
      carry = arith::AddIOp::create(builder, carry, top);
      sum = arith::SubIOp::create(builder, sum,
                                  arith::ShLIOp::create(builder, top, shift));
    }
    return moved;
  });
}

/// Gives one vector of the matmul's own type for each fragment.
TileEmitter::Accumulators TileEmitter::widen(Accumulators accumulators) {
  if (getWordsPerResult(matmul) == 1)
    return accumulators;
  Type i64 = builder.getI64Type();
  for (Value &words : accumulators)
    words = arith::ExtSIOp::create(builder, getVectorType(i64, getWidth(words)),
                                   words);
  Accumulators carries(ArrayRef(accumulators).drop_front(countFragments()));
  accumulators.truncate(countFragments());
  for (auto [sum, carry] : llvm::zip(accumulators, carries))
    sum = arith::AddIOp::create(
        builder, sum,
        arith::ShLIOp::create(builder, carry, getCarryShift(i64)));
  return accumulators;
}

TileEmitter::Accumulators TileEmitter::emitStep(const Index &trip,
                                                const Index &tileStep,
                                                Accumulators accumulators,
                                                bool prefetches,
                                                bool stagesNext) {
  int64_t slices = tiling.depth / tiling.getSliceDepth();
  for (int64_t slice : llvm::seq(slices)) {
    // A mark also keeps the earlier products out of the way.
    bool stagesNow = stagesNext && slice == slices - 1;
    if (stagesNow && (!prefetches || tiling.getSteps() == 1))
      markPrefetch(builder);
    SmallVector<Fragment> fragments[2];
    for (Axis axis : {Axis::N, Axis::M})
      for (int64_t own : llvm::seq(tiling.getFragments(axis)))
        fragments[axis].push_back(
            readers[axis].read(trip, tileStep, slice,
                               wave[axis] * tiling.getFragments(axis) + own));

    // A load that follows the step's arithmetic can reuse its registers, and
    // overlaps the other steps. A lone step must load first.
    if (prefetches && tiling.getSteps() == 1 && slice == 0)
      markPrefetch(builder);
    if (stagesNow)
      stageAmongProducts(trip);
    for (const Fragment &rhs : fragments[Axis::N])
      awaitRows(builder, rhs);
    Value *accumulator = accumulators.begin();
    for (const Fragment &lhs : fragments[Axis::M])
      for (const Fragment &rhs : fragments[Axis::N]) {
        *accumulator = multiply(lhs, rhs, *accumulator);
        ++accumulator;
      }
    // LLVM would read far ahead, and spill what it has read.
    if (tiling.isOnVectorUnit())
      for (Value sum : accumulators)
        builder.pin(sum);
  }
  if (stagesNext || (prefetches && tiling.getSteps() > 1))
    markPrefetch(builder);
  return accumulators;
}

/// The first of the waves that share K adds the others' sums, in a fixed order.
void TileEmitter::sumAcrossWaves(Accumulators accumulators) {
  int64_t others = tiling.waves[Axis::K] - 1;
  // In pieces of one access, so that neighbouring lanes use neighbouring banks.
  constexpr int64_t kWidth = kVectorBits / 32;
  int64_t pieces = tiling.getUnit().getResultsPerLane() / kWidth;
  Type type = getElementTypeOrSelf(accumulators.front());
  Value sums =
      builder.allocateLDS(others * tiling.tile[Axis::M] * tiling.tile[Axis::N] *
                          (hasCarries() ? 8 : 4));
  auto getPosition = [&](const Index &other, int64_t fragment, int64_t piece) {
    return linearize({other, wave[Axis::M], wave[Axis::N], fragment, piece,
                      builder.getThread().lane,
                      builder.getSpace().getLane(kWidth)},
                     {others, tiling.waves[Axis::M], tiling.waves[Axis::N],
                      int64_t(accumulators.size()), pieces,
                      tiling.chip->getWaveSize(), kWidth});
  };

  builder.emitIf(*builder.isWithin(wave[Axis::K] - 1, others), [&] {
    for (auto [fragment, sum] : llvm::enumerate(accumulators))
      for (int64_t piece : llvm::seq(pieces))
        builder.store(sums, builder.slice(sum, piece * kWidth, kWidth),
                      getPosition(wave[Axis::K] - 1, fragment, piece));
  });
  builder.synchronize();
  builder.emitIf(*builder.isWithin(wave[Axis::K], 1), [&] {
    for (auto [fragment, sum] : llvm::enumerate(accumulators)) {
      for (int64_t other : llvm::seq(others)) {
        SmallVector<Value, 2> own;
        for (int64_t piece : llvm::seq(pieces))
          own.push_back(
              builder.load(sums, type, getPosition(other, fragment, piece)));
        Value part = builder.concat(own);
        sum = isa<FloatType>(type)
                  ? Value(arith::AddFOp::create(builder, sum, part))
                  : arith::AddIOp::create(builder, sum, part);
      }
      // LLVM would otherwise read all the parts first, and spill them.
      builder.pin(sum);
    }
    emitEpilogue(widen(accumulators));
  });
}

/// Writes the results of the `sums` that start at [m, n].
void TileEmitter::finish(Value sums, const Index &m, const Index &n) {
  Indices first = {m, n};
  Extent sizes[] = {matmul.m, matmul.n};
  if (isAtMost(matmul.m, m.getMin()) || isAtMost(matmul.n, n.getMin()))
    return;
  Indices at = {position.batch};
  for (Axis axis : {Axis::M, Axis::N}) {
    int64_t width = axis == runAxis ? getWidth(sums) : 1;
    at.push_back(builder.clamp(first[axis] / width, sizes[axis] / width) *
                     width +
                 builder.getSpace().getLane(width));
  }
  const Group &group = builder.getGroup();
  at = group.mapMatmulToRoot(at);

  // Computing outside the test lets all rows share the columns' parameters.
  builder.getEvaluator().bindElement(matmul.getResult(), sums);
  Value value = builder.evaluateRoot(at);
  Indices tested = {m, n};
  Extents limits = {matmul.m, matmul.n};
  limits[runAxis] = limits[runAxis] / getWidth(sums) * getWidth(sums);
  if (position.rows) {
    tested.append({m - position.firstOwnRow, m - position.origin[Axis::M]});
    limits.append({matmul.m, *position.rows});
  }
  builder.emitIf(*builder.isWithin(tested, limits), [&] {
    builder.storeResult(value, linearize(at, getShape(group.getRoot())));
  });
}

/// Writes the result in `column`, which lies past the last whole vector, if it
/// is among the sums that the lane has of a `row`.
void TileEmitter::finishTail(ArrayRef<Sums> row, const Index &column) {
  int64_t width = getWidth(row.front().vector);
  Extent start = matmul.n / width * width;
  Value vector, isOwn;
  for (const Sums &sums : row) {
    Value isTail = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                         builder.materialize(sums.n),
                                         builder.materialize(Index(start)));
    vector = vector ? builder.select(isTail, sums.vector, vector) : sums.vector;
    isOwn = isOwn ? arith::OrIOp::create(builder, isOwn, isTail) : isTail;
  }
  Value sum = builder.slice(vector, 0, 1);
  for (int64_t i : llvm::seq<int64_t>(1, width - 1))
    sum = builder.select(*builder.isWithin(column - start, i), sum,
                         builder.slice(vector, i, 1));
  builder.emitIf(isOwn, [&] { finish(sum, row.front().m, column); });
}

void TileEmitter::emitEpilogue(ArrayRef<Value> accumulators) {
  // A chain's last strip may start at any row.
  int64_t width = getDividingWidth(
      std::gcd((runAxis == Axis::N ? matmul.n : matmul.m).getDivisor(),
               position.origin[runAxis].getDivisor()),
      tiling.getRunLength(runAxis));
  constexpr int64_t kRaggedWidth = 4;
  if (runAxis == Axis::M || matmul.n.isNumber() || width >= kRaggedWidth)
    return forEachVector(accumulators, width, [&](const Sums &sums) {
      finish(sums.vector, sums.m, sums.n);
    });

  // Rows of a symbolic length are whole vectors and then single elements.
  std::map<Index, SmallVector<Sums, 4>> rows;
  forEachVector(accumulators, kRaggedWidth,
                [&](const Sums &sums) { rows[sums.m].push_back(sums); });
  int64_t columns = tiling.getFragments(Axis::N) * kFragmentSize;
  Index first = position.origin[Axis::N] + wave[Axis::N] * columns;
  Extent tail = matmul.n / kRaggedWidth * kRaggedWidth;
  builder.emitIf(*builder.isWithin(first, tail), [&] {
    for (const auto &[m, row] : rows)
      for (const Sums &sums : row)
        finish(sums.vector, sums.m, sums.n);
  });
  builder.emitIf(*builder.isWithin(Index(tail) - first, columns), [&] {
    builder.emitLoop(matmul.n - tail, {}, [&](const Index &i, ValueRange) {
      for (const auto &[m, row] : rows)
        finishTail(row, i + tail);
      return SmallVector<Value>();
    });
  });
}

void TileEmitter::forEachVector(ArrayRef<Value> accumulators, int64_t width,
                                function_ref<void(const Sums &)> visit) {
  Axis otherAxis = runAxis == Axis::N ? Axis::M : Axis::N;
  int64_t perRun = tiling.getFragmentsPerRun(runAxis);
  int64_t runLength = tiling.getRunLength(runAxis);
  const Index &lane = builder.getThread().lane;

  int64_t own[2];
  Index at[2];
  auto getFirstRow = [&](Axis axis) {
    return (wave[axis] * tiling.getFragments(axis) + own[axis]) * kFragmentSize;
  };
  for (int64_t run : llvm::seq(tiling.getFragments(runAxis) / perRun)) {
    for (own[otherAxis] = 0; own[otherAxis] < tiling.getFragments(otherAxis);
         ++own[otherAxis]) {
      SmallVector<Value> pieces;
      for (int64_t piece : llvm::seq(perRun)) {
        own[runAxis] = run * perRun + piece;
        pieces.push_back(
            accumulators[own[Axis::M] * tiling.getFragments(Axis::N) +
                         own[Axis::N]]);
      }
      Value sums = builder.concat(pieces);

      own[runAxis] = run * perRun;
      at[otherAxis] = readers[otherAxis].locate(getFirstRow(otherAxis) +
                                                lane % kFragmentSize);
      for (int64_t offset = 0; offset < runLength; offset += width) {
        at[runAxis] = position.origin[runAxis] + getFirstRow(runAxis) +
                      lane / kFragmentSize * runLength + offset;
        visit({builder.slice(sums, offset, width), at[Axis::M], at[Axis::N]});
      }
    }
  }
}

void TileEmitter::emit() {
  Type word = isa<FloatType>(matmul.getAccumulatorType())
                  ? Type(builder.getF32Type())
                  : builder.getI32Type();
  Accumulators sums(countFragments() * (hasCarries() ? 2 : 1),
                    builder.getZero(VectorType::get(
                        {tiling.getUnit().getResultsPerLane()}, word)));

  // A vector that overhangs K is read element by element, so the last trip
  // then stands apart and spares the others. So does a chain's short block.
  int64_t tileK = tiling.tile[Axis::K];
  bool isRagged =
      !isMultipleOf(matmul.k, position.prepareTrip ? tileK : tiling.depth);
  Extent looped = isRagged ? matmul.k / tileK : divideCeil(matmul.k, tileK);
  if (stagesAhead())
    for (FragmentReader &reader : readers)
      reader.stage(0);
  // The loads of the first trip go before the loop, so that trip must exist.
  sums = builder.emitUnlessZero(looped, sums, [&] {
    return builder.emitLoop(
        looped, sums, [&](const Index &trip, ValueRange sums) {
          return emitTrip(trip, sums,
                          /*prefetches=*/!isAtMost(looped, 1) ||
                              (position.isInMainLoop && looped.isNumber()));
        });
  });
  if (isRagged)
    sums = builder.emitUnlessZero(matmul.k % tileK, sums, [&] {
      return emitTrip(looped, sums,
                      /*prefetches=*/position.isInMainLoop &&
                          matmul.k.isNumber());
    });

  if (tiling.waves[Axis::K] > 1)
    sumAcrossWaves(sums);
  else
    emitEpilogue(widen(sums));
}

void qdq::emitTile(GPUBuilder &builder, const Matmul &matmul,
                   const TileLayout &tiling, const TilePosition &position) {
  TileEmitter(builder, matmul, tiling, position).emit();
}

/// Consecutive workgroups go to different dies, each with a cache of its own.
/// Gives numbers that are consecutive within a die, so that the tiles there
/// share their operands.
static Index groupByDie(GPUBuilder &builder, const Index &workgroup,
                        const Extent &count) {
  int64_t dies = builder.getChip().dies;
  Index die = workgroup % dies;
  Index number = die * (count / dies) + builder.clamp(die, count % dies + 1) +
                 workgroup / dies;
  return builder.addVariable(builder.materialize(number), count,
                             /*isUniform=*/true);
}

/// The tiles along the batch, M and N.
static Extents countTiles(const Group &group, plan::TiledAttr schedule) {
  Extents shape = getShape(group.getMatmul()->value);
  return {shape[0], divideCeil(shape[1], schedule.getTile()[Axis::M]),
          divideCeil(shape[2], schedule.getTile()[Axis::N])};
}

Extent qdq::countWorkgroups(const Group &group, plan::TiledAttr schedule) {
  return getProduct(countTiles(group, schedule));
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::TiledAttr schedule,
                              GPUBuilder &builder) {
  FailureOr<Matmul> matmul = getFusedMatmul(kernel, builder.getGroup());
  if (failed(matmul))
    return failure();
  const Chip &chip = builder.getChip();
  FailureOr<TileLayout> tiling =
      TileLayout::get(kernel, schedule, chip, *matmul);
  if (failed(tiling))
    return failure();

  Extents tiles = countTiles(builder.getGroup(), schedule);
  if (builder.getVariant().getMax(matmul->m) <= tiling->tile[Axis::M])
    tiles[1] = 1;
  Extent count = getProduct(tiles);
  Index number = builder.launch(count, tiling->getThreads()).workgroup;
  RowsEmitter::emitUniformReductions(builder);

  constexpr int64_t kMinDepthToGroup = 1024;
  if (chip.dies > 1 && tiles[1].estimate() > 1 && tiles[2].estimate() > 1 &&
      count.estimate() > chip.dies && matmul->k.estimate() >= kMinDepthToGroup)
    number = groupByDie(builder, number, count);
  Indices tile = delinearize(number, tiles);
  emitTile(
      builder, *matmul, *tiling,
      {tile[0],
       {tile[1] * tiling->tile[Axis::M], tile[2] * tiling->tile[Axis::N]}});
  return success();
}
