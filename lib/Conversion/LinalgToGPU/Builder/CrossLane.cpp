//===- CrossLane.cpp - Combines the values of several threads -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/CrossLane.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace qdq;

/// The `value` of a lane in the other half of this lane's run of
/// `2 * distance`, each half of which agrees on it.
static Value exchange(GPUBuilder &builder, Value value, int64_t distance) {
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

Value qdq::reduceAcrossThreads(GPUBuilder &builder, Operation *combiner,
                               Value value, int64_t threads,
                               GPUBuilder::Reuse reuse) {
  int64_t waveSize = builder.getChip().getWaveSize();
  for (int64_t distance = 1; distance < std::min(threads, waveSize);
       distance *= 2)
    value =
        builder.apply(combiner, {value, exchange(builder, value, distance)});
  if (threads <= waveSize)
    return value;

  const GPUBuilder::Thread &thread = builder.getThread();
  Type type = value.getType();
  Value totals = builder.allocateLDS(
      ((thread.wave.getMax() + 1) * plan::getStorageBytes(type)).getNumber(),
      reuse);
  builder.emitIf(*builder.isWithin(thread.lane, 1),
                 [&] { builder.store(totals, value, thread.wave); });
  builder.synchronize();
  int64_t waves = threads / waveSize;
  Index first = thread.wave / waves * waves;
  value = builder.load(totals, type, first);
  for (int64_t wave : llvm::seq<int64_t>(1, waves))
    value = builder.apply(combiner,
                          {value, builder.load(totals, type, first + wave)});
  return value;
}

Value qdq::reduceAcrossGroups(GPUBuilder &builder, Value value,
                              function_ref<Value(Value, Value)> combine) {
  for (int64_t distance = kFragmentSize;
       distance < builder.getChip().getWaveSize(); distance *= 2)
    value = combine(value, exchange(builder, value, distance));
  return value;
}

Value qdq::holdsInAnyLane(GPUBuilder &builder, ValueRange conditions) {
  Type type = builder.getIntegerType(builder.getChip().getWaveSize());
  Value none = builder.getZero(type), lanes = none;
  for (Value condition : conditions)
    lanes = builder.createOrFold<arith::OrIOp>(
        ROCDL::BallotOp::create(builder, type, condition), lanes);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, lanes, none);
}

Value qdq::joinHalfWaves(GPUBuilder &builder, Value vector) {
  // Each digit says which lane of the other half a lane reads.
  Value low = arith::ConstantIntOp::create(builder, 0x76543210, 32);
  Value high = arith::ConstantIntOp::create(builder, int32_t(0xfedcba98), 32);
  Value own = builder.bitcast(vector, builder.getI32Type());
  Value other = builder.concat(
      llvm::map_to_vector(llvm::seq(getWidth(own)), [&](int64_t i) -> Value {
        Value word = builder.slice(own, i, 1);
        return ROCDL::PermlaneX16Op::create(builder, word.getType(), word, word,
                                            low, high, /*fi=*/true,
                                            /*boundControl=*/false);
      }));
  Value isFirst = *builder.isWithin(builder.getThread().lane, kFragmentSize);
  return builder.bitcast(builder.concat({builder.select(isFirst, own, other),
                                         builder.select(isFirst, other, own)}),
                         getElementTypeOrSelf(vector));
}
