//===- Group.h - What one kernel computes and reads -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_ANALYSIS_GROUP_H
#define QDQ_ANALYSIS_GROUP_H

#include "Analysis/OpSemantics.h"

#include "llvm/ADT/SmallBitVector.h"

namespace qdq {

/// The longest reduction that every wave or thread may repeat for itself.
constexpr int64_t kMaxUniformLength = 256;

/// One place at which a kernel needs an element of a tensor.
struct ElementRead {
  /// Which part of a kernel makes an access.
  enum class Part { Result, MatmulLhs, MatmulRhs, Query, KeyOrValue, Score };

  mlir::Value value;
  Indices at;
  Part part = Part::Result;
  /// Whether the path from the root only reshapes, permutes and maps elements.
  bool isAligned = true;
  /// The variables of the loops around it: the root's, then any reduced ones.
  Indices loops;
  bool isInReduction = false;
  /// Whether `value` is in memory.
  bool isLeaf = false;

  /// The variables in `at`, each once.
  llvm::SmallVector<const Atom *> getVariables() const;
  /// Whether several iterations of `loops` need the same element because `at`
  /// ignores one of them.
  bool isBroadcast() const;
  /// How many iterations of `loops` make the access, broadcasts aside.
  double getCount() const;
};

/// The ops that a kernel inlines to compute `root` from tensors in memory,
/// followed symbolically for one element of the root.
class Group {
public:
  Group(IndexSpace &space, mlir::Value root,
        llvm::function_ref<bool(mlir::Value)> isInMemory);

  mlir::Value getRoot() const { return accesses.front().value; }
  /// A variable for each dimension of the root.
  llvm::ArrayRef<Index> getRootIndices() const { return accesses.front().at; }

  /// Consumers stand before what they read, and the root first.
  const std::deque<ElementRead> &getAccesses() const { return accesses; }
  auto getLeaves() const {
    return llvm::make_filter_range(
        accesses, [](const ElementRead &access) { return access.isLeaf; });
  }

  /// Where `access` lies when the root's element is the one `at`.
  Indices locate(const ElementRead &access, llvm::ArrayRef<Index> at) const;

  /// The access to the result of the group's scheduled matmul, if it has one.
  const ElementRead *getMatmul() const {
    return isAttention ? nullptr : matmul;
  }
  /// The same for its attention, which takes the place of a matmul below.
  const ElementRead *getAttention() const {
    return isAttention ? matmul : nullptr;
  }
  /// Whether each element of that matmul leads to its own element of the root.
  bool hasFusibleMatmul() const { return matmulIsFusible; }
  /// Where the matmul's element `at` ends up in the root.
  Indices mapMatmulToRoot(llvm::ArrayRef<Index> at) const;

  /// The short reductions of memory whose one result the whole kernel uses. A
  /// schedule computes them before anything else.
  llvm::ArrayRef<const ElementRead *> getUniformReductions() const {
    return uniformReductions;
  }

  /// The reductions that the threads of a row can compute together, each
  /// after those that it needs. With none, the group has no rows.
  llvm::ArrayRef<const ElementRead *> getRowReductions() const {
    return rowReductions;
  }
  /// The root's dimensions that choose a row.
  const llvm::SmallBitVector &getRowDims() const { return rowDims; }
  /// The root's shape with 1 for the dimensions within a row, or for the
  /// others.
  Extents getRowShape() const { return getPartialShape(true); }
  Extents getColumnShape() const { return getPartialShape(false); }
  /// Whether some reduction is used many times, as in softmax, so that only a
  /// schedule by rows avoids recomputing it.
  bool needsRows() const { return sharesReductions; }

  /// The variables of the reduced loops under an access to a reduction.
  llvm::ArrayRef<Index> getReducedIndices(const ElementRead &access) const {
    return reducedIndices.at({access.value.getAsOpaquePointer(), access.at});
  }

  /// Whether one kernel computes this well. It never does so wrongly.
  bool isFusible() const { return fusible; }

private:
  void visit(ElementRead access);
  void visitGeneric(const ElementRead &access);
  void visitAttention(const ElementRead &access);
  bool isUniformReduction(const ElementRead &access) const;
  void findMatmul();
  void findRows();
  Extents getPartialShape(bool ofRows) const;

  IndexSpace &space;
  llvm::function_ref<bool(mlir::Value)> isInMemory;
  std::deque<ElementRead> accesses;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<const ElementRead *, 1>>
      byValue;
  std::map<std::pair<void *, Indices>, Indices> reducedIndices;

  const ElementRead *matmul = nullptr;
  bool isAttention = false;
  bool matmulIsFusible = true;
  llvm::SmallVector<const ElementRead *> uniformReductions, rowReductions;
  llvm::SmallBitVector rowDims;
  bool sharesReductions = false;
  bool fusible = true;
};

} // namespace qdq

#endif // QDQ_ANALYSIS_GROUP_H
