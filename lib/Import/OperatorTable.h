//===- OperatorTable.h - The operators that can be imported ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_LIB_IMPORT_OPERATORTABLE_H
#define QDQ_LIB_IMPORT_OPERATORTABLE_H

#include "Import/Build/Movement.h"
#include "Import/Node.h"

namespace qdq::importer {

/// A row of the table.
struct Operator {
  /// Outside ONNX's own domain, as in `com.microsoft.QGemm`.
  const char *name;

  /// The types and ranks of the inputs, which are checked before `function`
  /// runs. Each input has a word: one of the type classes in OperatorTable.cpp;
  /// then `[2]` for a rank or `[2+]` for a least rank; then `?` if it is
  /// optional or `*` if it may repeat. Conv's is "float[3+] float[3+]
  /// float[1]?".
  const char *signature;

  Outputs (*function)(Node &);

  /// For the documentation: what a user could not guess.
  const char *note = "";

  /// Checks the signature, and calls the function.
  Outputs run(Node &node) const;
};

/// Null if there is no such operator.
const Operator *findOperator(StringRef name);

// One for each file in Operators/.
ArrayRef<Operator> getBlockQuantizationOperators();
ArrayRef<Operator> getBranchOperators();
ArrayRef<Operator> getChannelBlockOperators();
ArrayRef<Operator> getContractionOperators();
ArrayRef<Operator> getDetectionOperators();
ArrayRef<Operator> getElementwiseOperators();
ArrayRef<Operator> getFusedGateOperators();
ArrayRef<Operator> getFusedProductOperators();
ArrayRef<Operator> getGridSampleOperators();
ArrayRef<Operator> getGroupQueryAttentionOperators();
ArrayRef<Operator> getIndexingOperators();
ArrayRef<Operator> getLinearAttentionOperators();
ArrayRef<Operator> getLoopOperators();
ArrayRef<Operator> getLossOperators();
ArrayRef<Operator> getMixtureOperators();
ArrayRef<Operator> getMultiHeadAttentionOperators();
ArrayRef<Operator> getNormalizationOperators();
ArrayRef<Operator> getOpenVinoOperators();
ArrayRef<Operator> getPatchOperators();
ArrayRef<Operator> getQonnxOperators();
ArrayRef<Operator> getQuantizationOperators();
ArrayRef<Operator> getQuarkOperators();
ArrayRef<Operator> getRandomOperators();
ArrayRef<Operator> getRangeOperators();
ArrayRef<Operator> getRearrangingOperators();
ArrayRef<Operator> getRecurrentOperators();
ArrayRef<Operator> getReductionOperators();
ArrayRef<Operator> getResizeOperators();
ArrayRef<Operator> getRoiAlignOperators();
ArrayRef<Operator> getRotaryOperators();
ArrayRef<Operator> getSelectionOperators();
ArrayRef<Operator> getSequenceOperators();
ArrayRef<Operator> getShapeOperators();
ArrayRef<Operator> getSignalOperators();
ArrayRef<Operator> getSlicingOperators();
ArrayRef<Operator> getStandardAttentionOperators();
ArrayRef<Operator> getTensorRTOperators();
ArrayRef<Operator> getWindowOperators();

} // namespace qdq::importer

#endif // QDQ_LIB_IMPORT_OPERATORTABLE_H
