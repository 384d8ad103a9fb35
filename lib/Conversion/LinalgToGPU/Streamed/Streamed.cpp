//===- Streamed.cpp - Emits matmuls whose weights go straight to registers ===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Matmul/Products.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"
#include "Conversion/LinalgToGPU/Streamed/Activations.h"
#include "Emit/RhsBatch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;

/// What a kernel takes from a code of `bits` so that it fits a signed byte.
static int64_t getCodeShift(int64_t bits) { return bits == 8 ? 128 : 0; }

/// The zero point of all the shifted codes, if they have one integer for that.
static std::optional<int64_t>
getCommonZeroPoint(const std::optional<ScaledWeights> &weights) {
  APFloat value(0.0F);
  if (!weights || !matchPattern(weights->zeroPoints, m_ConstantFloat(&value)) ||
      !value.isInteger() || std::abs(value.convertToFloat()) > UINT8_MAX)
    return std::nullopt;
  return int64_t(value.convertToFloat()) - getCodeShift(weights->getBits());
}

namespace {
/// The main loop is, with two buffers in LDS and so one barrier:
///
///   compute this trip's activations, and write them to LDS
///   issue the global loads for the next trip's
///   barrier
///   for each step: widen weights, multiply, and issue the next trip's loads
class StreamEmitter {
public:
  StreamEmitter(GPUBuilder &builder, const Matmul &matmul,
                const StreamLayout &layout, const Group &lhs,
                ArrayRef<Index> tile)
      : builder(builder), matmul(matmul), layout(layout),
        weights(getInt8Weights(matmul)), zeroPoint(getCommonZeroPoint(weights)),
        batch(tile[0]),
        rhsBatch(readRhsBatch(builder, builder.getEvaluator(), matmul, batch)),
        firstRow(tile[1] * layout.rows), firstColumn(tile[2] * layout.columns),
        lane(builder.getThread().lane),
        activations(builder, layout, lhs, batch, firstRow, zeroPoint) {}
  void emit();

private:
  /// One vector for each fragment of the wave, columns within rows.
  using Sums = SmallVector<Value>;

  /// The tile's row that the lane reads, and has results of, in a fragment.
  Index getRow(int64_t fragment) const {
    if (layout.isDots())
      return fragment;
    return (lane % kFragmentSize + fragment * kFragmentSize) % layout.rows;
  }
  /// The tile's column at which the wave's fragment starts.
  Index getColumns(int64_t fragment) const {
    return (builder.getThread().wave / layout.depthWaves *
                layout.getColumnFragments() +
            fragment) *
           layout.getLaneColumns();
  }
  /// The first of the tile's columns that the lane has results of.
  Index getResultColumn(int64_t fragment) const {
    return getColumns(fragment) +
           (layout.isDots()
                ? lane % layout.getLaneColumns()
                : lane / kFragmentSize * layout.getResultsPerLane());
  }

  /// Whether a sum is two of f32, which packed and dual-issue instructions take
  /// at once.
  bool hasPairs() const { return layout.isDots() && layout.operandBits == 32; }

  Value add(Value lhs, Value rhs);
  Value readWeights(int64_t fragment, const Index &k);
  Value readParameters(Value tensor, int64_t fragment, const Index &k);
  Value multiplyOnVectorUnit(Value lhs, Value rhs, Value sum);
  Value multiply(Value lhs, Value rhs, Value sum);
  void addIntegerProducts(const Index &trip, const Index &k, int64_t row,
                          Value lhs, ArrayRef<Value> rhs,
                          MutableArrayRef<Value> sums);
  Sums emitTrip(const Index &trip, Sums sums, bool prefetches);
  void finish(Value sums, const Index &row, const Index &column, Value isOwn);
  void finishThroughLDS(ArrayRef<Value> sums);

  GPUBuilder &builder;
  const Matmul &matmul;
  const StreamLayout &layout;
  std::optional<ScaledWeights> weights;
  std::optional<int64_t> zeroPoint;
  Index batch, rhsBatch, firstRow, firstColumn, lane;
  Activations activations;
};
} // namespace

Value StreamEmitter::add(Value lhs, Value rhs) {
  if (isa<FloatType>(getElementTypeOrSelf(lhs)))
    return arith::AddFOp::create(builder, lhs, rhs);
  return arith::AddIOp::create(builder, lhs, rhs);
}

/// The lane's `depth` weights from `k` on, or their codes as signed bytes.
Value StreamEmitter::readWeights(int64_t fragment, const Index &k) {
  Index own = lane % layout.getLaneColumns();
  // This order gives the lane the results of consecutive columns.
  if (const MatrixUnit &unit = layout.chip->matrixUnit;
      !layout.isDots() && unit.interleavesRows)
    own = own % unit.getResultGroups() * unit.getResultsPerLane() +
          own / unit.getResultGroups();
  Indices at = {
      rhsBatch,
      builder.clamp(firstColumn + getColumns(fragment) + own, matmul.n),
      k + builder.getSpace().getLane(layout.depth)};
  Evaluator &evaluator = builder.getEvaluator();
  // Past the end of K a zero on the left is not enough, since this could be
  // infinite.
  if (!weights)
    return builder.splat(
        evaluator.evaluatePadded(matmul.rhs.value, at,
                                 builder.getZero(matmul.rhs.getElementType())),
        layout.depth);

  Value codes =
      builder.splat(evaluator.evaluate(weights->codes, at), layout.depth);
  if (getCodeShift(weights->getBits()) == 0)
    return arith::ExtUIOp::create(
        builder, getVectorType(builder.getI8Type(), layout.depth), codes);
  Value words = builder.bitcast(codes, builder.getI32Type());
  Value signs = arith::ConstantIntOp::create(builder, int32_t(0x80808080), 32);
  return builder.bitcast(
      arith::XOrIOp::create(builder, words,
                            builder.splat(signs, getWidth(words))),
      builder.getI8Type());
}

/// The scales or the zero points at `k` of the lane's results.
Value StreamEmitter::readParameters(Value tensor, int64_t fragment,
                                    const Index &k) {
  int64_t width = layout.getResultsPerLane();
  Index vector =
      builder.clamp((firstColumn + getResultColumn(fragment)) / width,
                    divideCeil(matmul.n, width));
  Value value = builder.getEvaluator().evaluate(
      tensor,
      {rhsBatch, vector * width + builder.getSpace().getLane(width), k});
  return builder.splat(builder.select(*builder.isWithin(k, matmul.k), value,
                                      builder.getZero(builder.getF32Type())),
                       width);
}

Value StreamEmitter::multiplyOnVectorUnit(Value lhs, Value rhs, Value sum) {
  int64_t width = hasPairs() ? 2 : 32 / layout.operandBits;
  for (int64_t k = 0; k < layout.depth; k += width) {
    Value a = builder.slice(lhs, k, width), b = builder.slice(rhs, k, width);
    sum = hasPairs() ? math::FmaOp::create(builder, a, b, sum)
                     : addWordProducts(builder, a, b, sum);
  }
  return sum;
}

Value StreamEmitter::multiply(Value lhs, Value rhs, Value sum) {
  if (layout.isDots())
    return multiplyOnVectorUnit(lhs, rhs, sum);
  return multiplyFragments(
      builder, layout.chip->matrixUnit,
      std::min(layout.instruction->depth, layout.getStepDepth()),
      {{rhs}, matmul.rhs.isUnsigned}, {{lhs}, matmul.lhs.isUnsigned}, sum);
}

/// sum(x * w) = xScale * wScale * (sum(q * code) - zeroPoint * sum(q))
///
/// over each block, where q is x on a symmetric int8 grid of that block's own.
/// `k` is where the lane's part of the step starts in the trip. An instruction
/// that spans several blocks runs for each, with zeros for the others.
void StreamEmitter::addIntegerProducts(const Index &trip, const Index &k,
                                       int64_t row, Value lhs,
                                       ArrayRef<Value> rhs,
                                       MutableArrayRef<Value> sums) {
  int64_t width = layout.getResultsPerLane(), depth = layout.getIntegerDepth();
  int64_t span = layout.isDots() ? depth : layout.getStepDepth();
  Type f32 = builder.getF32Type();
  for (int64_t offset = 0; offset < span; offset += depth) {
    Index first = k / span * span + offset;
    Value own = builder.select(*builder.isWithin(k - first, depth), lhs,
                               builder.getZero(builder.getI8Type()));
    auto [scale, correction] =
        activations.readParameters(trip, getRow(row), first);
    first = first + trip * layout.tripDepth;
    for (auto [column, sum] : llvm::enumerate(sums)) {
      Value start =
          zeroPoint ? correction : builder.getZero(builder.getI32Type());
      Value product = arith::SIToFPOp::create(
          builder, getVectorType(f32, width),
          multiply(own, rhs[column], builder.splat(start, width)));
      if (!zeroPoint) {
        Value shift = arith::ConstantOp::create(
            builder,
            builder.getF32FloatAttr(float(getCodeShift(weights->getBits()))));
        Value zeroPoints = readParameters(weights->zeroPoints, column, first);
        zeroPoints = builder.createOrFold<arith::SubFOp>(
            zeroPoints, builder.splat(shift, width));
        product = math::FmaOp::create(builder, builder.splat(correction, width),
                                      zeroPoints, product);
      }
      Value scales = readParameters(weights->scales, column, first);
      scales =
          arith::MulFOp::create(builder, scales, builder.splat(scale, width));
      sum = math::FmaOp::create(builder, product, scales, sum);
    }
  }
}

StreamEmitter::Sums StreamEmitter::emitTrip(const Index &trip, Sums sums,
                                            bool prefetches) {
  activations.stage(trip);
  if (prefetches)
    markPrefetch(builder);
  builder.synchronize();

  int64_t columns = layout.getColumnFragments();
  Index wave = builder.getThread().wave % layout.depthWaves;
  Index group = lane / layout.getLaneColumns() % layout.getGroups();
  for (int64_t step : llvm::seq(layout.getSteps())) {
    Index k = (wave + step * layout.depthWaves) * layout.getStepDepth() +
              group * layout.depth;
    Index position = trip * layout.tripDepth + k;
    if (isAtMost(matmul.k, position.getMin()))
      break;
    auto rhs = llvm::map_to_vector(llvm::seq(columns), [&](int64_t fragment) {
      return readWeights(fragment, position);
    });
    for (int64_t row : llvm::seq(layout.getRowFragments())) {
      Value lhs = activations.read(trip, getRow(row), k);
      MutableArrayRef own = MutableArrayRef(sums).slice(row * columns, columns);
      if (weights)
        addIntegerProducts(trip, k, row, lhs, rhs, own);
      else
        for (auto [sum, column] : llvm::zip_equal(own, rhs))
          sum = multiply(lhs, column, sum);
      // LLVM would read far ahead, and spill what it has read.
      if (layout.isDots() || weights)
        for (Value sum : own)
          builder.pin(sum);
    }
    if (prefetches && (step + 1) % layout.getStepsPerPrefetch() == 0)
      markPrefetch(builder);
  }
  return sums;
}

/// Writes the results of the `sums` that start at a place in the tile.
void StreamEmitter::finish(Value sums, const Index &row, const Index &column,
                           Value isOwn) {
  int64_t width = getWidth(sums);
  Index m = firstRow + row, vector = (firstColumn + column) / width;
  const Group &group = builder.getGroup();
  Indices at =
      group.mapMatmulToRoot({batch, builder.clamp(m, matmul.m),
                             builder.clamp(vector, matmul.n / width) * width +
                                 builder.getSpace().getLane(width)});
  // Outside the tests, so that its loads can be issued early.
  builder.getEvaluator().bindElement(matmul.getResult(), sums);
  Value value = builder.evaluateRoot(at);
  builder.emitIf(isOwn, [&] {
    builder.emitIf(
        *builder.isWithin({m, vector}, {matmul.m, matmul.n / width}), [&] {
          builder.storeResult(value, linearize(at, getShape(group.getRoot())));
        });
  });
}

/// Each result gets a thread, which adds the waves' sums in a fixed order.
void StreamEmitter::finishThroughLDS(ArrayRef<Value> sums) {
  int64_t results = layout.rows * layout.columns;
  Value parts = builder.allocateLDS(layout.depthWaves * results * 4);
  const GPUBuilder::Thread &thread = builder.getThread();
  Sums totals(sums);
  if (layout.isDots()) {
    for (Value &total : totals) {
      if (hasPairs()) {
        Value even = builder.slice(total, 0, 1);
        total = add(even, builder.slice(total, 1, 1));
      }
      int64_t waveSize = layout.chip->getWaveSize();
      for (int64_t distance = layout.getLaneColumns(); distance < waveSize;
           distance *= 2)
        total =
            add(total, gpu::ShuffleOp::create(builder, total, distance,
                                              waveSize, gpu::ShuffleMode::XOR)
                           .getShuffleResult());
    }
  }
  Value hasSums = layout.isDots()
                      ? *builder.isWithin(lane, layout.getLaneColumns())
                      : *builder.isWithin(lane % kFragmentSize, layout.rows);
  builder.emitIf(hasSums, [&] {
    int64_t columns = layout.getColumnFragments();
    for (auto [fragment, total] : llvm::enumerate(totals))
      builder.store(parts, total,
                    thread.wave % layout.depthWaves * results +
                        getRow(fragment / columns) * layout.columns +
                        getResultColumn(fragment % columns) +
                        builder.getSpace().getLane(getWidth(total)));
  });
  builder.synchronize();

  Type type = matmul.getAccumulatorType();
  for (int64_t first = 0; first < results; first += layout.getThreads()) {
    Index number = (thread.id + first) % results;
    Value total = builder.load(parts, type, number);
    for (int64_t wave : llvm::seq<int64_t>(1, layout.depthWaves))
      total = add(total, builder.load(parts, type, number + wave * results));
    finish(total, number / layout.columns, number % layout.columns,
           *builder.isWithin(thread.id + first, results));
  }
}

void StreamEmitter::emit() {
  int64_t columns = layout.getColumnFragments();
  int64_t width = hasPairs() ? 2 : layout.getResultsPerLane();
  Sums sums(layout.getRowFragments() * columns,
            builder.getZero(getVectorType(matmul.getAccumulatorType(), width)));

  // A short last trip stands apart, which spares the others its tests.
  int64_t trips = layout.k / layout.tripDepth;
  sums = builder.emitLoop(trips, sums, [&](const Index &trip, ValueRange sums) {
    return emitTrip(trip, sums, /*prefetches=*/trips > 1);
  });
  if (layout.k % layout.tripDepth != 0)
    sums = emitTrip(trips, sums, /*prefetches=*/false);

  if (layout.sharesSums())
    return finishThroughLDS(sums);
  int64_t piece = getDividingWidth(matmul.n, width);
  Value hasSums = *builder.isWithin(lane % kFragmentSize, layout.rows);
  for (auto [fragment, sum] : llvm::enumerate(sums))
    for (int64_t offset = 0; offset < width; offset += piece)
      finish(builder.slice(sum, offset, piece), getRow(fragment / columns),
             getResultColumn(fragment % columns) + offset, hasSums);
}

/// The tiles along the batch, M and N.
static Extents countTiles(const Group &group, plan::StreamedAttr schedule) {
  Extents shape = getShape(group.getMatmul()->value);
  return {shape[0], divideCeil(shape[1], schedule.getTile()[0]),
          divideCeil(shape[2], schedule.getTile()[1])};
}

Extent qdq::countWorkgroups(const Group &group, plan::StreamedAttr schedule) {
  return getProduct(countTiles(group, schedule));
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel,
                              plan::StreamedAttr schedule,
                              GPUBuilder &builder) {
  FailureOr<Matmul> matmul = getFusedMatmul(kernel, builder.getGroup());
  if (failed(matmul))
    return failure();
  FailureOr<StreamLayout> layout =
      StreamLayout::get(kernel, schedule, builder.getChip(), *matmul);
  if (failed(layout))
    return failure();
  Group lhs = analyzeStage(builder.getSpace(), matmul->lhs.value);
  if (!canStage(lhs))
    return kernel.emitOpError("expected a left operand whose reductions have "
                              "one result for each row");
  if (int64_t needed = layout->blockSize / layout->getStagedWidth();
      !lhs.getRowReductions().empty() &&
      layout->getThreads() < layout->rows * needed)
    return kernel.emitOpError("expected ")
           << needed << " threads for each row, to quantize a block together";

  Extents tiles = countTiles(builder.getGroup(), schedule);
  if (builder.getVariant().getMax(matmul->m) <= layout->rows)
    tiles[1] = 1;
  Index number =
      builder.launch(getProduct(tiles), layout->getThreads()).workgroup;
  RowsEmitter::emitUniformReductions(builder);
  StreamEmitter(builder, *matmul, *layout, lhs, delinearize(number, tiles))
      .emit();
  return success();
}
