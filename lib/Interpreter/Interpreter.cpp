//===- Interpreter.cpp - Evaluates constant subgraphs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "Interpreter/EvaluateOp.h"
#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interpreter;

constexpr size_t kShallowDepth = 32;
constexpr size_t kAnyDepth = SIZE_MAX;

/// Decides whether `root` is constant, and records in `known` what it learns on
/// the way. Appends the ops that it proves constant to `order`, each after its
/// dependencies. The stack is explicit because graphs can be very deep.
static bool proveConstant(Value root, size_t maxDepth,
                          DenseMap<Operation *, bool> &known,
                          SmallVectorImpl<Operation *> &order) {
  struct Visit {
    Operation *op;
    SmallVector<Value> pending;
  };
  // An op is taken not to be constant until all its dependencies prove to be.
  // That is the right answer for all that is on the stack when one does not.
  SmallVector<Visit> stack;
  auto enter = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op)
      return false;
    auto [entry, isNew] = known.try_emplace(op, false);
    if (!isNew)
      return entry->second;
    if (stack.size() == maxDepth || !canEvaluate(op))
      return false;
    stack.push_back({op, getDependencies(op)});
    std::reverse(stack.back().pending.begin(), stack.back().pending.end());
    return true;
  };

  if (!enter(root))
    return false;
  while (!stack.empty()) {
    if (Visit &visit = stack.back(); visit.pending.empty()) {
      known[visit.op] = true;
      order.push_back(visit.op);
      stack.pop_back();
    } else if (!enter(visit.pending.pop_back_val())) {
      return false;
    }
  }
  return true;
}

bool ConstantExpressions::contains(Value value) {
  SmallVector<Operation *> order;
  return proveConstant(value, kAnyDepth, known, order);
}

bool qdq::isConstantExpression(Value value) {
  return ConstantExpressions().contains(value);
}

bool qdq::isShallowConstant(Value value) {
  DenseMap<Operation *, bool> known;
  SmallVector<Operation *> order;
  return proveConstant(value, kShallowDepth, known, order);
}

static std::optional<Tensor>
compute(Value root, Signedness signedness, size_t maxDepth,
        function_ref<void(Location, const Twine &)> report) {
  DenseMap<Operation *, bool> known;
  SmallVector<Operation *> order;
  if (!proveConstant(root, maxDepth, known, order)) {
    report(root.getLoc(), "it depends on a value that is not constant");
    return std::nullopt;
  }

  DenseMap<Value, Operation *> lastUsers;
  for (Operation *op : order)
    for (Value dependency : getDependencies(op))
      lastUsers[dependency] = op;
  Values values;
  for (Operation *op : order) {
    if (llvm::Error error = evaluate(op, values)) {
      report(op->getLoc(), toString(std::move(error)));
      return std::nullopt;
    }
    for (Value dependency : getDependencies(op))
      if (lastUsers[dependency] == op)
        values.erase(dependency);
  }

  Array result = std::move(values[root]);
  values.clear();
  TensorSpec spec{*getElementType(getElementTypeOrSelf(root), signedness),
                  result.shape};
  std::vector<uint8_t> bytes = std::move(result).takeBytes();
  if (isPacked(spec.elementType) || spec.elementType == ElementType::Bool)
    return Tensor::pack(std::move(spec), bytes);
  return Tensor(std::move(spec), std::move(bytes));
}

FailureOr<Tensor> qdq::evaluateConstant(Value value, Signedness signedness) {
  std::optional<Tensor> result = compute(
      value, signedness, kAnyDepth, [](Location loc, const Twine &reason) {
        emitError(loc, "cannot evaluate a constant: ") << reason;
      });
  if (!result)
    return failure();
  return std::move(*result);
}

std::optional<Tensor> qdq::tryEvaluateConstant(Value value,
                                               Signedness signedness) {
  return compute(value, signedness, kShallowDepth,
                 [](Location, const Twine &) {});
}
