//===- Movement.cpp - Moves elements without changing them ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Movement.h"

#include "QDQ/Dialect/QDQ/QDQ.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace qdq::importer {

static Term copyElement(Terms elements) { return elements.front(); }

static RankedTensorType withShape(Term x, ArrayRef<Extent> shape) {
  return x.getBuilder().getTensorType(x.getType(), shape);
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// `shape`, with `count` sizes from `axis` on replaced by `sizes`.
static Shape replaceSizes(ArrayRef<Extent> shape, int64_t axis, int64_t count,
                          ArrayRef<Extent> sizes) {
  Shape result(shape.take_front(axis));
  llvm::append_range(result, sizes);
  llvm::append_range(result, shape.drop_front(axis + count));
  return result;
}

Term reshapeAxes(Term x, int64_t axis, int64_t count, ArrayRef<Extent> sizes) {
  return reshape(x, replaceSizes(x.getShape(), axis, count, sizes));
}

Term alignWith(Term x, int64_t axis, int64_t rank) {
  Shape units(std::max<int64_t>(rank - axis - x.getRank(), 0), 1);
  return reshapeAxes(x, x.getRank(), 0, units);
}

//===----------------------------------------------------------------------===//
// Transposes and broadcasts
//===----------------------------------------------------------------------===//

Term transpose(Term x, ArrayRef<int64_t> permutation) {
  if (isIdentityPermutation(permutation))
    return x;
  Builder &builder = x.getBuilder();
  Indices indices = applyPermutation(builder.loops(x.getRank()),
                                     invertPermutationVector(permutation));
  return builder.generate(
      {Shape(applyPermutation(x.getShape(), permutation)), {{x, indices}}},
      copyElement);
}

Term moveAxis(Term x, int64_t from, int64_t to) {
  return transpose(x, computePermutationVector(x.getRank(), from, to));
}

Term broadcastTo(Term x, ArrayRef<Extent> shape) {
  NestInput access = broadcastAccess(x, shape);
  if (multiplySizes(shape) == access.tensor.getNumElements())
    return reshape(access.tensor, shape);
  return x.getBuilder().generate({Shape(shape), {access}}, copyElement);
}

Term repeat(Term x, int64_t axis, const Extent &count) {
  Term column = reshapeAxes(x, axis + 1, 0, {1});
  Term copies =
      broadcastTo(column, replaceSizes(column.getShape(), axis + 1, 1, count));
  return reshapeAxes(copies, axis, 2, multiplySizes({x.getDim(axis), count}));
}

//===----------------------------------------------------------------------===//
// Slices, pads and concatenations
//===----------------------------------------------------------------------===//

/// A slice with a negative step, which `tensor.extract_slice` cannot take.
static Term sliceBackward(Term x, ArrayRef<Extent> starts,
                          ArrayRef<Extent> sizes, ArrayRef<int64_t> steps) {
  Builder &builder = x.getBuilder();
  // A map has no symbols, and an axis that a bare loop indexes is read whole.
  bool fitsMap = true;
  Indices indices = builder.loops(x.getRank());
  for (auto [axis, start, step] : llvm::enumerate(starts, steps)) {
    fitsMap &= start.isNumber() &&
               (start != 0 || step != 1 || sizes[axis] == x.getDim(axis));
    indices[axis] = indices[axis] * step + start.getOffset();
  }
  if (fitsMap)
    return builder.generate({Shape(sizes), {{x, indices}}}, copyElement);
  return builder.generate({Shape(sizes)}, [&](Terms) {
    SmallVector<Term> position = builder.indices(x.getRank());
    for (auto [index, start, step] : llvm::zip_equal(position, starts, steps))
      if (step != 1 || start != 0)
        index = index * step + start;
    return extract(x, position);
  });
}

Term slice(Term x, ArrayRef<Extent> starts, ArrayRef<Extent> sizes,
           ArrayRef<int64_t> steps) {
  Builder &builder = x.getBuilder();
  // A slice that starts at the end is empty, whatever its symbols say.
  auto isPastEnd = [](const auto &axis) {
    auto [start, size] = axis;
    return size.isNumber() && isAtMost(size, start);
  };
  if (!builder.expectValid(x.getType(), sizes) ||
      llvm::is_contained(sizes, 0) ||
      llvm::any_of(llvm::zip_equal(starts, x.getShape()), isPastEnd))
    return builder.empty(x.getType(), sizes);

  if (llvm::any_of(steps, [](int64_t step) { return step < 0; }))
    return sliceBackward(x, starts, sizes, steps);
  if (sizes == x.getShape())
    return x;
  Value result = tensor::ExtractSliceOp::create(
      builder, withShape(x, sizes), x.getValue(), builder.getIndices(starts),
      builder.getIndices(sizes),
      getAsIndexOpFoldResult(builder.getContext(), steps));
  return builder.define(result, x.getType(), sizes);
}

Term sliceAxis(Term x, int64_t axis, const Extent &start, const Extent &size,
               int64_t step) {
  Shape starts(x.getRank(), 0), sizes(x.getShape());
  Numbers steps(x.getRank(), 1);
  starts[axis] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return slice(x, starts, sizes, steps);
}

Term pad(Term x, ArrayRef<Extent> low, ArrayRef<Extent> high, Term element) {
  Builder &builder = x.getBuilder();
  builder.expectSameType(x, element);
  int64_t rank = x.getRank();
  Shape shape(x.getShape()), before(rank, 0), after(rank, 0);
  Shape starts(rank, 0), sizes = shape;
  for (auto [axis, first, last] :
       llvm::zip_equal(getAxisRange(rank - low.size(), rank), low, high)) {
    shape[axis] += first + last;
    before[axis] = maximum(first, 0);
    after[axis] = maximum(last, 0);
    starts[axis] = before[axis] - first;
    sizes[axis] = shape[axis] - before[axis] - after[axis];
  }
  if (!builder.expectValid(x.getType(), shape) ||
      llvm::any_of(sizes, [](const Extent &size) { return isAtMost(size, 0); }))
    return builder.fill(shape, element);

  x = slice(x, starts, sizes, Numbers(rank, 1));
  if (sizes == shape)
    return x;
  Value result = tensor::PadOp::create(
      builder, withShape(x, shape), x.getValue(), builder.getIndices(before),
      builder.getIndices(after), element.getValue());
  return builder.define(result, x.getType(), shape);
}

Term concat(Terms parts, int64_t axis) {
  Term first = parts.front();
  Builder &builder = first.getBuilder();
  Shape shape(first.getShape());
  Extent total = 0;
  SmallVector<Value> values;
  for (Term part : parts) {
    if (part.getRank() == first.getRank())
      shape[axis] = part.getDim(axis);
    if (!builder.expectSameType(first, part) ||
        !builder.expectShape(part, shape, "a concatenated tensor"))
      return first;
    total += shape[axis];
    if (total.isNumber())
      total = minimum(total, int64_t(1) << 60);
    if (part.getNumElements() != 0)
      values.push_back(part.getValue());
  }
  shape[axis] = total;
  if (values.empty() || !builder.expectValid(first.getType(), shape))
    return builder.empty(first.getType(), shape);
  if (values.size() == 1)
    return {builder, values.front(), first.getType()};
  return builder.define(
      tensor::ConcatOp::create(builder, withShape(first, shape), axis, values),
      first.getType(), shape);
}

Term updateCache(Term cache, Term rows, Term starts, int64_t axis, Tail tail) {
  Builder &builder = cache.getBuilder();
  if (builder.hasFailed() || cache.getNumElements() == 0)
    return cache;
  Value result = UpdateCacheOp::create(
      builder, cache.getValue().getType(), cache.getValue(), rows.getValue(),
      starts.getValue(), axis, tail == Tail::Wrapped, tail == Tail::Cleared);
  return builder.define(result, cache.getType(), cache.getShape());
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

Term extract(Term tensor, Terms indices) {
  Builder &builder = tensor.getBuilder();
  SmallVector<Value> positions;
  for (Term index : indices)
    positions.push_back(builder.createOrFold<arith::IndexCastOp>(
        builder.getIndexType(), index.getValue()));
  return {builder,
          builder.createOrFold<tensor::ExtractOp>(tensor.getValue(), positions),
          tensor.getType()};
}

Term getOnlyElement(Term tensor) {
  std::optional<TensorSpec> spec = tensor.getSpec();
  if (!tensor.getBuilder().expectEqual(
          tensor.getNumElements(), 1, "expected a single element, but got {0}",
          spec ? spec->str() : formatList(tensor.getShape())))
    return tensor.literal(1);
  return extract(reshape(tensor, {}), {});
}

Term normalizeIndex(Term index, const Extent &size) {
  index = index.to(ElementType::I64);
  return clamp(select(index < 0, index + size, index), 0, size - 1);
}

Term gather(Term x, int64_t axis, Term indices) {
  Builder &builder = x.getBuilder();
  Shape shape = replaceSizes(x.getShape(), axis, 1, indices.getShape());
  NestInput index = {indices, builder.loops(indices.getRank(), axis)};
  return builder.generate({shape, {index}}, [&](Terms e) {
    SmallVector<Term> position = builder.indices(axis);
    position.push_back(normalizeIndex(e[0], x.getDim(axis)));
    position.append(
        builder.indices(x.getRank() - axis - 1, axis + indices.getRank()));
    return extract(x, position);
  });
}

Term gatherElements(Term x, int64_t axis, Term indices) {
  return map(indices, [&](Term index) {
    SmallVector<Term> position = x.getBuilder().indices(x.getRank());
    position[axis] = normalizeIndex(index, x.getDim(axis));
    return extract(x, position);
  });
}

} // namespace qdq::importer
