//===- FuseCacheUpdates.cpp - Moves updates into attention ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Attention.h"
#include "Emit/Kernel.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace qdq {
#define GEN_PASS_DEF_FUSECACHEUPDATESPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using plan::DispatchOp;
using plan::KernelOp;

namespace {
struct FuseCacheUpdatesPass
    : qdq::impl::FuseCacheUpdatesPassBase<FuseCacheUpdatesPass> {
  void runOnOperation() override;
};
} // namespace

static bool isElementwise(DispatchOp dispatch, SymbolTable &symbols) {
  auto kernel = symbols.lookup<KernelOp>(dispatch.getKernel());
  return !kernel.getScheduleAttr() && dispatch.getNumResults() == 1 &&
         dispatch.getGuard() == 1 &&
         llvm::none_of(kernel.front(), [](Operation &op) {
           return isReduction(&op) || isScheduledMatmul(&op) ||
                  isa<AttentionOp>(op);
         });
}

/// The dimension of `cache` along which its kernel's attention finds the keys.
static std::optional<int64_t> findKeyAxis(BlockArgument cache) {
  AttentionOp op = *cache.getOwner()->getOps<AttentionOp>().begin();
  IndexSpace space;
  for (Value operand : {op.getKey(), op.getValue()}) {
    Group group(space, operand, llvm::IsaPred<BlockArgument>);
    const Index &key = group.getRootIndices()[2];
    for (const ElementRead &leaf : group.getLeaves())
      if (const Index *axis = llvm::find(leaf.at, key);
          leaf.value == cache && !key.isConstant() && axis != leaf.at.end())
        return axis - leaf.at.begin();
  }
  return std::nullopt;
}

/// Whether `writer` is an elementwise update, or writes a whole cache, that can
/// wait for `reader`, and which that reads only as keys or values.
static bool canFuse(DispatchOp writer, DispatchOp reader, BlockArgument cache,
                    SymbolTable &symbols) {
  if (!isElementwise(writer, symbols) || reader.getGuard() != 1 ||
      !(symbols.lookup<KernelOp>(writer.getKernel()).getScatter() ||
        (fillsBytes(cache) && findKeyAxis(cache))))
    return false;
  // The kernel's updates run side by side, so none may read another's cache.
  if (llvm::count(reader->getOperands(), writer.getResult(0)) != 1 ||
      llvm::any_of(writer->getUsers(), [&](Operation *user) {
        return user->isBeforeInBlock(reader);
      }))
    return false;

  auto host = cast<KernelOp>(cache.getOwner()->getParentOp());
  IndexSpace space;
  auto readsCache = [&](Value root, auto isWrong) {
    Group group(space, root, llvm::IsaPred<BlockArgument>);
    return llvm::any_of(group.getLeaves(), [&](const ElementRead &leaf) {
      return leaf.value == cache && isWrong(leaf.part);
    });
  };
  return !readsCache(host.getRoot(),
                     [](ElementRead::Part part) {
                       return part != ElementRead::Part::KeyOrValue;
                     }) &&
         llvm::none_of(
             host.getOps<plan::ScatterOp>(), [&](plan::ScatterOp other) {
               return other.getStarts() == cache ||
                      (other != host.getScatter() &&
                       readsCache(other.getRows(), [](auto) { return true; }));
             });
}

/// Has a kernel compute its `argument` as `writer` does, and gives that
/// value. `inputs` follow the kernel's arguments.
static Value absorb(DispatchOp writer, BlockArgument argument,
                    SmallVector<Value> &inputs, SymbolTable &symbols) {
  auto own = symbols.lookup<KernelOp>(writer.getKernel());
  Block &body = *argument.getOwner();
  IRMapping mapping;
  for (auto [input, source] :
       llvm::zip_equal(writer.getInputs(), own.getArguments())) {
    size_t number = llvm::find(inputs, input) - inputs.begin();
    if (number == inputs.size()) {
      inputs.push_back(input);
      body.addArgument(input.getType(), input.getLoc());
    }
    mapping.map(source, body.getArgument(number));
  }
  auto builder = OpBuilder::atBlockBegin(&body);
  for (Operation &op : own.front().without_terminator())
    builder.clone(op, mapping);

  Value result = mapping.lookup(own.front().getTerminator()->getOperand(0));
  argument.replaceAllUsesWith(result);
  inputs.erase(inputs.begin() + argument.getArgNumber());
  body.eraseArgument(argument.getArgNumber());
  return result;
}

/// Gives the dispatch that takes the place of both.
static DispatchOp fuse(DispatchOp writer, DispatchOp reader,
                       BlockArgument cache, SymbolTable &symbols) {
  auto kernel = symbols.lookup<KernelOp>(reader.getKernel());
  Block &body = kernel.front();
  SmallVector<Value> inputs = reader.getInputs();
  std::optional<int64_t> axis = findKeyAxis(cache);
  Value updated = absorb(writer, cache, inputs, symbols);
  OpBuilder builder(reader);
  // A cache that is not updated in place is one whose rows are all new.
  if (!updated.getDefiningOp<plan::ScatterOp>()) {
    OpBuilder inner(builder.getContext());
    inner.setInsertionPointAfterValue(updated);
    Location loc = updated.getLoc();
    auto scatter = plan::ScatterOp::create(
        inner, loc, updated, plan::createEmpty(inner, loc, updated.getType()),
        /*starts=*/Value(), *axis);
    updated.replaceAllUsesExcept(scatter, scatter);
    updated = scatter;
  }
  auto results = cast<plan::ReturnOp>(body.getTerminator());
  results.getUpdatesMutable().append(updated);
  kernel.setType(builder.getFunctionType(body.getArgumentTypes(),
                                         results->getOperandTypes()));
  kernel->setLoc(builder.getFusedLoc({reader.getLoc(), writer.getLoc()}));

  SmallVector<Value> destinations = reader.getDestinations();
  destinations.push_back(writer.getDestinations().front());
  auto fused = DispatchOp::create(builder, kernel.getLoc(),
                                  kernel.getResultTypes(), reader.getKernel(),
                                  destinations, inputs, reader.getGuard());
  reader->replaceAllUsesWith(fused.getResults().drop_back());
  reader.erase();
  writer->replaceAllUsesWith(fused.getResults().take_back());
  eraseDispatch(writer, symbols);
  return fused;
}

/// A scatter's starts were stored for all the updates that share them. Where
/// those are now in one kernel, it computes them itself.
static void inlineStarts(DispatchOp reader, SymbolTable &symbols) {
  auto kernel = symbols.lookup<KernelOp>(reader.getKernel());
  for (auto scatter : kernel.getOps<plan::ScatterOp>()) {
    auto starts = dyn_cast_if_present<BlockArgument>(scatter.getStarts());
    SmallVector<Value> inputs = reader.getInputs();
    auto writer =
        starts ? inputs[starts.getArgNumber()].getDefiningOp<DispatchOp>()
               : nullptr;
    if (!writer || !writer->hasOneUse() || !isElementwise(writer, symbols) ||
        symbols.lookup<KernelOp>(writer.getKernel()).getScatter())
      continue;
    absorb(writer, starts, inputs, symbols);
    kernel.setType(kernel.getFunctionType().clone(
        kernel.front().getArgumentTypes(), kernel.getResultTypes()));
    reader.getInputsMutable().assign(inputs);
    eraseDispatch(writer, symbols);
    return inlineStarts(reader, symbols);
  }
}

static void fuseUpdates(DispatchOp reader, SymbolTable &symbols) {
  auto kernel = symbols.lookup<KernelOp>(reader.getKernel());
  if (kernel.getOps<AttentionOp>().empty() ||
      !kernel.getOps<plan::FlagOp>().empty())
    return;
  // Backwards, since a cache leaves the arguments and others join at their end.
  for (unsigned number : llvm::reverse(llvm::seq(kernel.getNumArguments()))) {
    auto writer = reader.getInputs()[number].getDefiningOp<DispatchOp>();
    if (writer && canFuse(writer, reader, kernel.getArgument(number), symbols))
      reader = fuse(writer, reader, kernel.getArgument(number), symbols);
  }
  inlineStarts(reader, symbols);
}

void FuseCacheUpdatesPass::runOnOperation() {
  if (failed(verifyKernelsAreUnshared(getOperation())))
    return signalPassFailure();
  for (auto kernel : getOperation().getOps<KernelOp>())
    if (failed(verifyIsEmittable(kernel)))
      return signalPassFailure();

  SymbolTable symbols(getOperation());
  for (auto function : getOperation().getOps<func::FuncOp>())
    for (DispatchOp dispatch : llvm::to_vector(function.getOps<DispatchOp>()))
      fuseUpdates(dispatch, symbols);
}
