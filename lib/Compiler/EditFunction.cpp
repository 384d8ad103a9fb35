//===- EditFunction.cpp - Cuts a function, and fixes its inputs -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/EditFunction.h"

#include "Import/Model/Edits.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using llvm::Error;

static Error fixArguments(const ModelEdits &edits, func::FuncOp function,
                          ArrayRef<OnnxInput> inputs, BitVector &unneeded) {
  llvm::Expected<llvm::StringMap<Tensor>> constants =
      edits.chooseConstants(inputs);
  if (!constants)
    return constants.takeError();
  function.getContext()
      ->loadDialect<QDQDialect, arith::ArithDialect, tensor::TensorDialect>();
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (auto [argument, input] :
       llvm::zip_equal(function.getArguments(), inputs)) {
    if (!constants->contains(input.name))
      continue;
    Location loc = argument.getLoc();
    Value constant = createConstant(builder, loc, constants->at(input.name));
    if (!tensor::CastOp::areCastCompatible(constant.getType(),
                                           argument.getType()))
      return makeError("--constant cannot give input '{0}' its type, {1}",
                       input.name, argument.getType());
    argument.replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(
        loc, argument.getType(), constant));
    unneeded.set(argument.getArgNumber());
  }
  return Error::success();
}

static Error keepResults(ArrayRef<std::string> lists, func::FuncOp function) {
  SmallVector<std::string> known;
  for (unsigned index : llvm::seq(function.getNumResults()))
    known.push_back(getOutputName(function, index));
  llvm::Expected<SmallVector<StringRef>> names =
      importer::parseOutputNames(lists, llvm::to_vector_of<StringRef>(known));
  if (!names)
    return addContext("--outputs", names.takeError());

  Builder builder(function);
  Operation *terminator = function.front().getTerminator();
  SmallVector<Value> results;
  SmallVector<DictionaryAttr> attributes;
  for (StringRef name : *names) {
    unsigned index = llvm::find(known, name) - known.begin();
    results.push_back(terminator->getOperand(index));
    NamedAttrList own(function.getResultAttrDict(index));
    own.set(QDQDialect::nameAttrName, builder.getStringAttr(name));
    attributes.push_back(own.getDictionary(builder.getContext()));
  }
  terminator->setOperands(results);
  function.setType(builder.getFunctionType(function.getArgumentTypes(),
                                           terminator->getOperandTypes()));
  function.setAllResultAttrs(attributes);
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  return Error::success();
}

Error qdq::editFunction(const ModelEdits &edits, func::FuncOp function,
                        std::vector<OnnxInput> &inputs) {
  BitVector unneeded(inputs.size());
  if (edits.chooseConstants)
    if (Error error = fixArguments(edits, function, inputs, unneeded))
      return error;
  if (!edits.outputs.empty()) {
    if (Error error = keepResults(edits.outputs, function))
      return error;
    for (BlockArgument argument : function.getArguments())
      unneeded[argument.getArgNumber()] = argument.use_empty();
  }
  if (unneeded.none())
    return Error::success();

  // An input with no name goes by its position, which is about to change.
  std::vector<OnnxInput> kept;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    function.setArgAttr(index, QDQDialect::nameAttrName,
                        StringAttr::get(function.getContext(), input.name));
    if (!unneeded[index])
      kept.push_back(input);
  }
  inputs = std::move(kept);
  (void)function.eraseArguments(unneeded);
  return Error::success();
}
