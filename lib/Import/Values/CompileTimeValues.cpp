//===- CompileTimeValues.cpp - Values that an import needs to know --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Values/CompileTimeValues.h"

#include "Import/Limits.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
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
    return multiplySizes(toExtents(loops.getStaticLoopRanges())).getNumber();
  auto type = dyn_cast<ShapedType>(op->getResult(0).getType());
  return type ? type.getNumElements() : 1;
}

/// Makes `root` a constant expression that is safe to interpret.
llvm::Error CompileTimeValues::prepare(Value root) {
  llvm::SetVector<Value> needed;
  needed.insert(root);
  int64_t work = 0;
  Shape symbolic;
  bool hasSymbols = false;
  for (size_t i = 0; i < needed.size(); ++i) {
    Operation *op = needed[i].getDefiningOp();
    if (std::optional<Extent> size = builder.sizes.lookUp(needed[i])) {
      symbolic.push_back(*size);
      continue;
    }
    if (auto dim = dyn_cast_if_present<tensor::DimOp>(op)) {
      symbolic.push_back(
          builder.getShape(dim.getSource())[*dim.getConstantIndex()]);
      continue;
    }
    if (op ? isa<RegionBranchOpInterface>(op) : !inputs.contains(needed[i]))
      return makeError("it depends on the course of a branch or a loop");
    if (!op) {
      const Input &input = inputs.at(needed[i]);
      if (!input.data)
        return makeError("it depends on the data of the graph's input '{0}'; "
                         "fix it with --constant={0}=SOURCE",
                         input.name);
      replace(needed[i], *input.data);
      continue;
    }
    auto isDynamic = [](Type type) {
      return isa<TensorType>(type) && !cast<TensorType>(type).hasStaticShape();
    };
    bool isStatic = llvm::none_of(op->getOperandTypes(), isDynamic) &&
                    llvm::none_of(op->getResultTypes(), isDynamic);
    if (isStatic && failed(verify(op)))
      return makeError("it comes from an invalid node");
    if (isStatic && (work += estimateWork(op)) > kMaxCompileTimeWork)
      return makeError("computing it takes more than {0} steps",
                       kMaxCompileTimeWork);
    hasSymbols |= !isStatic;
    needed.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), needed);
  }
  if (hasSymbols || !symbolic.empty())
    return makeError("it depends on a symbolic size; {0}",
                     adviseFixing(symbolic));
  return llvm::Error::success();
}

llvm::Expected<Tensor> CompileTimeValues::evaluate(Term term) {
  if (term.getNumElements() == 0)
    return Tensor(term.getSpec().value_or(TensorSpec{term.getType(), {0}}));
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

std::optional<Tensor> CompileTimeValues::evaluateSizes(Term term) {
  constexpr int64_t kMaxListLength = 64;
  if (builder.hasFailed())
    return std::nullopt;
  if (term.getNumElements() == 0)
    return llvm::expectedToOptional(evaluate(term));

  llvm::SetVector<Value> needed;
  needed.insert(getCurrent(term).getValue());
  SmallVector<Value> lists;
  for (size_t i = 0; i < needed.size(); ++i) {
    Value value = needed[i];
    auto type = dyn_cast<ShapedType>(value.getType());
    if (type && !type.hasStaticShape())
      return std::nullopt;
    if (Operation *op = value.getDefiningOp()) {
      needed.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), needed);
    } else if (inputs.lookup(value).data && type.getRank() <= 1 &&
               type.getNumElements() <= kMaxListLength) {
      lists.push_back(value);
    } else {
      return std::nullopt;
    }
  }
  for (Value list : lists)
    replace(list, *inputs.at(list).data);
  if (!isConstantExpression(getCurrent(term).getValue()))
    return std::nullopt;
  llvm::Expected<Tensor> value = evaluate(term);
  if (value)
    return std::move(*value);
  builder.fail(addContext("a size comes from constants", value.takeError()));
  return std::nullopt;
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
