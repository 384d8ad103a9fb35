//===- Trial.cpp - An import that goes on after a refusal -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Model/Trial.h"

#include "Import/Graph.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::importer;
using llvm::Error;

static func::FuncOp createFunction(MLIRContext &context) {
  loadImportedDialects(context);
  return func::FuncOp::create(UnknownLoc::get(&context), "main",
                              FunctionType::get(&context, {}, {}));
}

Trial::Trial(const OnnxModel::File &file, MLIRContext &context,
             Symbols &symbols)
    : function(createFunction(context)),
      state{file, importer::Builder(*function->addEntryBlock(),
                                    function->getLoc(), symbols)},
      scope(state, file.proto.graph()),
      handler(&context, [this](Diagnostic &diagnostic) {
        state.builder.expect(diagnostic.getSeverity() !=
                                 mlir::DiagnosticSeverity::Error,
                             "{0}", diagnostic.str());
      }) {
  const onnx::GraphProto &graph = file.proto.graph();
  for (const auto *list :
       {&graph.input(), &graph.value_info(), &graph.output()})
    for (const onnx::ValueInfoProto &value : *list)
      declarations.try_emplace(value.name(), &value);
}

Error Trial::addArgument(StringRef name, const OnnxInput &input, bool isForeign,
                         const Tensor *data) {
  if (!input.shape)
    return makeError("its rank is not known");
  auto getNumber = [](const OnnxDimension &dimension) {
    return dimension.size.value_or(1);
  };
  TensorSpec least{input.elementType,
                   llvm::map_to_vector(*input.shape, getNumber)};
  if (Error error = least.verify())
    return error;

  importer::Builder &builder = state.builder;
  Block &body = function->front();
  Shape shape;
  for (auto [axis, dimension] : llvm::enumerate(*input.shape)) {
    Symbols::Origin origin{body.getNumArguments(), int64_t(axis), input.name,
                           isForeign};
    shape.push_back(dimension.size
                        ? *dimension.size
                        : builder.symbols.simplify(builder.symbols.declare(
                              dimension.symbol, origin)));
  }
  Value argument = body.addArgument(
      builder.getTensorType(input.elementType, shape), builder.getLoc());
  state.values.addInput(argument, builder.getStringAttr(name), data);
  return scope.define(name, builder.define(argument, input.elementType, shape));
}

Error Trial::provide(StringRef name, bool isForeign) {
  // A node that is refused for one output may have defined those before it.
  if (name.empty() || !errorToBool(scope.lookUp(name).takeError()))
    return Error::success();
  const onnx::ValueInfoProto *declared = declarations.lookup(name);
  if (!declared)
    return makeError("its type is not known");
  llvm::Expected<OnnxInput> input = decodeInput(*declared);
  return input ? addArgument(name, *input, isForeign) : input.takeError();
}

Error Trial::importNode(const onnx::NodeProto &node) {
  Block &body = function->front();
  Block::iterator last = std::prev(body.end());
  if (Error error = scope.importNode(node))
    return error;
  for (Operation &op : llvm::make_range(std::next(last), body.end()))
    if (failed(verify(&op)))
      break;
  return state.builder.takeError();
}
