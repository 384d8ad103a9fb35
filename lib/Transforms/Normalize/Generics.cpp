//===- Generics.cpp - One shape for every linalg.generic ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using linalg::GenericOp;

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

/// Removes an input of `op`, whose body uses `element` instead.
static void replaceInput(PatternRewriter &rewriter, GenericOp op,
                         unsigned index, Value element) {
  rewriter.replaceAllUsesWith(op.getBody()->getArgument(index), element);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.erase(maps.begin() + index);
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputsMutable().erase(index);
    op.getBody()->eraseArgument(index);
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  });
}

static LogicalResult captureScalar(GenericOp op, PatternRewriter &rewriter) {
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    if (isa<ShapedType>(input.getType()))
      continue;
    replaceInput(rewriter, op, index, input);
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no input is a scalar");
}

/// Adds an input to `op`, and gives its element.
static Value appendInput(PatternRewriter &rewriter, GenericOp op,
                         MappedTensor input) {
  int64_t index = op.getNumDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + index, input.map);
  rewriter.modifyOpInPlace(op, [&] {
    op.getInputsMutable().append(input.tensor);
    op.getBody()->insertArgument(index, getElementTypeOrSelf(input.tensor),
                                 op.getLoc());
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
  });
  return op.getBody()->getArgument(index);
}

/// An empty tensor that gives the same loops their sizes as `input` does.
static MappedTensor createLoopSizes(LocBuilder &builder, MappedTensor input) {
  SmallVector<OpFoldResult> sizes;
  SmallVector<unsigned> dims;
  for (auto [dim, index] : llvm::enumerate(input.map.getResults())) {
    if (!isa<AffineDimExpr>(index))
      continue;
    dims.push_back(dim);
    sizes.push_back(
        tensor::getMixedSize(builder, builder.getLoc(), input.tensor, dim));
  }
  return {tensor::EmptyOp::create(builder, sizes,
                                  getElementTypeOrSelf(input.tensor)),
          input.map.getSubMap(dims)};
}

/// An input whose map divides -> a `tensor.extract` in the body
static LogicalResult extractDividedInput(GenericOp op,
                                         PatternRewriter &rewriter) {
  for (auto [index, tensor] : llvm::enumerate(op.getInputs())) {
    SmallVector<AffineMap> others = op.getIndexingMapsArray();
    MappedTensor input{tensor, others[index]};
    if (getLeastDivisor(input.map).value_or(0) <= 0 ||
        !op.hasPureTensorSemantics())
      continue;

    LocBuilder builder(op.getLoc(), rewriter);
    others.erase(others.begin() + index);
    if (!inversePermutation(concatAffineMaps(others, op.getContext())))
      appendInput(rewriter, op, createLoopSizes(builder, input));
    builder.setInsertionPointToStart(op.getBody());
    auto indices =
        affine::expandAffineMap(builder, op.getLoc(), input.map,
                                createLoopIndices(builder, op.getNumLoops()));
    replaceInput(rewriter, op, index,
                 tensor::ExtractOp::create(builder, input.tensor, *indices));
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no map divides by positive numbers");
}

/// An init of which each element is read and then written once -> an input
static LogicalResult readInitAsInput(GenericOp op, PatternRewriter &rewriter) {
  if (op.getNumReductionLoops() != 0 || !op.hasPureTensorSemantics())
    return rewriter.notifyMatchFailure(op, "a reduction, or not on tensors");
  for (auto [index, output] : llvm::enumerate(op.getOutputs())) {
    Value old = op.getRegionOutputArgs()[index];
    MappedTensor init{output,
                      op.getIndexingMapMatchingResult(op->getOpResult(index))};
    if (old.use_empty() || isBroadcast(init.map) ||
        !coversTensor(init.map, init.tensor))
      continue;
    LocBuilder builder(op.getLoc(), rewriter);
    Value empty = createEmptyLike(builder, init.tensor, old.getType());
    rewriter.replaceAllUsesWith(old, appendInput(rewriter, op, init));
    rewriter.modifyOpInPlace(
        op, [&, index = index] { op.getDpsInitOperand(index)->set(empty); });
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no init is read once");
}

/// A result that does not depend on its init starts from a `tensor.empty`.
static LogicalResult detachInit(GenericOp op, PatternRewriter &rewriter) {
  if (op.getNumReductionLoops() != 0 || !op.hasPureTensorSemantics())
    return rewriter.notifyMatchFailure(op, "a reduction, or not on tensors");
  for (OpOperand &init : op.getDpsInitsMutable()) {
    if (init.get().getDefiningOp<tensor::EmptyOp>() ||
        op.payloadUsesValueFromOperand(&init) ||
        !op.getMatchingIndexingMap(&init).isPermutation())
      continue;
    LocBuilder builder(op.getLoc(), rewriter);
    Value empty =
        createEmptyLike(builder, init.get(), getElementTypeOrSelf(init.get()));
    rewriter.modifyOpInPlace(op, [&] { init.set(empty); });
    return success();
  }
  return rewriter.notifyMatchFailure(op, "every init is empty or is used");
}

/// A generic that yields a scalar from outside -> a fill
static LogicalResult recognizeFill(GenericOp op, PatternRewriter &rewriter) {
  if (!matchElementwise(op) || getYielded(op).getParentBlock() == op.getBody())
    return rewriter.notifyMatchFailure(op, "the elements may differ");
  rewriter.replaceOpWithNewOp<linalg::FillOp>(op, getYielded(op),
                                              op.getOutputs());
  return success();
}

/// f(broadcast(x)) -> f(x), where the map of `x` broadcasts
static LogicalResult absorbBroadcast(GenericOp op, PatternRewriter &rewriter) {
  if (!matchElementwise(op))
    return rewriter.notifyMatchFailure(op, "not elementwise");
  for (OpOperand *input : op.getDpsInputOperands()) {
    GenericOp copy = matchElementwise(input->get().getDefiningOp());
    OpOperand *source = copy ? getInputOf(copy, getYielded(copy)) : nullptr;
    if (!source || !isBroadcast(copy.getMatchingIndexingMap(source)))
      continue;
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    AffineMap &map = maps[input->getOperandNumber()];
    map = copy.getMatchingIndexingMap(source).compose(map);
    rewriter.modifyOpInPlace(op, [&] {
      input->set(source->get());
      op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
      op->setLoc(rewriter.getFusedLoc({op.getLoc(), copy.getLoc()}));
    });
    return success();
  }
  return rewriter.notifyMatchFailure(op, "no input is a broadcast");
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

/// A generic with a loop that never runs -> its inits
static LogicalResult skipEmptyLoop(GenericOp op, PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics() ||
      !llvm::is_contained(op.getStaticLoopRanges(), 0))
    return rewriter.notifyMatchFailure(op, "the body may run");
  rewriter.replaceOp(op, op.getOutputs());
  return success();
}

/// The reduction loops become those that the results do not depend on.
static LogicalResult deriveIterators(GenericOp op, PatternRewriter &rewriter) {
  if (!op.hasPureTensorSemantics() || op.getNumResults() == 0)
    return rewriter.notifyMatchFailure(op, "not on tensors");
  llvm::SmallBitVector reduced =
      getUnusedDimsBitVector(op.getIndexingMapsArray().back());
  for (OpResult result : op->getResults()) {
    AffineMap map = op.getIndexingMapMatchingResult(result);
    if (!coversTensor(map, result) || getUnusedDimsBitVector(map) != reduced)
      return rewriter.notifyMatchFailure(op, "the results' loops differ");
  }
  SmallVector<Attribute> iterators;
  for (unsigned loop : llvm::seq(op.getNumLoops()))
    iterators.push_back(linalg::IteratorTypeAttr::get(
        op.getContext(), reduced[loop] ? utils::IteratorType::reduction
                                       : utils::IteratorType::parallel));
  ArrayAttr derived = rewriter.getArrayAttr(iterators);
  if (derived == op.getIteratorTypes())
    return rewriter.notifyMatchFailure(op, "they already are");
  rewriter.modifyOpInPlace(op, [&] { op.setIteratorTypesAttr(derived); });
  return success();
}

/// The flags of `op` without those that make some results poison, if it has any
/// such.
static std::optional<NamedAttribute> getWeakerFlags(Operation *op) {
  MLIRContext *context = op->getContext();
  if (auto integer = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
      integer && (integer.hasNoSignedWrap() || integer.hasNoUnsignedWrap()))
    return NamedAttribute(integer.getIntegerOverflowAttrName(),
                          arith::IntegerOverflowFlagsAttr::get(
                              context, arith::IntegerOverflowFlags::none));
  auto real = dyn_cast<arith::ArithFastMathInterface>(op);
  arith::FastMathFlagsAttr flags = real ? real.getFastMathFlagsAttr() : nullptr;
  auto finite = arith::FastMathFlags::nnan | arith::FastMathFlags::ninf;
  if (!flags || !bitEnumContainsAny(flags.getValue(), finite))
    return std::nullopt;
  return NamedAttribute(real.getFastMathAttrName(),
                        arith::FastMathFlagsAttr::get(
                            context, bitEnumClear(flags.getValue(), finite)));
}

/// What updates an accumulator loses `nsw`, `nuw`, `nnan` and `ninf`.
///
/// They hold for the order as written. In another order a partial sum may
/// overflow, and a partial maximum starts from NaN or an infinity.
static LogicalResult dropAccumulatorFlags(GenericOp op,
                                          PatternRewriter &rewriter) {
  if (op.getNumReductionLoops() == 0)
    return rewriter.notifyMatchFailure(op, "not a reduction");
  for (Value accumulator : op.getRegionOutputArgs()) {
    for (Operation *user : accumulator.getUsers()) {
      if (std::optional<NamedAttribute> flags = getWeakerFlags(user)) {
        rewriter.modifyOpInPlace(
            user, [&] { user->setAttr(flags->getName(), flags->getValue()); });
        return success();
      }
    }
  }
  return rewriter.notifyMatchFailure(op, "no update has those flags");
}

/// reduce(x, init) -> combine(init, reduce(x, neutral))
static LogicalResult separateInit(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> reduction = matchReduction(op);
  if (!reduction)
    return rewriter.notifyMatchFailure(op, "not a reduction");
  Value init = reduction->getInit();
  bool isSum = isa<arith::AddFOp, arith::AddIOp>(reduction->combiner);
  bool keepsValue = isSum ? reduction->startsFromZero() : !!reduction->initial;
  if (init.getDefiningOp<linalg::FillOp>() && (keepsValue || !isSum))
    return rewriter.notifyMatchFailure(op, "it starts from a fill");
  std::optional<TypedAttr> start =
      keepsValue ? reduction->initial
                 : arith::getNeutralElement(reduction->combiner);
  if (!start)
    return rewriter.notifyMatchFailure(op, "it has no neutral element");

  LocBuilder builder(op.getLoc(), rewriter);
  Value filled = createFilledLike(builder, init,
                                  arith::ConstantOp::create(builder, *start));
  rewriter.modifyOpInPlace(op, [&] { op.getDpsInitOperand(0)->set(filled); });
  if (keepsValue || init.getDefiningOp<tensor::EmptyOp>())
    return success();

  builder.setInsertionPointAfter(op);
  Value result = op.getResult(0);
  Value combined = createElementwise(
      builder, {accessDirectly(result), accessDirectly(init)},
      createEmptyLike(builder, filled, start->getType()),
      [&](ValueRange elements) {
        IRMapping mapping;
        mapping.map(reduction->term, elements[0]);
        mapping.map(op.getBody()->getArguments().back(), elements[1]);
        return builder.clone(*reduction->combiner, mapping)->getResult(0);
      });
  rewriter.replaceAllUsesExcept(result, combined, combined.getDefiningOp());
  return success();
}

/// An f16 or bf16 sum -> truncate(the f32 sum)
static LogicalResult widenSum(GenericOp op, PatternRewriter &rewriter) {
  std::optional<Reduction> reduction = matchReduction(op);
  if (!reduction || !isa<arith::AddFOp>(reduction->combiner) ||
      !reduction->startsFromZero() ||
      !isa<Float16Type, BFloat16Type>(reduction->term.getType()))
    return rewriter.notifyMatchFailure(op, "not a 16-bit float sum from zero");

  LocBuilder builder(op.getLoc(), rewriter);
  Type f32 = builder.getF32Type();
  Value zeros = createZerosLike(builder, reduction->getInit(), f32);
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), elements.drop_back());
    for (Operation &nested : op.getBody()->without_terminator())
      if (&nested != reduction->combiner)
        builder.clone(nested, mapping);
    auto extend = [&](Value value) -> Value {
      return arith::ExtFOp::create(builder, f32,
                                   mapping.lookupOrDefault(value));
    };
    Value term;
    if (auto product = reduction->term.getDefiningOp<arith::MulFOp>()) {
      Value lhs = extend(product.getLhs());
      term = arith::MulFOp::create(builder, lhs, extend(product.getRhs()));
    } else {
      term = extend(reduction->term);
    }
    Value sum = arith::AddFOp::create(builder, elements.back(), term);
    linalg::YieldOp::create(builder, sum);
  };
  auto wide = GenericOp::create(builder, zeros.getType(), op.getInputs(), zeros,
                                op.getIndexingMapsArray(),
                                op.getIteratorTypesArray(), buildBody);
  rewriter.replaceOp(
      op, castFloats(builder, wide.getResult(0), reduction->term.getType()));
  return success();
}

void transforms::populateNormalizeGenericPatterns(RewritePatternSet &patterns) {
  for (auto rewrite :
       {skipEmptyLoop, captureScalar, extractDividedInput, deriveIterators,
        readInitAsInput, detachInit, recognizeFill, absorbBroadcast,
        dropAccumulatorFlags, separateInit, widenSum})
    patterns.add(rewrite);
}
