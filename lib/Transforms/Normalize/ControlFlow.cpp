//===- ControlFlow.cpp - One form for branches and loops ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Sizes.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/Normalize/Patterns.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

//===----------------------------------------------------------------------===//
// Branches
//===----------------------------------------------------------------------===//

static bool isScalarStep(Operation &op) {
  return op.getNumRegions() == 0 &&
         llvm::none_of(op.getResultTypes(), llvm::IsaPred<ShapedType>) &&
         (isa<cf::AssertOp>(op) || isMemoryEffectFree(&op));
}

/// if (c) a else b -> select(c, a, b), for scalars
///
/// Both sides are then computed. That is safe, since `--qdq-insert-checks`
/// guards each index and divisor, and excuses one whose result is discarded.
static LogicalResult selectScalars(scf::IfOp op, PatternRewriter &rewriter) {
  if (llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>) ||
      !llvm::all_of(op.getThenRegion().getOps(), isScalarStep) ||
      !llvm::all_of(op.getElseRegion().getOps(), isScalarStep))
    return rewriter.notifyMatchFailure(op, "a side computes more than scalars");

  LocBuilder builder(op.getLoc(), rewriter);
  SmallVector<Value> sides[2];
  for (auto [number, region] : llvm::enumerate(op->getRegions())) {
    IRMapping mapping;
    for (Operation &inner : region.getOps()) {
      if (isa<scf::YieldOp>(inner)) {
        for (Value value : inner.getOperands())
          sides[number].push_back(mapping.lookupOrDefault(value));
      } else if (auto assertion = dyn_cast<cf::AssertOp>(inner)) {
        Value choices[] = {mapping.lookupOrDefault(assertion.getArg()),
                           arith::ConstantIntOp::create(builder, 1, 1)};
        Value holds = arith::SelectOp::create(
            builder, op.getCondition(), choices[number], choices[1 - number]);
        cf::AssertOp::create(rewriter, inner.getLoc(), holds,
                             assertion.getMsg());
      } else {
        builder.clone(inner, mapping);
      }
    }
  }
  SmallVector<Value> results;
  for (auto [whenTrue, whenFalse] : llvm::zip_equal(sides[0], sides[1]))
    results.push_back(arith::SelectOp::create(builder, op.getCondition(),
                                              whenTrue, whenFalse));
  rewriter.replaceOp(op, results);
  return success();
}

static bool haveSameSizes(SizeAnalysis &sizes, Value lhs, Value rhs) {
  return llvm::all_of(llvm::seq(getShape(lhs).size()), [&](int64_t axis) {
    return sizes.getSize(lhs, axis) == sizes.getSize(rhs, axis);
  });
}

/// select(c, a, b) -> if (c) a else b, for tensors that may differ in size
static LogicalResult branchOnSelect(arith::SelectOp op,
                                    PatternRewriter &rewriter) {
  auto type = dyn_cast<RankedTensorType>(op.getType());
  if (!type || type.hasStaticShape() ||
      isa<ShapedType>(op.getCondition().getType()))
    return rewriter.notifyMatchFailure(op, "not a choice of whole `?` tensors");
  auto yield = [](Value value) {
    return [=](OpBuilder &builder, Location loc) {
      scf::YieldOp::create(builder, loc, value);
    };
  };
  rewriter.replaceOpWithNewOp<scf::IfOp>(op, op.getCondition(),
                                         yield(op.getTrueValue()),
                                         yield(op.getFalseValue()));
  return success();
}

/// if (size(x, d) == 1) stretch(x, d) else x -> x, where the sizes stay
///
/// This is how TOSA broadcasts a `?`, even against the same size.
static LogicalResult dropIdleStretch(scf::IfOp op, PatternRewriter &rewriter) {
  auto test = op.getCondition().getDefiningOp<arith::CmpIOp>();
  if (op.getNumResults() != 1 || !test ||
      test.getPredicate() != arith::CmpIPredicate::eq ||
      !isOneInteger(test.getRhs()) || !isMemoryEffectFree(op))
    return rewriter.notifyMatchFailure(op, "it does not test for a size of 1");
  Value source = op.elseYield().getOperand(0);
  linalg::GenericOp copy =
      matchElementwise(op.thenYield().getOperand(0).getDefiningOp());
  OpOperand *input = copy ? getInputOf(copy, getYielded(copy)) : nullptr;
  if (!input || input->get() != source)
    return rewriter.notifyMatchFailure(op, "it does not copy the other side");

  SizeAnalysis sizes(op);
  for (auto [axis, index] :
       llvm::enumerate(copy.getMatchingIndexingMap(input).getResults()))
    if (index != rewriter.getAffineDimExpr(axis) &&
        (index != 0 ||
         sizes.getExtent(test.getLhs()) != sizes.getSize(source, axis)))
      return rewriter.notifyMatchFailure(op, "it moves elements");
  if (!haveSameSizes(sizes, source, copy.getResult(0)))
    return rewriter.notifyMatchFailure(op, "it may stretch the tensor");
  rewriter.replaceOp(op, source);
  return success();
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static bool isCount(Value bound) {
  auto clamp = bound.getDefiningOp<arith::MaxSIOp>();
  return bound.getType().isIndex() &&
         (getConstantIntValue(bound) >= 0 ||
          (clamp && getConstantIntValue(clamp.getRhs()) >= 0));
}

/// for (i = a; i < b; i += s) f(i) -> for (j = 0; j < n; ++j) f(a + j * s),
/// where n = max(ceil((b - a) / s), 0)
static LogicalResult countFromZero(scf::ForOp op, PatternRewriter &rewriter) {
  if (isZeroInteger(op.getLowerBound()) && isOneInteger(op.getStep()) &&
      isCount(op.getUpperBound()) && !op.getUnsignedCmp())
    return rewriter.notifyMatchFailure(op, "it does");

  LocBuilder builder(op.getLoc(), rewriter);
  Type type = op.getInductionVar().getType();
  auto toIndex = [&](Value value) -> Value {
    if (op.getUnsignedCmp() && !type.isIndex())
      return builder.createOrFold<arith::IndexCastUIOp>(builder.getIndexType(),
                                                        value);
    return getValueOrCreateCastToIndexLike(builder, op.getLoc(),
                                           builder.getIndexType(), value);
  };
  Value first = toIndex(op.getLowerBound()), end = toIndex(op.getUpperBound()),
        step = toIndex(op.getStep());
  Value zero = createIndex(builder, 0), one = createIndex(builder, 1);
  if (getConstantIntValue(step).value_or(0) <= 0)
    cf::AssertOp::create(
        builder,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt, step, zero),
        "the step of a loop is not positive");
  Value steps = builder.createOrFold<arith::CeilDivSIOp>(
      builder.createOrFold<arith::SubIOp>(end, first),
      builder.createOrFold<arith::MaxSIOp>(step, one));
  Value count = arith::MaxSIOp::create(builder, steps, zero);

  Value counter = op.getInductionVar();
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(counter.getUses()));
  rewriter.modifyOpInPlace(op, [&] {
    op.setLowerBound(zero);
    op.setUpperBound(count);
    op.setStep(one);
    op.setUnsignedCmp(false);
    counter.setType(builder.getIndexType());
  });
  builder.setInsertionPointToStart(op.getBody());
  Value position = getValueOrCreateCastToIndexLike(
      builder, op.getLoc(), type,
      builder.createOrFold<arith::AddIOp>(
          builder.createOrFold<arith::MulIOp>(counter, step), first));
  for (OpOperand *use : uses)
    rewriter.modifyOpInPlace(use->getOwner(), [&] { use->set(position); });
  return success();
}

static bool testsLastCarried(scf::WhileOp op) {
  ValueRange carried = op.getBeforeArguments();
  scf::ConditionOp test = op.getConditionOp();
  return llvm::hasSingleElement(*op.getBeforeBody()) && !carried.empty() &&
         test.getCondition() == carried.back() &&
         llvm::equal(test.getArgs(), carried.drop_back());
}

/// while ((c, y) = test(x), c) x = body(y)
///   -> (c, y) = test(x); while (c) (c, y) = test(body(y))
///
/// A run then has one program for the loop, whose kernels may compute the next
/// condition along with the rest. With no body, the first test is the loop's.
static LogicalResult carryCondition(scf::WhileOp op,
                                    PatternRewriter &rewriter) {
  if (testsLastCarried(op))
    return rewriter.notifyMatchFailure(op, "it does");
  auto repeat = [](OpBuilder &builder, Block *block, ValueRange arguments) {
    IRMapping mapping;
    mapping.map(block->getArguments(), arguments);
    for (Operation &inner : block->without_terminator())
      builder.clone(inner, mapping);
    return llvm::map_to_vector(
        block->getTerminator()->getOperands(),
        [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  auto test = [&](OpBuilder &builder, ValueRange arguments) {
    SmallVector<Value> values = repeat(builder, op.getBeforeBody(), arguments);
    std::rotate(values.begin(), values.begin() + 1, values.end());
    return values;
  };

  SmallVector<Value> inits = op.getInits();
  if (llvm::hasSingleElement(*op.getAfterBody()) &&
      llvm::equal(op.getYieldOp().getResults(), op.getAfterArguments()))
    inits.push_back(arith::ConstantIntOp::create(rewriter, op.getLoc(), 1, 1));
  else
    inits = test(rewriter, inits);
  rewriter.replaceOpWithNewOp<scf::WhileOp>(
      op, op.getResultTypes(), inits,
      [](OpBuilder &builder, Location loc, ValueRange carried) {
        scf::ConditionOp::create(builder, loc, carried.back(),
                                 carried.drop_back());
      },
      [&](OpBuilder &builder, Location loc, ValueRange carried) {
        scf::YieldOp::create(
            builder, loc,
            test(builder, repeat(builder, op.getAfterBody(), carried)));
      });
  return success();
}

/// What the loop starts `carried` from, if `next` takes its place each time.
static Value findInit(BlockArgument carried, OpOperand &next) {
  Operation *loop = carried.getOwner()->getParentOp();
  unsigned number = next.getOperandNumber();
  if (next.getOwner() != carried.getOwner()->getTerminator())
    return nullptr;
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    return carried.getArgNumber() == number + 1 ? counted.getInitArgs()[number]
                                                : nullptr;
  auto open = dyn_cast<scf::WhileOp>(loop);
  return open && testsLastCarried(open) && carried.getArgNumber() == number
             ? open.getInits()[number]
             : nullptr;
}

bool transforms::updatesCarriedTensor(tensor::InsertSliceOp op) {
  auto carried = dyn_cast<BlockArgument>(op.getDest());
  Value init = carried && op->hasOneUse() ? findInit(carried, *op->use_begin())
                                          : nullptr;
  Type element = op.getType().getElementType();
  if (!init || !op.hasUnitStride() || op.getType().getRank() == 0 ||
      !element.isIntOrFloat() ||
      (element.getIntOrFloatBitWidth() < 8 && !element.isInteger(1)))
    return false;
  // Whatever else reads the tensor must be done with it by then.
  for (OpOperand &use : carried.getUses()) {
    Operation *user = use.getOwner();
    if (&use != &op.getDestMutable() && !isa<tensor::DimOp>(user) &&
        !(isa<tensor::ExtractSliceOp>(user) &&
          user->getBlock() == op->getBlock() && user->isBeforeInBlock(op)))
      return false;
  }

  SizeAnalysis sizes(op);
  int partialAxes = 0;
  for (auto [axis, offset, count] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedSizes())) {
    std::optional<Extent> extent = sizes.getExtent(count);
    partialAxes +=
        !isZeroInteger(offset) || (extent != sizes.getSize(init, axis) &&
                                   extent != sizes.getSize(carried, axis));
  }
  return partialAxes <= 1;
}

/// The slice of such an update gets the rank of the tensor.
static LogicalResult restoreRank(tensor::InsertSliceOp op,
                                 PatternRewriter &rewriter) {
  int64_t rank = op.getType().getRank();
  if (op.getSourceType().getRank() == rank || !updatesCarriedTensor(op))
    return rewriter.notifyMatchFailure(op, "no update that drops dimensions");
  LocBuilder builder(op.getLoc(), rewriter);
  SmallVector<int64_t> shape(op.getStaticSizes());
  Value empty = tensor::EmptyOp::create(
      builder, shape, op.getType().getElementType(), op.getSizes());
  Value whole = createElementwise(
      builder,
      MappedTensor{op.getSource(),
                   builder.getMultiDimIdentityMap(rank).dropResults(
                       op.getDroppedDims())},
      empty, [](ValueRange element) { return element[0]; });
  rewriter.modifyOpInPlace(op, [&] { op.getSourceMutable().assign(whole); });
  return success();
}

void transforms::populateNormalizeControlFlowPatterns(
    RewritePatternSet &patterns) {
  patterns.add(selectScalars);
  // Before it is taken for an elementwise op.
  patterns.add(branchOnSelect, /*benefit=*/2);
  patterns.add(dropIdleStretch);
  patterns.add(countFromZero);
  patterns.add(carryCondition);
  patterns.add(restoreRank);
}
