//===- Reduction.cpp - Reductions, scans and ranking ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Irregular.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

/// Drops the reduced axes of `y`, unless the node says to keep them.
static Term applyKeepDims(Node &node, Term y, ArrayRef<int64_t> axes) {
  if (node.getFlag("keepdims", true))
    return y;
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(y.getShape()))
    if (!llvm::is_contained(axes, int64_t(axis)))
      shape.push_back(size);
  return reshape(y, shape);
}

template <Term (*Reducer)(Term, ArrayRef<int64_t>)>
static Outputs reduction(Node &node) {
  Term x = node[0];
  Axes axes = node.normalizeAxes(node.getIntsOrInput("axes", 1), x.getRank());
  if (!node.getFlag("noop_with_empty_axes") && axes.empty())
    axes = getAxisRange(0, x.getRank());
  return applyKeepDims(node, Reducer(x, axes), axes).to(x.getType());
}

static Term toReal(Term x) { return x.isFloat() ? x : x.to(ElementType::F64); }

static Term reduceSum(Term x, ArrayRef<int64_t> axes) { return sum(x, axes); }
static Term reduceMean(Term x, ArrayRef<int64_t> axes) { return mean(x, axes); }
static Term reduceProd(Term x, ArrayRef<int64_t> axes) {
  return reduceAxes(x.widen(), axes, kProduct);
}
static Term reduceMax(Term x, ArrayRef<int64_t> axes) {
  return reduceAxes(x, axes, kMaximum);
}
static Term reduceMin(Term x, ArrayRef<int64_t> axes) {
  return reduceAxes(x, axes, kMinimum);
}
static Term reduceSumSquare(Term x, ArrayRef<int64_t> axes) {
  return sum(x, axes, square);
}
static Term reduceL1(Term x, ArrayRef<int64_t> axes) {
  return sum(x, axes, absolute);
}
static Term reduceL2(Term x, ArrayRef<int64_t> axes) {
  return sqrt(sum(toReal(x), axes, square));
}
static Term reduceLogSum(Term x, ArrayRef<int64_t> axes) {
  return log(sum(toReal(x), axes));
}

static Term reduceLogSumExp(Term x, ArrayRef<int64_t> axes) {
  x = toReal(x).widen();
  // Subtracting the maximum avoids overflow, unless it is infinite itself.
  Term shift = map(reduceAxes(x, axes, kMaximum), [](Term greatest) {
    return select(absolute(greatest) < kInfinity, greatest, 0);
  });
  return log(sum(x - shift, axes, exp)) + shift;
}

/// The first or last position along `axis` of the extreme, with the axis kept.
/// As two plain reductions, it may be computed in any order.
static Term findExtreme(Term x, int64_t axis, Combiner extreme, bool isLast) {
  Builder &builder = x.getBuilder();
  builder.expectAtMost(1, x.getDim(axis), "cannot search an empty axis");
  Nest nest = getReductionNest(x, axis);
  nest.inputs.push_back(
      broadcastAccess(reduceAxes(x, axis, extreme), x.getShape()));
  // Starting from a position, not from infinity, shows that the result is one.
  // A gather by it then needs no check.
  Combiner choice =
      isLast ? Combiner{maximum, 0}
             : Combiner{minimum, double(x.getDim(axis).getMax() - 1)};
  Term position = reduce(nest, choice, ElementType::I64, [&](Terms e) {
    // If there is a NaN, it is the extreme, though it does not equal itself.
    Term isOther = (e[0] != e[1]) & (e[0] <= kInfinity);
    return select(isOther, choice.identity, builder.index(axis));
  });
  return restoreAxes(position, axis);
}

static Outputs importArg(Node &node, Combiner extreme) {
  int64_t axis = node.getAxis(node[0].getRank(), 0);
  Term position =
      findExtreme(node[0], axis, extreme, node.getFlag("select_last_index"));
  return applyKeepDims(node, position, axis);
}

static Outputs importHardmax(Node &node) {
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), node.opset < 13 ? 1 : -1);
  if (node.opset < 13)
    x = reshapeAxes(x, axis, x.getRank() - axis,
                    multiplySizes(x.getShape().drop_front(axis)));
  Term position = findExtreme(x, axis, kMaximum, /*isLast=*/false);
  Term y = node.builder.generate(
      {Shape(x.getShape()), {broadcastAccess(position, x.getShape())}},
      [&](Terms e) {
        return (e[0] == node.builder.index(axis)).to(x.getType());
      });
  return reshape(y, node[0].getShape());
}

static Outputs importScan(Node &node, Combining how) {
  Term x = node[0];
  Numbers given = node.getConstantInts(1, "the axis");
  if (!node.expect(given.size() == 1, "expected one axis"))
    return {};
  int64_t axis = node.normalizeAxis(given[0], x.getRank());
  bool isExclusive = node.getFlag("exclusive");
  bool isReversed = node.getFlag("reverse");
  return scan(x, axis, how, isExclusive, isReversed);
}

static Extent getK(Node &node, const Extent &size) {
  const char *misfit = "expected K to be from 0 to {0}, but got {1}";
  Extent k = node[1] ? node.getExtent(1, "K") : node.getInt("k");
  node.builder.expectAtMost(0, k, misfit, size, k);
  node.builder.expectAtMost(k, size, misfit, size, k);
  return k;
}

static Outputs importTopK(Node &node) {
  Term x = node[0];
  int64_t axis = node.getAxis(x.getRank(), -1);
  Extent k = getK(node, x.getDim(axis));
  bool wantsLargest = node.getFlag("largest", true);
  node.ignore({"sorted"});
  if (node.hasFailed())
    return {};
  auto [values, positions] = topK(x, axis, k, wantsLargest);
  return {values, positions};
}

ArrayRef<Operator> getReductionOperators() {
  static constexpr Operator operators[] = {
      {"ReduceSum", "number int?", reduction<reduceSum>},
      {"ReduceMean", "number int?", reduction<reduceMean>},
      {"ReduceProd", "number int?", reduction<reduceProd>},
      {"ReduceMax", "ordered int?", reduction<reduceMax>},
      {"ReduceMin", "ordered int?", reduction<reduceMin>},
      {"ReduceSumSquare", "number int?", reduction<reduceSumSquare>},
      {"ReduceL1", "number int?", reduction<reduceL1>},
      {"ReduceL2", "number int?", reduction<reduceL2>},
      {"ReduceLogSum", "number int?", reduction<reduceLogSum>},
      {"ReduceLogSumExp", "number int?", reduction<reduceLogSumExp>},
      {"ArgMax", "number[1+]",
       [](Node &node) { return importArg(node, kMaximum); }},
      {"ArgMin", "number[1+]",
       [](Node &node) { return importArg(node, kMinimum); }},
      {"Hardmax", "float[1+]", importHardmax},
      {"CumSum", "number[1+] int",
       [](Node &node) { return importScan(node, Combining::Add); }},
      {"CumProd", "number[1+] int",
       [](Node &node) { return importScan(node, Combining::Multiply); }},
      {"TopK", "number[1+] int?", importTopK},
  };
  return operators;
}

} // namespace qdq::importer
