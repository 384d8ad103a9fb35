//===- GrowingSymbols.cpp - Sizes that change with each token -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/GrowingSymbols.h"

#include "QDQ/Dialect/Plan/Plan.h"

using namespace mlir;
using namespace qdq;

static void collect(ArrayRef<Extent> sizes, llvm::StringSet<> &names) {
  for (const Extent &size : sizes)
    size.forEachSymbol(
        [&](const Extent::Factor &symbol) { names.insert(symbol.name); });
}

static bool isCache(Value tensor) {
  while (auto dispatch = tensor.getDefiningOp<plan::DispatchOp>())
    tensor =
        dispatch.getDestinations()[cast<OpResult>(tensor).getResultNumber()];
  return tensor.getDefiningOp<plan::ReuseOp>();
}

static void findGrowing(FunctionOpInterface function,
                        llvm::StringSet<> &growing) {
  llvm::StringSet<> all, steady;
  bool remembers = false;
  for (OpOperand &result : function.front().getTerminator()->getOpOperands()) {
    Extents after = plan::getExtents(result.get().getType());
    std::optional<unsigned> argument =
        plan::getStateArgument(function, result.getOperandNumber());
    if (!argument && !isCache(result.get())) {
      collect(after, steady);
      continue;
    }
    remembers = true;
    // What a state does not keep its size along grows, whatever else has it.
    if (argument)
      for (auto [old, fresh] : llvm::zip(
               plan::getExtents(function.getArgumentTypes()[*argument]), after))
        if (old != fresh)
          collect(old, growing);
  }
  if (!remembers)
    return;
  for (Type type : function.getArgumentTypes())
    collect(plan::getExtents(type), all);
  for (auto read : function.front().getOps<plan::ReadOp>())
    collect(read.getSymbol(), all);
  for (StringRef name : all.keys())
    if (!steady.contains(name))
      growing.insert(name);
}

GrowingSymbols::GrowingSymbols(Operation *scope) {
  scope->walk<WalkOrder::PreOrder>([&](FunctionOpInterface function) {
    // What a branch or a loop updates does not outlast the run.
    if (function.isPublic() && function.getFunctionBody().hasOneBlock() &&
        llvm::all_of(function.getArgumentTypes(), plan::hasExtents) &&
        llvm::all_of(function.getResultTypes(), plan::hasExtents) &&
        !isa<plan::KernelOp>(*function))
      findGrowing(function, names);
    return WalkResult::skip();
  });
}

bool GrowingSymbols::affect(const Extent &size) const {
  bool result = false;
  size.forEachSymbol([&](const Extent::Factor &symbol) {
    result |= names.contains(symbol.name);
  });
  return result;
}

Extent GrowingSymbols::leaveRoom(const Extent &size) const {
  constexpr int64_t kStep = 256;
  if (!affect(size))
    return size;
  // A size may also shrink as a symbol grows.
  return maximum(size, size.substitute([&](const Extent::Factor &symbol) {
    Extent own = Extent::getSymbol(symbol.name, symbol.min, symbol.max);
    return names.contains(symbol.name)
               ? minimum(roundUp(own, kStep), symbol.max)
               : own;
  }));
}
