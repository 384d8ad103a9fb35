//===- Broadcast.cpp - Reshapes, and maps over broadcast tensors ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/QDQ/IR/Reshape.h"
#include "Import/Build/Builder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace qdq::importer {

/// If `value` is a constant, its contents with the type `target`; else null.
static TypedAttr reshapeConstant(Value value, RankedTensorType target) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant || !target.hasStaticShape())
    return {};
  if (auto dense = dyn_cast<DenseElementsAttr>(constant.getValue()))
    return dense.reshape(target);
  return DenseResourceElementsAttr::get(
      target,
      cast<DenseResourceElementsAttr>(constant.getValue()).getRawHandle());
}

/// Finds the steps from one shape to another, and requires each group of axes
/// to keep its number of elements. An error gives `shown` for the first shape.
static std::optional<ReshapeSteps> planReshape(Builder &builder,
                                               ArrayRef<Extent> from,
                                               ArrayRef<Extent> to,
                                               ArrayRef<Extent> shown) {
  auto expectSameCount = [&](ArrayRef<Extent> a, ArrayRef<Extent> b) {
    Extent left = multiplySizes(a), right = multiplySizes(b);
    return left == right ||
           builder.expectEqual(left, right, "cannot reshape {0} to {1}",
                               formatList(shown), formatList(to));
  };
  if ((from.empty() || to.empty()) && !expectSameCount(from, to))
    return std::nullopt;
  ReshapeSteps steps(from, to);
  for (auto [a, b] : llvm::zip_equal(steps.collapsed, steps.expanded))
    if (!expectSameCount(from.slice(a.front(), a.size()),
                         to.slice(b.front(), b.size())))
      return std::nullopt;
  return steps;
}

Term reshape(Term x, ArrayRef<Extent> shape) {
  Builder &builder = x.getBuilder();
  if (x.getShape() == shape)
    return x;
  Extent count = x.getNumElements(), wanted = multiplySizes(shape);
  if ((count.isNumber() && wanted.isNumber()) || count == 0 || wanted == 0)
    builder.expectEqual(count, wanted, "cannot reshape {0} to {1}",
                        formatList(x.getShape()), formatList(shape));
  if (!builder.expectValid(x.getType(), shape) || builder.hasFailed() ||
      count == 0 || wanted == 0)
    return builder.empty(x.getType(), shape);

  Value source = x.getValue();
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                         tensor::CastOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (TypedAttr constant =
          reshapeConstant(source, builder.getTensorType(x.getType(), shape)))
    return {builder, arith::ConstantOp::create(builder, constant), x.getType()};
  std::optional<ReshapeSteps> steps =
      planReshape(builder, builder.getShape(source), shape, x.getShape());
  if (!steps)
    return builder.empty(x.getType(), shape);
  Value result = createReshape(builder, builder.getLoc(), source, *steps,
                               builder.getIndices(shape));
  return builder.define(result, x.getType(), shape);
}

/// Of two sizes that are required to be equal, the one to go on with.
static const Extent &getSimpler(const Extent &a, const Extent &b) {
  if (a.isNumber() || b.isNumber())
    return a.isNumber() ? a : b;
  return b.str().size() < a.str().size() ? b : a;
}

/// Refuses to guess that `size` does not stretch to `other`, if a foreign node
/// decides it.
static void expectNoGuess(Builder &builder, const Extent &size,
                          const Extent &other) {
  size.forEachSymbol([&](const Extent::Factor &symbol) {
    builder.expect(!builder.symbols.getOrigin(symbol.name).isForeign ||
                       builder.symbols.simplify(size - other) == 0,
                   "only the run shows whether an input is broadcast");
  });
}

/// Whether data may make `size` a 1 that has to stretch to `other`. That is not
/// so of `min(n, 512)` and `n`, since they are 1 together.
static bool mayStretch(Builder &builder, const Extent &size,
                       const Extent &other) {
  if (builder.hasFailed() || size == other ||
      !(builder.symbols.dependsOnData(size) ||
        builder.symbols.dependsOnData(other)))
    return false;
  SizeFacts supposed;
  size.forEachSymbol([&](const Extent::Factor &symbol) {
    Extent own = supposed.getSymbol(symbol.name);
    (void)supposed.requireAtMost(symbol.min, own, "");
    (void)supposed.requireAtMost(own, symbol.max, "");
  });
  return supposed.requireEqual(size, 1, "") && supposed.simplify(other) != 1;
}

/// Requires one of `pairs` to be equal. The formula for that would help nobody,
/// so the error is only `reason`.
static void expectAnyEqual(Builder &builder,
                           ArrayRef<std::pair<Extent, Extent>> pairs,
                           const Twine &reason) {
  std::optional<Extent> least;
  for (const auto &[a, b] : pairs) {
    Extent distance = maximum(a - b, b - a);
    least = least ? minimum(*least, distance) : distance;
  }
  builder.expect(builder.symbols.require(
                     Symbols::Relation::AtMost, *least, 0,
                     [&] { return builder.place + ": " + reason.str(); }),
                 "{0}", reason.str());
}

/// The size that `x` and `y` broadcast to, if either may be the 1. It is the
/// greatest of all that they come from, unless one of those is 0.
static Extent joinSizes(Builder &builder, const Extent &x, const Extent &y) {
  Shape parts;
  for (const Extent &size : {x, y}) {
    Shape own = {size};
    for (const auto &[joined, sources] : builder.broadcasts)
      if (builder.symbols.simplify(joined) == size)
        own = sources;
    for (const Extent &part : own)
      parts.push_back(builder.symbols.simplify(part));
  }
  llvm::sort(parts, Extent::Order());
  parts.erase(llvm::unique(parts), parts.end());
  Extent greatest = 0, isFilled = 1;
  for (const Extent &part : parts) {
    greatest = maximum(greatest, part);
    isFilled = minimum(isFilled, part);
  }
  return builder.broadcasts.emplace_back(greatest * isFilled, parts).first;
}

/// Repeats the element along `axis`, in the runs where there is only one.
static Term stretch(Term x, int64_t axis, const Extent &wanted) {
  Builder &builder = x.getBuilder();
  Shape shape(x.getShape());
  Extent size = std::exchange(shape[axis], wanted);
  expectAnyEqual(builder, {{size, 1}, {size, wanted}},
                 "shape " + formatList(x.getShape()) +
                     " does not broadcast to " + formatList(shape));
  Value last = builder.sizes.getInteger(size - 1);
  return builder.generate({shape}, [&](Terms) -> Term {
    SmallVector<Value> position;
    for (int64_t loop : llvm::seq(x.getRank())) {
      Value index = builder.index(loop).getValue();
      if (loop == axis)
        index = arith::MinSIOp::create(builder, index, last);
      position.push_back(
          arith::IndexCastOp::create(builder, builder.getIndexType(), index));
    }
    return {builder, tensor::ExtractOp::create(builder, x.getValue(), position),
            x.getType()};
  });
}

Shape broadcastShapes(Builder &builder, ArrayRef<Extent> a,
                      ArrayRef<Extent> b) {
  Shape result(a.size() < b.size() ? b : a);
  for (auto [size, x, y] :
       llvm::zip(llvm::reverse(result), llvm::reverse(a), llvm::reverse(b))) {
    size = x == 1 ? y : x;
    if (x == y || x == 1 || y == 1)
      continue;
    expectNoGuess(builder, x, y);
    expectNoGuess(builder, y, x);
    auto expectEqual = [&](const Extent &lhs, const Extent &rhs) {
      builder.expectEqual(lhs, rhs, "shapes {0} and {1} do not broadcast",
                          formatList(a), formatList(b));
    };
    // The last row of `n`, of size min(n, 1), is meant to stretch.
    auto isUnitOrEmpty = [](const Extent &extent) {
      return !extent.isNumber() && isAtMost(extent, 1);
    };
    bool xStretches = mayStretch(builder, x, y),
         yStretches = mayStretch(builder, y, x);
    if (xStretches || yStretches) {
      expectAnyEqual(builder, {{x, y}, {x, 1}, {y, 1}},
                     "shapes " + formatList(a) + " and " + formatList(b) +
                         " do not broadcast");
      size = !xStretches ? x : !yStretches ? y : joinSizes(builder, x, y);
    } else if (isUnitOrEmpty(x) != isUnitOrEmpty(y)) {
      expectEqual(isUnitOrEmpty(x) ? x : y, 1);
      size = isUnitOrEmpty(x) ? y : x;
    } else {
      expectEqual(x, y);
      size = getSimpler(x, y);
    }
    size = builder.symbols.simplify(size);
  }
  return result;
}

NestInput broadcastAccess(Term x, ArrayRef<Extent> shape, int64_t numOwnAxes) {
  Builder &builder = x.getBuilder();
  ArrayRef<Extent> source = x.getShape().drop_back(numOwnAxes);
  if (source == shape)
    return {x, builder.loops(shape.size())};

  int64_t firstLoop = int64_t(shape.size()) - int64_t(source.size());
  for (auto [axis, size] : llvm::enumerate(source))
    if (int64_t loop = firstLoop + axis;
        loop >= 0 && size != 1 && mayStretch(builder, size, shape[loop]))
      x = stretch(x, axis, shape[loop]);
  source = x.getShape().drop_back(numOwnAxes);

  // Broadcast axes are dropped, so that the map is a projected permutation.
  Shape kept;
  Indices indices;
  bool isSingle = multiplySizes(source) == 1;
  for (auto [axis, size] : llvm::enumerate(source)) {
    int64_t loop = firstLoop + axis;
    Extent wanted = loop >= 0 ? shape[loop] : 1;
    expectNoGuess(builder, size, wanted);
    if (size != 1 && size != wanted &&
        !builder.expectEqual(size, wanted,
                             "shape {0} does not broadcast to {1}",
                             formatList(source), formatList(shape)))
      continue;
    if (!isSingle && loop >= 0 && (size != 1 || wanted == 1)) {
      kept.push_back(size);
      indices.push_back(builder.getAffineDimExpr(loop));
    }
  }
  llvm::append_range(kept, x.getShape().take_back(numOwnAxes));
  return {reshape(x, kept), indices};
}

Term map(Terms operands, Body body) {
  auto tensors =
      llvm::make_filter_range(operands, std::mem_fn(&Term::isTensor));
  if (tensors.empty())
    return body(operands);

  Builder &builder = operands.front().getBuilder();
  Nest nest;
  for (Term tensor : tensors)
    nest.bounds = broadcastShapes(builder, nest.bounds, tensor.getShape());
  for (Term tensor : tensors)
    nest.inputs.push_back(broadcastAccess(tensor, nest.bounds));
  return builder.generate(nest, [&](Terms elements) {
    return body(llvm::map_to_vector(operands, [&](Term operand) {
      return operand.isTensor() ? elements.consume_front() : operand;
    }));
  });
}

Term map(Term x, function_ref<Term(Term)> body) {
  return map(Terms(x), Body([&](Terms e) { return body(e[0]); }));
}

Term map(Term x, Term y, function_ref<Term(Term, Term)> body) {
  return map({x, y}, [&](Terms e) { return body(e[0], e[1]); });
}

} // namespace qdq::importer
