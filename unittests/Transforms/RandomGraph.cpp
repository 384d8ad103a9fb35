//===- RandomGraph.cpp - Seeded random quantized graphs -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RandomGraph.h"

#include "RandomValues.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::testing;

namespace {
/// Adds random ops to a graph. No choice depends on the variant.
class Generator : RandomValues {
public:
  using RandomValues::RandomValues;

  void build(Variant variant);

private:
  Node move(Node x);
  Node copy(const Node &x);
  Node reshape(const Node &x);
  Node slice(const Node &x);
  Node pad(const Node &x, unsigned dim, double filler);
  Node concat(const Node &x);
  Node gather(const Node &x);
  Node pool(Node x);
  Node clamp(const Node &x);
  Node combine(const Node &x, bool onlyAdd);
  Node contract(Node x, Variant variant);
  Node sum(ArrayRef<Node> factors, SmallVector<AffineMap> maps, Node result,
           int64_t length, Variant variant);

  /// A node like `model`, with the sizes of `dims` of it and no contents yet.
  Node emptyWith(const Node &model, ArrayRef<int64_t> dims,
                 ArrayRef<std::pair<unsigned, int64_t>> inserted = {});
  Value reduce(ValueRange inputs, ArrayRef<AffineMap> maps, Value init,
               function_ref<Value(ValueRange)> body);
  AffineMap getMap(unsigned loops, ArrayRef<AffineExpr> indices) {
    return AffineMap::get(loops, 0, indices, builder.getContext());
  }
  SmallVector<AffineExpr> getLoops(ArrayRef<int64_t> positions) {
    return llvm::map_to_vector(positions, [&](int64_t position) {
      return builder.getAffineDimExpr(position);
    });
  }
};
} // namespace

static Shape getDims(const Node &x) {
  return llvm::to_vector(llvm::seq<int64_t>(x.shape.size()));
}

static Shape without(Shape values, unsigned position) {
  values.erase(values.begin() + position);
  return values;
}

Node Generator::emptyWith(const Node &model, ArrayRef<int64_t> dims,
                          ArrayRef<std::pair<unsigned, int64_t>> inserted) {
  Node result{{}, {}, model.magnitude};
  SmallVector<OpFoldResult> sizes;
  for (int64_t dim : dims) {
    result.shape.push_back(model.shape[dim]);
    sizes.push_back(
        tensor::getMixedSize(builder, builder.getLoc(), model.value, dim));
  }
  for (auto [position, size] : inserted) {
    result.shape.insert(result.shape.begin() + position, size);
    sizes.insert(sizes.begin() + position, builder.getIndexAttr(size));
  }
  result.value = tensor::EmptyOp::create(builder, sizes, model.getType());
  return result;
}

Value Generator::reduce(ValueRange inputs, ArrayRef<AffineMap> maps, Value init,
                        function_ref<Value(ValueRange)> body) {
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    iterators.push_back(maps.back().isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);
  return linalg::GenericOp::create(
             builder, init.getType(), inputs, init, maps, iterators,
             [&](OpBuilder &, Location, ValueRange elements) {
               linalg::YieldOp::create(builder, body(elements));
             })
      .getResult(0);
}

/// A transpose, perhaps with a new dimension or a reversed one.
Node Generator::copy(const Node &x) {
  Shape order = getDims(x);
  for (unsigned dim : llvm::seq<unsigned>(order.size()))
    std::swap(order[dim], order[below(dim + 1)]);
  Shape loops = invertPermutationVector(order);
  SmallVector<std::pair<unsigned, int64_t>> inserted;
  if (order.size() < 4 && oneIn(3)) {
    unsigned position = below(order.size() + 1);
    inserted.push_back({position, between(1, 3)});
    for (int64_t &loop : loops)
      loop += loop >= position;
  }
  Node result = emptyWith(x, order, inserted);
  SmallVector<AffineExpr> indices = getLoops(loops);
  if (!indices.empty() && oneIn(5)) {
    unsigned dim = below(indices.size());
    indices[dim] = x.shape[dim] - 1 - indices[dim];
  }
  return result.with(createElementwise(
      builder, MappedTensor{x.value, getMap(result.shape.size(), indices)},
      result.value, [](ValueRange element) { return element[0]; }));
}

/// Merges two dimensions, splits one, or does both.
Node Generator::reshape(const Node &x) {
  auto pair = [](int64_t rank, int64_t first) {
    SmallVector<ReassociationIndices> groups;
    for (int64_t dim : llvm::seq(rank))
      (dim == first + 1 ? groups.back() : groups.emplace_back()).push_back(dim);
    return groups;
  };
  Node result = x;
  int64_t rank = x.shape.size();
  unsigned dim = below(std::max<int64_t>(rank - 1, 1));
  if (rank > 1 && !oneIn(3)) {
    result.value =
        tensor::CollapseShapeOp::create(builder, x.value, pair(rank--, dim));
    result.shape[dim + 1] *= result.shape[dim];
    result.shape = without(result.shape, dim);
    if (oneIn(2))
      return result;
  }
  int64_t inner = between(1, result.shape[dim]);
  while (result.shape[dim] % inner != 0)
    --inner;
  result.shape[dim] /= inner;
  result.shape.insert(result.shape.begin() + dim + 1, inner);
  Shape sizes(getShape(result.value));
  if (ShapedType::isStatic(sizes[dim]))
    sizes[dim] /= inner;
  sizes.insert(sizes.begin() + dim + 1, inner);
  return result.with(tensor::ExpandShapeOp::create(
      builder, RankedTensorType::get(sizes, x.getType()), result.value,
      pair(rank + 1, dim)));
}

Node Generator::slice(const Node &x) {
  Shape offsets, sizes, strides;
  for (int64_t size : x.shape) {
    bool isWhole = oneIn(2);
    offsets.push_back(isWhole ? 0 : below(size));
    strides.push_back(!isWhole && oneIn(3) ? 2 : 1);
    int64_t most = llvm::divideCeil(size - offsets.back(), strides.back());
    sizes.push_back(isWhole ? most : between(1, most));
  }
  Node result{{}, sizes, x.magnitude};
  if (sizes.front() == 1 && oneIn(2))
    result.shape = without(sizes, 0);
  return result.with(tensor::ExtractSliceOp::create(
      builder, RankedTensorType::get(result.shape, x.getType()), x.value, {},
      {}, {}, offsets, sizes, strides));
}

Node Generator::pad(const Node &x, unsigned dim, double filler) {
  Shape low(x.shape.size(), 0), high = low;
  low[dim] = below(3);
  high[dim] = below(3);
  Node result = x;
  result.shape[dim] += low[dim] + high[dim];
  return result.with(
      tensor::PadOp::create(builder, Type(), x.value,
                            getAsIndexOpFoldResult(builder.getContext(), low),
                            getAsIndexOpFoldResult(builder.getContext(), high),
                            createFloat(x.getType(), filler)));
}

Node Generator::concat(const Node &x) {
  unsigned dim = below(x.shape.size());
  Shape shape = x.shape;
  shape[dim] = between(1, 4);
  Node other = makeDequantized(shape, x.getType()), result = x;
  result.shape[dim] += shape[dim];
  SmallVector<Value> pieces = {x.value, other.value};
  if (oneIn(2))
    std::swap(pieces[0], pieces[1]);
  return result.with(tensor::ConcatOp::create(builder, dim, pieces));
}

Node Generator::gather(const Node &x) {
  unsigned dim = below(x.shape.size());
  SmallVector<std::pair<unsigned, int64_t>> inserted;
  Shape shape, loops;
  for (unsigned position : llvm::seq<unsigned>(dim, dim + below(3))) {
    shape.push_back(between(1, 3));
    inserted.push_back({position, shape.back()});
    loops.push_back(position);
  }
  Value picks = materialize(makeTensor({ElementType::I32, shape},
                                       [&] { return below(x.shape[dim]); }),
                            /*atRunTime=*/oneIn(2));
  Node result = emptyWith(x, without(getDims(x), dim), inserted);
  unsigned rank = result.shape.size();
  return result.with(createElementwise(
      builder, MappedTensor{picks, getMap(rank, getLoops(loops))}, result.value,
      [&](ValueRange pick) {
        SmallVector<Value> indices = createLoopIndices(builder, rank);
        indices.erase(indices.begin() + dim,
                      indices.begin() + dim + loops.size());
        indices.insert(indices.begin() + dim,
                       arith::IndexCastOp::create(
                           builder, builder.getIndexType(), pick[0]));
        return tensor::ExtractOp::create(builder, x.value, indices);
      }));
}

/// A max or a min over a whole dimension, or over windows of it.
Node Generator::pool(Node x) {
  bool isMax = !oneIn(4);
  double neutral = isMax ? -INFINITY : INFINITY;
  unsigned rank = x.shape.size(), dim = below(rank);
  SmallVector<AffineExpr> indices = getLoops(getDims(x));
  Shape others = without(getDims(x), dim);
  SmallVector<Value> inputs = {x.value};
  SmallVector<AffineMap> maps;
  Node result;
  if (oneIn(3)) {
    result = emptyWith(x, others);
    maps = {getMap(rank, indices), getMap(rank, getLoops(others))};
  } else {
    if (oneIn(2))
      x = pad(x, dim, oneIn(5) ? 0 : neutral);
    int64_t stride = between(1, 2), dilation = between(1, 2);
    int64_t window =
        between(1, std::min<int64_t>(3, (x.shape[dim] - 1) / dilation + 1));
    int64_t size = (x.shape[dim] - (window - 1) * dilation - 1) / stride + 1;
    result = emptyWith(x, others, {{dim, size}});
    inputs = {x.value, tensor::EmptyOp::create(builder, window, x.getType())};
    AffineExpr step = builder.getAffineDimExpr(rank);
    maps = {{}, getMap(rank + 1, step), getMap(rank + 1, indices)};
    indices[dim] = indices[dim] * stride + step * dilation;
    maps[0] = getMap(rank + 1, indices);
  }
  Value init = createFilledLike(builder, result.value,
                                createFloat(x.getType(), neutral));
  return result.with(reduce(inputs, maps, init, [&](ValueRange elements) {
    return arith::getReductionOp(
        isMax ? arith::AtomicRMWKind::maximumf : arith::AtomicRMWKind::minimumf,
        builder, builder.getLoc(), elements.back(), elements[0]);
  }));
}

Node Generator::clamp(const Node &x) {
  double floor = oneIn(3) ? -pickValue(x) : 0;
  double ceiling = oneIn(2) ? pickValue(x) : INFINITY;
  return x.with(createElementwise(
      builder, accessDirectly(x.value),
      createEmptyLike(builder, x.value, x.getType()), [&](ValueRange element) {
        Value value = arith::MaximumFOp::create(
            builder, element[0], createFloat(x.getType(), floor));
        if (ceiling != INFINITY)
          value = arith::MinimumFOp::create(builder, value,
                                            createFloat(x.getType(), ceiling));
        return value;
      }));
}

/// An op that computes no new value.
Node Generator::move(Node x) {
  if (x.shape.empty())
    return note(copy(x));
  unsigned dim = below(x.shape.size());
  // Large tensors only shrink.
  switch (ShapedType::getNumElements(x.shape) > 200 ? 3 : below(9)) {
  case 0:
    return note(copy(x));
  case 1:
  case 2:
    return note(reshape(x));
  case 3:
    return note(slice(x));
  case 4:
    return note(pad(x, dim, oneIn(4) ? pickValue(x) : 0));
  case 5:
    return note(concat(x));
  case 6:
    return note(gather(x));
  case 7:
    return note(pool(x));
  default:
    return note(clamp(x));
  }
}

/// Adds, subtracts or multiplies a dequantized tensor of the same or lower
/// rank.
Node Generator::combine(const Node &x, bool onlyAdd) {
  Shape shape;
  SmallVector<AffineExpr> indices;
  for (auto [dim, size] : llvm::enumerate(x.shape)) {
    if (oneIn(3))
      continue;
    bool isUnit = oneIn(5);
    shape.push_back(isUnit ? 1 : size);
    indices.push_back(isUnit ? builder.getAffineConstantExpr(0)
                             : builder.getAffineDimExpr(dim));
  }
  Node other = makeDequantized(shape, x.getType());
  int kind = onlyAdd ? 0 : below(3);
  Node result = x;
  result.magnitude =
      kind == 2 ? x.magnitude * other.magnitude : x.magnitude + other.magnitude;
  return note(result.with(createElementwise(
      builder,
      {accessDirectly(x.value), {other.value, getMap(x.shape.size(), indices)}},
      createEmptyLike(builder, x.value, x.getType()), [&](ValueRange elements) {
        ArithBuilder math(builder, builder.getLoc());
        return kind == 0   ? math.add(elements[0], elements[1])
               : kind == 1 ? math.sub(elements[0], elements[1])
                           : math.mul(elements[0], elements[1]);
      })));
}

/// Sums `length` products into each element of `result`, and moves that by its
/// rounding error if `variant` asks.
Node Generator::sum(ArrayRef<Node> factors, SmallVector<AffineMap> maps,
                    Node result, int64_t length, Variant variant) {
  auto inputs = llvm::map_to_vector(factors, [](Node x) { return x.value; });
  ArithBuilder math(builder, builder.getLoc());
  auto cast = [&](Value value, Type type) {
    return scalar::createFloatCast(builder, builder.getLoc(), value, type);
  };
  auto sumOf = [&](Type type, function_ref<Value(Value)> prepare) {
    Value zeros = createFilledLike(builder, result.value, createFloat(type, 0));
    return reduce(inputs, maps, zeros, [&](ValueRange elements) {
      Value term = prepare(cast(elements[0], type));
      if (factors.size() == 2)
        term = math.mul(term, prepare(cast(elements[1], type)));
      return math.add(elements.back(), term);
    });
  };
  Type type = result.getType(), f64 = builder.getF64Type();
  Value sums = castFloats(
      builder, sumOf(builder.getF32Type(), [](Value x) { return x; }), type);
  result.magnitude = std::sqrt(length) / 2;
  for (const Node &factor : factors)
    result.magnitude *= factor.magnitude;
  if (variant == Variant::Exact)
    return note(result.with(sums));

  // A factor is off by a rounding of itself, or of the least normal number.
  Value totals = sumOf(f64, [&](Value x) {
    return math.add(math::AbsFOp::create(builder, x),
                    createFloat(f64, leastNormal));
  });
  double error = 4 * roundoff + (length + 4) * 0x1p-24;
  double direction = variant == Variant::Lower ? -1 : 1;
  return note(result.with(createElementwise(
      builder, {accessDirectly(sums), accessDirectly(totals)}, result.value,
      [&](ValueRange elements) {
        Value total =
            math.add(elements[1], createFloat(f64, length * leastNormal));
        Value slack = math.mul(total, createFloat(f64, direction * error));
        // Terms that could overflow make this NaN, as infinity less infinity.
        Value peak = cast(math.add(total, total), type);
        return math.add(cast(math.add(cast(elements[0], f64), slack), type),
                        math.sub(peak, peak));
      })));
}

/// A sum, a matmul, or a convolution, over one dimension of `x`. Another may be
/// shared with the weights, as in a batch matmul or a grouped convolution.
Node Generator::contract(Node x, Variant variant) {
  unsigned rank = x.shape.size(), dim = below(rank);
  Shape kept = without(getDims(x), dim);
  SmallVector<AffineExpr> indices = getLoops(getDims(x));
  if (oneIn(6))
    return sum(x, {getMap(rank, indices), getMap(rank, getLoops(kept))},
               emptyWith(x, kept), x.shape[dim], variant);

  int64_t length = x.shape[dim], columns = between(1, 4);
  Shape weightShape = {columns, length}, weightLoops = {rank, dim};
  Shape resultLoops = kept;
  SmallVector<std::pair<unsigned, int64_t>> inserted;
  unsigned loops = rank + 1;
  if (kept.size() > 1 && oneIn(2)) {
    weightShape.push_back(x.shape[kept.front()]);
    weightLoops.push_back(kept.front());
  }
  if (!kept.empty() && oneIn(2)) {
    int64_t spatial = kept.pop_back_val(), stride = between(1, 2);
    x = note(pad(x, spatial, 0));
    int64_t window = between(1, std::min<int64_t>(3, x.shape[spatial]));
    indices[spatial] =
        indices[spatial] * stride + builder.getAffineDimExpr(loops);
    weightShape.push_back(window);
    weightLoops.push_back(loops++);
    inserted.push_back({kept.size(), (x.shape[spatial] - window) / stride + 1});
    length *= window;
  }
  inserted.push_back({resultLoops.size(), columns});
  resultLoops.push_back(rank);
  Node weights = makeWeights(weightShape, x.getType());
  return sum({x, weights},
             {getMap(loops, indices), getMap(loops, getLoops(weightLoops)),
              getMap(loops, getLoops(resultLoops))},
             emptyWith(x, kept, inserted), length, variant);
}

void Generator::build(Variant variant) {
  Node x = makeInput(/*mayBeDynamic=*/variant == Variant::Exact);
  auto addSteps = [&](int count, bool onlyMonotonic) {
    for (int step = 0; step < count; ++step) {
      int kind = below(10);
      if (kind < 6)
        x = move(x);
      else if (kind < 8)
        x = roundToGrid(x);
      else if (kind == 8 || !oneIn(3))
        x = oneIn(2) ? combine(x, onlyMonotonic)
                     : roundToGrid(combine(x, onlyMonotonic));
      else
        x = castReals(x);
      if (oneIn(10))
        addResult(x.value);
    }
  };
  addSteps(below(5), /*onlyMonotonic=*/false);
  if (!x.shape.empty() && !oneIn(3)) {
    x = contract(oneIn(2) ? roundToGrid(x) : x, variant);
    if (oneIn(2))
      x = combine(x, /*onlyAdd=*/true);
  }
  addSteps(below(4), /*onlyMonotonic=*/true);
  if (oneIn(2))
    addQuantizedResult(x);
  else
    addResult(x.value);
  finish();
}

RandomGraph qdq::testing::makeRandomGraph(MLIRContext &context, uint64_t seed,
                                          Variant variant) {
  RandomGraph graph;
  Generator(context, seed, graph).build(variant);
  return graph;
}
