//===- Products.cpp - The instructions that multiply fragments ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/Products.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace qdq;

Indices qdq::getRowsOfFirstOperand(const MatrixUnit &unit, const Index &lane) {
  if (unit.kind != MatrixUnit::Kind::Vector)
    return {lane % kFragmentSize};
  Indices rows;
  for (int64_t i : llvm::seq(unit.getResultsPerLane()))
    rows.push_back(lane / kFragmentSize * unit.getResultsPerLane() + i);
  return rows;
}

void qdq::awaitRows(GPUBuilder &builder, const Fragment &fragment) {
  if (fragment.rows.size() == 1)
    return;
  auto words = llvm::map_to_vector(fragment.rows, [&](Value row) {
    return builder.bitcast(row, builder.getI32Type());
  });
  LLVM::InlineAsmOp::create(
      builder, TypeRange(), words, "",
      llvm::join(SmallVector<StringRef>(words.size(), "v"), ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
      /*operand_attrs=*/nullptr);
}

Value qdq::addWordProducts(GPUBuilder &builder, Value lhs, Value rhs,
                           Value sum) {
  Type type = getElementTypeOrSelf(lhs);
  if (type.isF32())
    return math::FmaOp::create(builder, lhs, rhs, sum);
  StringRef name = "llvm.amdgcn.fdot2";
  if (type.isInteger()) {
    name = type.isInteger(4) ? "llvm.amdgcn.sdot8" : "llvm.amdgcn.sdot4";
    lhs = builder.bitcast(lhs, builder.getI32Type());
    rhs = builder.bitcast(rhs, builder.getI32Type());
  }
  Value clamps = builder.getZero(builder.getI1Type());
  return LLVM::CallIntrinsicOp::create(builder, sum.getType(),
                                       builder.getStringAttr(name),
                                       ValueRange{lhs, rhs, sum, clamps})
      .getResult(0);
}

/// In scalars, since LLVM would hoist a splat of `second` out of a loop, and
/// keep each of its elements in a register. Consecutive instructions add to
/// different sums, so that none waits for the one before.
static Value multiplyOnVectorUnit(GPUBuilder &builder, int64_t depth,
                                  ArrayRef<Value> first, Value second,
                                  Value vector) {
  SmallVector<Value> sums;
  for (int64_t row : llvm::seq(getWidth(vector)))
    sums.push_back(builder.slice(vector, row, 1));
  for (int64_t k = 0; k < getWidth(second); k += depth) {
    Value word = builder.slice(second, k, depth);
    for (auto [row, sum] : llvm::zip_equal(first, sums))
      sum = addWordProducts(builder, builder.slice(row, k, depth), word, sum);
  }
  return builder.concat(sums);
}

Value qdq::multiplyFragments(GPUBuilder &builder, const MatrixUnit &unit,
                             int64_t depth, const Fragment &first,
                             const Fragment &second, Value sums) {
  if (unit.kind == MatrixUnit::Kind::Vector)
    return multiplyOnVectorUnit(builder, depth, first.rows, second.rows.front(),
                                sums);

  int64_t width = depth / unit.operandGroups;
  for (int64_t k = 0; k < getWidth(first.rows.front()); k += width) {
    Value a = builder.slice(first.rows.front(), k, width);
    Value b = builder.slice(second.rows.front(), k, width);
    if (first.scale)
      sums = amdgpu::ScaledMFMAOp::create(
          builder, kFragmentSize, kFragmentSize, uint32_t(depth), a, b, sums,
          first.scale, second.scale, /*scalesIdxA=*/0, /*scalesIdxB=*/0);
    else if (unit.kind == MatrixUnit::Kind::MFMA)
      sums = amdgpu::MFMAOp::create(builder, kFragmentSize, kFragmentSize,
                                    uint32_t(depth), /*blocks=*/1, a, b, sums);
    else
      sums = amdgpu::WMMAOp::create(
          builder, kFragmentSize, kFragmentSize, uint32_t(depth), a, b, sums,
          /*subwordOffset=*/0, first.isUnsigned, second.isUnsigned);
  }
  return sums;
}
