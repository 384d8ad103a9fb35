//===- Masks.cpp - Computes masks and biases where they are read ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Scores/Masks.h"

#include "Analysis/OpSemantics.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;

bool Pairs::areMany(const Extent &heads) const {
  constexpr int64_t kLong = 1024, kMaxStored = 1 << 24;
  return queries.getMax() >= kLong && keys.getMax() >= kLong &&
         (heads * queries * keys).getMax() > kMaxStored;
}

bool Pairs::areIn(Value tensor) const {
  Extents shape = getShape(tensor);
  for (auto [dim, size] : llvm::enumerate(shape))
    for (auto [otherDim, otherSize] : llvm::enumerate(shape))
      if (dim != otherDim && isAtMost(queries, size) &&
          isAtMost(keys, otherSize))
        return true;
  return false;
}

/// Whether `value` is a view, or a step of a mask.
static bool isRecomputed(Value value, const Pairs &pairs) {
  Operation *op = value.getDefiningOp();
  if (isView(op))
    return !plan::isStored(op);
  return isa_and_present<linalg::GenericOp>(op) && !isReduction(op) &&
         pairs.areIn(value);
}

/// Takes one from `budget` for each step, as often as a path leads to it.
static bool isWithinBudget(Value value, const Pairs &pairs, int &budget) {
  return !isRecomputed(value, pairs) ||
         (--budget > 0 &&
          llvm::all_of(getSources(value.getDefiningOp()), [&](Value source) {
            return isWithinBudget(source, pairs, budget);
          }));
}

static Value cloneSteps(OpBuilder &builder, Value value, const Pairs &pairs) {
  if (!isRecomputed(value, pairs))
    return value;
  IRMapping mapping;
  for (Value source : getSources(value.getDefiningOp()))
    mapping.map(source, cloneSteps(builder, source, pairs));
  builder.clone(*value.getDefiningOp(), mapping);
  return mapping.lookup(value);
}

Value qdq::recomputeMask(TensorBuilder &builder, Value mask,
                         const Pairs &pairs) {
  constexpr int kMaxSteps = 256;
  if (int budget = kMaxSteps; !isWithinBudget(mask, pairs, budget))
    return mask;
  // A step that uses its indices cannot move past a view, but is cloned too.
  return builder.sinkElementwise(
      cloneSteps(builder, mask, pairs),
      [&](Value value) { return !isRecomputed(value, pairs); },
      [](Value source) { return source; });
}
