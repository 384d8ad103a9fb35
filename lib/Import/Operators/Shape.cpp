//===- Shape.cpp - Shapes and constants -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Build/Formulas.h"
#include "Import/Build/Quantizers.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

static Outputs importConstant(Node &node) {
  Builder &builder = node.builder;
  if (node.has("value_int"))
    return builder.integers(node.getInt("value_int"), Numbers());
  if (node.has("value_ints"))
    return builder.integers(node.getInts("value_ints"));
  if (node.has("value_float"))
    return builder.splat(ElementType::F32, {}, node.getFloat("value_float"));
  if (!node.has("value_floats"))
    return node.getTensor("value");
  SmallVector<double> values = node.getFloats("value_floats");
  return builder.constant(Tensor::fromDoubles(
      {ElementType::F32, {int64_t(values.size())}}, values));
}

static Outputs importConstantOfShape(Node &node) {
  Shape shape = node.getExtents(0, "the shape");
  Term value = node.has("value") ? node.getTensor("value")
                                 : node.builder.splat(ElementType::F32, {}, 0);
  if (!node.builder.expectValid(value.getType(), shape))
    return {};
  return broadcastTo(reshape(value, {}), shape);
}

static Outputs importEyeLike(Node &node) {
  ElementType type = node.getType("dtype", node[0].getType());
  int64_t diagonal = node.getInt("k", 0);
  Term isOne = node.builder.generate({Shape(node[0].getShape())}, [&](Terms) {
    SmallVector<Term> position = node.builder.indices(2);
    return position[1] - position[0] == diagonal;
  });
  return convert(isOne, type);
}

static Outputs importShape(Node &node) {
  int64_t rank = node[0].getRank();
  auto getBound = [&](StringRef name, int64_t absent) {
    int64_t bound = std::clamp(node.getInt(name, absent), -rank, rank);
    return bound < 0 ? bound + rank : bound;
  };
  int64_t start = getBound("start", 0), end = getBound("end", rank);
  int64_t count = std::max<int64_t>(end - start, 0);
  return node.builder.extents(ElementType::I64,
                              node[0].getShape().slice(start, count), count);
}

static Outputs importSize(Node &node) {
  return node.builder.extents(ElementType::I64, node[0].getNumElements(), {});
}

//===----------------------------------------------------------------------===//
// Reshapes
//===----------------------------------------------------------------------===//

/// The sizes that a Reshape states, with each 0 that copies a size replaced.
/// Data that is -1 is replaced too, so at most a constant is left to infer.
static Shape resolveSizes(Node &node, ArrayRef<Integer> stated) {
  Builder &builder = node.builder;
  Term x = node[0];
  int64_t numCopied = node.getFlag("allowzero") ? 0 : x.getRank();
  auto copy = [&](int64_t axis) -> Integer {
    const Integer &given = stated[axis];
    if (axis >= numCopied || given.size)
      return axis < numCopied && given.size == 0 ? x.getDim(axis) : given;
    return select(given.data == 0, x.getDim(axis), given.data);
  };
  Integers sizes = llvm::map_to_vector<4>(getAxisRange(0, stated.size()), copy);
  bool infersConstant = llvm::any_of(
      sizes, [](const Integer &integer) { return integer.size == -1; });
  Extent count = x.getNumElements();
  auto infer = [&](const Integer &own) {
    return computeCell(builder, [&] {
      Term rest = builder.scalar(ElementType::I64, 1);
      for (const Integer &other : sizes)
        if (&other != &own)
          rest = rest * other.load(builder);
      Term size = own.load(builder);
      return select(size == -1, count / maximum(rest, 1), size);
    });
  };
  Shape shape;
  for (auto [axis, integer] : llvm::enumerate(sizes))
    shape.push_back(
        integer.size
            ? *integer.size
            : builder.readSize(infersConstant ? integer.data : infer(integer),
                               {}, builder.nameSize(axis)));
  return shape;
}

static Outputs importReshape(Node &node) {
  Term x = node[0];
  Integers stated = node.getIntegersOrInput("shape", 1, /*areSizes=*/true);
  if (!node.builder.expectValid(x.getType(), Shape(stated.size(), 1)))
    return {};
  Shape shape = resolveSizes(node, stated), given;
  for (auto [integer, size] : llvm::zip_equal(stated, shape))
    given.push_back(integer.size.value_or(size));
  Extent count = x.getNumElements();
  if (Extent *inferred = llvm::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    Extent rest = multiplySizes(shape), common = getCommonDivisor(count, rest);
    *inferred = count / common / (rest / common);
  }
  if (Extent wanted = multiplySizes(shape);
      wanted.isNumber() && count.isNumber())
    node.builder.expectFit(wanted == count, "cannot reshape {0} to {1}",
                           formatList(x.getShape()), formatList(given));
  return reshape(x, shape);
}

static Outputs importFlatten(Node &node) {
  Term x = node[0];
  int64_t axis = node.getInt("axis", 1);
  if (axis != x.getRank())
    axis = node.normalizeAxis(axis, x.getRank());
  return reshape(x, {multiplySizes(x.getShape().take_front(axis)),
                     multiplySizes(x.getShape().drop_front(axis))});
}

static Outputs importSqueeze(Node &node) {
  Term x = node[0];
  Axes axes = node.normalizeAxes(node.getIntsOrInput("axes", 1), x.getRank());
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(x.getShape())) {
    // The axis of x[-1:] is 1 unless x is empty, in which case the run fails.
    bool isAtMostOne = !size.isNumber() && isAtMost(size, 1);
    if (axes.empty() && !isAtMostOne && !isAtMost(2, size))
      node.builder.expectNumber(
          size,
          llvm::formatv("the size of axis {0}, which decides the rank,", axis)
              .str());
    if (axes.empty() ? size == 1 || isAtMostOne
                     : llvm::is_contained(axes, int64_t(axis)))
      node.builder.expectEqual(size, 1, "cannot squeeze axis {0}, of size {1}",
                               axis, size);
    else
      shape.push_back(size);
  }
  return reshape(x, shape);
}

static Outputs importUnsqueeze(Node &node) {
  Axes axes = node.getIntsOrInput("axes", 1);
  int64_t rank = node[0].getRank() + axes.size();
  if (!node.builder.expectValid(node[0].getType(), Shape(rank, 1)))
    return {};
  axes = node.normalizeAxes(axes, rank);
  return node.hasFailed() ? Outputs() : restoreAxes(node[0], axes);
}

//===----------------------------------------------------------------------===//
// Transposes and broadcasts
//===----------------------------------------------------------------------===//

static Outputs importTranspose(Node &node) {
  int64_t rank = node[0].getRank();
  Axes permutation = node.normalizeAxes(node.getInts("perm"), rank);
  if (permutation.empty())
    permutation = llvm::to_vector(llvm::reverse(llvm::seq(rank)));
  if (!node.builder.expectFit(int64_t(permutation.size()) == rank,
                              "expected perm to have {0} axes, but got {1}",
                              rank, permutation.size()))
    return {};
  return transpose(node[0], permutation);
}

static Outputs importExpand(Node &node) {
  Shape shape = node.getExtents(1, "the shape");
  if (!node.builder.expectValid(node[0].getType(), shape))
    return {};
  return broadcastTo(node[0],
                     broadcastShapes(node.builder, node[0].getShape(), shape));
}

static Outputs importTile(Node &node) {
  Term y = node[0];
  Shape repeats = node.getExtents(1, "the repeats");
  if (!node.expectSizes(repeats, "a repeat count", 0) ||
      !node.expect(int64_t(repeats.size()) == y.getRank(),
                   "expected {0} repeat counts, but got {1}", y.getRank(),
                   repeats.size()))
    return {};
  for (auto [axis, count] : llvm::enumerate(repeats)) {
    Extent size = y.getDim(axis);
    y = repeat(reshapeAxes(y, axis, 0, {1}), axis, count);
    y = reshapeAxes(y, axis, 2, count * size);
  }
  return y;
}

/// Whether the channel axis splits as [block, block, channel] (mode DCR), and
/// not as [channel, block, block].
static bool hasOuterBlocks(Node &node) {
  return node.getChoice("mode", {"DCR", "CRD"}) == "DCR";
}

static Outputs importDepthToSpace(Node &node) {
  Term x = node[0];
  int64_t block = node.getSize("blocksize");
  Extent channels = x.getDim(1) / (block * block);
  Term y = hasOuterBlocks(node)
               ? transpose(reshapeAxes(x, 1, 1, {block, block, channels}),
                           {0, 3, 4, 1, 5, 2})
               : transpose(reshapeAxes(x, 1, 1, {channels, block, block}),
                           {0, 1, 4, 2, 5, 3});
  return reshapeAxes(y, 2, 4, {x.getDim(2) * block, x.getDim(3) * block});
}

static Outputs importSpaceToDepth(Node &node) {
  Term x = node[0];
  int64_t block = node.getSize("blocksize");
  Term y = reshapeAxes(
      x, 2, 2, {x.getDim(2) / block, block, x.getDim(3) / block, block});
  y = hasOuterBlocks(node) ? transpose(y, {0, 3, 5, 1, 2, 4})
                           : transpose(y, {0, 1, 3, 5, 2, 4});
  return reshapeAxes(y, 1, 3, multiplySizes({x.getDim(1), block, block}));
}

ArrayRef<Operator> getShapeOperators() {
  static constexpr Operator operators[] = {
      {"Constant", "", importConstant},
      {"ConstantOfShape", "int", importConstantOfShape},
      {"EyeLike", "any[2]", importEyeLike},
      {"Shape", "any", importShape},
      {"Size", "any", importSize},
      {"Identity", "value", [](Node &node) { return Outputs(node[0]); }},
      {"Reshape", "any int?", importReshape},
      {"Flatten", "any", importFlatten},
      {"Squeeze", "any int?", importSqueeze},
      {"Unsqueeze", "any int?", importUnsqueeze},
      {"Transpose", "any", importTranspose},
      {"Expand", "any int", importExpand},
      {"Tile", "any int", importTile},
      {"DepthToSpace", "any[4]", importDepthToSpace},
      {"SpaceToDepth", "any[4]", importSpaceToDepth},
  };
  return operators;
}

} // namespace qdq::importer
