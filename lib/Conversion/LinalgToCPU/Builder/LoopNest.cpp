//===- LoopNest.cpp - How a kernel's loops walk through memory ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/LoopNest.h"

#include <numeric>
#include <set>

using namespace mlir;
using namespace qdq;

/// The coefficient of `variable` in `index`, unless it is also under a
/// division.
static std::optional<int64_t> getCoefficient(const Index &index,
                                             const Atom *variable) {
  int64_t found = 0;
  for (auto [atom, coefficient] : index.getTerms()) {
    if (atom == variable)
      found = coefficient;
    else if (Index(atom).dependsOn(variable))
      return std::nullopt;
  }
  return found;
}

/// Calls `visit` for each index that a pad or a concatenation compares with a
/// `border`, at which its source changes.
static void
forEachBorder(const Group &group,
              function_ref<void(const Index &, int64_t border)> visit) {
  for (const ElementRead &access : group.getAccesses()) {
    if (access.isLeaf)
      continue;
    if (auto pad = access.value.getDefiningOp<tensor::PadOp>()) {
      for (auto [index, low, high, size] :
           llvm::zip_equal(access.at, pad.getStaticLow(), pad.getStaticHigh(),
                           getShape(pad))) {
        if (low > 0)
          visit(index, low);
        if (high > 0)
          visit(index, size - high);
      }
    } else if (auto concat = access.value.getDefiningOp<tensor::ConcatOp>()) {
      int64_t border = 0;
      for (Value input : concat.getInputs().drop_back())
        visit(access.at[concat.getDim()],
              border += getShape(input)[concat.getDim()]);
    }
  }
}

const ElementRead *
qdq::findLargestLeaf(const Group &group,
                     function_ref<bool(const ElementRead &)> accept) {
  auto getBytes = [](const ElementRead &leaf) {
    return std::min(leaf.getCount(), double(getNumElements(leaf.value))) *
           double(plan::getStorageBits(leaf.value.getType()));
  };
  const ElementRead *largest = nullptr;
  for (const ElementRead &leaf : group.getLeaves())
    if ((!accept || accept(leaf)) &&
        (!largest || getBytes(leaf) > getBytes(*largest)))
      largest = &leaf;
  return largest;
}

static int64_t getRunLength(const Index &index, const Atom *variable) {
  int64_t length = 0;
  for (auto [atom, coefficient] : index.getTerms())
    if (atom->divisor && atom->dividend.dependsOn(variable))
      length = std::gcd(length, getCoefficient(atom->dividend, variable)
                                    ? atom->divisor
                                    : getRunLength(atom->dividend, variable));
  return length;
}

int64_t qdq::getRunLength(const Group &group, const Index &variable) {
  int64_t length = 0;
  auto visit = [&](const Index &index, int64_t = 0) {
    length = std::gcd(length, ::getRunLength(index, getVariable(variable)));
  };
  for (const ElementRead &leaf : group.getLeaves())
    visit(getPosition(leaf));
  forEachBorder(group, visit);
  return length;
}

int64_t qdq::chooseWidth(const Group &group, const Index &variable,
                         int64_t limit) {
  // Each element that is fetched alone takes code of its own.
  constexpr int64_t kMaxGathered = 8;
  const Atom *atom = getVariable(variable);
  if (!atom)
    return limit;
  int64_t width = limit;
  if (int64_t run = getRunLength(group, variable))
    width = getDividingWidth(run, limit);
  for (const ElementRead &leaf : group.getLeaves())
    if (std::abs(getPosition(leaf).getStep(atom)) > 2)
      width = 1;
  return std::max(width, std::min(limit, kMaxGathered));
}

double qdq::estimateCycles(const Group &group, const Cpu &cpu) {
  constexpr double kOpsPerCycle = 2, kOpsPerAccess = 2;
  double ops = kOpsPerAccess * double(getNumElements(group.getRoot()));
  for (const ElementRead &access : group.getAccesses())
    ops += access.getCount() *
           (access.isLeaf ? kOpsPerAccess
                          : getOpsPerElement(access.value.getDefiningOp()));
  return ops / kOpsPerCycle / double(cpu.getLanes());
}

Indices qdq::addIndices(Indices lhs, ArrayRef<Index> rhs) {
  for (auto [sum, index] : llvm::zip_equal(lhs, rhs))
    sum = sum + index;
  return lhs;
}

/// Whether a step of `outer` is, for every access, a whole run of `inner`.
static bool canMerge(const Group &group, const Atom *outer, const Atom *inner) {
  bool holds = true;
  auto requireLinear = [&](const Index &index, int64_t = 0) {
    std::optional<int64_t> step = getCoefficient(index, inner);
    holds &= step && getCoefficient(index, outer) == *step * inner->extent;
  };
  requireLinear(getPosition(group.getAccesses().front()));
  forEachBorder(group, requireLinear);
  // The parameters of a few channels make the same vector at every step.
  constexpr int64_t kFewChannels = 32;
  bool repeatsInVector =
      inner->extent <= kFewChannels && llvm::isPowerOf2_64(inner->extent);
  for (const ElementRead &access : group.getAccesses()) {
    auto generic = access.value.getDefiningOp<linalg::GenericOp>();
    if (access.isLeaf && repeatsInVector &&
        !getPosition(access).dependsOn(outer))
      continue;
    if (access.isLeaf)
      requireLinear(getPosition(access));
    else if (generic && generic.hasIndexSemantics())
      llvm::for_each(access.at, requireLinear);
  }
  return holds;
}

LoopNest::LoopNest(const Group &group, ArrayRef<Index> variables) {
  Loop single{SmallVector<int64_t>(variables.size(), 1), 0};
  for (auto [dim, variable] : llvm::enumerate(variables)) {
    const Atom *atom = qdq::getVariable(variable);
    if (!atom)
      continue;
    if (loops.empty() ||
        !canMerge(group, qdq::getVariable(getInnerVariable()), atom))
      loops.push_back(single);
    loops.back().shape[dim] = atom->extent;
    loops.back().variable = variable;
  }
  if (loops.empty())
    loops.push_back(single);
}

int64_t LoopNest::getOuterCount() const {
  int64_t count = 1;
  for (size_t loop : llvm::seq(size() - 1))
    count *= getExtent(loop);
  return count;
}

Indices LoopNest::getIndices(const Index &outer, const Index &inner) const {
  auto extents = llvm::map_to_vector(
      llvm::seq(size() - 1), [&](size_t loop) { return getExtent(loop); });
  Indices at = delinearize(inner, loops.back().shape);
  for (auto [loop, position] : llvm::zip(loops, delinearize(outer, extents)))
    at = addIndices(at, delinearize(position, loop.shape));
  return at;
}

LoopNest LoopNest::extract(size_t loop) {
  LoopNest nest;
  nest.loops.push_back(loops[loop]);
  loops.erase(loops.begin() + loop);
  return nest;
}

void LoopNest::sink(size_t loop) {
  std::rotate(loops.begin() + loop, loops.begin() + loop + 1, loops.end());
}

/// Cuts [0, length) where `variable` crosses a border, so that in most pieces
/// all lanes of a vector have the same source. Gives both ends too.
static SmallVector<int64_t> findCuts(const Group &group, const Atom *variable,
                                     int64_t length) {
  constexpr size_t kMaxCuts = 8;
  std::set<int64_t> cuts = {0, length};
  forEachBorder(group, [&](const Index &index, int64_t border) {
    int64_t step = variable ? getCoefficient(index, variable).value_or(0) : 0;
    if (step <= 0 || variable->extent != length)
      return;
    Index rest = index.substitute(variable, 0);
    for (int64_t offset : {rest.getMin(), rest.getMax()})
      cuts.insert(std::clamp<int64_t>(
          llvm::divideCeilSigned(border - offset, step), 0, length));
  });
  if (cuts.size() > kMaxCuts)
    return {0, length};
  return llvm::to_vector(cuts);
}

void LoopNest::distribute(
    CPUBuilder &builder, int64_t maxWidth,
    function_ref<void(const Index &, const Index &, int64_t)> body,
    int64_t rows) const {
  const Group &group = builder.getGroup();
  double cycles = estimateCycles(group, builder.getCpu());
  SmallVector<int64_t> cuts =
      findCuts(group, qdq::getVariable(getInnerVariable()), getLength());
  if (llvm::any_of(cuts, [&](int64_t cut) {
        return cut % getElementsPerByte(group.getRoot());
      }))
    cuts = {0, getLength()};

  constexpr int64_t kEnoughRows = 32;
  if (getOuterCount() >= kEnoughRows || cuts.size() > 2) {
    // Rows that lie far apart each stay one long stream.
    int64_t apart = llvm::divideCeilSigned(getOuterCount(), rows);
    builder.emitParallelLoop(apart, cycles, [&](const Index &item, Value) {
      for (auto [begin, end] : llvm::zip(cuts, llvm::drop_begin(cuts)))
        builder.forEachVector(
            end - begin, maxWidth,
            [&, begin = begin](const Index &start, int64_t width) {
              for (int64_t row : llvm::seq(rows))
                body(item + std::min(row * apart, getOuterCount() - apart),
                     start + begin, width);
            });
    });
    return;
  }

  VectorCover cover(getLength(), maxWidth);
  builder.emitParallelLoop(
      getOuterCount() * cover.count, cycles, [&](const Index &item, Value) {
        Index outer = item / cover.count, number = item % cover.count;
        body(outer, number * cover.width, cover.width);
        if (cover.tailWidth)
          builder.emitIf(*builder.isWithin(number - (cover.count - 1), 1), [&] {
            body(outer, cover.tailStart, cover.tailWidth);
          });
      });
}
