//===- Layout.cpp - Chooses each tensor's innermost dimension -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Group.h"
#include "Analysis/Matmul.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/TensorBuilder.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Programs.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace qdq;

using Dim = std::optional<unsigned>;

/// The one index of `at` that moves to the next element when `loop` does.
static Dim findWalkedDim(ArrayRef<Index> at, const Index &loop) {
  const Atom *variable = getVariable(loop);
  Dim walked;
  for (auto [dim, index] : llvm::enumerate(at)) {
    Extent step = variable ? index.getStep(variable) : 0;
    if (step != 0 && (step != 1 || walked))
      return std::nullopt;
    if (step == 1)
      walked = dim;
  }
  return walked;
}

/// The last dimension that is longer than 1.
static Dim findLastDim(Value tensor) {
  Extents shape = getShape(tensor);
  for (unsigned dim = shape.size(); dim-- > 0;)
    if (!isAtMost(shape[dim], 1))
      return dim;
  return std::nullopt;
}

namespace {
class LayoutChooser {
public:
  LayoutChooser(Block &body, Partition &partition, const TargetCosts &costs)
      : body(body), partition(partition), costs(costs) {}
  void run();

private:
  /// The first choice for a tensor stands. Under a pad, a loop may walk a
  /// dimension of length 1, which is no choice.
  void choose(Value tensor, Dim dim) {
    if (dim && !isAtMost(getShape(tensor)[*dim], 1))
      innermost.insert({tensor, *dim});
  }
  Dim getInnermost(Value tensor) const {
    const auto *chosen = innermost.find(tensor);
    return chosen == innermost.end() ? findLastDim(tensor) : chosen->second;
  }

  void serveMatmulOperands(const Group &group);
  void serveAttentionOperands(const Group &group);
  Dim findNaturalDim(IndexSpace &space, const Group &group);
  void serveWeights(const Group &group);
  void transpose(Value tensor, unsigned dim);

  Block &body;
  Partition &partition;
  const TargetCosts &costs;
  llvm::MapVector<Value, unsigned> innermost;
};
} // namespace

/// A matmul reads its operands many times, along K.
void LayoutChooser::serveMatmulOperands(const Group &group) {
  const ElementRead *matmul = group.getMatmul();
  if (!matmul || group.getReducedIndices(*matmul).empty())
    return;
  Index k = group.getReducedIndices(*matmul).front();
  for (const ElementRead &leaf : group.getLeaves())
    if (leaf.part == ElementRead::Part::MatmulLhs ||
        (leaf.part == ElementRead::Part::MatmulRhs && costs.readsRhsAlongK))
      choose(leaf.value, findWalkedDim(leaf.at, k));
}

/// Attention reads each operand along its last dimension.
void LayoutChooser::serveAttentionOperands(const Group &group) {
  if (!group.getAttention())
    return;
  for (const ElementRead &leaf : group.getLeaves())
    if (leaf.part != ElementRead::Part::Result && !leaf.loops.empty())
      choose(leaf.value, findWalkedDim(leaf.at, leaf.loops.back()));
}

/// The dimension of the root along which its kernel finds its data.
Dim LayoutChooser::findNaturalDim(IndexSpace &space, const Group &group) {
  if (const ElementRead *product =
          group.getMatmul() ? group.getMatmul() : group.getAttention()) {
    Indices at = space.addVariables(getShape(product->value));
    return findWalkedDim(group.mapMatmulToRoot(at), at.back());
  }

  const ElementRead *largest = nullptr;
  for (const ElementRead &leaf : group.getLeaves())
    if (!leaf.value.getDefiningOp<plan::WeightOp>() && !leaf.isBroadcast() &&
        (!largest || getNumElements(leaf.value).estimate() >
                         getNumElements(largest->value).estimate()))
      largest = &leaf;
  if (!largest)
    return std::nullopt;
  for (auto [dim, loop] : llvm::enumerate(group.getRootIndices())) {
    Dim walked = findWalkedDim(largest->at, loop);
    if (walked && walked == getInnermost(largest->value))
      return dim;
  }
  return std::nullopt;
}

/// A weight is free to rearrange, so it follows the kernel's result, or else a
/// reduction that is long enough for threads to share.
void LayoutChooser::serveWeights(const Group &group) {
  constexpr int64_t kLongReduction = 128;
  Dim dim = getInnermost(group.getRoot());
  if (!dim)
    return;
  for (const ElementRead &leaf : group.getLeaves()) {
    if (!leaf.value.getDefiningOp<plan::WeightOp>())
      continue;
    bool isLong = leaf.isInReduction &&
                  leaf.part == ElementRead::Part::Result &&
                  leaf.loops.back().getMax().estimate() >= kLongReduction - 1;
    choose(leaf.value,
           findWalkedDim(leaf.at, isLong ? leaf.loops.back()
                                         : group.getRootIndices()[*dim]));
  }
}

void LayoutChooser::transpose(Value tensor, unsigned dim) {
  SmallVector<int64_t> order =
      llvm::to_vector(llvm::seq<int64_t>(getShape(tensor).size()));
  std::rotate(order.begin() + dim, order.begin() + dim + 1, order.end());
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(tensor.getUses()));

  TensorBuilder builder(tensor.getDefiningOp());
  builder.setInsertionPointAfterValue(tensor);
  auto weight = tensor.getDefiningOp<plan::WeightOp>();
  Value stored = builder.transpose(weight ? weight.getValue() : tensor, order);
  if (weight) {
    stored = plan::WeightOp::create(builder, stored);
  } else {
    partition.roots.erase(tensor);
    partition.roots.insert(stored);
  }
  // The readers' kernels do not compute the node that made the tensor.
  builder.setLoc(builder.getUnknownLoc());
  Value restored = builder.transpose(stored, invertPermutationVector(order));
  for (OpOperand *use : uses)
    use->set(restored);
}

void LayoutChooser::run() {
  for (Value fixed : llvm::concat<Value>(ValueRange(body.getArguments()),
                                         ValueRange(body.back().getOperands())))
    choose(fixed, findLastDim(fixed));
  for (Operation &op : body)
    if (isa<plan::CheckOp, plan::ReuseOp, plan::ScatterOp, plan::ProgramCall>(
            op))
      for (Value fixed : llvm::concat<Value>(ValueRange(op.getOperands()),
                                             ValueRange(op.getResults())))
        choose(fixed, findLastDim(fixed));
  for (auto weight : body.getOps<plan::WeightOp>())
    if (weight.getPacked())
      choose(weight, findLastDim(weight));

  for (Value root : partition.getSortedRoots(body))
    if (irregular::findUnderReshapes(root))
      choose(root, findLastDim(root));

  IndexSpace space;
  std::deque<Group> groups;
  for (Value root : partition.getSortedRoots(body)) {
    serveMatmulOperands(groups.emplace_back(
        space, root, [&](Value value) { return partition.isInMemory(value); }));
    serveAttentionOperands(groups.back());
  }
  for (const Group &group : groups) {
    choose(group.getRoot(), findNaturalDim(space, group));
    serveWeights(group);
  }

  for (auto [tensor, dim] : innermost)
    if (dim != findLastDim(tensor))
      transpose(tensor, dim);
}

void qdq::chooseLayouts(Block &body, Partition &partition,
                        const TargetCosts &costs) {
  LayoutChooser(body, partition, costs).run();
}
