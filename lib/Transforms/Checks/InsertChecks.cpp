//===- InsertChecks.cpp - Gives each run-time check an op of its own ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "Transforms/Bodies/BodySlice.h"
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
                        : slice.tabulate(builder);
  StringRef message = assertion.getMsg();
  assertion.erase();
  std::optional<bool> holds = tryToDecide(condition);
  if (holds == true)
    return success();
  // A branch or a loop may never run.
  if (holds == false && isa<FunctionOpInterface>(op->getParentOp()))
    return emitError(op.getLoc(), message);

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
