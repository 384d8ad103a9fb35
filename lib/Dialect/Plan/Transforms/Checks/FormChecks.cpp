//===- FormChecks.cpp - Turns assertions into the plan's checks -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace qdq {
#define GEN_PASS_DEF_FORMCHECKSPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// The assertion that `op` is, or that it makes of each element of a tensor,
/// and the scalar or the tensor that must be true.
static std::pair<cf::AssertOp, Value> matchAssertion(Operation &op) {
  if (auto assertion = dyn_cast<cf::AssertOp>(op))
    return {assertion, assertion.getArg()};
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || op.getNumOperands() != 1 || op.getNumResults() != 0 ||
      !generic.hasPureTensorSemantics() ||
      !plan::hasExtents(op.getOperand(0).getType()) ||
      !generic.getIndexingMapsArray().front().isIdentity() ||
      !llvm::hasSingleElement(generic.getBody()->without_terminator()))
    return {};
  auto assertion = dyn_cast<cf::AssertOp>(generic.getBody()->front());
  if (!assertion || assertion.getArg() != generic.getBody()->getArgument(0))
    return {};
  return {assertion, op.getOperand(0)};
}

static Value toTensor(ImplicitLocOpBuilder &builder, Value condition) {
  if (isa<TensorType>(condition.getType()))
    return condition;
  Value empty = tensor::EmptyOp::create(builder, ArrayRef<int64_t>(),
                                        condition.getType());
  return linalg::FillOp::create(builder, condition, empty).getResult(0);
}

namespace {
struct FormChecksPass : qdq::impl::FormChecksPassBase<FormChecksPass> {
  void runOnOperation() override;
};
} // namespace

void FormChecksPass::runOnOperation() {
  if (!getOperation().getBody().hasOneBlock())
    return;
  // Only the first failure is reported, so a condition needs only one check.
  DenseSet<Value> checked;
  for (Operation &op : llvm::make_early_inc_range(getOperation().front())) {
    auto [assertion, condition] = matchAssertion(op);
    if (!assertion)
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), &op);
    if (checked.insert(condition).second)
      plan::CheckOp::create(builder, toTensor(builder, condition),
                            assertion.getMsgAttr());
    op.erase();
  }
}
