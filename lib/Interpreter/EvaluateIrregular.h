//===- EvaluateIrregular.h - Sorts, scans and scatters constants ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_INTERPRETER_EVALUATEIRREGULAR_H
#define QDQ_INTERPRETER_EVALUATEIRREGULAR_H

#include "Interpreter/Values.h"

namespace qdq::interpreter {

/// The result of an op of the irregular dialect.
Array evaluateIrregular(mlir::Operation *op, const Values &values);

} // namespace qdq::interpreter

#endif // QDQ_INTERPRETER_EVALUATEIRREGULAR_H
