//===- Survey.cpp - Imports what it can of a model ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Import/Survey.h"

#include "Import/Graph.h"
#include "Import/Model/Trial.h"
#include "Import/OperatorTable.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::importer;
using llvm::Error;
using llvm::Expected;

namespace {
class Surveyor {
public:
  Surveyor(const OnnxModel::File &file, MLIRContext &context)
      : graph(file.proto.graph()), trial(file, context, symbols) {}

  Expected<OnnxSurvey> run();

private:
  void provide(StringRef name, bool isForeign);
  Error importNode(const onnx::NodeProto &node);
  SurveyedValue describe(StringRef name, Term term);

  const onnx::GraphProto &graph;
  Symbols symbols;
  Trial trial;
  /// For the values that cannot be arguments, why not.
  llvm::StringMap<std::string> unusable;
};
} // namespace

void Surveyor::provide(StringRef name, bool isForeign) {
  if (Error error = trial.provide(name, isForeign))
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
  return trial.importNode(node);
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
    if (std::optional<Shape> elements =
            trial.state.values.shapes.getExtents(term))
      value.elements = spell(*elements);
  return value;
}

Expected<OnnxSurvey> Surveyor::run() {
  Expected<std::vector<const onnx::NodeProto *>> nodes = sortNodes(graph);
  if (!nodes)
    return nodes.takeError();
  for (const onnx::ValueInfoProto *input : getTrueInputs(graph))
    provide(input->name(), /*isForeign=*/false);

  DenseMap<const onnx::NodeProto *, std::string> refusals;
  for (const onnx::NodeProto *node : *nodes) {
    if (Error error = importNode(*node)) {
      refusals[node] = toString(std::move(error));
      for (const std::string &name : node->output())
        provide(name, /*isForeign=*/true);
    }
  }

  OnnxSurvey survey;
  for (const onnx::NodeProto &node : graph.node()) {
    survey.refusals.push_back(refusals.lookup(&node));
    for (const std::string &name : node.output())
      if (std::optional<Term> term =
              expectedToOptional(trial.scope.lookUp(name)))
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
  return Surveyor(**file, context).run();
}
