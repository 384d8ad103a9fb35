//===- Reshape.cpp - Any static reshape as a collapse and an expansion ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/Reshape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;

ReshapeSteps::ReshapeSteps(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  if (from.empty() || to.empty())
    return;
  size_t i = 0, j = 0;
  if (llvm::is_contained(from, 0)) {
    collapsed.emplace_back();
    expanded.emplace_back();
    common.push_back(0);
  } else {
    // A group ends where both shapes have had the same number of elements.
    while (i < from.size() && j < to.size()) {
      collapsed.push_back({int64_t(i)});
      expanded.push_back({int64_t(j)});
      int64_t left = from[i++], right = to[j++];
      while (left != right) {
        if (left < right) {
          collapsed.back().push_back(i);
          left *= from[i++];
        } else {
          expanded.back().push_back(j);
          right *= to[j++];
        }
      }
      common.push_back(left);
    }
  }
  // What is left does not change the last group's size.
  llvm::append_range(collapsed.back(), llvm::seq(i, from.size()));
  llvm::append_range(expanded.back(), llvm::seq(j, to.size()));
}

Value qdq::createReshape(OpBuilder &builder, Location loc, Value tensor,
                         ArrayRef<int64_t> shape) {
  auto type = cast<RankedTensorType>(tensor.getType());
  ReshapeSteps steps(type.getShape(), shape);
  if (steps.common.size() < type.getShape().size())
    tensor = tensor::CollapseShapeOp::create(
        builder, loc, type.clone(steps.common), tensor, steps.collapsed);
  if (steps.common.size() < shape.size())
    tensor = tensor::ExpandShapeOp::create(builder, loc, type.clone(shape),
                                           tensor, steps.expanded);
  return tensor;
}
