//===- Interpreter.h - Evaluates constant subgraphs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_DIALECT_QDQ_INTERPRETER_H
#define QDQ_DIALECT_QDQ_INTERPRETER_H

#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Support/Tensor.h"

#include "llvm/ADT/DenseMap.h"

namespace qdq {

/// Tells which values `evaluateConstant` can compute: those that come from
/// constants alone, through qdq ops, `linalg.generic`, `linalg.fill`, `arith`,
/// `math` and the data movement of `tensor`, with static shapes.
///
/// It remembers its answers, so asking about every value of a function takes
/// linear time. It must not outlive an op that it has seen.
class ConstantExpressions {
public:
  bool contains(mlir::Value value);

private:
  llvm::DenseMap<mlir::Operation *, bool> known;
};

/// `ConstantExpressions::contains`, for a single question.
bool isConstantExpression(mlir::Value value);

/// As above, but false for an expression that is more than 32 ops deep. Finding
/// that an activation is no constant would otherwise take a walk back to the
/// function's arguments, which a pattern cannot afford.
bool isShallowConstant(mlir::Value value);

/// Computes a constant expression, leaving the IR as it is. A scalar gives a
/// tensor of rank 0, and `signedness` only labels the result. Integer and basic
/// float arithmetic give the bits that compiled code gives.
///
/// Emits an error if `value` is not a constant expression or cannot be
/// computed, as when a resource is too short or an index is out of bounds.
mlir::FailureOr<Tensor>
evaluateConstant(mlir::Value value, Signedness signedness = Signedness::Signed);

/// As above, for a rewrite that can do without the value: it emits no error,
/// and computes only what `isShallowConstant` accepts.
std::optional<Tensor>
tryEvaluateConstant(mlir::Value value,
                    Signedness signedness = Signedness::Signed);

} // namespace qdq

#endif // QDQ_DIALECT_QDQ_INTERPRETER_H
