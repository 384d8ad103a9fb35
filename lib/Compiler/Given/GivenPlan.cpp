//===- GivenPlan.cpp - A plan in the place of a model ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/GivenPlan.h"

#include "Compiler/Given/Checks.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Programs.h"
#include "QDQ/Dialect/Plan/Target.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Support/Host.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace qdq;

template <typename Op>
static bool contains(ModuleOp module, function_ref<bool(Op)> matches = {}) {
  return module
      .walk([&](Op op) {
        return !matches || matches(op) ? WalkResult::interrupt()
                                       : WalkResult::advance();
      })
      .wasInterrupted();
}

bool qdq::isPlan(ModuleOp module) {
  return module->hasAttr(plan::kTargetAttrName) ||
         contains<plan::DispatchOp>(module) || contains<plan::LaunchOp>(module);
}

std::string qdq::choosePlanTarget(ModuleOp plan, StringRef requested) {
  StringRef own = plan::getTarget(plan);
  bool takesOwn = requested.empty() || (requested == "cpu" && isCpuTarget(own));
  return (takesOwn ? own : requested).str();
}

static LogicalResult addDeclaredStates(func::FuncOp function,
                                       std::vector<StatePair> &states) {
  for (unsigned output : llvm::seq(function.getNumResults())) {
    Attribute attribute = function.getResultAttr(output, plan::kStateAttrName);
    if (!attribute)
      continue;
    auto input = dyn_cast<IntegerAttr>(attribute);
    if (!input || input.getValue().uge(function.getNumArguments()))
      return emitError(function.getLoc(), "expected plan.state of result ")
             << output << " to be the number of an argument, but got "
             << attribute;
    StatePair state{unsigned(input.getValue().getZExtValue()), output};
    if (llvm::none_of(states, [&](StatePair other) {
          return other.input == state.input && other.output == state.output;
        }))
      states.push_back(state);
  }
  return success();
}

/// The exporter would skip any other op in silence.
static LogicalResult checkSteps(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc(), "expected a body of one block");
  for (Type type : function.getArgumentTypes())
    if (!isa<RankedTensorType>(type) || !plan::hasExtents(type))
      return emitError(function.getLoc(),
                       "expected each argument of a plan to "
                       "have a static shape or a plan.shape, but got ")
             << type;
  constexpr unsigned kMaxChecks = 1 << 20;
  for (Operation &op : function.front()) {
    if (auto status = dyn_cast<plan::StatusOp>(op);
        status && status.getIndex() >= kMaxChecks)
      return status.emitOpError("expected an index below ")
             << kMaxChecks << ", but got " << status.getIndex();
    if (!isMemoryEffectFree(&op) &&
        !isa<plan::DispatchOp, plan::LaunchOp, plan::ProgramCall, plan::ReadOp,
             plan::RequireOp>(op))
      return op.emitOpError("cannot be a step of a plan");
  }
  return success();
}

/// A function's tensors have their places within the frame of its one call.
static LogicalResult checkCalls(ModuleOp plan) {
  llvm::StringMap<int> counts;
  plan.walk([&](plan::LoopOp loop) { ++counts[loop.getBody()]; });
  plan.walk([&](plan::IfOp branch) {
    ++counts[branch.getWhenTrue()];
    ++counts[branch.getWhenFalse()];
  });
  for (auto function : plan.getOps<func::FuncOp>())
    if (int count = counts.lookup(function.getName());
        count > function.isPrivate())
      return emitError(function.getLoc(), "expected a plan to call no function "
                                          "twice, and never its entry, but @")
             << function.getName() << " has " << count << " calls";
  return success();
}

static bool lacksPlace(Operation *op) {
  if (auto call = dyn_cast<plan::ProgramCall>(op))
    return call.getDestinationsMutable().size() != op->getNumResults();
  auto dispatch = dyn_cast<plan::DispatchOp>(op);
  return dispatch && llvm::any_of(dispatch.getDestinations(), [](Value tensor) {
           return tensor.getDefiningOp<tensor::EmptyOp>();
         });
}

LogicalResult qdq::preparePlan(ModuleOp plan, Bundle &bundle) {
  // A plan does not depend on the features of a target id.
  StringRef target = bundle.target;
  if (failed(plan::setTarget(
          plan, isCpuTarget(target) ? target : target.split(':').first)) ||
      failed(addDeclaredStates(*getEntryFunction(plan), bundle.states)))
    return failure();
  for (auto function : plan.getOps<func::FuncOp>())
    if (failed(checkSteps(function)))
      return failure();
  if (contains<plan::LaunchOp>(plan) && contains<plan::DispatchOp>(plan))
    return emitError(plan.getLoc(), "expected a plan to have either dispatches "
                                    "or launches, but got both");

  if (failed(checkCalls(plan)))
    return failure();

  PassManager passes(plan.getContext());
  passes.addNestedPass<func::FuncOp>(createPlanMemoryPass());
  if (contains<Operation *>(plan, lacksPlace) && failed(passes.run(plan)))
    return failure();
  for (auto function : plan.getOps<func::FuncOp>())
    if (failed(checkMemory(function)))
      return failure();
  return success();
}
