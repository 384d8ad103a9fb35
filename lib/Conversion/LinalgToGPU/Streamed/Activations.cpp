//===- Activations.cpp - Brings a streamed matmul's left operand to LDS ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Streamed/Activations.h"

#include "Conversion/LinalgToGPU/Builder/CrossLane.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace qdq;

Activations::Activations(GPUBuilder &builder, const StreamLayout &layout,
                         const Group &lhs, const Index &batch,
                         const Index &firstRow,
                         std::optional<int64_t> zeroPoint)
    : builder(builder), layout(layout), lhs(lhs.getRoot()), batch(batch),
      firstRow(firstRow), zeroPoint(zeroPoint),
      threadsPerRow(layout.getThreads() / layout.rows) {
  int64_t rows = layout.getBuffers() * layout.rows;
  elements = builder.allocateLDS(rows * layout.getRowStride() *
                                 layout.operandBits / 8);
  if (layout.blockSize)
    parameters = builder.allocateLDS(rows * layout.getParameterStride() * 8);

  int64_t width = layout.getStagedWidth();
  if (lhs.getRowReductions().empty()) {
    // With nothing that ties a thread to one row, neighbours read neighbours.
    threadsPerRow = std::clamp(layout.tripDepth / width, threadsPerRow,
                               layout.getThreads());
    return;
  }
  Index row = batch * getShape(lhs.getRoot())[1] +
              getRow(builder.getThread().id / threadsPerRow);
  RowsEmitter(builder,
              plan::RowsAttr::get(builder.getContext(), width, threadsPerRow,
                                  layout.rows, /*repeats=*/1),
              row, &lhs)
      .reduce();
}

/// Rows past the end repeat the last one, and their results are dropped.
Index Activations::getRow(const Index &row) {
  return builder.clamp(firstRow + row, getShape(lhs)[1]);
}

Index Activations::locate(const Index &trip, const Index &row,
                          const Index &k) const {
  return (trip % layout.getBuffers() * layout.rows + row) *
             layout.getRowStride() +
         k + k / layout.depth * layout.getGap();
}

Index Activations::locateParameters(const Index &trip, const Index &row,
                                    const Index &k) {
  return linearize(
      {trip % layout.getBuffers(), row, k / layout.getIntegerDepth(),
       builder.getSpace().getLane(2)},
      {layout.getBuffers(), layout.rows, layout.getParameterStride(), 2});
}

/// Rounds to 127 steps of the block's largest magnitude, as the CPU does.
std::pair<Value, Activations::Parameters> Activations::quantize(Value reals) {
  constexpr float kMaxCode = 127;
  // Below this, the reciprocal could overflow.
  constexpr float kNegligible = 0x1p-120F;
  // For a block with an infinity. This rounds every finite number to code 0, as
  // a factor of zero would, but keeps the infinity's sign.
  constexpr float kLeastFactor = 0x1p-130F;
  Type f32 = builder.getF32Type(), i32 = builder.getI32Type();
  int64_t width = getWidth(reals);
  auto getFloats = [&](float value, int64_t count = 1) {
    return createScalarOrSplatConstant(
        builder, builder.getLoc(), getVectorType(f32, count), APFloat(value));
  };
  auto reduce = [&](Operation *combiner, Value words, int64_t length) {
    return reduceAcrossThreads(builder, combiner,
                               builder.reduceLanes(combiner, words),
                               length / width);
  };

  // The bits of magnitudes are ordered as they are, with NaN on top.
  Value zero = builder.getZero(i32);
  Value peak = arith::BitcastOp::create(
      builder, f32,
      reduce(arith::MaxSIOp::create(builder, zero, zero),
             builder.bitcast(math::AbsFOp::create(builder, reals), i32),
             layout.blockSize));
  Value factor = arith::DivFOp::create(
      builder, getFloats(kMaxCode),
      arith::MaxNumFOp::create(builder, peak, getFloats(kNegligible)));
  factor = arith::MaxNumFOp::create(builder, factor, getFloats(kLeastFactor));

  Value codes = math::RoundEvenOp::create(
      builder,
      arith::MulFOp::create(builder, reals, builder.splat(factor, width)));
  // The scale carries a NaN, which no integer could.
  codes = arith::MaxNumFOp::create(builder, codes, getFloats(-kMaxCode, width));
  codes = arith::MinNumFOp::create(builder, codes, getFloats(kMaxCode, width));
  codes = arith::FPToSIOp::create(builder, getVectorType(i32, width), codes);

  Value offset = builder.createOrFold<arith::MulIOp>(
      reduce(arith::AddIOp::create(builder, zero, zero), codes,
             layout.getIntegerDepth()),
      arith::ConstantIntOp::create(builder, i32, -zeroPoint.value_or(1)));
  if (!zeroPoint)
    offset = arith::SIToFPOp::create(builder, f32, offset);
  return {
      arith::TruncIOp::create(builder,
                              getVectorType(builder.getI8Type(), width), codes),
      {arith::MulFOp::create(builder, peak, getFloats(1 / kMaxCode)), offset}};
}

void Activations::stage(const Index &trip) {
  const Index &id = builder.getThread().id;
  int64_t width = layout.getStagedWidth(), vectors = layout.tripDepth / width;
  Index lane = builder.getSpace().getLane(width);
  Value zero = builder.getZero(getElementTypeOrSelf(lhs));
  // In the last trip, no wave takes a step that lies wholly past the end.
  int64_t needed = vectors;
  if (trip.isConstant())
    needed = std::min<int64_t>(
        vectors, llvm::alignTo(layout.k - trip.getOffset().getNumber() *
                                              layout.tripDepth,
                               layout.depthWaves * layout.getStepDepth()) /
                     width);

  for (int64_t rows = 0; rows < layout.rows;
       rows += layout.getThreads() / threadsPerRow) {
    for (int64_t first = 0; first < needed; first += threadsPerRow) {
      Index row = id / threadsPerRow + rows, own = id % threadsPerRow + first;
      // A remainder, so that the lanes of a block stay together.
      Index k = own % vectors * width;
      // Waves that are left over read one vector, and not the row again.
      Index read =
          threadsPerRow > vectors ? builder.clamp(own, vectors) * width : k;
      Value value = builder.splat(
          builder.getEvaluator().evaluatePadded(
              lhs, {batch, getRow(row), trip * layout.tripDepth + read + lane},
              zero),
          width);
      Parameters shared;
      if (layout.blockSize)
        std::tie(value, shared) = quantize(value);

      builder.emitIf(*builder.isWithin(own, vectors), [&] {
        builder.store(elements, value, locate(trip, row, k) + lane);
        if (!layout.blockSize)
          return;
        Type i32 = builder.getI32Type();
        Value words = builder.concat({builder.bitcast(shared.scale, i32),
                                      builder.bitcast(shared.offset, i32)});
        builder.emitIf(*builder.isWithin(k % layout.getIntegerDepth(), 1), [&] {
          builder.store(parameters, words, locateParameters(trip, row, k));
        });
      });
    }
  }
}

Value Activations::read(const Index &trip, const Index &row, const Index &k) {
  Type type =
      layout.blockSize ? builder.getI8Type() : getElementTypeOrSelf(lhs);
  return builder.load(elements, type,
                      locate(trip, row, k) +
                          builder.getSpace().getLane(layout.depth));
}

Activations::Parameters Activations::readParameters(const Index &trip,
                                                    const Index &row,
                                                    const Index &k) {
  Type f32 = builder.getF32Type();
  Value words = builder.load(parameters, builder.getI32Type(),
                             locateParameters(trip, row, k));
  Value offset = builder.slice(words, 1, 1);
  return {builder.bitcast(builder.slice(words, 0, 1), f32),
          zeroPoint ? offset : builder.bitcast(offset, f32)};
}
