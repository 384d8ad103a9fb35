//===- Tiled.cpp - A matmul on the matrix unit, with its epilogue ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Prefetch.h"
#include "Conversion/LinalgToGPU/Schedules.h"
#include "Conversion/LinalgToGPU/Tiling.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;
using Axis = Tiling::Axis;

namespace {
/// The main loop is, with two buffers in LDS and so one barrier:
///
///   write this trip's tiles to LDS
///   issue the global loads of the next trip's tiles
///   barrier
///   for each step: read fragments, multiply, and issue the next trip's loads
///                  of the fragments that bypass LDS
class TiledEmitter {
public:
  TiledEmitter(const Matmul &matmul, const Tiling &tiling, GPUBuilder &builder)
      : matmul(matmul), tiling(tiling), builder(builder),
        trips(llvm::divideCeilSigned(matmul.k, tiling.tile[Axis::K])),
        unitWidth(kVectorBits / tiling.getOperandBits()),
        unitsPerRow(tiling.tile[Axis::K] / unitWidth) {}
  void emit();

private:
  /// One vector for each fragment of the wave, N-major within M.
  using Accumulators = SmallVector<Value>;

  void locateTile();
  Value evaluateOperand(Axis axis, const Index &row, const Index &k);
  Index getLDSPosition(Axis axis, const Index &trip, const Index &row,
                       const Index &unit);
  void stage(Axis axis, const Index &trip);
  Value readFragment(Axis axis, const Index &trip, int64_t step,
                     int64_t fragment);
  Value multiply(Value lhs, Value rhs, Value accumulator);
  Accumulators emitTrip(const Index &trip, ValueRange accumulators);
  void sumAcrossWaves(Accumulators accumulators);
  void emitEpilogue(ArrayRef<Value> accumulators);

  const Matmul &matmul;
  const Tiling &tiling;
  GPUBuilder &builder;
  int64_t trips;
  /// LDS is written and read in units of one access.
  int64_t unitWidth, unitsPerRow;

  GPUBuilder::Thread thread;
  Index batch;
  /// Along M and N, where the workgroup's tile starts.
  Index origin[2];
  /// The wave's position along M, N and K.
  Indices wave;
  Value lds[2];
};
} // namespace

void TiledEmitter::locateTile() {
  SmallVector<int64_t> tiles = {
      matmul.batch, llvm::divideCeilSigned(matmul.m, tiling.tile[Axis::M]),
      llvm::divideCeilSigned(matmul.n, tiling.tile[Axis::N])};
  thread = builder.launch(llvm::product_of(tiles), tiling.getThreads());
  Indices tile = delinearize(thread.workgroup, tiles);
  batch = tile[0];
  for (Axis axis : {Axis::M, Axis::N})
    origin[axis] = tile[1 + axis] * tiling.tile[axis];
  wave = delinearize(thread.wave, tiling.waves);
}

/// The operand along `axis`, at a `row` of the tile.
Value TiledEmitter::evaluateOperand(Axis axis, const Index &row,
                                    const Index &k) {
  // Rows past the end repeat the last one, and their results are dropped.
  Index own =
      axis == Axis::M
          ? builder.clamp(origin[axis] + row, matmul.m)
          : builder.clamp(origin[axis] + tiling.getColumn(row), matmul.n);
  Value operand = axis == Axis::M ? matmul.lhs.value : matmul.rhs.value;
  Type type = matmul.lhs.getElementType();
  Evaluator &evaluator = builder.getEvaluator();
  // Past the end of K one zero is enough, unless the other could be infinite.
  bool isAligned = matmul.k % k.getLane()->extent == 0;
  Value value = axis == Axis::N && isa<IntegerType>(type) && isAligned
                    ? evaluator.evaluate(operand, {batch, own, k})
                    : evaluator.evaluatePadded(operand, {batch, own, k},
                                               builder.getZero(type));
  return builder.splat(value, k.getLane()->extent);
}

/// Rows are swizzled so that the lanes which access LDS in one cycle, whether
/// along a row or down a fragment, hit different banks.
Index TiledEmitter::getLDSPosition(Axis axis, const Index &trip,
                                   const Index &row, const Index &unit) {
  int64_t unitsPerLine = tiling.chip->ldsBankBytes * 8 / kVectorBits;
  int64_t period = std::min(unitsPerRow, unitsPerLine);
  Index phase = row / (unitsPerLine / period) % period;
  Index swizzled = unit / period * period +
                   builder.exclusiveOr(unit % period, phase, period);
  return ((trip % 2 * tiling.tile[axis] + row) * unitsPerRow + swizzled) *
             unitWidth +
         builder.getSpace().getLane(unitWidth);
}

void TiledEmitter::stage(Axis axis, const Index &trip) {
  int64_t groups = tiling.getUnit().operandGroups;
  int64_t unitsPerLane = tiling.depth / unitWidth;
  int64_t units = tiling.tile[axis] * unitsPerRow;
  for (int64_t first = 0; first < units; first += tiling.getThreads()) {
    Index number = thread.id + first;
    Index row = number / unitsPerRow % tiling.tile[axis];
    Index unit = number % unitsPerRow;
    // In LDS, the units that the groups of lanes read together are neighbours.
    Indices digits = delinearize(
        unit, {unitsPerRow / groups / unitsPerLane, unitsPerLane, groups});
    Index k = trip * tiling.tile[Axis::K] + digits[0] * tiling.getStepDepth() +
              digits[2] * tiling.depth + digits[1] * unitWidth +
              builder.getSpace().getLane(unitWidth);
    Value value = evaluateOperand(axis, row, k);
    Index position = getLDSPosition(axis, trip, row, unit);
    builder.emitIf(*builder.isWithin(number, units),
                   [&] { builder.store(lds[axis], value, position); });
  }
}

Value TiledEmitter::readFragment(Axis axis, const Index &trip, int64_t step,
                                 int64_t fragment) {
  int64_t groups = tiling.getUnit().operandGroups;
  Index group = thread.lane / kFragmentSize % groups;
  Index row =
      (wave[axis] * tiling.getFragments(axis) + fragment) * kFragmentSize +
      thread.lane % kFragmentSize;
  Index tileStep = wave[Axis::K] * tiling.getSteps() + step;
  if (!tiling.isStaged(axis))
    return evaluateOperand(axis, row,
                           trip * tiling.tile[Axis::K] +
                               (tileStep * groups + group) * tiling.depth +
                               builder.getSpace().getLane(tiling.depth));

  int64_t unitsPerLane = tiling.depth / unitWidth;
  SmallVector<Value> units;
  for (int64_t i : llvm::seq(unitsPerLane)) {
    Index unit = (tileStep * unitsPerLane + i) * groups + group;
    units.push_back(builder.load(lds[axis], matmul.lhs.getElementType(),
                                 getLDSPosition(axis, trip, row, unit)));
  }
  return builder.concat(units);
}

Value TiledEmitter::multiply(Value lhs, Value rhs, Value accumulator) {
  int64_t width = tiling.getInstructionDepth();
  auto depth = uint32_t(tiling.instruction->depth);
  for (int64_t offset = 0; offset < tiling.depth; offset += width) {
    Value first = builder.slice(rhs, offset, width);
    Value second = builder.slice(lhs, offset, width);
    if (tiling.getUnit().kind == MatrixUnit::Kind::MFMA)
      accumulator =
          amdgpu::MFMAOp::create(builder, kFragmentSize, kFragmentSize, depth,
                                 /*blocks=*/1, first, second, accumulator);
    else
      accumulator = amdgpu::WMMAOp::create(
          builder, kFragmentSize, kFragmentSize, depth, first, second,
          accumulator, /*subwordOffset=*/0, matmul.rhs.isUnsigned,
          matmul.lhs.isUnsigned);
  }
  return accumulator;
}

TiledEmitter::Accumulators TiledEmitter::emitTrip(const Index &trip,
                                                  ValueRange carried) {
  auto prefetch = [&](bool isWanted) {
    if (isWanted && trips > 1)
      markPrefetch(builder);
  };
  for (Axis axis : {Axis::M, Axis::N})
    if (lds[axis])
      stage(axis, trip);
  prefetch(lds[Axis::M] || lds[Axis::N]);
  if (lds[Axis::M] || lds[Axis::N])
    builder.synchronize();

  Accumulators accumulators = carried;
  bool hasDirect = !lds[Axis::M] || !lds[Axis::N];
  for (int64_t step : llvm::seq(tiling.getSteps())) {
    SmallVector<Value> fragments[2];
    for (Axis axis : {Axis::N, Axis::M})
      for (int64_t fragment : llvm::seq(tiling.getFragments(axis)))
        fragments[axis].push_back(readFragment(axis, trip, step, fragment));

    // A load that follows the step's arithmetic can reuse its registers, and
    // overlaps the other steps. A lone step must load first.
    prefetch(hasDirect && tiling.getSteps() == 1);
    Value *accumulator = accumulators.begin();
    for (Value lhs : fragments[Axis::M])
      for (Value rhs : fragments[Axis::N]) {
        *accumulator = multiply(lhs, rhs, *accumulator);
        ++accumulator;
      }
    prefetch(hasDirect && tiling.getSteps() > 1);
  }
  return accumulators;
}

/// The first of the waves that share K adds the others' sums, in a fixed order.
void TiledEmitter::sumAcrossWaves(Accumulators accumulators) {
  int64_t others = tiling.waves[Axis::K] - 1;
  int64_t width = tiling.getUnit().getResultsPerLane();
  Type type = matmul.getAccumulatorType();
  Value sums = builder.allocateLDS(others * tiling.tile[Axis::M] *
                                   tiling.tile[Axis::N] * 4);
  auto getPosition = [&](const Index &other, int64_t fragment) {
    return linearize({other, wave[Axis::M], wave[Axis::N], fragment,
                      thread.lane, builder.getSpace().getLane(width)},
                     {others, tiling.waves[Axis::M], tiling.waves[Axis::N],
                      int64_t(accumulators.size()), tiling.chip->getWaveSize(),
                      width});
  };

  builder.emitIf(*builder.isWithin(wave[Axis::K] - 1, others), [&] {
    for (auto [fragment, sum] : llvm::enumerate(accumulators))
      builder.store(sums, sum, getPosition(wave[Axis::K] - 1, fragment));
  });
  builder.synchronize();
  builder.emitIf(*builder.isWithin(wave[Axis::K], 1), [&] {
    for (auto [fragment, sum] : llvm::enumerate(accumulators)) {
      for (int64_t other : llvm::seq(others)) {
        Value part = builder.load(sums, type, getPosition(other, fragment));
        sum = isa<FloatType>(type)
                  ? Value(arith::AddFOp::create(builder, sum, part))
                  : arith::AddIOp::create(builder, sum, part);
      }
    }
    emitEpilogue(accumulators);
  });
}

void TiledEmitter::emitEpilogue(ArrayRef<Value> accumulators) {
  const Group &group = builder.getGroup();
  int64_t columns = tiling.getFragments(Axis::N);
  int64_t perRun = tiling.getFragmentsPerRun();
  int64_t width = getDividingWidth(matmul.n, tiling.getRunLength());

  auto finish = [&](Value sums, const Index &m, const Index &n) {
    if (m.getMin() >= matmul.m || n.getMin() >= matmul.n)
      return;
    Indices at = group.mapMatmulToRoot(
        {batch, builder.clamp(m, matmul.m),
         builder.clamp(n / width, matmul.n / width) * width +
             builder.getSpace().getLane(width)});
    // Computing outside the test lets all rows share the columns' parameters.
    builder.getEvaluator().bindElement(matmul.getResult(), sums);
    Value value = builder.evaluateRoot(at);
    builder.emitIf(*builder.isWithin({m, n}, {matmul.m, matmul.n}), [&] {
      builder.storeResult(value, linearize(at, getShape(group.getRoot())));
    });
  };

  for (int64_t first = 0; first < columns; first += perRun) {
    Index n = origin[Axis::N] +
              (wave[Axis::N] * columns + first) * kFragmentSize +
              thread.lane / kFragmentSize * tiling.getRunLength();
    for (int64_t row : llvm::seq(tiling.getFragments(Axis::M))) {
      Index m =
          origin[Axis::M] +
          (wave[Axis::M] * tiling.getFragments(Axis::M) + row) * kFragmentSize +
          thread.lane % kFragmentSize;
      Value run =
          builder.concat(accumulators.slice(row * columns + first, perRun));
      for (int64_t offset = 0; offset < getWidth(run); offset += width)
        finish(builder.slice(run, offset, width), m, n + offset);
    }
  }
}

void TiledEmitter::emit() {
  locateTile();
  for (Axis axis : {Axis::M, Axis::N})
    if (tiling.isStaged(axis))
      lds[axis] = builder.allocateLDS(tiling.getTileBytes(axis) *
                                      std::min<int64_t>(trips, 2));

  Accumulators zeros(
      tiling.getFragments(Axis::M) * tiling.getFragments(Axis::N),
      builder.getZero(VectorType::get({tiling.getUnit().getResultsPerLane()},
                                      matmul.getAccumulatorType())));
  Accumulators sums = builder.emitLoop(
      trips, zeros, [&](const Index &trip, ValueRange accumulators) {
        return emitTrip(trip, accumulators);
      });
  if (tiling.waves[Axis::K] > 1)
    sumAcrossWaves(sums);
  else
    emitEpilogue(sums);

  if (auto loop = sums.front().getDefiningOp<scf::ForOp>())
    applyPrefetch(loop);
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::TiledAttr schedule,
                              GPUBuilder &builder) {
  FailureOr<Matmul> matmul = getFusedMatmul(kernel, builder.getGroup());
  if (failed(matmul))
    return failure();
  FailureOr<Tiling> tiling =
      Tiling::get(kernel, schedule, builder.getChip(), *matmul);
  if (failed(tiling))
    return failure();
  TiledEmitter(*matmul, *tiling, builder).emit();
  return success();
}
