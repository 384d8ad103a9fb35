//===- IndexWidth.cpp - Where 32-bit indices are enough -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Builder/IndexWidth.h"

#include "Analysis/Attention.h"
#include "Analysis/Picks.h"
#include "Emit/Kernel.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace qdq;

/// Half the range is left for the positions that overhang a tensor's end.
constexpr int64_t kMaxNarrowSize = INT32_MAX;

/// Adds `size` to `sizes` if it can exceed `limit`, and keeps only those that
/// no other is known to reach.
static void addIfLargest(Extents &sizes, const Extent &size, int64_t limit) {
  if (size.getMax() <= limit || llvm::any_of(sizes, [&](const Extent &other) {
        return isAtMost(size, other);
      }))
    return;
  llvm::erase_if(sizes,
                 [&](const Extent &other) { return isAtMost(other, size); });
  sizes.push_back(size);
}

/// The counts of elements or bytes in `kernel` that may need 64 bits.
static Extents findLargeSizes(plan::KernelOp kernel) {
  Extents sizes;
  auto add = [&](Value value) {
    Extent elements = getNumElements(value);
    bool countsBytes = elements.isNumber() || isa<BlockArgument>(value) ||
                       value == kernel.getRoot() ||
                       value.getDefiningOp<plan::ScatterOp>();
    addIfLargest(sizes, elements, kMaxNarrowSize);
    if (countsBytes)
      addIfLargest(sizes, plan::getStorageBytes(value.getType()),
                   kMaxNarrowSize);
  };
  llvm::for_each(kernel.getArguments(), add);
  for (Operation &op : kernel.front())
    if (!isa<tensor::EmptyOp>(op) && !picksMatrices(&op))
      llvm::for_each(op.getResults(), add);
  return sizes;
}

static bool hasBounds(const Extent &size) {
  bool result = true;
  size.forEachSymbol([&](const Extent::Factor &symbol) {
    result &= symbol.max != Extent::kMaxSymbol;
  });
  return result;
}

IndexWidths::IndexWidths(ModuleOp module)
    : hasMatmul(llvm::any_of(
          module.getOps<plan::KernelOp>(), [](plan::KernelOp kernel) {
            return Attention::find(kernel) ||
                   llvm::any_of(llvm::make_pointer_range(kernel.front()),
                                isScheduledMatmul);
          })) {}

Extent IndexWidths::isNarrow(plan::KernelOp kernel) const {
  Extents sizes = findLargeSizes(kernel);
  if (llvm::any_of(sizes, [](const Extent &size) {
        return isLess(kMaxNarrowSize, size);
      }))
    return 0;
  if (sizes.empty() || (hasMatmul && llvm::none_of(sizes, hasBounds)))
    return 1;
  Extent largest = 0;
  for (const Extent &size : sizes)
    largest = maximum(largest, size);
  return 1 - getIndicator(largest, kMaxNarrowSize + 1);
}

void IndexWidths::requireNarrow(ModuleOp module) const {
  SymbolTable symbols(module);
  for (auto function : module.getOps<func::FuncOp>()) {
    Extents all;
    DenseSet<Operation *> seen;
    for (auto dispatch : function.getOps<plan::DispatchOp>()) {
      auto kernel = symbols.lookup<plan::KernelOp>(dispatch.getKernel());
      if (seen.insert(kernel).second && isNarrow(kernel) == 1)
        for (const Extent &size : findLargeSizes(kernel))
          addIfLargest(all, size, kMaxNarrowSize);
    }
    if (all.empty())
      continue;
    OpBuilder builder(function.front().getTerminator());
    for (const Extent &size : all)
      plan::RequireOp::create(
          builder, function.getLoc(), kMaxNarrowSize - size,
          "a tensor has " + size.str() +
              " bytes or elements, and from 2^31 on that needs 64-bit indices; "
              "compile with bounds on each dimension, as in "
              "--dim=NAME=1:100000");
  }
}
