//===- GuardedLoads.cpp - Takes loads out of their branches ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/GuardedLoads.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using amdgpu::RawBufferLoadOp;

/// Whether `branch` has loads, and nothing else that is worth skipping.
static bool onlyLoads(scf::IfOp branch) {
  bool hasLoads = false;
  WalkResult result = branch.walk([&](Operation *op) {
    hasLoads |= isa<RawBufferLoadOp>(op);
    bool isCheap =
        isa<RawBufferLoadOp, scf::IfOp, scf::YieldOp>(op) ||
        (isa<arith::ArithDialect, vector::VectorDialect>(op->getDialect()) &&
         isPure(op));
    return isCheap ? WalkResult::advance() : WalkResult::interrupt();
  });
  return hasLoads && !result.wasInterrupted() && branch.getNumResults() != 0;
}

/// Makes `load` touch memory only where `condition` is `wanted`.
static void guard(RawBufferLoadOp load, Value condition, bool wanted) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  // Chips differ in whether they check the scalar offset, so none is left.
  Value offset = load.getIndices().front();
  if (Value scalar = load.getSgprOffset())
    offset = arith::AddIOp::create(builder, offset, scalar);
  // Buffer instructions serve only buffers of under 2^31 bytes.
  Value far = arith::ConstantIntOp::create(builder, INT32_MIN, 32);
  load.getSgprOffsetMutable().clear();
  load.getIndicesMutable().assign(arith::SelectOp::create(
      builder, condition, wanted ? offset : far, wanted ? far : offset));
}

/// Selects whole words if it can, which LLVM then leaves packed.
static Value select(ImplicitLocOpBuilder &builder, Value condition, Value lhs,
                    Value rhs) {
  auto type = dyn_cast<VectorType>(lhs.getType());
  int64_t bits = type && type.getElementType().isIntOrFloat()
                     ? type.getElementTypeBitWidth()
                     : 0;
  if (bits < 4 || bits >= 32 || bits * type.getNumElements() % 32 != 0)
    return arith::SelectOp::create(builder, condition, lhs, rhs);
  auto words = VectorType::get({bits * type.getNumElements() / 32},
                               builder.getI32Type());
  lhs = builder.createOrFold<vector::BitCastOp>(words, lhs);
  rhs = builder.createOrFold<vector::BitCastOp>(words, rhs);
  return vector::BitCastOp::create(
      builder, type, arith::SelectOp::create(builder, condition, lhs, rhs));
}

void qdq::flattenGuardedLoads(Block *block) {
  for (auto branch : llvm::to_vector(block->getOps<scf::IfOp>())) {
    if (!onlyLoads(branch))
      continue;
    for (Block *side : {branch.thenBlock(), branch.elseBlock()}) {
      flattenGuardedLoads(side);
      for (auto load : side->getOps<RawBufferLoadOp>())
        guard(load, branch.getCondition(), side == branch.thenBlock());
      block->getOperations().splice(branch->getIterator(),
                                    side->getOperations(), side->begin(),
                                    std::prev(side->end()));
    }
    ImplicitLocOpBuilder builder(branch.getLoc(), branch);
    for (auto [result, lhs, rhs] :
         llvm::zip_equal(branch.getResults(), branch.thenYield().getResults(),
                         branch.elseYield().getResults()))
      result.replaceAllUsesWith(
          select(builder, branch.getCondition(), lhs, rhs));
    branch.erase();
  }
}
