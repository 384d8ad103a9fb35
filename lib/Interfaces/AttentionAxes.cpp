//===- AttentionAxes.cpp - What indexes each operand of attention ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interfaces/AttentionAxes.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

SmallVector<SmallVector<Axis, 4>> interfaces::getAxes(AttentionOp op) {
  Axis keyHead =
      op.getKey().getType().getDimSize(1) == 1 ? Axis::Whole : Axis::KeyHead;
  SmallVector<SmallVector<Axis, 4>> axes = {
      {Axis::Batch, Axis::Head, Axis::Query, Axis::Whole},
      {Axis::Batch, keyHead, Axis::Whole, Axis::Whole},
      {Axis::Batch, keyHead, Axis::Whole, Axis::Column}};
  if (op.getLengths())
    axes.push_back({Axis::Batch});
  if (op.getStarts())
    axes.push_back({Axis::Batch});
  if (op.getSinks())
    axes.push_back({Axis::Head});
  for (Value input : op.getInputs()) {
    axes.push_back({Axis::Batch, Axis::Head, Axis::Query, Axis::Whole});
    for (auto [axis, size] : llvm::zip_equal(
             axes.back(), cast<ShapedType>(input.getType()).getShape()))
      if (size == 1)
        axis = Axis::Whole;
  }
  axes.push_back({Axis::Batch, Axis::Head, Axis::Query, Axis::Column});
  return axes;
}
