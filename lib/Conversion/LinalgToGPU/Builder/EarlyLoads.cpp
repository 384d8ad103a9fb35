//===- EarlyLoads.cpp - Starts a short kernel's loads together ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/EarlyLoads.h"

#include "Conversion/LinalgToGPU/Builder/AddressSpace.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace qdq;

/// The registers of a lane that may wait for early loads.
constexpr int64_t kMaxWords = 96;

/// The registers that `op` fills from global memory.
static int64_t getLoadedWords(Operation *op) {
  auto load = dyn_cast<vector::LoadOp>(op);
  if (!isa<amdgpu::RawBufferLoadOp>(op) && !(load && isGlobal(load.getBase())))
    return 0;
  return llvm::divideCeilSigned(
      cast<VectorType>(op->getResult(0).getType()).getNumElements(), 4);
}

/// Adds `op` to `early`, after what it needs.
static void addWithOperands(Operation *op, SetVector<Operation *> &early) {
  if (!op || early.contains(op))
    return;
  for (Value operand : op->getOperands())
    addWithOperands(operand.getDefiningOp(), early);
  early.insert(op);
}

/// A kernel writes nothing that it reads, so a load may pass any other op.
void qdq::issueLoadsEarly(Block &body) {
  DenseSet<Operation *> movable;
  SetVector<Operation *> early;
  int64_t words = 0;
  for (Operation &op : body) {
    int64_t loaded = getLoadedWords(&op);
    bool isKnown = llvm::all_of(op.getOperands(), [&](Value operand) {
      return !operand.getDefiningOp() ||
             movable.contains(operand.getDefiningOp());
    });
    if (!isKnown || op.getNumRegions() != 0 ||
        !(loaded > 0 || isPure(&op) || isa<ROCDL::ReadfirstlaneOp>(op)))
      continue;
    if ((words += loaded) > kMaxWords)
      break;
    movable.insert(&op);
    if (loaded > 0)
      addWithOperands(&op, early);
  }

  // Barriers keep LLVM's scheduler from sinking the loads again, and from
  // reordering them. Loads return in order, and a loop's waits must suit both
  // the order before it and its own.
  auto builder = OpBuilder::atBlockBegin(&body);
  for (Operation *op : early) {
    op->moveBefore(&body, builder.getInsertionPoint());
    builder.setInsertionPointAfter(op);
    if (getLoadedWords(op) > 0)
      amdgpu::SchedBarrierOp::create(builder, op->getLoc(),
                                     amdgpu::sched_barrier_opt_enum::none);
  }
}
