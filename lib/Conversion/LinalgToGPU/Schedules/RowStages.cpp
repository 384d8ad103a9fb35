//===- RowStages.cpp - Kernels whose stages hand rows on through LDS ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/RowStages.h"

using namespace mlir;
using namespace qdq;

/// The row, among all of the chain's, that `group` computes. It is in terms of
/// the group's variables.
static std::optional<Index> findOwnRow(const Group &group,
                                       const RowStages &chain) {
  if (const ElementRead *matmul = group.getMatmul()) {
    Extents shape = getShape(matmul->value);
    if (shape[0] != chain.batch || shape[1] != chain.rows)
      return std::nullopt;
    return matmul->at[0] * chain.rows + matmul->at[1];
  }
  Extents shape = group.getRowShape();
  if (group.getRowReductions().empty() ||
      getProduct(shape) != chain.batch * chain.rows)
    return std::nullopt;
  Indices at(group.getRootIndices());
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (size == 1)
      index = 0;
  return linearize(at, shape);
}

/// Whether `group` needs only the block of the long stages that it is at.
static bool goesAlongRows(const Group &group, const RowStages &chain) {
  Extent length = chain.getRowLength(chain.stages.front());
  auto getColumn = [&](const ElementRead &access) {
    return linearize(access.at, getShape(access.value)) % length;
  };
  const ElementRead &root = group.getAccesses().front();
  const ElementRead *matmul = group.getMatmul();
  if (root.value == chain.stages.front())
    return matmul && getShape(matmul->value)[2] == length &&
           getColumn(root) == matmul->at[2];
  if (matmul && root.value != chain.stages.back())
    return false;

  // The column that each loop along the rows is at.
  Indices columns;
  for (const ElementRead *reduction :
       matmul ? ArrayRef(matmul) : group.getRowReductions()) {
    ReducedLoops loops(reduction->value.getDefiningOp<linalg::GenericOp>());
    if (loops.getTripCount() != length)
      return false;
    columns.push_back(
        linearize(group.getReducedIndices(*reduction), loops.extents));
  }
  return llvm::all_of(group.getLeaves(), [&](const ElementRead &leaf) {
    if (isa<BlockArgument>(leaf.value) || !chain.isLong(leaf.value))
      return true;
    if (leaf.isInReduction)
      return llvm::is_contained(columns, getColumn(leaf));
    return chain.isLong(root.value) && getColumn(leaf) == getColumn(root);
  });
}

/// The computed input of the group's last reduction, if the root reads it too,
/// and each only at its own position in a row of `length`.
static Value findReused(const Group &group, const Extent &length) {
  if (length.isNumber() || group.getRowReductions().empty())
    return {};
  const ElementRead &reduction = *group.getRowReductions().back();
  auto op = reduction.value.getDefiningOp<linalg::GenericOp>();
  Value root = group.getRoot(), input = op->getOperand(0);
  if (!visitsEachElementOnce(op) ||
      input.getType() !=
          plan::getTensorType(getShape(root), getElementTypeOrSelf(input)) ||
      !fillsBytes(input) || getShape(root).back() != length ||
      ReducedLoops(op).extents != Extents{length})
    return {};
  Indices own(group.getRootIndices()), summed = own;
  summed.back() = group.getReducedIndices(reduction).front();
  bool isReadByRoot = false;
  for (const ElementRead &access : group.getAccesses()) {
    if (access.value != input)
      continue;
    if (access.isLeaf || access.at != (access.isInReduction ? summed : own))
      return {};
    isReadByRoot |= !access.isInReduction;
  }
  return isReadByRoot ? input : nullptr;
}

std::optional<RowStages> RowStages::analyze(plan::KernelOp kernel) {
  IndexSpace space;
  Group last = analyzeStage(space, kernel.getRoot());
  if (!last.getMatmul())
    return std::nullopt;
  Extents shape = getShape(last.getMatmul()->value);
  RowStages chain{{}, shape[0], shape[1]};
  llvm::append_range(chain.stages, kernel.getOps<plan::StageOp>());
  if (llvm::is_contained(chain.stages, kernel.getRoot()))
    return std::nullopt;
  chain.stages.push_back(kernel.getRoot());

  chain.canStream = chain.stages.size() > 1;
  for (Value root : chain.stages) {
    Group group = analyzeStage(space, root);
    std::optional<Index> row = findOwnRow(group, chain);
    if (!row || !isMultipleOf(getNumElements(root), chain.batch * chain.rows) ||
        plan::getStorageBits(root.getType()) < 8)
      return std::nullopt;
    // The stage's own root is among these, so it must write in rows too.
    for (const ElementRead &access : group.getAccesses()) {
      if (!access.value.getDefiningOp<plan::StageOp>())
        continue;
      Index position = linearize(access.at, getShape(access.value));
      if (position / chain.getRowLength(access.value) != *row)
        return std::nullopt;
    }
    if (Value reused = findReused(group, chain.getRowLength(root)))
      chain.reused[root] = reused;
    chain.canStream = chain.canStream && goesAlongRows(group, chain);
  }
  return chain;
}

int64_t Strip::getHeldLength(Value stage) const {
  if (isStreamed(stage))
    return columns;
  Extent length = chain.getRowLength(stage);
  if (length.isNumber())
    return length.getNumber();
  // Whole vectors keep the rows aligned. A row without a bound fits no LDS.
  int64_t most = std::min<int64_t>(variant.getMax(length), INT32_MAX);
  return int64_t(llvm::alignTo(most, kVectorBits / 8));
}

int64_t Strip::getPitch(Value stage) const {
  // An odd number of vectors starts each row in other banks.
  int64_t perVector = kVectorBits / plan::getStorageBits(stage.getType());
  int64_t length = getHeldLength(stage);
  return length % perVector == 0 ? (length / perVector | 1) * perVector
                                 : length;
}

Index Strip::locate(Value stage, const Index &position) const {
  Extent length = chain.getRowLength(stage);
  Index column = position % length;
  return position / length % chain.rows % rows * getPitch(stage) +
         (isStreamed(stage) ? column % columns : column);
}

int64_t Strip::getLDSBytes(Value stage) const {
  // Without padding after the last row, a read that is clamped to the buffer
  // finds bytes that were written.
  int64_t elements = (rows - 1) * getPitch(stage) + getHeldLength(stage);
  return elements * plan::getStorageBits(stage.getType()) / 8;
}

int64_t Strip::getLDSBytes() const {
  int64_t bytes = 0;
  auto add = [&](Value held) {
    bytes += int64_t(llvm::alignTo(getLDSBytes(held), kVectorBits / 8));
  };
  for (Value stage : ArrayRef(chain.stages).drop_back()) {
    add(stage);
    if (Value kept = getKept(stage); kept && kept.getType() != stage.getType())
      add(kept);
  }
  return bytes;
}

Matmul Strip::getShare(Value stage, Matmul matmul) const {
  matmul.batch = 1;
  matmul.m = rows;
  if (columns != 0)
    (isStreamed(stage) ? matmul.n : matmul.k) = columns;
  return matmul;
}

bool Strip::isSuitedBy(Value stage, const Matmul &matmul,
                       const TileLayout &tiling) const {
  auto [m, n, k] = tiling.tile;
  if (tiling.getThreads() != threads ||
      m != int64_t(llvm::alignTo(rows, kFragmentSize)))
    return false;
  if (columns == 0)
    return true;
  return isStreamed(stage) ? n == columns
                           : isAtMost(matmul.n, n) && k == columns;
}
