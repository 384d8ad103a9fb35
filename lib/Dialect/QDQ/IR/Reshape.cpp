//===- Reshape.cpp - Any static reshape as a collapse and an expansion ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/Reshape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;

/// How many leading sizes of each shape make the first group: the fewest that
/// have the same number of elements.
static std::optional<std::pair<size_t, size_t>> findGroup(ArrayRef<Extent> from,
                                                          ArrayRef<Extent> to) {
  Extent left = 1;
  for (auto [i, fromSize] : llvm::enumerate(from)) {
    left *= fromSize;
    Extent right = 1;
    for (auto [j, toSize] : llvm::enumerate(to))
      if ((right *= toSize) == left)
        return std::pair(i + 1, j + 1);
  }
  return std::nullopt;
}

ReshapeSteps::ReshapeSteps(ArrayRef<Extent> from, ArrayRef<Extent> to) {
  if (from.empty() || to.empty())
    return;
  size_t i = 0, j = 0;
  auto addGroup = [&](size_t fromCount, size_t toCount) {
    common.push_back(getProduct(from.slice(i, fromCount)));
    llvm::append_range(collapsed.emplace_back(), llvm::seq(i, i + fromCount));
    llvm::append_range(expanded.emplace_back(), llvm::seq(j, j + toCount));
    i += fromCount;
    j += toCount;
  };
  if (llvm::is_contained(from, 0))
    addGroup(from.size(), to.size());
  while (i < from.size() && j < to.size()) {
    ArrayRef<Extent> left = from.drop_front(i), right = to.drop_front(j);
    if (auto group = findGroup(left, right)) {
      addGroup(group->first, group->second);
      continue;
    }
    // Symbols hide where this group ends, so it takes all but an equal tail.
    while (left.size() > 1 && right.size() > 1 && left.back() == right.back()) {
      left = left.drop_back();
      right = right.drop_back();
    }
    addGroup(left.size(), right.size());
  }
  // What is left is all ones.
  llvm::append_range(collapsed.back(), llvm::seq(i, from.size()));
  llvm::append_range(expanded.back(), llvm::seq(j, to.size()));
}

Value qdq::createReshape(OpBuilder &builder, Location loc, Value tensor,
                         ArrayRef<int64_t> shape) {
  ReshapeSteps steps(toExtents(cast<ShapedType>(tensor.getType()).getShape()),
                     toExtents(shape));
  return createReshape(builder, loc, tensor, steps,
                       getAsIndexOpFoldResult(builder.getContext(), shape));
}

Value qdq::createReshape(OpBuilder &builder, Location loc, Value tensor,
                         const ReshapeSteps &steps,
                         ArrayRef<OpFoldResult> shape) {
  auto from = cast<RankedTensorType>(tensor.getType());
  RankedTensorType to = from.clone(decomposeMixedValues(shape).first);
  if (int64_t(steps.common.size()) < from.getRank())
    tensor =
        tensor::CollapseShapeOp::create(builder, loc, tensor, steps.collapsed);
  // One side may know a size that the other does not.
  Type common = tensor::CollapseShapeOp::inferCollapsedType(to, steps.expanded);
  if (tensor.getType() != common)
    tensor = tensor::CastOp::create(builder, loc, common, tensor);
  if (steps.common.size() < shape.size())
    tensor = tensor::ExpandShapeOp::create(builder, loc, to, tensor,
                                           steps.expanded, shape);
  return tensor;
}
