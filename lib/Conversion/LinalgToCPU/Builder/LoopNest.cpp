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
static std::optional<Extent> getCoefficient(const Index &index,
                                            const Atom *variable) {
  Extent found;
  for (const auto &[atom, coefficient] : index.getTerms()) {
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
              function_ref<void(const Index &, const Extent &border)> visit) {
  for (const ElementRead &access : group.getAccesses()) {
    if (access.isLeaf)
      continue;
    if (auto pad = access.value.getDefiningOp<tensor::PadOp>()) {
      for (auto [index, low, high, size] :
           llvm::zip_equal(access.at, pad.getMixedLowPad(),
                           pad.getMixedHighPad(), getShape(pad))) {
        if (Extent before = plan::getExtent(low); !isAtMost(before, 0))
          visit(index, before);
        if (Extent after = plan::getExtent(high); !isAtMost(after, 0))
          visit(index, size - after);
      }
    } else if (auto concat = access.value.getDefiningOp<tensor::ConcatOp>()) {
      Extent border;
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
    return std::min(leaf.getCount(),
                    double(getNumElements(leaf.value).estimate())) *
           double(plan::getStorageBits(leaf.value.getType()));
  };
  const ElementRead *largest = nullptr;
  for (const ElementRead &leaf : group.getLeaves())
    if ((!accept || accept(leaf)) &&
        (!largest || getBytes(leaf) > getBytes(*largest)))
      largest = &leaf;
  return largest;
}

static Extent getRunLength(const Index &index, const Atom *variable) {
  Extent length;
  for (const auto &[atom, coefficient] : index.getTerms())
    if (atom->divisor != 0 && atom->dividend.dependsOn(variable))
      length = getCommonDivisor(length,
                                getCoefficient(atom->dividend, variable)
                                    ? atom->divisor
                                    : getRunLength(atom->dividend, variable));
  return length;
}

Extent qdq::getRunLength(const Group &group, const Index &variable) {
  Extent length;
  auto visit = [&](const Index &index, const Extent & = 0) {
    length =
        getCommonDivisor(length, ::getRunLength(index, getVariable(variable)));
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
  if (Extent run = getRunLength(group, variable); run != 0)
    width = getDividingWidth(run, limit);
  for (const ElementRead &leaf : group.getLeaves())
    if (std::abs(getPosition(leaf).getStep(atom).estimate()) > 2)
      width = 1;
  return std::max(width, std::min(limit, kMaxGathered));
}

double qdq::estimateCycles(const Group &group, const Cpu &cpu) {
  constexpr double kOpsPerCycle = 2, kOpsPerAccess = 2;
  double ops =
      kOpsPerAccess * double(getNumElements(group.getRoot()).estimate());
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
  auto requireLinear = [&](const Index &index, const Extent & = 0) {
    std::optional<Extent> step = getCoefficient(index, inner);
    holds &= step && getCoefficient(index, outer) == *step * inner->extent;
  };
  requireLinear(getPosition(group.getAccesses().front()));
  forEachBorder(group, requireLinear);
  // The parameters of a few channels make the same vector at every step.
  constexpr int64_t kFewChannels = 32;
  bool repeatsInVector =
      inner->extent.isNumber() && isMultipleOf(kFewChannels, inner->extent);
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
  Loop single{Extents(variables.size(), 1), 0};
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

Extent LoopNest::getOuterCount() const {
  Extent count = 1;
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
static Extents findCuts(const Group &group, const Atom *variable,
                        const Extent &length) {
  constexpr size_t kMaxCuts = 8;
  Extents cuts = {0, length};
  forEachBorder(group, [&](const Index &index, const Extent &border) {
    Extent step = variable ? getCoefficient(index, variable).value_or(0) : 0;
    if (!isLess(0, step) || variable->extent != length)
      return;
    Index rest = index.substitute(variable, 0);
    for (const Extent &offset : {rest.getMin(), rest.getMax()}) {
      Extent cut =
          minimum(maximum(divideCeil(border - offset, step), 0), length);
      // A cut that cannot be put in order for all sizes is left out.
      Extent *next = llvm::find_if(
          cuts, [&](const Extent &other) { return isAtMost(cut, other); });
      if (next != cuts.end() && next != cuts.begin() && *next != cut &&
          isAtMost(next[-1], cut))
        cuts.insert(next, cut);
    }
  });
  if (cuts.size() > kMaxCuts)
    return {0, length};
  return cuts;
}

void LoopNest::distribute(
    CPUBuilder &builder, int64_t maxWidth,
    function_ref<void(const Index &, const Index &, int64_t)> body,
    int64_t rows) const {
  const Group &group = builder.getGroup();
  double cycles = estimateCycles(group, builder.getCpu());
  Extents cuts =
      findCuts(group, qdq::getVariable(getInnerVariable()), getLength());
  if (llvm::any_of(cuts, [&](const Extent &cut) {
        return !isMultipleOf(cut, getElementsPerByte(group.getRoot()));
      }))
    cuts = {0, getLength()};

  constexpr int64_t kEnoughRows = 32;
  if (getOuterCount().estimate() >= kEnoughRows || cuts.size() > 2) {
    // Rows that lie far apart each stay one long stream.
    Extent apart = divideCeil(getOuterCount(), rows);
    builder.emitParallelLoop(apart, cycles, [&](const Index &item, Value) {
      for (auto [begin, end] : llvm::zip(cuts, llvm::drop_begin(cuts)))
        builder.forEachVector(
            end - begin, maxWidth,
            [&, begin = begin](const Index &start, int64_t width) {
              for (int64_t row : llvm::seq(rows))
                body(item + minimum(row * apart, getOuterCount() - apart),
                     start + begin, width);
            });
    });
    return;
  }

  SmallVector<VectorRun, 3> runs = coverWithVectors(getLength(), maxWidth);
  ArrayRef<VectorRun> tails = ArrayRef(runs).drop_front();
  const VectorRun &whole = runs.front();
  // The item with a row's last whole vector also takes the rest of it.
  Extent items = tails.empty() ? whole.count : maximum(whole.count, 1);
  builder.emitParallelLoop(
      getOuterCount() * items, cycles, [&](const Index &item, Value) {
        Indices at = delinearize(item, {getOuterCount(), items});
        auto emitVector = [&](const Index &start, int64_t width) {
          body(at[0], start, width);
        };
        builder.emitIf(*builder.isWithin(at[1], whole.count), [&] {
          emitVector(builder.assumeBelow(at[1], whole.count) * whole.width,
                     whole.width);
        });
        if (!tails.empty())
          builder.emitIf(*builder.isWithin(at[1] - (items - 1), 1), [&] {
            for (const VectorRun &tail : tails)
              builder.forEachVector(tail, getLength(), emitVector);
          });
      });
}
