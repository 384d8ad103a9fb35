//===- PlanMemory.cpp - Gives each kernel's result a place ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <map>

namespace qdq {
#define GEN_PASS_DEF_PLANMEMORYPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// What `hipMalloc` guarantees, and more than any access needs.
constexpr int64_t kAlignment = 256;

namespace {
/// Hands out the lowest range of bytes that is free.
class Arena {
public:
  int64_t allocate(int64_t size) {
    int64_t offset = 0;
    for (auto [begin, end] : taken) {
      if (offset + size <= begin)
        break;
      offset = llvm::alignTo(end, kAlignment);
    }
    taken[offset] = offset + size;
    return offset;
  }
  void release(int64_t offset) { taken.erase(offset); }

private:
  std::map<int64_t, int64_t> taken;
};

struct PlanMemoryPass : qdq::impl::PlanMemoryPassBase<PlanMemoryPass> {
  void runOnOperation() override;
};
} // namespace

void PlanMemoryPass::runOnOperation() {
  if (getOperation().isDeclaration())
    return;
  Block &body = getOperation().front();
  DenseMap<Value, Operation *> lastReaders;
  for (Operation &op : body)
    for (Value operand : op.getOperands())
      lastReaders[operand] = &op;
  DenseMap<Value, int64_t> resultNumbers;
  for (OpOperand &result : body.getTerminator()->getOpOperands())
    resultNumbers[result.get()] = result.getOperandNumber();

  Arena arena;
  DenseMap<Value, int64_t> offsets;
  for (auto dispatch : body.getOps<plan::DispatchOp>()) {
    ImplicitLocOpBuilder builder(dispatch.getLoc(), dispatch);
    for (auto [result, destination] : llvm::zip_equal(
             dispatch.getResults(), dispatch.getDestinationsMutable())) {
      Type type = result.getType();
      Operation *placeholder = destination.get().getDefiningOp();
      if (isa_and_present<plan::StatusOp>(placeholder))
        continue;
      if (resultNumbers.contains(result)) {
        destination.set(
            plan::OutputOp::create(builder, type, resultNumbers[result]));
      } else {
        offsets[result] = arena.allocate(plan::getStorageBytes(type));
        destination.set(
            plan::ScratchOp::create(builder, type, offsets[result]));
      }
      if (placeholder && isOpTriviallyDead(placeholder))
        placeholder->erase();
    }

    // Inputs are freed only after the results have their places, since a kernel
    // may still read an input when it has begun to write.
    for (Value input : dispatch.getInputs())
      if (lastReaders[input] == dispatch && offsets.contains(input))
        arena.release(offsets[input]);
    for (Value result : dispatch.getResults())
      if (result.use_empty() && offsets.contains(result))
        arena.release(offsets[result]);
  }
}
