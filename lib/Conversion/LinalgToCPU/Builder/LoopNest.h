//===- LoopNest.h - How a kernel's loops walk through memory --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOCPU_BUILDER_LOOPNEST_H
#define QDQ_CONVERSION_LINALGTOCPU_BUILDER_LOOPNEST_H

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"

namespace qdq {

/// The row-major position of the element that `access` needs.
inline Index getPosition(const ElementRead &access) {
  return linearize(access.at, getShape(access.value));
}

/// The leaf of which the group reads the most bytes, among those that
/// `accept`s.
const ElementRead *
findLargestLeaf(const Group &group,
                llvm::function_ref<bool(const ElementRead &)> accept = {});

/// The number of steps of `variable` between the points at which the group's
/// accesses jump, as they do at a block or a row of a window; 0 if they never
/// do.
Extent getRunLength(const Group &group, const Index &variable);

/// The widest vector along `variable`, up to `limit`, that reads well.
int64_t chooseWidth(const Group &group, const Index &variable, int64_t limit);

/// A guess, to decide whether threads are worth starting.
double estimateCycles(const Group &group, const Cpu &cpu);

/// Loops over some of a group's variables. Neighbours along which every access
/// is contiguous share one loop, so that vectors can be longer than a row.
class LoopNest {
public:
  /// Each of `variables` is a variable of `group`, or 0. There is at least one
  /// loop, and the last is the one that vectors lie along.
  LoopNest(const Group &group, llvm::ArrayRef<Index> variables);

  size_t size() const { return loops.size(); }
  Extent getExtent(size_t loop) const { return getProduct(loops[loop].shape); }
  /// The variable that moves at each step of `loop`.
  const Index &getVariable(size_t loop) const { return loops[loop].variable; }

  Extent getLength() const { return getExtent(size() - 1); }
  const Index &getInnerVariable() const { return loops.back().variable; }
  /// The iterations of all loops but the last.
  Extent getOuterCount() const;

  /// The values of the variables, given the last loop's and the others' count.
  Indices getIndices(const Index &outer, const Index &inner) const;

  /// Moves `loop` to a nest of its own, whose indices add to this one's.
  LoopNest extract(size_t loop);
  /// Makes `loop` the last one.
  void sink(size_t loop);

  /// Emits the kernel's parallel loop, over vectors of up to `maxWidth`. If
  /// there are many outer iterations, each vector is computed for `rows` of
  /// them in turn.
  void distribute(CPUBuilder &builder, int64_t maxWidth,
                  llvm::function_ref<void(const Index &outer,
                                          const Index &start, int64_t width)>
                      body,
                  int64_t rows = 1) const;

private:
  struct Loop {
    /// The extent of each variable that the loop runs over, and 1 for the
    /// others.
    Extents shape;
    Index variable;
  };
  LoopNest() = default;

  llvm::SmallVector<Loop> loops;
};

/// Joins the indices of two nests over different variables.
Indices addIndices(Indices lhs, llvm::ArrayRef<Index> rhs);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOCPU_BUILDER_LOOPNEST_H
