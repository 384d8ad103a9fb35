//===- QuantizedView.cpp - Float tensors seen as codes on a grid ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Grid/QuantizedView.h"

#include "Transforms/Grid/Codes.h"

#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Kind = Movement::Kind;
using Role = Movement::Role;

DequantizeOp transforms::findDequantize(Value value) {
  for (int step = 0; step < kSearchLimit && value; ++step) {
    if (auto op = value.getDefiningOp<DequantizeOp>())
      return op;
    std::optional<Movement> movement = Movement::match(value.getDefiningOp());
    value = movement ? movement->sources[0] : getCastSource(value);
  }
  return {};
}

namespace {
class ViewFinder {
public:
  explicit ViewFinder(QuantizedView::Fit fit)
      : isLoose(fit == QuantizedView::Fit::Loose) {}

  /// If `value` is a pad, its constant plays `padRole`.
  llvm::Expected<QuantizedView> find(Value value, Role padRole = Role::Filler);

private:
  llvm::Expected<QuantizedView> findMultiple(Multiple multiple, Location loc);
  llvm::Expected<QuantizedView> findConcat(const Movement &concat);
  llvm::Expected<QuantizedView> findReshape(const Movement &reshape);
  llvm::Expected<QuantizedView> findExtremum(const Movement &extremum);

  bool isLoose;
  int budget = kSearchLimit;
};
} // namespace

/// Completes the view of the result of `movement`. `view` has the codes of its
/// source, and the grid of its result.
static llvm::Expected<QuantizedView>
moveCodes(QuantizedView view, const Movement &movement, Role fillerRole) {
  int sign = 1;
  if (movement.isOrdered())
    if (llvm::Error error = view.grid.getOrder().moveInto(sign))
      return error;
  SmallVector<Code> codes;
  for (auto [value, role] : movement.constants) {
    double number = cast<FloatAttr>(value).getValueAsDouble();
    if (view.multiplier != 1 && (number != 0 || movement.isOrdered()))
      return makeError("it is multiplied by a constant before a max, a min or "
                       "a padding that is not zero");
    if (llvm::Error error = findCode(view.grid, number,
                                     role == Role::Filler ? fillerRole : role)
                                .moveInto(codes.emplace_back()))
      return error;
    if (!codes.back() && !view.grid.isPerTensor() && movement.kind != Kind::Pad)
      return makeError("zero has a different code in each channel");
  }
  view.buildCodes = [=, buildSource = std::move(view.buildCodes),
                     grid = view.grid](LocBuilder &outer) {
    LocBuilder builder(movement.op->getLoc(), outer);
    return replayOnCodes(builder, movement, buildSource(builder), codes, grid,
                         /*reversesOrder=*/sign < 0);
  };
  return view;
}

llvm::Expected<QuantizedView> ViewFinder::findMultiple(Multiple multiple,
                                                       Location loc) {
  llvm::Expected<QuantizedView> view = find(multiple.source);
  if (view) {
    view->multiplier *= multiple.multiplier;
    view->locations.push_back(loc);
  }
  return view;
}

/// A scatter keeps each update's place in its first and last dimensions.
static llvm::Error scatterGrid(Grid &grid, Operation *op) {
  auto getMap = [&](unsigned middle) {
    return AffineMap::getMultiDimMapWithTargets(4, {0, middle, 2},
                                                op->getContext());
  };
  return grid.remap(getMap(1), getMap(3), getShape(op->getResult(0)));
}

/// A scatter with two sources picks from their concatenation.
llvm::Expected<QuantizedView> ViewFinder::findConcat(const Movement &concat) {
  SmallVector<Grid, 2> grids;
  SmallVector<std::function<Value(LocBuilder &)>> builders;
  SmallVector<Location> locations;
  double multiplier = 1;
  for (Value source : concat.sources) {
    llvm::Expected<QuantizedView> view = find(source);
    if (!view)
      return view;
    if (!grids.empty() && view->multiplier != multiplier)
      return makeError("the inputs are multiplied by different constants");
    multiplier = view->multiplier;
    grids.push_back(std::move(view->grid));
    builders.push_back(std::move(view->buildCodes));
    locations.append(view->locations);
  }
  bool scatters = concat.kind == Kind::Scatter;
  llvm::Expected<Grid> grid = Grid::concat(
      grids, scatters ? 1 : cast<tensor::ConcatOp>(concat.op).getDim(),
      isLoose);
  if (!grid)
    return grid.takeError();
  if (scatters)
    if (llvm::Error error = scatterGrid(*grid, concat.op))
      return error;
  auto buildCodes = [=](LocBuilder &outer) {
    LocBuilder builder(concat.op->getLoc(), outer);
    return concat.replay(builder,
                         {llvm::map_to_vector(builders, [&](const auto &build) {
                           return build(builder);
                         })});
  };
  return QuantizedView{std::move(*grid), buildCodes, std::move(locations),
                       multiplier};
}

llvm::Expected<QuantizedView> ViewFinder::findReshape(const Movement &reshape) {
  // A general reshape is spelled as a collapse and an expansion. The grid takes
  // it in one step, since the collapse alone would mix unrelated dimensions.
  Value source = reshape.sources[0];
  ArrayRef<int64_t> shape = getShape(reshape.op->getResult(0));
  auto collapse = source.getDefiningOp<tensor::CollapseShapeOp>();
  bool takesBoth = collapse && collapse.getSrcType().hasStaticShape() &&
                   ShapedType::isStaticShape(shape);
  llvm::Expected<QuantizedView> view =
      find(takesBoth ? collapse.getSrc() : source);
  if (!view)
    return view;
  if (llvm::Error error = takesBoth
                              ? view->grid.reshape(shape)
                              : view->grid.reshape(shape, reshape.getGroups()))
    return error;
  if (takesBoth)
    view = cantFail(
        moveCodes(std::move(*view), *Movement::match(collapse), Role::Filler));
  return view;
}

/// Fails if a window of a max or min reduction may be empty, or hold only the
/// padding of `pad`. A max pool gives -inf for such a window, while the same
/// pool on codes would give the least code, which is finite.
static llvm::Error checkWindows(const Movement &extremum, tensor::PadOp pad) {
  auto op = cast<linalg::GenericOp>(extremum.op);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
  // The analysis walks the function, so it is made only for a dynamic size.
  std::optional<SizeAnalysis> analysis;
  auto analyze = [&]() -> SizeAnalysis & {
    return analysis ? *analysis : analysis.emplace(op);
  };
  for (unsigned loop : reduced)
    if (ShapedType::isDynamic(sizes[loop]))
      sizes[loop] = analyze().getLoopSize(op, loop).getMin();
  if (llvm::any_of(reduced, [&](unsigned loop) { return sizes[loop] <= 0; }))
    return makeError("it may reduce no elements");
  if (!pad)
    return llvm::Error::success();

  AffineMap map = extremum.getSourceMap();
  llvm::SmallBitVector padded = pad.getPaddedDims();
  for (unsigned dim : padded.set_bits()) {
    // Find the loop that moves along `dim` within a window, and along no other.
    AffineMap index = map.getSubMap(dim), others = map.dropResult(dim);
    auto window = llvm::filter_to_vector(
        reduced, [&](unsigned loop) { return index.isFunctionOfDim(loop); });
    if (window.size() == 1 && !others.isFunctionOfDim(window[0])) {
      SmallVector<int64_t> point(sizes.size(), 0);
      int64_t origin = index.compose(point)[0];
      point[window[0]] = 1;
      int64_t dilation = index.compose(point)[0] - origin;
      int64_t reach = dilation * (sizes[window[0]] - 1);
      auto isCrossed = [&](OpFoldResult amount) {
        std::optional<Extent> width = getConstantIntValue(amount);
        width = width ? width : analyze().getExtent(amount);
        return width && isAtMost(*width, reach);
      };
      int64_t length = pad.getSourceType().getDimSize(dim);
      if (ShapedType::isDynamic(length))
        length = analyze().getSize(pad.getSource(), dim).getMin();
      if (isCrossed(pad.getMixedLowPad()[dim]) &&
          isCrossed(pad.getMixedHighPad()[dim]) && length >= dilation)
        continue;
    }
    return makeError("a window may hold nothing but padding");
  }
  return llvm::Error::success();
}

llvm::Expected<QuantizedView>
ViewFinder::findExtremum(const Movement &extremum) {
  Value source = extremum.sources[0];
  if (isPartOfNormalization(extremum.op, source))
    return makeError("it is part of a softmax or a norm");
  // The zero point stands for 0 exactly, so a window may hold only such
  // padding.
  auto pad = source.getDefiningOp<tensor::PadOp>();
  Value filler = pad ? pad.getConstantPaddingValue() : nullptr;
  if (llvm::Error error = checkWindows(
          extremum,
          filler && !matchPattern(filler, m_AnyZeroFloat()) ? pad : nullptr))
    return error;
  return find(source, extremum.constants[0].role);
}

/// Moves `grid` from the source of `movement` to its result.
static llvm::Error moveGrid(Grid &grid, const Movement &movement) {
  switch (movement.kind) {
  case Kind::Copy:
  case Kind::Extremum:
  case Kind::Clamp:
    return grid.remap(movement.getSourceMap(), movement.getResultMap(),
                      getShape(movement.op->getResult(0)));
  case Kind::Gather:
    return grid.gather(cast<linalg::GenericOp>(movement.op),
                       movement.element.getDefiningOp<tensor::ExtractOp>());
  case Kind::Slice:
    return grid.slice(cast<tensor::ExtractSliceOp>(movement.op));
  case Kind::Pad:
    return grid.pad(cast<tensor::PadOp>(movement.op));
  case Kind::Scatter:
    return scatterGrid(grid, movement.op);
  case Kind::Reshape:
  case Kind::Concat:
    // `findReshape` and `findConcat` move the grid themselves.
    return llvm::Error::success();
  }
  llvm_unreachable("unknown movement");
}

llvm::Expected<QuantizedView> ViewFinder::find(Value value, Role padRole) {
  if (auto op = value.getDefiningOp<DequantizeOp>())
    return QuantizedView{
        Grid(op),
        [codes = op.getInput()](LocBuilder &) { return codes; },
        {op.getLoc()}};
  if (--budget < 0)
    return makeError("the dequantize is more than {0} ops away", kSearchLimit);

  if (isLoose) {
    if (Value source = getCastSource(value))
      return findMultiple({source, 1}, value.getLoc());
    if (std::optional<Multiple> multiple = matchMultiple(value))
      return findMultiple(*multiple, value.getLoc());
  }
  std::optional<Movement> movement = Movement::match(value.getDefiningOp());
  if (!movement)
    return makeError("it is not quantized");
  if (movement->kind == Kind::Concat || movement->sources.size() > 1)
    return findConcat(*movement);

  llvm::Expected<QuantizedView> view =
      movement->kind == Kind::Reshape    ? findReshape(*movement)
      : movement->kind == Kind::Extremum ? findExtremum(*movement)
                                         : find(movement->sources[0]);
  if (!view)
    return view;
  if (llvm::Error error = moveGrid(view->grid, *movement))
    return error;
  return moveCodes(std::move(*view), *movement,
                   movement->kind == Kind::Pad ? padRole : Role::Filler);
}

llvm::Expected<QuantizedView> QuantizedView::find(Value value, Fit fit) {
  return ViewFinder(fit).find(value);
}
