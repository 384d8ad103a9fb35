//===- Indexing.cpp - Concatenations, gathers and scatters ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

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

/// Computes a scatter as a reduction, since each element of a result has one
/// writer. For a vector that is added to, with k along `axis` of `updates`:
///
///   y[i] = x[i] + sum over k of (indices[k] == i ? updates[k] : 0)
///
/// `isHit` is the comparison, and takes an element of each of `indices`. In the
/// nest, k is the loop after those of `x`.
static Term scatter(Node &node, NestInput updates, ArrayRef<NestInput> indices,
                    int64_t axis, Body isHit) {
  Term x = node[0];
  Builder &builder = node.builder;
  StringRef reduction =
      node.getChoice("reduction", {"none", "add", "mul", "max", "min"});
  int64_t rank = x.getRank();
  if (updates.tensor.getNumElements() == 0)
    return x;
  Nest nest{Shape(x.getShape()), SmallVector<NestInput>(indices), {rank}};
  nest.bounds.push_back(updates.tensor.getDim(axis));

  if (reduction == "none") {
    Term last = reduce(nest, kMaximum, ElementType::I64, [&](Terms e) {
      return select(isHit(e), builder.index(rank), -1);
    });
    // The read below happens even where nothing is found.
    if (!isAtMost(1, updates.tensor.getDim(axis))) {
      Shape low(updates.tensor.getRank(), 0), high = low;
      high[axis] = 1;
      updates.tensor = pad(updates.tensor, low, high, x.literal(0));
    }
    return map(x, last, [&](Term old, Term found) {
      auto position = llvm::map_to_vector(updates.indices, [&](auto index) {
        int64_t loop = llvm::cast<mlir::AffineDimExpr>(index).getPosition();
        return loop == rank ? maximum(found, 0) : builder.index(loop);
      });
      return select(found < 0, old, extract(updates.tensor, position));
    });
  }
  Combiner combiner = llvm::StringSwitch<Combiner>(reduction)
                          .Case("add", kSum)
                          .Case("mul", kProduct)
                          .Case("max", kMaximum)
                          .Default(kMinimum);
  nest.inputs.push_back(updates);
  Term combined = reduce(nest, combiner, x.getType(), [&](Terms e) {
    return select(isHit(e.drop_back()), e.back(), combiner.identity);
  });
  return combiner.combine(x, combined);
}

static Outputs importScatterElements(Node &node) {
  Term x = node[0], indices = node[1], updates = node[2];
  int64_t rank = x.getRank(), axis = node.getAxis(rank, 0);
  if (!expectElementIndices(node, axis) ||
      !node.builder.expectShape(updates, indices.getShape(), "the updates"))
    return {};
  // Rows that the indices do not reach get an index that hits nothing.
  Shape low(rank, 0), high(rank, 0);
  for (int64_t other : llvm::seq(rank))
    high[other] = other == axis ? 0 : x.getDim(other) - indices.getDim(other);
  indices = map(indices, [&](Term index) {
    return normalizeIndex(index, x.getDim(axis));
  });
  indices = pad(indices, low, high, indices.literal(-1));
  updates = pad(updates, low, high, updates.literal(0));
  Indices search = node.builder.loops(rank);
  search[axis] = node.builder.getAffineDimExpr(rank);
  return scatter(node, {updates, search}, NestInput{indices, search}, axis,
                 [&](Terms e) { return e[0] == node.builder.index(axis); });
}

static Outputs importScatterND(Node &node) {
  Term x = node[0], indices = node[1], updates = node[2];
  int64_t outer = indices.getRank() - 1;
  Shape shape(indices.getShape().drop_back());
  Extent count = multiplySizes(shape);
  mlir::AffineExpr search = node.builder.getAffineDimExpr(x.getRank());
  SmallVector<NestInput> coordinates;
  for (Term coordinate : splitCoordinates(node, x, indices, 0))
    coordinates.push_back({reshape(coordinate, count), {search}});
  int64_t depth = coordinates.size();
  llvm::append_range(shape, x.getShape().drop_front(depth));
  if (!node.builder.expectShape(updates, shape, "the updates"))
    return {};

  NestInput rows{reshapeAxes(updates, 0, outer, count), {search}};
  rows.indices.append(node.builder.loops(x.getRank() - depth, depth));
  return scatter(node, rows, coordinates, 0, [&](Terms e) {
    Term isHit = node.builder.scalar(ElementType::Bool, 1);
    for (auto [axis, index] : llvm::enumerate(e))
      isHit = isHit & (normalizeIndex(index, x.getDim(axis)) ==
                       node.builder.index(axis));
    return isHit;
  });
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
  constexpr const char *searches = "each element searches the updates";
  static constexpr Operator operators[] = {
      {"Concat", "any[1+]*", importConcat},
      {"Trilu", "any[2+] int?", importTrilu},
      {"Gather", "any[1+] int", importGather},
      {"GatherElements", "any[1+] int", importGatherElements},
      {"GatherND", "any[1+] int[1+]", importGatherND},
      {"OneHot", "number number any", importOneHot},
      {"Scatter", "ordered[1+] int ordered", importScatterElements, searches},
      {"ScatterElements", "ordered[1+] int ordered", importScatterElements,
       searches},
      {"ScatterND", "ordered[1+] int[1+] ordered", importScatterND, searches},
      {"TensorScatter", "any[2+] any[2+] int?", importTensorScatter},
  };
  return operators;
}

} // namespace qdq::importer
