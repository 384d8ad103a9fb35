//===- Normalizers.cpp - Bounds on a softmax or a norm --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/Normalizers.h"

#include "Transforms/Matchers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

namespace {
using Point = SmallVector<AffineExpr>;

/// A tensor at some indices, or a scalar of a generic at some values of its
/// loops. Both are in terms of the loops of the op that is being bounded.
struct Element {
  Value value;
  Point at;

  Element getOperand(unsigned index) const {
    return {value.getDefiningOp()->getOperand(index), at};
  }
};

/// With `n` the `order`-norm of a row, a value that is at least
/// `factor * n^power`. For a negative power, it lies between zero and that.
struct Statistic {
  int order;
  double power, factor;
};

/// Finds statistics of the row that one element lies in.
class RowMatcher {
public:
  RowMatcher(const Element &member, RangeLookup getRange);

  std::optional<Statistic> matchStatistic(const Element &element);
  bool isMaximum(const Element &element);

  /// Whether the row is all of the last dimension of the result of `op`.
  bool isLastDimension(linalg::GenericOp op) const;

private:
  bool spansRow(const Element &term);
  std::optional<Statistic> matchSum(const Element &term);
  std::optional<Statistic> matchRising(const Element &element);

  Element member;
  RangeLookup getRange;
  /// The indices of `member` along which the last match reduced.
  Point reduced;
  int budget = kSearchLimit;
};
} // namespace

/// `at` with 0 for each dimension of size 1, so that equal points look equal.
static Point zeroUnitDims(Point at, ArrayRef<int64_t> shape) {
  for (auto [index, size] : llvm::zip_equal(at, shape))
    if (size == 1)
      index = getAffineConstantExpr(0, index.getContext());
  return at;
}

/// The same element of the source of a reshape that only adds or drops
/// dimensions of size 1.
static std::optional<Element> undoReshape(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  if (!isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return std::nullopt;
  Point kept;
  for (auto [index, size] :
       llvm::zip_equal(element.at, getShape(element.value)))
    if (size != 1)
      kept.push_back(index);
  Element source{op->getOperand(0), {}};
  ArrayRef<int64_t> shape = getShape(source.value);
  if (shape.size() - llvm::count(shape, 1) != kept.size())
    return std::nullopt;
  ArrayRef<AffineExpr> rest = kept;
  for (int64_t size : shape)
    source.at.push_back(size == 1 ? getAffineConstantExpr(0, op->getContext())
                                  : rest.consume_front());
  return source;
}

/// One step from `element` toward the op that computes it.
static std::optional<Element> stepBack(const Element &element) {
  Operation *op = element.value.getDefiningOp();
  if (isa<ShapedType>(element.value.getType())) {
    if (linalg::GenericOp generic = matchElementwise(op))
      return Element{getYielded(generic), element.at};
    return undoReshape(element);
  }
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp>(op) &&
      element.value.getType().getIntOrFloatBitWidth() >= 16)
    return element.getOperand(0);
  auto generic = dyn_cast<linalg::GenericOp>(
      Value(element.value).getParentBlock()->getParentOp());
  OpOperand *input = generic ? getInputOf(generic, element.value) : nullptr;
  if (!input || !isa<RankedTensorType>(input->get().getType()))
    return std::nullopt;
  Point at;
  for (AffineExpr index : generic.getMatchingIndexingMap(input).getResults())
    at.push_back(index.replaceDims(element.at));
  return Element{input->get(), zeroUnitDims(at, getShape(input->get()))};
}

static Element resolve(Element element) {
  for (int step = 0; step < kSearchLimit; ++step) {
    std::optional<Element> earlier = stepBack(element);
    if (!earlier)
      break;
    element = std::move(*earlier);
  }
  return element;
}

/// The term that `reduction` takes in for its result `at`. A symbol stands for
/// each loop that it reduces.
static Element getTerm(const Reduction &reduction, ArrayRef<AffineExpr> at) {
  AffineMap map = reduction.getResultMap();
  Point loops;
  for (unsigned loop : llvm::seq(map.getNumDims())) {
    std::optional<unsigned> position =
        map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
    loops.push_back(position ? at[*position]
                             : getAffineSymbolExpr(loop, map.getContext()));
  }
  return resolve({reduction.term, loops});
}

RowMatcher::RowMatcher(const Element &member, RangeLookup getRange)
    : member(resolve(member)), getRange(getRange) {}

/// Whether `term` is `member` for some value of its symbols.
bool RowMatcher::spansRow(const Element &term) {
  if (term.value != member.value)
    return false;
  reduced.clear();
  for (auto [index, own] : llvm::zip_equal(term.at, member.at)) {
    if (index == own)
      continue;
    if (!isa<AffineSymbolExpr>(index) || llvm::count(term.at, index) != 1)
      return false;
    reduced.push_back(own);
  }
  return true;
}

bool RowMatcher::isLastDimension(linalg::GenericOp op) const {
  if (reduced.size() != 1 || !matchElementwise(op) || op.getNumLoops() == 0)
    return false;
  unsigned last = op.getNumLoops() - 1;
  return reduced[0] == getAffineDimExpr(last, op.getContext()) &&
         llvm::count_if(member.at, [&](AffineExpr index) {
           return index.isFunctionOfDim(last);
         }) == 1;
}

std::optional<Statistic> RowMatcher::matchSum(const Element &term) {
  if (getRange(term.value).isNonNegative() && spansRow(term))
    return Statistic{1, 1, 1};
  Operation *op = term.value.getDefiningOp();
  if (isa_and_present<math::AbsFOp>(op) &&
      spansRow(resolve(term.getOperand(0))))
    return Statistic{1, 1, 1};
  if (!isa_and_present<arith::MulFOp>(op))
    return std::nullopt;
  Element lhs = resolve(term.getOperand(0)), rhs = resolve(term.getOperand(1));
  if (lhs.value == rhs.value && lhs.at == rhs.at && spansRow(lhs))
    return Statistic{2, 2, 1};
  return std::nullopt;
}

std::optional<Statistic> RowMatcher::matchRising(const Element &element) {
  std::optional<Statistic> found = matchStatistic(element);
  return found && found->power > 0 ? found : std::nullopt;
}

std::optional<Statistic> RowMatcher::matchStatistic(const Element &written) {
  Element element = resolve(written);
  Operation *op = element.value.getDefiningOp();
  if (!op || --budget < 0)
    return std::nullopt;
  if (std::optional<Reduction> sum = matchReduction(op)) {
    if (!isa<arith::AddFOp>(sum->combiner) || !sum->startsFromZero())
      return std::nullopt;
    return matchSum(getTerm(*sum, element.at));
  }
  if (isa<math::SqrtOp, math::RsqrtOp>(op)) {
    double power = isa<math::SqrtOp>(op) ? 0.5 : -0.5;
    std::optional<Statistic> s = matchRising(element.getOperand(0));
    if (!s)
      return std::nullopt;
    return Statistic{s->order, s->power * power, std::pow(s->factor, power)};
  }
  if (!isa<arith::AddFOp, arith::MaximumFOp, arith::MulFOp, arith::DivFOp>(op))
    return std::nullopt;

  for (unsigned side : {0, 1}) {
    // An epsilon, or the length of the row.
    RealRange other = getRange(op->getOperand(1 - side));
    std::optional<Statistic> s = other.isNonNegative()
                                     ? matchRising(element.getOperand(side))
                                     : std::nullopt;
    if (!s)
      continue;
    if (isa<arith::MulFOp>(op))
      s->factor *= other.bounds.low;
    else if (isa<arith::DivFOp>(op) && side == 0)
      s->factor /= other.bounds.high;
    else if (isa<arith::DivFOp>(op))
      s = {s->order, -s->power, other.bounds.high / s->factor};
    if (std::isnormal(s->factor) && !other.hasPlusInfinity)
      return s;
  }
  return std::nullopt;
}

bool RowMatcher::isMaximum(const Element &written) {
  Element element = resolve(written);
  std::optional<Reduction> maximum =
      matchReduction(element.value.getDefiningOp());
  return maximum &&
         isa<arith::MaximumFOp, arith::MaxNumFOp>(maximum->combiner) &&
         spansRow(getTerm(*maximum, element.at));
}

std::optional<RealRange>
transforms::inferNormalizedRange(Operation *op, RealRange plain,
                                 RangeLookup getRange) {
  auto generic = dyn_cast<linalg::GenericOp>(op->getParentOp());
  if (!generic || !isa<arith::SubFOp, arith::MulFOp, arith::DivFOp>(op))
    return std::nullopt;
  SmallVector<int64_t> sizes = generic.getStaticLoopRanges();
  AffineMap loops =
      AffineMap::getMultiDimIdentityMap(sizes.size(), op->getContext());
  Element result{op->getResult(0),
                 zeroUnitDims(Point(loops.getResults()), sizes)};

  if (isa<arith::SubFOp>(op)) {
    if (!RowMatcher(result.getOperand(0), getRange)
             .isMaximum(result.getOperand(1)))
      return std::nullopt;
    plain.bounds.high = 0;
    plain.hasPlusInfinity = false;
    return plain;
  }

  bool divides = isa<arith::DivFOp>(op);
  for (unsigned side : llvm::seq(divides ? 1 : 2)) {
    RowMatcher row(result.getOperand(side), getRange);
    std::optional<Statistic> s =
        row.matchStatistic(result.getOperand(1 - side));
    if (!s || s->power != (divides ? 1 : -1))
      continue;
    // No element exceeds a norm of its row.
    double bound = divides ? 1 / s->factor : s->factor;
    bool isPositive = getRange(op->getOperand(side)).isNonNegative();
    plain.peak = {1, 1};
    plain.limit({isPositive ? 0 : -bound, bound});
    if (!row.isLastDimension(generic))
      return plain;
    if (s->order == 1)
      plain.rowSum = bound;
    else if (ShapedType::isStatic(sizes.back()))
      plain.rowSum = bound * std::sqrt(sizes.back());
    return plain;
  }
  return std::nullopt;
}
