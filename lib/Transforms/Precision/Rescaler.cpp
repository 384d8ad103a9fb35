//===- Rescaler.cpp - Holds tensors in other types and scales -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/Rescaler.h"

#include "Transforms/Conditions.h"
#include "Transforms/Grid/Movement.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Remarks.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

SmallVector<OpOperand *, 2> transforms::getMatrixFactors(Operation *op) {
  if (auto attention = dyn_cast<AttentionOp>(op);
      attention && isReal(attention.getQuery().getType()) &&
      isReal(attention.getType()))
    return {&attention.getQueryMutable(), &attention.getKeyMutable(),
            &attention.getValueMutable()};
  std::optional<Reduction> reduction = matchReduction(op);
  SmallVector<OpOperand *, 2> factors;
  if (reduction)
    factors = getFactors(*reduction);
  // A norm's sum of squares has one operand twice.
  if (factors.size() != 2 || factors[0] == factors[1] ||
      !isReal(reduction->term.getType()) ||
      !llvm::all_of(factors, [](OpOperand *factor) {
        return isReal(factor->get().getType());
      }))
    return {};
  return factors;
}

Value transforms::findHalfValue(Operation *op,
                                function_ref<bool(Value)> predicate) {
  Value found;
  op->walk([&](Operation *nested) {
    for (Value result : nested->getResults())
      if (getElementTypeOrSelf(result).isF16() &&
          (!predicate || predicate(result)))
        found = result;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

std::string WideTensor::describe() const {
  if (std::isinf(magnitude))
    return reason.str();
  return reason.str() + " (up to " + formatNumber(magnitude) + ")";
}

void Rescaler::explain(Value original, StringRef reason) {
  // The ops in a body need not have locations of their own.
  Operation *parent = original.getParentBlock()->getParentOp();
  Location location =
      isa<linalg::LinalgOp>(parent) ? parent->getLoc() : original.getLoc();
  WideTensor tensor{location, reason, ranges.get(original).getMagnitude()};
  if (!explained.insert(tensor.location).second)
    return;
  remark::missed(tensor.location,
                 remark::RemarkOpts::name("f32").category("qdq"))
      << remark::reason("{0}", tensor.describe());
  if (kept)
    kept->push_back(tensor);
}

//===----------------------------------------------------------------------===//
// Conversions
//===----------------------------------------------------------------------===//

static Format getFormat(Scaled tensor) {
  return {getElementTypeOrSelf(tensor.value), tensor.exponent};
}

static Value convertElements(LocBuilder &builder, Scaled tensor, Format to) {
  if (getFormat(tensor) == to)
    return tensor.value;
  if (!isa<ShapedType>(tensor.value.getType()))
    return convertScalar(builder, tensor, to.type, to.exponent);
  return createElementwise(
      builder, accessDirectly(tensor.value),
      createEmptyLike(builder, tensor.value, to.type), [&](ValueRange element) {
        return convertScalar(builder, {element[0], tensor.exponent}, to.type,
                             to.exponent);
      });
}

/// dequantize(q, s) * 2^e -> dequantize(q, s * 2^e)
///
/// Weights thus stay quantized, and contractions still find their codes.
static Value convertDequantize(OpBuilder &outer, DequantizeOp op, int exponent,
                               Format to) {
  LocBuilder builder(op.getLoc(), outer);
  Parameters parameters = op.getParameters();
  Format scale{getElementTypeOrSelf(parameters.scale), to.exponent};
  // With a scale in f16, kernels dequantize bytes in f16, at twice the rate.
  // That of wider codes could underflow.
  Type codes = op.getStorageType();
  bool takesHalf = to.type.isF16() && codes.isInteger() &&
                   codes.getIntOrFloatBitWidth() <= 8 && isShallowConstant(op);
  if (takesHalf && isReal(scale.type))
    scale.type = to.type;
  else if (exponent != to.exponent)
    scale.type = builder.getF32Type();
  parameters.scale = foldIfSmallConstant(
      builder, convertElements(builder, {parameters.scale, exponent}, scale));
  return DequantizeOp::create(builder, to.type, op.getInput(), parameters);
}

static Scaled convert(LocBuilder &builder, Scaled tensor, Format to) {
  if (auto op = tensor.value.getDefiningOp<DequantizeOp>();
      op && !(getFormat(tensor) == to))
    return {convertDequantize(builder, op, tensor.exponent, to), to.exponent};
  return {convertElements(builder, tensor, to), to.exponent};
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

/// Whether every exponent and every real type leave `constant` as it is.
static bool isScaleFree(TypedAttr constant) {
  auto number = dyn_cast_if_present<FloatAttr>(constant);
  return number && !number.getValue().isFiniteNonZero();
}

static Value createScalar(LocBuilder &builder, Type type, double value) {
  return arith::ConstantOp::create(builder, builder.getFloatAttr(type, value));
}

void Rescaler::rebuildGeneric(LocBuilder &builder, linalg::GenericOp op,
                              ArrayRef<Scaled> inputs) {
  Type f32 = builder.getF32Type();
  std::optional<Reduction> reduction = matchReduction(op);
  bool accumulatesScaled =
      reduction && isReal(reduction->term.getType()) &&
      isScaleFree(reduction->initial) &&
      isa<arith::AddFOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
          arith::MinNumFOp>(reduction->combiner);
  bool keepsExponent = accumulatesScaled || matchElementwise(op);
  SmallVector<Value> inits = op.getOutputs();
  for (Value &init : inits) {
    if (!isReal(init.getType()))
      continue;
    if (auto start = dyn_cast_if_present<FloatAttr>(getSplatConstant(init)))
      init = createFilledLike(
          builder, init, createScalar(builder, f32, start.getValueAsDouble()));
    else if (keepsExponent || init.getDefiningOp<tensor::EmptyOp>())
      init = createEmptyLike(builder, init, f32);
    else
      init = convert(builder, lookUp(init), {f32}).value;
  }

  SmallVector<int> exponents;
  auto lookUpTensor = [&](Value tensor) { return lookUp(tensor); };
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    ScaledBody body(builder, ranges, lookUpTensor);
    bindScalars(body, op);
    for (auto [index, original] : llvm::enumerate(op.getBody()->getArguments()))
      body.bind(original, {elements[index],
                           index < inputs.size() ? inputs[index].exponent : 0});
    if (accumulatesScaled)
      body.bindAccumulator(op.getRegionOutputArgs()[0], elements.back());
    for (Operation &nested : op.getBody()->without_terminator())
      body.repeat(&nested);
    SmallVector<Value> yielded;
    for (Value value : op.getBody()->getTerminator()->getOperands()) {
      exponents.push_back(keepsExponent ? body.getExponent(value) : 0);
      yielded.push_back(body.get(value, exponents.back()));
    }
    linalg::YieldOp::create(builder, yielded);
  };
  auto wide = linalg::GenericOp::create(
      builder, ValueRange(inits).getTypes(),
      llvm::map_to_vector(inputs, std::mem_fn(&Scaled::value)), inits,
      op.getIndexingMapsArray(), op.getIteratorTypesArray(), buildBody);
  wide->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  for (auto [original, result, exponent] :
       llvm::zip_equal(op.getResults(), wide.getResults(), exponents)) {
    if (isReal(result.getType()))
      held[original] = {result, exponent};
    else
      replacements.emplace_back(original, result);
  }
  // An assertion in the old body would keep it alive.
  if (!isMemoryEffectFree(op))
    for (Operation &nested : llvm::make_early_inc_range(*op.getBody()))
      if (nested.getNumResults() == 0 &&
          !nested.hasTrait<OpTrait::ReturnLike>())
        nested.erase();
}

void Rescaler::visitGeneric(LocBuilder &builder, linalg::GenericOp op) {
  SmallVector<Scaled> inputs = llvm::map_to_vector(
      op.getInputs(), [&](Value input) { return lookUp(input); });
  for (OpOperand *factor : getMatrixFactors(op)) {
    Scaled &input = inputs[factor->getOperandNumber()];
    input =
        convert(builder, input, chooseFactorFormat(*factor, getFormat(input)));
  }
  if (llvm::equal(llvm::map_range(inputs, std::mem_fn(&Scaled::value)),
                  op.getInputs()) &&
      !readsHeld(op) && !mustWiden(op))
    return;
  Value source =
      op.getNumResults() == 1 ? getCastSource(op.getResult(0)) : Value();
  if (source && isReal(source.getType()) && isReal(op.getResult(0).getType()) &&
      !getYielded(op).getDefiningOp()->hasAttr("roundingmode"))
    held[op.getResult(0)] = lookUp(source);
  else
    rebuildGeneric(builder, op, inputs);
}

/// The factors of the query and the key join the scale, and that of the value
/// passes to the result.
void Rescaler::visitAttention(LocBuilder &builder, AttentionOp op) {
  SmallVector<Format, 3> formats;
  SmallVector<OpOperand *, 2> factors = getMatrixFactors(op);
  for (OpOperand *factor : factors)
    formats.push_back(
        chooseFactorFormat(*factor, getFormat(lookUp(factor->get()))));
  if (formats[0].type != formats[1].type)
    formats[0].type = formats[1].type = builder.getF32Type();
  SmallVector<Value, 3> operands;
  bool isSame = true;
  for (auto [factor, format] : llvm::zip_equal(factors, formats)) {
    operands.push_back(convert(builder, lookUp(factor->get()), format).value);
    isSame &= operands.back() == factor->get();
  }
  if (isSame)
    return restoreOperands(op);

  Value init = createEmptyLike(builder, op.getInit(), formats[2].type);
  auto copy = cast<AttentionOp>(builder.clone(*op));
  for (auto [factor, operand] : llvm::zip_equal(factors, operands))
    copy->setOperand(factor->getOperandNumber(), operand);
  copy.getInitMutable().set(init);
  copy.getResult().setType(cast<RankedTensorType>(init.getType()));
  copy.setScaleAttr(builder.getF64FloatAttr(
      std::ldexp(op.getScale().convertToDouble(),
                 formats[0].exponent + formats[1].exponent)));
  restoreOperands(copy);
  held[op] = {copy, formats[2].exponent};
}

void Rescaler::rebuildMovement(LocBuilder &builder, const Movement &movement) {
  Value result = movement.op->getResult(0);
  Format format = getFormat(lookUp(movement.sources[0]));
  auto getConstant = [&](const Movement::Constant &constant) {
    return std::ldexp(cast<FloatAttr>(constant.value).getValueAsDouble(),
                      -format.exponent);
  };
  if (!llvm::all_of(
          movement.sources,
          [&](Value source) { return getFormat(lookUp(source)) == format; }) ||
      !llvm::all_of(movement.constants, [](const Movement::Constant &constant) {
        return isScaleFree(constant.value);
      }))
    format = chooseFormat(result, {builder.getF32Type()});

  Movement::Translation translation;
  for (Value source : movement.sources)
    translation.sources.push_back(
        convert(builder, lookUp(source), format).value);
  for (const Movement::Constant &constant : movement.constants)
    translation.constants.push_back(
        createScalar(builder, format.type, getConstant(constant)));
  held[result] = {movement.replay(builder, translation), format.exponent};
}

/// Whether `op` appends to a cache, which can be updated in place only as it is
/// written.
static bool growsCache(Operation *op) {
  return isa<tensor::ConcatOp>(op) && isa<BlockArgument>(op->getOperand(0)) &&
         llvm::any_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>);
}

/// The bodies of linalg ops and pads may use tensors from outside.
static void forEachUse(Operation *op, function_ref<void(OpOperand &)> visit) {
  if (!isa<linalg::LinalgOp, tensor::PadOp>(op)) {
    llvm::for_each(op->getOpOperands(), visit);
    return;
  }
  op->walk([&](Operation *nested) {
    llvm::for_each(nested->getOpOperands(), visit);
  });
}

bool Rescaler::readsHeld(Operation *op) const {
  bool reads = false;
  forEachUse(op, [&](OpOperand &use) { reads |= held.contains(use.get()); });
  return reads;
}

void Rescaler::bindScalars(ScaledBody &body, Operation *op) const {
  forEachUse(op, [&](OpOperand &use) {
    if (!isa<ShapedType>(use.get().getType()) && held.contains(use.get()))
      body.bind(use.get(), lookUp(use.get()));
  });
}

/// Whether `op` reads an element or computes on scalars, outside any body.
static bool isScalarStep(Operation *op) {
  return (isa<tensor::ExtractOp>(op) ||
          isa_and_present<arith::ArithDialect, math::MathDialect>(
              op->getDialect())) &&
         op->getNumOperands() != 0 && op->getNumResults() == 1 &&
         !isa<ShapedType>(op->getResult(0).getType()) &&
         isGraphBlock(op->getBlock());
}

void Rescaler::rebuildScalar(LocBuilder &builder, Operation *op) {
  auto lookUpTensor = [&](Value tensor) { return lookUp(tensor); };
  ScaledBody body(builder, ranges, lookUpTensor);
  bindScalars(body, op);
  body.repeat(op);
  Value original = op->getResult(0);
  Value result = body.get(original, /*exponent=*/0);
  if (result.getType() == original.getType())
    replacements.emplace_back(original, result);
  else
    held[original] = {result};
}

/// Whether `op` only lays out reals, in a way that is no `Movement`: it fills
/// or pads with a computed value, or inserts into what a loop carries.
static bool isPlacement(Operation *op) {
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return fill.hasPureTensorSemantics() && isReal(fill.value().getType()) &&
           fill.value().getType() == getElementTypeOrSelf(fill.output());
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return isReal(pad.getType()) && llvm::hasSingleElement(*pad.getBody());
  // A loop that still carries f16 is known to fit, and updates it in place.
  auto insert = dyn_cast<tensor::InsertSliceOp>(op);
  return insert && isReal(insert.getType()) &&
         !isa<BlockArgument>(insert.getDest());
}

void Rescaler::rebuildPlacement(LocBuilder &builder, Operation *op) {
  Type f32 = builder.getF32Type();
  Value original = op->getResult(0);
  IRMapping mapping;
  forEachUse(op, [&](OpOperand &use) {
    if (isReal(use.get().getType()) &&
        !op->isAncestor(use.get().getParentBlock()->getParentOp()))
      mapping.map(use.get(), convert(builder, lookUp(use.get()), {f32}).value);
  });
  Value result;
  if (auto fill = dyn_cast<linalg::FillOp>(op)) {
    result =
        createFilledLike(builder, fill.output(), mapping.lookup(fill.value()));
  } else {
    result = builder.clone(*op, mapping)->getResult(0);
    result.setType(cast<ShapedType>(original.getType()).clone(f32));
  }
  held[original] = {result};
}

void Rescaler::restoreOperands(Operation *op) {
  LocBuilder builder(op->getLoc(), op);
  forEachUse(op, [&](OpOperand &use) {
    auto found = held.find(use.get());
    if (found == held.end())
      return;
    if (isa<tensor::DimOp>(use.getOwner()))
      return use.set(found->second.value);
    // These take any real type, and a quantize then divides in f32.
    bool takesAny = (isa<QuantizeOp, ChooseParametersOp>(op) &&
                     use.getOperandNumber() == 0);
    Type type =
        takesAny ? builder.getF32Type() : getElementTypeOrSelf(use.get());
    use.set(convert(builder, found->second, {type}).value);
  });
}

void Rescaler::holdResults(Operation *op) {
  LocBuilder builder(op->getLoc(), op->getNextNode());
  for (Value result : op->getResults()) {
    if (!isa<RankedTensorType>(result.getType()) || !isReal(result.getType()))
      continue;
    Scaled tensor = lookUp(result);
    tensor = convert(builder, tensor, chooseFormat(result, getFormat(tensor)));
    held[result] = tensor;
    if (!(getFormat(tensor) == getFormat({result})))
      continue;
    held.erase(result);
    if (tensor.value != result)
      replacements.emplace_back(result, tensor.value);
  }
}

/// Whether `movement` gives reals, and reads no other tensor that has changed,
/// as the coordinates of a gather could.
bool Rescaler::canReplay(const Movement &movement) const {
  bool readsOthers = false;
  forEachUse(movement.op, [&](OpOperand &use) {
    readsOthers |= held.contains(use.get()) &&
                   !llvm::is_contained(movement.sources, use.get());
  });
  return !readsOthers && movement.kind != Movement::Kind::Clamp &&
         isReal(movement.op->getResultTypes()[0]) && !growsCache(movement.op);
}

void Rescaler::visit(Operation *op) {
  LocBuilder builder(op->getLoc(), op);
  std::optional<Movement> movement = Movement::match(op);
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (movement && canReplay(*movement)) {
    if (readsHeld(op))
      rebuildMovement(builder, *movement);
    // The others are views, which are not stored.
    if (movement->isOrdered() || movement->kind == Movement::Kind::Gather)
      holdResults(op);
  } else if (generic && generic.hasPureTensorSemantics()) {
    visitGeneric(builder, generic);
    holdResults(op);
  } else if (isa<AttentionOp>(op) && !getMatrixFactors(op).empty()) {
    visitAttention(builder, cast<AttentionOp>(op));
    holdResults(op);
  } else if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
    restoreOperands(op);
    if (mustWiden(op))
      held[dequantize] = convert(builder, {dequantize}, {builder.getF32Type()});
    holdResults(op);
  } else if (auto reshape = dyn_cast<tensor::CastOp>(op);
             reshape && readsHeld(op)) {
    Scaled source = lookUp(reshape.getSource());
    Type type = reshape.getType().clone(getFormat(source).type);
    held[reshape] = {tensor::CastOp::create(builder, type, source.value),
                     source.exponent};
  } else if (isa<arith::ConstantOp>(op)) {
    holdResults(op);
  } else if (isScalarStep(op) && (readsHeld(op) || mustWiden(op))) {
    rebuildScalar(builder, op);
  } else if (isPlacement(op) && readsHeld(op)) {
    rebuildPlacement(builder, op);
    holdResults(op);
  } else {
    restoreOperands(op);
    if (!isa<linalg::LinalgOp, tensor::PadOp>(op))
      visitRegions(op);
  }
}

void Rescaler::visitRegions(Operation *root) {
  for (Region &region : root->getRegions())
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(region.getOps())))
      visit(op);
}

void Rescaler::rewrite(Operation *root) {
  visitRegions(root);
  // Until now the original graph was whole, for the ranges to describe. A
  // replacement may be an earlier value that has one itself.
  for (auto [original, replacement] : llvm::reverse(replacements))
    original.replaceAllUsesWith(replacement);
}
