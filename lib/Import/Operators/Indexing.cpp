//===- Indexing.cpp - Concatenations, gathers and scatters ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Irregular.h"
#include "Import/Checks.h"
#include "Import/Limits.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Concatenations and triangles
//===----------------------------------------------------------------------===//

static Outputs importConcat(Node &node) {
  return concat(node.getInputs(), node.getAxis(node[0].getRank()));
}

static Outputs importTrilu(Node &node) {
  bool isUpper = node.getFlag("upper", true);
  Term diagonal = node[1] ? getOnlyElement(node[1]).to(ElementType::I64)
                          : node.builder.scalar(ElementType::I64, 0);
  return map(node[0], [&](Term element) {
    SmallVector<Term> position = node.builder.indices(2, node[0].getRank() - 2);
    Term offset = position[1] - position[0];
    return select(isUpper ? offset >= diagonal : offset <= diagonal, element,
                  0);
  });
}

//===----------------------------------------------------------------------===//
// Gathers
//===----------------------------------------------------------------------===//

static Outputs importGather(Node &node) {
  Term x = node[0], indices = node[1];
  int64_t axis = node.getAxis(x.getRank(), 0);
  Extent size = x.getDim(axis);
  requireIndices(node, indices, size);
  std::optional<Tensor> known;
  if (indices.getNumElements() == 1)
    known = node.values.tryEvaluate(indices);
  if (!known)
    return gather(x, axis, indices);
  int64_t index = known->getInteger(0);
  Term row = sliceAxis(x, axis, index < 0 ? size + index : index, 1);
  return reshapeAxes(row, axis, 1, indices.getShape());
}

/// Checks the indices of GatherElements or ScatterElements along `axis`.
static bool expectElementIndices(Node &node, int64_t axis) {
  Term x = node[0], indices = node[1];
  const char *misfit = "indices of shape {0} do not fit data of shape {1}";
  std::string given = formatList(indices.getShape()),
              data = formatList(x.getShape());
  requireIndices(node, indices, x.getDim(axis));
  return node.expect(indices.getRank() == x.getRank(), misfit, given, data) &&
         llvm::all_of(llvm::seq(x.getRank()), [&](int64_t other) {
           return other == axis || node.builder.expectAtMost(
                                       indices.getDim(other), x.getDim(other),
                                       misfit, given, data);
         });
}

static Outputs importGatherElements(Node &node) {
  int64_t axis = node.getAxis(node[0].getRank(), 0);
  if (!expectElementIndices(node, axis))
    return {};
  return gatherElements(node[0], axis, node[1]);
}

/// The coordinates in the last axis of `indices`, one tensor each, for the axes
/// of `x` from `firstAxis` on.
static SmallVector<Term> splitCoordinates(Node &node, Term x, Term indices,
                                          int64_t firstAxis) {
  SmallVector<Term> coordinates;
  int64_t last = indices.getRank() - 1;
  int64_t count = node.builder.expectNumber(indices.getDim(last),
                                            "the number of coordinates");
  if (!node.expect(firstAxis + count <= x.getRank(),
                   "expected at most {0} coordinates, but got {1}",
                   x.getRank() - firstAxis, count))
    return {};
  for (int64_t i : llvm::seq(count)) {
    coordinates.push_back(
        reshapeAxes(sliceAxis(indices, last, i, 1), last, 1, {}));
    requireIndices(node, coordinates.back(), x.getDim(firstAxis + i));
  }
  return coordinates;
}

static Outputs importGatherND(Node &node) {
  Term x = node[0], indices = node[1];
  int64_t batch = node.getInt("batch_dims", 0), outer = indices.getRank() - 1;
  const char *misfit = "expected data and indices to share {0} batch axes";
  if (!node.expect(0 <= batch && batch <= std::min(outer, x.getRank()), misfit,
                   batch) ||
      !node.builder.expectEqualShapes(x.getShape().take_front(batch),
                                      indices.getShape().take_front(batch),
                                      misfit, batch))
    return {};
  Nest nest{Shape(indices.getShape().drop_back())};
  for (Term coordinate : splitCoordinates(node, x, indices, batch))
    nest.inputs.push_back({coordinate, node.builder.loops(outer)});
  ArrayRef<Extent> inner = x.getShape().drop_front(batch + nest.inputs.size());
  llvm::append_range(nest.bounds, inner);
  return node.builder.generate(nest, [&](Terms e) {
    SmallVector<Term> position = node.builder.indices(batch);
    for (Term index : e)
      position.push_back(normalizeIndex(index, x.getDim(position.size())));
    position.append(node.builder.indices(inner.size(), outer));
    return extract(x, position);
  });
}

static Extent getDepth(Node &node) {
  Extent depth = node.getExtent(1, "the depth");
  return !depth.isNumber() ||
                 node.expect(isAtMost(1, depth) &&
                                 isAtMost(depth, kMaxStatedSize),
                             "expected a depth from 1 to {0}, but got {1}",
                             kMaxStatedSize, depth)
             ? depth
             : 1;
}

static Outputs importOneHot(Node &node) {
  Term indices = node[0], values = node[2];
  int64_t axis = node.getAxis(indices.getRank() + 1, -1);
  Extent depth = getDepth(node);
  if (!node.builder.expectShape(values, {2}, "the values"))
    return {};
  Term off = getOnlyElement(sliceAxis(values, 0, 0, 1));
  Term on = getOnlyElement(sliceAxis(values, 0, 1, 1));
  Term column = reshapeAxes(indices, axis, 0, {1});
  Shape shape(column.getShape());
  shape[axis] = depth;
  return node.builder.generate(
      {shape, {broadcastAccess(column, shape)}}, [&](Terms e) {
        Term index = e[0].to(ElementType::I64);
        index = select(index < 0, index + depth, index);
        return select(index == node.builder.index(axis), on, off);
      });
}

//===----------------------------------------------------------------------===//
// Scatters
//===----------------------------------------------------------------------===//

static Combining getReduction(Node &node) {
  return llvm::StringSwitch<Combining>(
             node.getChoice("reduction", {"none", "add", "mul", "max", "min"}))
      .Case("add", Combining::Add)
      .Case("mul", Combining::Multiply)
      .Case("max", Combining::Maximum)
      .Case("min", Combining::Minimum)
      .Default(Combining::Replace);
}

/// Scatters into `x` as if its first `depth` axes were one. `places` has a
/// position in that for each slice of `updates`.
static Term scatterSlices(Node &node, int64_t depth, Term places) {
  Term x = node[0];
  Extent count = places.getNumElements();
  Term y = scatterRows(
      reshapeAxes(x, 0, depth, multiplySizes(x.getShape().take_front(depth))),
      0, reshape(places, count),
      reshapeAxes(node[2], 0, places.getRank(), count), getReduction(node));
  return reshape(y, x.getShape());
}

static Outputs importScatterElements(Node &node) {
  Term x = node[0], indices = node[1], updates = node[2];
  int64_t rank = x.getRank(), axis = node.getAxis(rank, 0);
  if (!expectElementIndices(node, axis) ||
      !node.builder.expectShape(updates, indices.getShape(), "the updates"))
    return {};
  indices = map(indices, [&](Term index) {
    index = index.to(ElementType::I64);
    return select(index < 0, index + x.getDim(axis), index);
  });
  if (llvm::all_of(llvm::seq(rank), [&](int64_t other) {
        return other == axis || indices.getDim(other) == x.getDim(other);
      }))
    return scatterElements(x, axis, indices, updates, getReduction(node));

  // The indices may reach only a corner of the other axes.
  return scatterSlices(node, rank, map(indices, [&](Term index) {
                         Term place = index.literal(0);
                         for (int64_t other : llvm::seq(rank))
                           place = place * x.getDim(other) +
                                   (other == axis ? index
                                                  : node.builder.index(other));
                         return place;
                       }));
}

static Outputs importScatterND(Node &node) {
  Term x = node[0], indices = node[1];
  Nest nest{Shape(indices.getShape().drop_back())};
  for (Term coordinate : splitCoordinates(node, x, indices, 0))
    nest.inputs.push_back({coordinate, node.builder.loops(nest.bounds.size())});
  int64_t depth = nest.inputs.size();
  Shape shape = nest.bounds;
  llvm::append_range(shape, x.getShape().drop_front(depth));
  if (!node.builder.expectShape(node[2], shape, "the updates"))
    return {};
  return scatterSlices(node, depth, node.builder.generate(nest, [&](Terms e) {
    Term place = node.builder.scalar(ElementType::I64, 0);
    for (auto [axis, index] : llvm::enumerate(e))
      place = place * x.getDim(axis) + normalizeIndex(index, x.getDim(axis));
    return place;
  }));
}

/// y[b, ..., i, ...] = update[b, ..., i - start[b], ...] where that exists, and
/// otherwise cache[b, ..., i, ...]
static Outputs importTensorScatter(Node &node) {
  Builder &builder = node.builder;
  Term cache = node[0], update = node[1], starts = node[2];
  int64_t rank = cache.getRank(), axis = node.getAxis(rank, -2);
  bool wraps = node.getChoice("mode", {"linear", "circular"}) == "circular";
  if (!node.expect(axis > 0, "expected an axis after the batch") ||
      !node.expect(update.getRank() == rank,
                   "expected an update of rank {0}, but got {1}", rank,
                   update.getRank()))
    return {};
  Extent capacity = cache.getDim(axis), count = update.getDim(axis);
  Shape shape(cache.getShape());
  shape[axis] = count;
  if (!builder.expectSameType(cache, update) ||
      !builder.expectShape(update, shape, "the update") ||
      !builder.expectAtMost(count, capacity,
                            "an update of {0} does not fit a cache of {1}",
                            count, capacity) ||
      (starts &&
       !builder.expectShape(starts, cache.getDim(0), "write_indices")))
    return {};
  if (count == 0)
    return cache;
  if (!starts)
    starts = builder.splat(ElementType::I64, cache.getDim(0), 0);
  else if (wraps)
    requireRange(node, starts, 0, INT32_MAX, "write_indices", "32 bits");
  else
    requireRange(node, starts, 0, capacity - count, "write_indices",
                 "the cache");
  return updateCache(cache, update, starts.to(ElementType::I64), axis,
                     wraps ? Tail::Wrapped : Tail::Kept);
}

ArrayRef<Operator> getIndexingOperators() {
  static constexpr Operator operators[] = {
      {"Concat", "any[1+]*", importConcat},
      {"Trilu", "any[2+] int?", importTrilu},
      {"Gather", "any[1+] int", importGather},
      {"GatherElements", "any[1+] int", importGatherElements},
      {"GatherND", "any[1+] int[1+]", importGatherND},
      {"OneHot", "number number any", importOneHot},
      {"Scatter", "ordered[1+] int ordered", importScatterElements},
      {"ScatterElements", "ordered[1+] int ordered", importScatterElements},
      {"ScatterND", "ordered[1+] int[1+] ordered", importScatterND},
      {"TensorScatter", "any[2+] any[2+] int?", importTensorScatter},
  };
  return operators;
}

} // namespace qdq::importer
