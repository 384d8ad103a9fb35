//===- Chain.cpp - Kernels whose stages hand rows on through LDS ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Chain.h"

#include "Conversion/LinalgToGPU/GPUBuilder.h"

using namespace mlir;
using namespace qdq;

static bool isStageOrArgument(Value value) {
  return isa<BlockArgument>(value) ||
         value.getDefiningOp()->hasAttr(kStageAttrName);
}

Group qdq::analyzeStage(IndexSpace &space, Value root) {
  return Group(space, root, isStageOrArgument);
}

/// The row, among all of the chain's, that `group` computes. It is in terms of
/// the group's variables.
static std::optional<Index> findOwnRow(const Group &group, const Chain &chain) {
  if (const Access *matmul = group.getMatmul()) {
    ArrayRef<int64_t> shape = getShape(matmul->value);
    if (shape[0] != chain.batch || shape[1] != chain.rows)
      return std::nullopt;
    return matmul->at[0] * chain.rows + matmul->at[1];
  }
  SmallVector<int64_t> shape = group.getRowShape();
  if (group.getRowReductions().empty() ||
      llvm::product_of(shape) != chain.batch * chain.rows)
    return std::nullopt;
  Indices at(group.getRootIndices());
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (size == 1)
      index = 0;
  return linearize(at, shape);
}

std::optional<Chain> Chain::analyze(plan::KernelOp kernel) {
  IndexSpace space;
  Group last = analyzeStage(space, kernel.getRoot());
  if (!last.getMatmul())
    return std::nullopt;
  ArrayRef<int64_t> shape = getShape(last.getMatmul()->value);
  Chain chain{{}, shape[0], shape[1]};
  for (Operation &op : kernel.front())
    if (op.hasAttr(kStageAttrName) && op.getNumResults() > 0)
      llvm::append_range(chain.stages, op.getResults());
  if (llvm::is_contained(chain.stages, kernel.getRoot()))
    return std::nullopt;
  chain.stages.push_back(kernel.getRoot());

  for (Value root : chain.stages) {
    Group group = analyzeStage(space, root);
    std::optional<Index> row = findOwnRow(group, chain);
    if (!row || plan::getStorageBits(root.getType()) < 8)
      return std::nullopt;
    // The stage's own root is among these, so it must write in rows too.
    for (const Access &access : group.getAccesses()) {
      if (!access.value.getDefiningOp() ||
          !access.value.getDefiningOp()->hasAttr(kStageAttrName))
        continue;
      Index position = linearize(access.at, getShape(access.value));
      if (position / chain.getRowLength(access.value) != *row)
        return std::nullopt;
    }
  }
  return chain;
}

int64_t Chain::getPitch(Value stage) const {
  // An odd number of vectors starts each row in other banks.
  int64_t perVector = kVectorBits / plan::getStorageBits(stage.getType());
  int64_t length = getRowLength(stage);
  return length % perVector == 0 ? (length / perVector | 1) * perVector
                                 : length;
}

int64_t Chain::getLDSBytes(Value stage, int64_t stripRows) const {
  // Without padding after the last row, a read that is clamped to the buffer
  // finds bytes that were written.
  int64_t elements = (stripRows - 1) * getPitch(stage) + getRowLength(stage);
  return elements * plan::getStorageBits(stage.getType()) / 8;
}

int64_t Chain::getLDSBytes(int64_t stripRows) const {
  int64_t bytes = 0;
  for (Value stage : ArrayRef(stages).drop_back())
    bytes +=
        int64_t(llvm::alignTo(getLDSBytes(stage, stripRows), kVectorBits / 8));
  return bytes;
}
