//===- CompileTimeValues.cpp - Values that an import needs to know --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/CompileTimeValues.h"

#include "Import/Limits.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace qdq::importer {

void CompileTimeValues::addInput(Value argument, StringRef name,
                                 const Tensor *data) {
  inputs[argument] = {name, data};
}

Term CompileTimeValues::getCurrent(Term term) const {
  Value constant = replacements.lookup(term.getValue());
  return constant ? Term(term.getBuilder(), constant, term.getType()) : term;
}

void CompileTimeValues::replace(Value value, const Tensor &contents) {
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  Value constant = createConstant(builder, value.getLoc(), contents);
  value.replaceAllUsesWith(constant);
  replacements[value] = constant;
}

/// About how many steps the interpreter takes for `op`.
static int64_t estimateWork(Operation *op) {
  if (auto loops = dyn_cast<linalg::LinalgOp>(op))
    return multiplySizes(loops.getStaticLoopRanges());
  auto type = dyn_cast<ShapedType>(op->getResult(0).getType());
  return type ? type.getNumElements() : 1;
}

/// Makes `root` a constant expression that is safe to interpret.
llvm::Error CompileTimeValues::prepare(Value root) {
  llvm::SetVector<Value> needed;
  needed.insert(root);
  int64_t work = 0;
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i].getDefiningOp();
    if (!op) {
      const Input &input = inputs.at(needed[i]);
      if (!input.data)
        return makeError("it depends on the data of the graph's input '{0}'",
                         input.name);
      replace(needed[i], *input.data);
      continue;
    }
    if (failed(verify(op)))
      return makeError("it comes from an invalid node");
    if ((work += estimateWork(op)) > kMaxCompileTimeWork)
      return makeError("computing it takes more than {0} steps",
                       kMaxCompileTimeWork);
    needed.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), needed);
  }
  return llvm::Error::success();
}

llvm::Expected<Tensor> CompileTimeValues::evaluate(Term term) {
  if (term.getNumElements() == 0)
    return Tensor(term.getSpec());
  if (llvm::Error error = prepare(getCurrent(term).getValue()))
    return error;
  Value value = getCurrent(term).getValue();
  FailureOr<Tensor> result =
      evaluateConstant(value, getSignedness(term.getType()));
  if (failed(result))
    return makeError("it cannot be computed");
  if (!value.getDefiningOp<arith::ConstantOp>())
    replace(value, *result);
  return std::move(*result);
}

std::optional<Tensor> CompileTimeValues::tryEvaluate(Term term) {
  if (term.getBuilder().hasFailed() ||
      !constants.contains(getCurrent(term).getValue()))
    return std::nullopt;
  return llvm::expectedToOptional(evaluate(term));
}

std::optional<Tensor> CompileTimeValues::peek(Term term) {
  const Tensor *data = inputs.lookup(term.getValue()).data;
  if (data && data->getSpec() == term.getSpec())
    return *data;
  return tryEvaluate(term);
}

} // namespace qdq::importer
