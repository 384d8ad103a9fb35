//===- QuantizedView.cpp - Float tensors seen as codes on a grid ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/QuantizedView.h"

#include "QDQ/Dialect/QDQ/Numerics.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"

#include <cmath>

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Kind = Movement::Kind;
using Role = Movement::Role;

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

/// What `qdq.dequantize` gives for a code that is `offset` above its zero
/// point.
static double dequantize(double offset, double scale, FloatType realType) {
  APFloat real(static_cast<float>(offset) * static_cast<float>(scale));
  bool losesInformation;
  real.convert(realType.getFloatSemantics(), APFloat::rmNearestTiesToEven,
               &losesInformation);
  return real.convertToDouble();
}

llvm::Expected<Code> transforms::findCode(const Grid &grid, double value,
                                          Role role) {
  std::optional<Extremes> scales = grid.getExtremes(Grid::Part::Scale);
  std::optional<Extremes> zeroPoints = grid.getExtremes(Grid::Part::ZeroPoint);
  bool hasOneZeroPoint = zeroPoints && zeroPoints->min == zeroPoints->max;
  if (scales && !scales->areFinite)
    return makeError("a scale is not finite");
  if (isa<FloatType>(grid.storageType)) {
    if (value == 0 && hasOneZeroPoint && zeroPoints->min == 0)
      return Code(0);
    return makeError("{0} is not known to have a code", formatNumber(value));
  }
  if (value == 0)
    return hasOneZeroPoint ? Code(zeroPoints->min) : Code();

  auto [lowest, highest] = getCodeRange(grid.storageType, grid.signedness);
  double reach = scales
                     ? dequantize(highest - lowest,
                                  scales->getGreatestMagnitude(), grid.realType)
                     : INFINITY;
  if ((role == Role::Floor && value <= -reach) ||
      (role == Role::Ceiling && value >= reach)) {
    llvm::Expected<int> sign = grid.getOrder();
    if (!sign)
      return sign.takeError();
    return Code(value * *sign < 0 ? lowest : highest);
  }

  if (scales && scales->min == scales->max && hasOneZeroPoint) {
    double code = std::clamp(std::round(value / scales->min) + zeroPoints->min,
                             lowest, highest);
    double real =
        dequantize(code - zeroPoints->min, scales->min, grid.realType);
    bool isEnd =
        code == ((role == Role::Floor) == (scales->min > 0) ? lowest : highest);
    if (real == value || (role == Role::Floor && isEnd && value < real) ||
        (role == Role::Ceiling && isEnd && value > real))
      return Code(code);
  }
  return makeError("no code stands for {0}", formatNumber(value));
}

/// Puts each element's own zero point into the padding that `pad` adds.
static Value fillWithZeroPoints(LocBuilder &builder, tensor::PadOp pad,
                                const Grid &grid) {
  Value zeroPoint = grid.build(builder, Grid::Part::ZeroPoint);
  auto sizes =
      tensor::getMixedSizes(builder, builder.getLoc(), pad.getSource());
  auto asValue = [&](OpFoldResult index) {
    return getValueOrCreateConstantIndexOp(builder, builder.getLoc(), index);
  };
  Value empty = createEmptyLike(builder, pad, grid.storageType);
  return createElementwise(
      builder, accessDirectly(pad), empty, [&](ValueRange element) {
        SmallVector<Value> indices = createLoopIndices(builder, sizes.size());
        Value code = element[0];
        Value filler = grid.createLookup(builder, zeroPoint, indices);
        llvm::SmallBitVector padded = pad.getPaddedDims();
        for (unsigned dim : padded.set_bits()) {
          // An index before the source wraps around to a large one.
          Value index = arith::SubIOp::create(
              builder, indices[dim], asValue(pad.getMixedLowPad()[dim]));
          Value isInside = arith::CmpIOp::create(
              builder, arith::CmpIPredicate::ult, index, asValue(sizes[dim]));
          code = arith::SelectOp::create(builder, isInside, code, filler);
        }
        return code;
      });
}

Value transforms::replayOnCodes(LocBuilder &builder, const Movement &movement,
                                ArrayRef<Value> sources, ArrayRef<Code> codes,
                                const Grid &grid, bool reversesOrder) {
  Movement::Translation translation{
      llvm::to_vector(sources), {}, grid.signedness, reversesOrder};
  for (Code code : codes)
    translation.constants.push_back(
        !code && grid.isPerTensor()
            ? extractScalar(builder, grid.build(builder, Grid::Part::ZeroPoint))
            : createCode(builder, grid, code.value_or(0)));
  Value result = movement.replay(builder, translation);
  if (movement.kind == Kind::Pad && !codes[0] && !grid.isPerTensor())
    return fillWithZeroPoints(builder, result.getDefiningOp<tensor::PadOp>(),
                              grid);
  return result;
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

bool transforms::isPartOfNormalization(Operation *reduction, Value reduced) {
  SetVector<Operation *> later;
  later.insert(reduction);
  for (unsigned i = 0; i < later.size() && i < kSearchLimit; ++i) {
    for (Operation *user : later[i]->getUsers()) {
      if (later.size() >= kSearchLimit)
        break;
      if (!matchElementwise(user) &&
          !isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(user))
        continue;
      if (llvm::is_contained(user->getOperands(), reduced))
        return true;
      later.insert(user);
    }
  }
  return false;
}

/// Fails unless every result of an extremum sees an element of the source, or
/// of the source of `pad`, if that is what it reads. Otherwise its value is the
/// constant, for which an extreme code is no substitute.
static llvm::Error checkWindows(const Movement &extremum, tensor::PadOp pad) {
  auto op = cast<linalg::GenericOp>(extremum.op);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  SmallVector<unsigned> reduced;
  op.getReductionDims(reduced);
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
      auto isCrossed = [&](int64_t width) {
        return ShapedType::isStatic(width) && width <= reach;
      };
      if (isCrossed(pad.getStaticLow()[dim]) &&
          isCrossed(pad.getStaticHigh()[dim]) &&
          pad.getSourceType().getDimSize(dim) >= dilation)
        continue;
    }
    return makeError("a window may hold nothing but padding");
  }
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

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
    if (llvm::Error error =
            findCode(view.grid, cast<FloatAttr>(value).getValueAsDouble(),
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

llvm::Expected<QuantizedView> ViewFinder::findConcat(const Movement &concat) {
  SmallVector<Grid, 2> grids;
  SmallVector<std::function<Value(LocBuilder &)>> builders;
  SmallVector<Location> locations;
  for (Value source : concat.sources) {
    llvm::Expected<QuantizedView> view = find(source);
    if (!view)
      return view;
    grids.push_back(std::move(view->grid));
    builders.push_back(std::move(view->buildCodes));
    locations.append(view->locations);
  }
  llvm::Expected<Grid> grid =
      Grid::concat(grids, cast<tensor::ConcatOp>(concat.op).getDim(), isLoose);
  if (!grid)
    return grid.takeError();
  auto buildCodes = [=](LocBuilder &outer) {
    LocBuilder builder(concat.op->getLoc(), outer);
    return concat.replay(builder,
                         {llvm::map_to_vector(builders, [&](const auto &build) {
                           return build(builder);
                         })});
  };
  return QuantizedView{std::move(*grid), buildCodes, std::move(locations)};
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

llvm::Expected<QuantizedView>
ViewFinder::findExtremum(const Movement &extremum) {
  Value source = extremum.sources[0];
  if (isPartOfNormalization(extremum.op, source))
    return makeError("it is part of a softmax or a norm");
  // Padding with zero has a code in any case.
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
  case Kind::Reshape:
  case Kind::Concat:
    // Finding their sources has moved it.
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

  if (Value source = isLoose ? getCastSource(value) : nullptr) {
    llvm::Expected<QuantizedView> view = find(source);
    if (view)
      view->locations.push_back(value.getLoc());
    return view;
  }
  std::optional<Movement> movement = Movement::match(value.getDefiningOp());
  if (!movement)
    return makeError("it is not quantized");
  if (movement->kind == Kind::Concat)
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
