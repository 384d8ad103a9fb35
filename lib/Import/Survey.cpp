//===- Survey.cpp - Imports what it can of a model ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Import/Survey.h"

#include "Import/Graph.h"
#include "Import/OperatorTable.h"
#include "Import/Scope.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

namespace {
/// Builds a function as an import does, but goes on after a node is refused:
/// that node's outputs become further arguments.
class Surveyor {
public:
  Surveyor(const OnnxModel::File &file, func::FuncOp function)
      : graph(file.proto.graph()), body(*function.addEntryBlock()),
        state{file, importer::Builder(body, function.getLoc(), symbols)},
        scope(state, graph) {}

  Expected<OnnxSurvey> run();

private:
  Error addArgument(const onnx::ValueInfoProto *declared, bool isForeign);
  void provide(StringRef name, const onnx::ValueInfoProto *declared,
               bool isForeign);
  Error importNode(const onnx::NodeProto &node);
  SurveyedValue describe(StringRef name, Term term);

  const onnx::GraphProto &graph;
  Block &body;
  Symbols symbols;
  ImportState state;
  Scope scope;
  /// For the values that cannot be arguments, why not.
  llvm::StringMap<std::string> unusable;
};
} // namespace

Error Surveyor::addArgument(const onnx::ValueInfoProto *declared,
                            bool isForeign) {
  if (!declared)
    return makeError("its type is not known");
  Expected<OnnxInput> input = decodeInput(*declared);
  if (!input)
    return input.takeError();
  if (!input->shape)
    return makeError("its rank is not known");

  importer::Builder &builder = state.builder;
  auto getNumber = [](const OnnxDimension &dimension) {
    return dimension.size.value_or(1);
  };
  TensorSpec least{input->elementType,
                   llvm::map_to_vector(*input->shape, getNumber)};
  if (Error error = least.verify())
    return error;
  Shape shape;
  for (auto [axis, dimension] : llvm::enumerate(*input->shape))
    shape.push_back(dimension.size ? *dimension.size
                                   : symbols.simplify(symbols.declare(
                                         dimension.symbol,
                                         {body.getNumArguments(), int64_t(axis),
                                          input->name, isForeign})));
  Value argument = body.addArgument(
      builder.getTensorType(input->elementType, shape), builder.getLoc());
  state.values.addInput(argument, declared->name(), /*data=*/nullptr);
  return scope.define(declared->name(),
                      builder.define(argument, input->elementType, shape));
}

void Surveyor::provide(StringRef name, const onnx::ValueInfoProto *declared,
                       bool isForeign) {
  // A node that is refused for one output may have defined those before it.
  if (name.empty() || !errorToBool(scope.lookUp(name).takeError()))
    return;
  if (Error error = addArgument(declared, isForeign))
    unusable[name] = toString(std::move(error));
}

Error Surveyor::importNode(const onnx::NodeProto &node) {
  if (!findOperator(getOperatorName(node)))
    return makeError("the operator is not supported");
  // A part of the graph may end after any node, and gives only tensors.
  if (llvm::any_of(getSequenceOperators(), [&](const Operator &row) {
        return node.op_type() == row.name;
      }))
    return makeError("sequences and optionals cannot pass between parts");
  for (auto [index, name] : llvm::enumerate(node.input()))
    if (unusable.contains(name))
      return makeError("input {0}: {1}", index, unusable.at(name));

  Block::iterator last = std::prev(body.end());
  if (Error error = scope.importNode(node))
    return error;
  for (Operation &op : llvm::make_range(std::next(last), body.end()))
    if (failed(verify(&op)))
      break;
  return state.builder.takeError();
}

SurveyedValue Surveyor::describe(StringRef name, Term term) {
  auto spell = [&](ArrayRef<Extent> sizes) {
    std::vector<OnnxDimension> dimensions;
    for (const Extent &given : sizes) {
      Extent size = symbols.simplify(given);
      StringRef prefix = symbols.dependsOnData(size) ? kFromData : "";
      dimensions.push_back(size.isNumber()
                               ? OnnxDimension{size.getNumber()}
                               : OnnxDimension{{}, prefix.str() + size.str()});
    }
    return dimensions;
  };
  SurveyedValue value{name.str(), spell(term.getShape())};
  if (term.getType() == ElementType::I64 || term.getType() == ElementType::I32)
    if (std::optional<Shape> elements = state.values.shapes.getExtents(term))
      value.elements = spell(*elements);
  return value;
}

Expected<OnnxSurvey> Surveyor::run() {
  Expected<std::vector<const onnx::NodeProto *>> nodes = sortNodes(graph);
  if (!nodes)
    return nodes.takeError();
  ScopedDiagnosticHandler handler(
      state.builder.getContext(), [&](Diagnostic &diagnostic) {
        state.builder.expect(false, "{0}", diagnostic.str());
      });

  for (const onnx::ValueInfoProto *input : getTrueInputs(graph))
    provide(input->name(), input, /*isForeign=*/false);
  llvm::StringMap<const onnx::ValueInfoProto *> declared;
  for (const auto *list : {&graph.value_info(), &graph.output()})
    for (const onnx::ValueInfoProto &value : *list)
      declared.try_emplace(value.name(), &value);

  DenseMap<const onnx::NodeProto *, std::string> refusals;
  for (const onnx::NodeProto *node : *nodes) {
    if (Error error = importNode(*node)) {
      refusals[node] = toString(std::move(error));
      for (const std::string &name : node->output())
        provide(name, declared.lookup(name), /*isForeign=*/true);
    }
  }

  OnnxSurvey survey;
  for (const onnx::NodeProto &node : graph.node()) {
    survey.refusals.push_back(refusals.lookup(&node));
    for (const std::string &name : node.output())
      if (std::optional<Term> term = expectedToOptional(scope.lookUp(name)))
        survey.values.push_back(describe(name, *term));
  }
  return survey;
}

Expected<OnnxSurvey> qdq::surveyOnnxModel(llvm::MemoryBufferRef buffer,
                                          OnnxExternalData externalData,
                                          MLIRContext &context) {
  auto file = parseModel(buffer.getBuffer());
  if (!file)
    return file.takeError();
  (*file)->externalData = std::move(externalData);

  loadImportedDialects(context);
  OwningOpRef<func::FuncOp> function = func::FuncOp::create(
      UnknownLoc::get(&context), "main", FunctionType::get(&context, {}, {}));
  return Surveyor(**file, *function).run();
}
