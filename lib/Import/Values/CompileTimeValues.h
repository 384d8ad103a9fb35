//===- CompileTimeValues.h - Values that an import needs to know ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_IMPORT_VALUES_COMPILETIMEVALUES_H
#define QDQ_IMPORT_VALUES_COMPILETIMEVALUES_H

#include "Import/Build/Builder.h"
#include "Import/Values/DataSizes.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

namespace qdq::importer {

/// Evaluates shapes, axes and the like when an operator asks for them.
///
/// Shape arithmetic is imported like any other, and nothing is computed until
/// then. An answer replaces its value in the IR, so that the next question
/// stops there and a long chain takes linear time.
class CompileTimeValues {
public:
  explicit CompileTimeValues(Builder &builder)
      : shapes(builder), data(builder), builder(builder) {}

  ShapeTensors shapes;
  DataSizes data;

  /// Declares an argument of the function. `data` is null if there is none.
  void addInput(mlir::Value argument, StringRef name, const Tensor *data);

  /// Computes `term`, specializing the function to any input that it needs.
  llvm::Expected<Tensor> evaluate(Term term);

  /// As `evaluate`, for an operand that a run could read as well. So the
  /// function is specialized only to inputs that are short lists, and not to
  /// activations.
  std::optional<Tensor> evaluateSizes(Term term);

  /// Computes `term` if it comes from constants alone, and cheaply.
  std::optional<Tensor> tryEvaluate(Term term);

  /// As `tryEvaluate`, but also gives the data of an input. The function is not
  /// specialized, so the answer may be checked but not built on.
  std::optional<Tensor> peek(Term term);

  /// The constant that has replaced `term`, or else `term`.
  Term getCurrent(Term term) const;

private:
  struct Input {
    StringRef name;
    const Tensor *data;
  };

  llvm::Error prepare(mlir::Value root);
  void replace(mlir::Value value, const Tensor &contents);

  Builder &builder;
  llvm::DenseMap<mlir::Value, Input> inputs;
  llvm::DenseMap<mlir::Value, mlir::Value> replacements;
  ConstantExpressions constants;
};

} // namespace qdq::importer

#endif // QDQ_IMPORT_VALUES_COMPILETIMEVALUES_H
