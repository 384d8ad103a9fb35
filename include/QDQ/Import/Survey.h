//===- Survey.h - Which nodes of an ONNX model can be imported ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_SURVEY_H
#define QDQ_IMPORT_SURVEY_H

#include "QDQ/Import/Onnx.h"

namespace qdq {

/// What the importer knows of a node's output. A size that is no number is
/// named by its formula, such as `batch * sequence`, so that two sizes of one
/// name are equal.
struct SurveyedValue {
  std::string name;
  std::vector<OnnxDimension> shape;
  /// Those of a small tensor of integers that follows from shapes.
  std::optional<std::vector<OnnxDimension>> elements;
};

struct OnnxSurvey {
  /// For each node of the main graph, why it is refused, or else nothing.
  std::vector<std::string> refusals;
  std::vector<SurveyedValue> values;
};

/// Imports a model node by node, for a caller that runs the refused nodes
/// itself. Their outputs are taken to be as the graph's `value_info` declares
/// them. Fails only if the whole model is unreadable.
llvm::Expected<OnnxSurvey> surveyOnnxModel(llvm::MemoryBufferRef buffer,
                                           OnnxExternalData externalData,
                                           mlir::MLIRContext &context);

} // namespace qdq

#endif // QDQ_IMPORT_SURVEY_H
