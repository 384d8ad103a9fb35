//===- Strip.cpp - Removes quantize-dequantize pairs ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "Transforms/Grid/Codes.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/NarrowFloats.h"
#include "Transforms/Precision/Rescaler.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Numerics.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/IR/Remarks.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"

namespace qdq {
#define GEN_PASS_DEF_STRIPPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

//===----------------------------------------------------------------------===//
// Finding pairs
//===----------------------------------------------------------------------===//

/// Whether two scales are equal, or one is the other in another float type.
static bool areSameScale(Value lhs, Value rhs) {
  auto lhsType = cast<FloatType>(getElementTypeOrSelf(lhs));
  auto rhsType = cast<FloatType>(getElementTypeOrSelf(rhs));
  if (lhsType == rhsType)
    return areEqual(lhs, rhs);
  if (getCastSource(lhs) == rhs || getCastSource(rhs) == lhs)
    return true;
  std::optional<Tensor> left = tryEvaluateConstant(lhs);
  std::optional<Tensor> right = tryEvaluateConstant(rhs);
  if (!left || !right || left->getShape() != right->getShape())
    return false;
  auto roundsTo = [](const Tensor &from, const Tensor &to) {
    return llvm::all_of(llvm::seq(from.getNumElements()), [&](int64_t index) {
      return encodeElement(to.getElementType(), from.getDouble(index)) ==
             to.getBits(index);
    });
  };
  return roundsTo(*left, *right) || roundsTo(*right, *left);
}

static bool formPair(QuantizeOp quantize, DequantizeOp dequantize) {
  Parameters first = quantize.getParameters();
  Parameters second = dequantize.getParameters();
  return areSameScale(std::exchange(first.scale, second.scale), second.scale) &&
         areEqual(first, second);
}

namespace {
/// A dequantize, and the quantizes that its codes come from, directly or
/// through data movement.
class Pair {
public:
  explicit Pair(DequantizeOp dequantize) : dequantize(dequantize) {}

  /// Fails with the reason why the codes have no such origin.
  llvm::Error find() { return find(dequantize.getInput()); }

  /// The values that the dequantize would give if nothing were rounded.
  Value restore(LocBuilder &builder, bool clamp) {
    type = getWorkingType();
    return castFloats(builder, restore(builder, dequantize.getInput(), clamp),
                      dequantize.getRealType());
  }

  DequantizeOp dequantize;
  /// Whether all its quantizes clamp their values to the range.
  bool saturates = true;

private:
  /// The real type, or f32 if that could not hold the ends of the range.
  Type getWorkingType();
  llvm::Error find(Value codes);
  Value restore(LocBuilder &builder, Value codes, bool clamp);
  Value restoreConstant(LocBuilder &builder,
                        const Movement::Constant &constant);

  int budget = kSearchLimit;
  int order = 1;
  Type type;
};
} // namespace

llvm::Error Pair::find(Value codes) {
  if (auto quantize = codes.getDefiningOp<QuantizeOp>()) {
    if (!formPair(quantize, dequantize))
      return makeError("the quantize has other parameters");
    saturates &= quantize.getSaturate();
    return llvm::Error::success();
  }
  std::optional<Movement> movement = Movement::match(codes.getDefiningOp());
  if (!movement || --budget < 0)
    return makeError("the codes do not come from a quantize");
  if (dequantize.getAxis())
    return makeError("the codes have moved, and the parameters vary");
  if (movement->isOrdered()) {
    if (movement->comparesAs != dequantize.getSignedness())
      return makeError("the codes are compared with another signedness");
    if (llvm::Error error = Grid(dequantize).getOrder().moveInto(order))
      return error;
  }
  for (Value source : movement->sources)
    if (llvm::Error error = find(source))
      return error;
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Restoring values
//===----------------------------------------------------------------------===//

/// The least and the greatest real value of each block of `grid`, as `type`.
static std::pair<Value, Value> buildRange(LocBuilder &builder, const Grid &grid,
                                          Type type) {
  SmallVector<MappedTensor> parameters;
  for (Grid::Part part : {Grid::Part::Scale, Grid::Part::ZeroPoint})
    if (Value value = grid.build(builder, part))
      parameters.push_back(accessDirectly(value));
  Interval codes = getCodeRange(grid.storageType, grid.signedness);

  auto buildEnd = [&](arith::AtomicRMWKind pick) {
    auto compute = [&](ValueRange elements) {
      auto dequantize = [&](double code) {
        return scalar::createDequantize(
            builder, builder.getLoc(), createCode(builder, grid, code),
            elements[0], elements.size() > 1 ? elements[1] : Value(),
            builder.getF32Type(), grid.signedness);
      };
      // A negative scale swaps the ends.
      Value first = dequantize(codes.low), last = dequantize(codes.high);
      Value end =
          arith::getReductionOp(pick, builder, builder.getLoc(), first, last);
      return scalar::createFloatCast(builder, builder.getLoc(), end, type);
    };
    Value empty = createEmptyLike(builder, parameters[0].tensor, type);
    return foldIfSmallConstant(
        builder, createElementwise(builder, parameters, empty, compute));
  };
  Value low = buildEnd(arith::AtomicRMWKind::minimumf);
  return {low, buildEnd(arith::AtomicRMWKind::maximumf)};
}

static Value clampToRange(LocBuilder &builder, Value reals, const Grid &grid) {
  Type type = getElementTypeOrSelf(reals);
  auto [low, high] = buildRange(builder, grid, type);
  SmallVector<MappedTensor> inputs = {accessDirectly(reals)};
  bool hasMap = !grid.isPerTensor() && !grid.isBlocked();
  if (hasMap)
    for (Value end : {low, high})
      inputs.push_back({end, grid.getParameterMap(inputs[0].map)});

  auto clamp = [&, low = low, high = high](ValueRange elements) -> Value {
    SmallVector<Value> indices;
    if (grid.isBlocked())
      indices = createLoopIndices(builder, getShape(reals).size());
    Value floor =
        hasMap ? elements[1] : grid.createLookup(builder, low, indices);
    Value ceiling =
        hasMap ? elements[2] : grid.createLookup(builder, high, indices);
    Value raised = arith::MaximumFOp::create(builder, elements[0], floor);
    return arith::MinimumFOp::create(builder, raised, ceiling);
  };
  return createElementwise(builder, inputs,
                           createEmptyLike(builder, reals, type), clamp);
}

Type Pair::getWorkingType() {
  Type type = dequantize.getRealType();
  if (!type.isF16())
    return type;
  std::optional<RealRange> range = getCodedRange(dequantize);
  std::optional<Exponents> exponents =
      range ? findExponents(*range) : std::nullopt;
  if (range && !(exponents && exponents->contains(0)))
    return Float32Type::get(type.getContext());
  return type;
}

Value Pair::restoreConstant(LocBuilder &builder,
                            const Movement::Constant &constant) {
  Value real =
      DequantizeOp::create(builder, type, createRank0(builder, constant.value),
                           dequantize.getParameters());
  return extractScalar(builder, real);
}

Value Pair::restore(LocBuilder &builder, Value codes, bool clamp) {
  if (auto quantize = codes.getDefiningOp<QuantizeOp>()) {
    Value reals = quantize.getInput();
    // f32 holds both sides' values, and the ends of the range.
    if (clamp && quantize.getSaturate()) {
      if (quantize.getRealType() != type)
        reals = castFloats(builder, reals, builder.getF32Type());
      reals = clampToRange(builder, reals, Grid(quantize));
    }
    return castFloats(builder, reals, type);
  }

  Movement movement = *Movement::match(codes.getDefiningOp());
  Movement::Translation translation;
  translation.reversesOrder = order < 0;
  for (Value source : movement.sources)
    translation.sources.push_back(restore(builder, source, clamp));
  for (const Movement::Constant &constant : movement.constants)
    translation.constants.push_back(restoreConstant(builder, constant));
  LocBuilder mover(movement.op->getLoc(), builder);
  return movement.replay(mover, translation);
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

/// What a pair says of its values. With no clamp to prove that, they get room
/// to be 256 times as large.
static std::optional<RealRange> calibrate(DequantizeOp op, bool isClamped) {
  std::optional<RealRange> range = getCodedRange(op);
  if (!range || range->isEmpty() || std::isinf(range->getMagnitude()))
    return std::nullopt;
  if (!isClamped)
    range->bounds = {-256 * range->getMagnitude(), 256 * range->getMagnitude()};
  return range;
}

namespace {
struct StripPass final : qdq::impl::StripPassBase<StripPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes;
    addNarrowingPrerequisites(passes);
    passes.getDependentDialects(registry);
  }

  LogicalResult initialize(MLIRContext *context) override {
    if (!precision.empty()) {
      FailureOr<FloatType> type = parsePrecision(context, precision);
      if (failed(type))
        return failure();
      half = *type;
    }
    for (const std::string &name : types) {
      std::optional<ElementType> type = parseElementType(name);
      bool isStorage = type && *type != ElementType::Bool &&
                       *type != ElementType::F8E8M0FNU &&
                       getBitWidth(*type) <= (isFloat(*type) ? 8u : 16u);
      if (!isStorage && !llvm::is_contained({"2", "4", "8", "16"}, name))
        return emitError(UnknownLoc::get(context))
               << "expected a storage type to strip, such as u16, i8 or "
                  "f8E4M3FN, or a width of 2, 4, 8 or 16, but got '"
               << name << "'";
    }
    return success();
  }

  bool isSelected(DequantizeOp op) const {
    Type type = op.getStorageType();
    return types.empty() ||
           llvm::is_contained(types, getTypeName(type, op.getSignedness())) ||
           llvm::is_contained(types,
                              llvm::utostr(type.getIntOrFloatBitWidth()));
  }

  /// Gives the ranges of the values that replace the pairs.
  Calibrations strip() {
    SmallVector<Pair> pairs;
    ConstantExpressions weights;
    getOperation()->walk([&](DequantizeOp op) {
      if (!isSelected(op) || op->use_empty() || weights.contains(op.getInput()))
        return;
      Pair pair(op);
      llvm::Error obstacle = pair.find();
      if (!obstacle)
        return pairs.push_back(pair);
      std::string reason = llvm::toString(std::move(obstacle));
      remark::missed(op.getLoc(),
                     remark::RemarkOpts::name("strip").category("qdq"))
          << remark::reason("{0}", reason);
    });

    Calibrations calibrations;
    for (Pair &pair : pairs) {
      LocBuilder builder(pair.dequantize.getLoc(), pair.dequantize);
      Value restored = pair.restore(builder, clamp);
      pair.dequantize.getResult().replaceAllUsesWith(restored);
      // With no clamp, one value may have replaced several pairs.
      std::optional<RealRange> range =
          calibrate(pair.dequantize, clamp && pair.saturates);
      if (range &&
          calibrations.lookup(restored).getMagnitude() < range->getMagnitude())
        calibrations[restored] = *range;
    }
    return calibrations;
  }

  LogicalResult rewrite(Operation *root) {
    if (failed(convertQuantCasts(root)))
      return failure();
    if (!half && !findHalfValue(root)) {
      strip();
      return removeDeadOps(root);
    }
    OpPassManager passes(root->getName());
    addNarrowingPrerequisites(passes);
    if (failed(runPipeline(passes, root)))
      return failure();
    Calibrations calibrations = strip();
    // The old quantizes would count as readers. Folding would lose the values.
    IRRewriter rewriter(root->getContext());
    (void)runRegionDCE(rewriter, root->getRegions());
    return narrowFloats(root, half, calibrations, kept);
  }

  void runOnOperation() override {
    if (failed(rewrite(getOperation())))
      signalPassFailure();
  }

  FloatType half;
  std::vector<WideTensor> *kept = nullptr;
};
} // namespace

std::unique_ptr<Pass> qdq::createStripPass(std::vector<WideTensor> &kept) {
  auto pass = std::make_unique<StripPass>();
  pass->kept = &kept;
  return pass;
}
