//===- LoadToLDS.cpp - Loads that bypass the registers --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/LoadToLDS.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

bool qdq::tryLoadToLDS(GPUBuilder &builder, Value value, Value lds,
                       const Index &start) {
  while (auto cast = value.getDefiningOp<vector::BitCastOp>())
    value = cast.getSource();
  auto load = value.getDefiningOp<amdgpu::RawBufferLoadOp>();
  if (!builder.getChip().loadsToLDS || !load ||
      getWidth(value) != kVectorBits / 8)
    return false;

  auto toIndex = [&](Value offset) -> Value {
    return arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                        offset);
  };
  // Nothing uses `load` now, so it goes with the other dead code.
  Value source = amdgpu::FatRawBufferCastOp::create(
      builder, load.getMemref(), /*validBytes=*/Value(),
      /*cacheSwizzleStride=*/Value());
  Value from = toIndex(arith::AddIOp::create(builder, load.getIndices().front(),
                                             load.getSgprOffset()));
  amdgpu::GatherToLDSOp::create(builder, source, from, lds,
                                toIndex(builder.materialize(start)),
                                value.getType());
  return true;
}
