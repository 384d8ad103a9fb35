//===- Formulas.cpp - Computations that several families share ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"

#include "Import/Build/Movement.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

namespace qdq::importer {

Term contract(const Nest &nest) {
  Term lhs = nest.inputs[0].tensor, rhs = nest.inputs[1].tensor;
  lhs.getBuilder().expectSameType(lhs, rhs);
  return reduce(nest, kSum, lhs.getWideType(), [](Terms e) {
    Term left = e[0].widen();
    return left * e[1].widen();
  });
}

static Factor getFactor(const Nest &nest, const NestInput &codes,
                        Term zeroPoint) {
  Factor factor{getSignedness(codes.tensor.getType()), codes.tensor.getValue(),
                nest.getMap(codes)};
  if (!zeroPoint)
    return factor;
  NestInput access = broadcastAccess(zeroPoint, nest.getResultShape());
  factor.zeroPoint = access.tensor.getValue();
  if (!access.indices.empty())
    factor.zeroPointMap = nest.getMap(access);
  return factor;
}

Term contractCodes(const Nest &nest, Term lhsZeroPoint, Term rhsZeroPoint) {
  Builder &builder = nest.inputs[0].tensor.getBuilder();
  Factor lhs = getFactor(nest, nest.inputs[0], lhsZeroPoint);
  Factor rhs = getFactor(nest, nest.inputs[1], rhsZeroPoint);
  Term zeros =
      builder.fill(nest.getResultShape(), builder.scalar(ElementType::I32, 0));
  if (llvm::is_contained(nest.bounds, 0))
    return zeros;
  return builder.define(
      ContractOp::create(builder, lhs, rhs, zeros.getValue(),
                         nest.getResultMap(builder.getContext())),
      ElementType::I32, zeros.getShape());
}

Nest getMatmulNest(Term a, Term b, bool transposeA, bool transposeB) {
  Builder &builder = a.getBuilder();
  Extent rows = a.getDim(transposeA ? -1 : -2);
  Extent depth = a.getDim(transposeA ? -2 : -1);
  Extent columns = b.getDim(transposeB ? -2 : -1);
  builder.expectEqual(depth, b.getDim(transposeB ? -1 : -2),
                      "cannot multiply matrices of shapes {0} and {1}",
                      formatList(a.getShape()), formatList(b.getShape()));

  Shape batch = broadcastShapes(builder, a.getShape().drop_back(2),
                                b.getShape().drop_back(2));
  int64_t m = batch.size(), n = m + 1, k = m + 2;
  auto access = [&](Term x, int64_t row, int64_t column, bool isTransposed) {
    NestInput result = broadcastAccess(x, batch, /*numOwnAxes=*/2);
    if (isTransposed)
      std::swap(row, column);
    result.indices.append(
        {builder.getAffineDimExpr(row), builder.getAffineDimExpr(column)});
    return result;
  };
  Nest nest{
      batch, {access(a, m, k, transposeA), access(b, k, n, transposeB)}, {k}};
  nest.bounds.append({rows, columns, depth});
  return nest;
}

Term multiplyByTransposed(Term a, Term b) {
  return contract(getMatmulNest(a, b, /*transposeA=*/false,
                                /*transposeB=*/true))
      .to(a.getType());
}

Term addBias(Term sums, Term bias) { return bias ? sums + bias.widen() : sums; }

Nest getReductionNest(Term x, ArrayRef<int64_t> axes) {
  return {Shape(x.getShape()), {broadcastAccess(x, x.getShape())}, Axes(axes)};
}

Term restoreAxes(Term reduced, ArrayRef<int64_t> axes) {
  ArrayRef<Extent> kept = reduced.getShape();
  Shape shape(kept.size() + axes.size());
  for (auto [axis, size] : llvm::enumerate(shape))
    size = llvm::is_contained(axes, int64_t(axis)) ? 1 : kept.consume_front();
  return reshape(reduced, shape);
}

Term reduceAxes(Term x, ArrayRef<int64_t> axes, Combiner combiner) {
  if (axes.empty())
    return x;
  return restoreAxes(reduce(getReductionNest(x, axes), combiner, x.getType(),
                            [](Terms e) { return e[0]; }),
                     axes);
}

Term sum(Term x, ArrayRef<int64_t> axes, Unary f) {
  auto addend = [&](Term e) { return f ? f(e.widen()) : e.widen(); };
  if (axes.empty())
    return map(x, addend);
  return restoreAxes(reduce(getReductionNest(x, axes), kSum, x.getWideType(),
                            [&](Terms e) { return addend(e[0]); }),
                     axes);
}

Term mean(Term x, ArrayRef<int64_t> axes, Unary f) {
  Extent count = 1;
  for (int64_t axis : axes)
    count *= x.getDim(axis);
  // Integer division by zero would trap.
  return sum(x, axes, f) / (x.isFloat() ? count : maximum(count, 1));
}

Term mapBelowMaximum(Term x, ArrayRef<int64_t> axes, Unary f) {
  return map(x, reduceAxes(x, axes, kMaximum), [&](Term e, Term greatest) {
    Term wide = e.widen();
    return f(wide - greatest.widen());
  });
}

Term softmax(Term x, ArrayRef<int64_t> axes) {
  Term weights = mapBelowMaximum(x, axes, exp);
  return map(weights, sum(weights, axes), [&](Term weight, Term total) {
    return (weight / total).to(x.getType());
  });
}

Term sigmoid(Term x) {
  return mapWide(x, [](Terms e) { return 1 / (1 + exp(-e[0])); });
}

Term square(Term x) {
  return map(x, [](Term e) { return e * e; });
}

} // namespace qdq::importer
