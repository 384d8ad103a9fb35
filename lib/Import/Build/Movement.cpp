//===- Movement.cpp - Moves elements without changing them ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Movement.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace qdq::importer {

static Term copyElement(Terms elements) { return elements.front(); }

static RankedTensorType withShape(Term x, ArrayRef<int64_t> shape) {
  return cast<RankedTensorType>(x.getValue().getType()).clone(shape);
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// `shape`, with `count` sizes from `axis` on replaced by `sizes`.
static Shape replaceSizes(ArrayRef<int64_t> shape, int64_t axis, int64_t count,
                          ArrayRef<int64_t> sizes) {
  Shape result(shape.take_front(axis));
  llvm::append_range(result, sizes);
  llvm::append_range(result, shape.drop_front(axis + count));
  return result;
}

Term reshapeAxes(Term x, int64_t axis, int64_t count, ArrayRef<int64_t> sizes) {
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
      {applyPermutation(x.getShape(), permutation), {{x, indices}}},
      copyElement);
}

Term moveAxis(Term x, int64_t from, int64_t to) {
  return transpose(x, computePermutationVector(x.getRank(), from, to));
}

Term broadcastTo(Term x, ArrayRef<int64_t> shape) {
  NestInput access = broadcastAccess(x, shape);
  if (multiplySizes(shape) == x.getNumElements())
    return reshape(x, shape);
  return x.getBuilder().generate({Shape(shape), {access}}, copyElement);
}

Term repeat(Term x, int64_t axis, int64_t count) {
  Term column = reshapeAxes(x, axis + 1, 0, 1);
  Term copies =
      broadcastTo(column, replaceSizes(column.getShape(), axis + 1, 1, count));
  return reshapeAxes(copies, axis, 2, multiplySizes({x.getDim(axis), count}));
}

//===----------------------------------------------------------------------===//
// Slices, pads and concatenations
//===----------------------------------------------------------------------===//

Term slice(Term x, ArrayRef<int64_t> starts, ArrayRef<int64_t> sizes,
           ArrayRef<int64_t> steps) {
  Builder &builder = x.getBuilder();
  if (!builder.expectValid(x.getType(), sizes) || llvm::is_contained(sizes, 0))
    return builder.empty(x.getType(), sizes);

  // `tensor.extract_slice` cannot run backward.
  if (llvm::any_of(steps, [](int64_t step) { return step < 0; })) {
    Indices indices = builder.loops(x.getRank());
    for (auto [index, start, step] : llvm::zip_equal(indices, starts, steps))
      index = index * step + start;
    return builder.generate({Shape(sizes), {{x, indices}}}, copyElement);
  }
  if (sizes == x.getShape())
    return x;
  return {builder,
          tensor::ExtractSliceOp::create(
              builder, withShape(x, sizes), x.getValue(), ValueRange(),
              ValueRange(), ValueRange(), starts, sizes, steps),
          x.getType()};
}

Term sliceAxis(Term x, int64_t axis, int64_t start, int64_t size,
               int64_t step) {
  Shape starts(x.getRank(), 0), sizes(x.getShape()), steps(x.getRank(), 1);
  starts[axis] = start;
  sizes[axis] = size;
  steps[axis] = step;
  return slice(x, starts, sizes, steps);
}

Term pad(Term x, ArrayRef<int64_t> low, ArrayRef<int64_t> high, Term element) {
  Builder &builder = x.getBuilder();
  builder.expectSameType(x, element);
  int64_t rank = x.getRank();
  Shape shape(x.getShape()), before(rank, 0), after(rank, 0);
  Shape starts(rank, 0), sizes = shape;
  for (auto [axis, first, last] :
       llvm::zip_equal(getAxisRange(rank - low.size(), rank), low, high)) {
    shape[axis] += first + last;
    before[axis] = std::max<int64_t>(first, 0);
    after[axis] = std::max<int64_t>(last, 0);
    starts[axis] = before[axis] - first;
    sizes[axis] = shape[axis] - before[axis] - after[axis];
  }
  if (!builder.expectValid(x.getType(), shape) ||
      llvm::any_of(sizes, [](int64_t size) { return size <= 0; }))
    return builder.fill(shape, element);

  x = slice(x, starts, sizes, Shape(rank, 1));
  if (sizes == shape)
    return x;
  return {builder,
          tensor::PadOp::create(
              builder, withShape(x, shape), x.getValue(),
              getAsIndexOpFoldResult(builder.getContext(), before),
              getAsIndexOpFoldResult(builder.getContext(), after),
              element.getValue()),
          x.getType()};
}

Term concat(Terms parts, int64_t axis) {
  Term first = parts.front();
  Builder &builder = first.getBuilder();
  Shape shape(first.getShape());
  int64_t total = 0;
  SmallVector<Value> values;
  for (Term part : parts) {
    if (part.getRank() == first.getRank())
      shape[axis] = part.getDim(axis);
    if (!builder.expectSameType(first, part) ||
        !builder.expectShape(part, shape, "a concatenated tensor"))
      return first;
    total = std::min(total + shape[axis], int64_t(1) << 60);
    if (part.getNumElements() != 0)
      values.push_back(part.getValue());
  }
  shape[axis] = total;
  if (values.empty() || !builder.expectValid(first.getType(), shape))
    return builder.empty(first.getType(), shape);
  if (values.size() == 1)
    return {builder, values.front(), first.getType()};
  return {
      builder,
      tensor::ConcatOp::create(builder, withShape(first, shape), axis, values),
      first.getType()};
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
  if (!tensor.getBuilder().expect(tensor.getNumElements() == 1,
                                  "expected a single element, but got {0}",
                                  tensor.getSpec().str()))
    return tensor.literal(1);
  return extract(reshape(tensor, {}), {});
}

Term normalizeIndex(Term index, int64_t size) {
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
