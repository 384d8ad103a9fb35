//===- InsertChecks.cpp - Gives each run-time check an op of its own ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "Transforms/Builders.h"
#include "Transforms/Checks/Guards.h"
#include "Transforms/Checks/SymbolicRanges.h"
#include "Transforms/PassDetail.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace qdq {
#define GEN_PASS_DEF_INSERTCHECKSPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;
using linalg::GenericOp;

/// A larger condition is left to the run, even if it is constant.
constexpr int64_t kMaxEvaluatedElements = 1 << 24;

namespace {
/// The part of a generic's body that computes one scalar.
struct BodySlice {
  BodySlice(GenericOp op, Value scalar);

  /// In the order of the body.
  SmallVector<Operation *> ops;
  /// The generic's operands that it reads.
  SmallVector<OpOperand *> operands;
  /// The loops that it does not depend on.
  llvm::SmallBitVector unusedLoops;
  bool readsAccumulator = false;
};
} // namespace

BodySlice::BodySlice(GenericOp op, Value scalar)
    : unusedLoops(op.getNumLoops(), true) {
  DenseSet<Value> needed = {scalar};
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  for (Operation &inner : llvm::reverse(*op.getBody())) {
    if (llvm::none_of(inner.getResults(), isNeeded))
      continue;
    ops.push_back(&inner);
    inner.walk([&](Operation *nested) {
      needed.insert_range(nested->getOperands());
      if (auto index = dyn_cast<linalg::IndexOp>(nested))
        unusedLoops.reset(index.getDim());
    });
  }
  std::reverse(ops.begin(), ops.end());

  for (OpOperand &operand : op->getOpOperands()) {
    if (!isNeeded(op.getMatchingBlockArgument(&operand)))
      continue;
    operands.push_back(&operand);
    AffineMap map = op.getMatchingIndexingMap(&operand);
    unusedLoops &= getUnusedDimsBitVector(map);
    readsAccumulator |= op.isDpsInit(&operand) && !map.isPermutation();
  }
}

/// A tensor of the values that `condition` takes in the body of `op`. It has
/// only the loops that matter, so a gather of 128 rows gives 128 elements.
static Value tabulate(LocBuilder &builder, GenericOp op, Value condition,
                      const BodySlice &slice) {
  SmallVector<OpFoldResult> shape;
  SmallVector<int64_t> newLoops;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    newLoops.push_back(shape.size());
    if (slice.unusedLoops[loop])
      continue;
    Value operand;
    unsigned axis = 0;
    (void)cast<linalg::LinalgOp>(*op).mapIterationSpaceDimToOperandDim(
        loop, operand, axis);
    shape.push_back(createSize(builder, operand, axis));
  }
  auto inputs = llvm::map_to_vector(slice.operands, [&](OpOperand *operand) {
    return MappedTensor{
        operand->get(),
        compressDims(op.getMatchingIndexingMap(operand), slice.unusedLoops)};
  });
  if (slice.ops.empty() && inputs.size() == 1 && inputs[0].map.isIdentity())
    return inputs[0].tensor;

  Value empty = tensor::EmptyOp::create(builder, shape, condition.getType());
  return createElementwise(builder, inputs, empty, [&](ValueRange elements) {
    IRMapping mapping;
    for (auto [operand, element] : llvm::zip_equal(slice.operands, elements))
      mapping.map(op.getMatchingBlockArgument(operand), element);
    for (Operation *inner : slice.ops)
      builder.clone(*inner, mapping)->walk([&](linalg::IndexOp index) {
        index.setDim(newLoops[index.getDim()]);
      });
    return mapping.lookupOrDefault(condition);
  });
}

/// For a condition that depends on earlier iterations: repeats the reduction,
/// with one more accumulator for whether the condition has always held.
static Value accumulate(LocBuilder &builder, GenericOp op, Value condition) {
  SmallVector<Value> inits = op.getDpsInits();
  inits.push_back(
      createFilledLike(builder, inits.back(),
                       arith::ConstantIntOp::create(builder, 1, /*width=*/1)));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.push_back(op.getIndexingMapsArray().back());
  auto buildBody = [&](OpBuilder &, Location, ValueRange elements) {
    IRMapping mapping;
    mapping.map(op.getBody()->getArguments(), elements.drop_back());
    for (Operation &inner : op.getBody()->without_terminator())
      if (!isa<cf::AssertOp>(inner))
        builder.clone(inner, mapping);
    auto yielded = llvm::map_to_vector(
        op.getBody()->getTerminator()->getOperands(),
        [&](Value value) { return mapping.lookupOrDefault(value); });
    yielded.push_back(arith::AndIOp::create(builder, elements.back(),
                                            mapping.lookup(condition)));
    linalg::YieldOp::create(builder, yielded);
  };
  return GenericOp::create(builder, ValueRange(inits).getTypes(),
                           op.getInputs(), inits, maps,
                           op.getIteratorTypesArray(), buildBody)
      .getResults()
      .back();
}

/// Whether every element of `condition` is true, if it is a constant.
static std::optional<bool> tryToDecide(Value condition) {
  auto type = dyn_cast<ShapedType>(condition.getType());
  if (type &&
      (!type.hasStaticShape() || type.getNumElements() > kMaxEvaluatedElements))
    return std::nullopt;
  std::optional<Tensor> known = tryEvaluateConstant(condition);
  if (!known)
    return std::nullopt;
  return !llvm::is_contained(known->getBytes(), 0);
}

/// Replaces an assertion in the body of `op` by one that stands before it.
static LogicalResult hoist(cf::AssertOp assertion, GenericOp op) {
  // The condition is no part of what the node computes, so it has no location.
  LocBuilder builder(UnknownLoc::get(op.getContext()), op);
  BodySlice slice(op, assertion.getArg());
  Value condition = slice.readsAccumulator
                        ? accumulate(builder, op, assertion.getArg())
                        : tabulate(builder, op, assertion.getArg(), slice);
  StringRef message = assertion.getMsg();
  assertion.erase();
  if (std::optional<bool> holds = tryToDecide(condition))
    return *holds ? success() : LogicalResult(emitError(op.getLoc(), message));

  builder.setLoc(op.getLoc());
  AffineMap identity = accessDirectly(condition).map;
  SmallVector<utils::IteratorType> iterators(identity.getNumDims(),
                                             utils::IteratorType::parallel);
  GenericOp::create(builder, TypeRange(), condition, ValueRange(), identity,
                    iterators, [&](OpBuilder &, Location, ValueRange element) {
                      cf::AssertOp::create(builder, element[0], message);
                      linalg::YieldOp::create(builder);
                    });
  return success();
}

static LogicalResult place(cf::AssertOp assertion) {
  auto op = dyn_cast<GenericOp>(assertion->getParentOp());
  if (op && op.hasPureTensorSemantics()) {
    if (!llvm::is_contained(op.getStaticLoopRanges(), 0))
      return hoist(assertion, op);
    assertion.erase();
  } else if (isa<FunctionOpInterface>(assertion->getParentOp()) &&
             assertion->getBlock()->isEntryBlock()) {
    std::optional<bool> holds = tryToDecide(assertion.getArg());
    if (holds == false)
      return emitError(assertion.getLoc(), assertion.getMsg());
    if (holds == true)
      assertion.erase();
  }
  return success();
}

/// Erases the assertions that ranges prove, and gives the others in order.
static SmallVector<cf::AssertOp> dropProvenAssertions(Operation *root) {
  SmallVector<cf::AssertOp> proven, others;
  FunctionRanges ranges;
  root->walk([&](cf::AssertOp assertion) {
    // The assertions at the top level are what the sizes' bounds come from.
    SymbolicRanges *symbolic = isa<GenericOp>(assertion->getParentOp())
                                   ? ranges.getSymbolic(assertion)
                                   : nullptr;
    bool isProven =
        ranges.numbers.get(assertion.getArg()).umin().isOne() ||
        (symbolic && symbolic->holds(assertion.getArg(), assertion));
    (isProven ? proven : others).push_back(assertion);
  });
  for (cf::AssertOp assertion : proven)
    assertion.erase();
  return others;
}

namespace {
struct InsertChecksPass final
    : qdq::impl::InsertChecksPassBase<InsertChecksPass> {
  void runOnOperation() override {
    Operation *root = getOperation();
    guardUndefinedOps(root);
    for (cf::AssertOp assertion : dropProvenAssertions(root))
      if (failed(place(assertion)))
        return signalPassFailure();
    root->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (op != root && isOpTriviallyDead(op))
        op->erase();
    });
  }
};
} // namespace
