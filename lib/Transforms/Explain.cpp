//===- Explain.cpp - What the rewrites did, and what they left ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Explain.h"

#include "Transforms/Conditions.h"
#include "Transforms/Grid/QuantizedView.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/IR/Remarks.h"

namespace qdq {
#define GEN_PASS_DEF_EXPLAINPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

SmallVector<Location> qdq::getNodes(Location location) {
  llvm::SmallSetVector<Location, 4> nodes;
  location->walk([&](Location part) {
    if (!isa<NameLoc, FileLineColLoc>(part))
      return WalkResult::advance();
    nodes.insert(part);
    return WalkResult::skip();
  });
  return llvm::to_vector(nodes);
}

void qdq::forEachComputation(Operation *root,
                             function_ref<void(Operation *)> visit) {
  root->walk([&](Operation *op) {
    if (op->getNumResults() > 0 && isa<TensorType>(op->getResultTypes()[0]) &&
        !isa<arith::ConstantOp, tensor::EmptyOp>(op))
      visit(op);
  });
}

/// The node that `op` comes from, or else the op's own name.
static std::string describe(Operation *op) {
  if (auto node = op->getLoc()->findInstanceOf<NameLoc>())
    return llvm::formatv("'{0}'", node.getName().getValue());
  return llvm::formatv("a {0}", op->getName());
}

//===----------------------------------------------------------------------===//
// Precision
//===----------------------------------------------------------------------===//

static std::string
describeElements(Value tensor, Signedness signedness = Signedness::Signed) {
  return getTypeName(getElementTypeOrSelf(tensor), signedness);
}

/// The codes that `tensor` is dequantized from, or else its own elements.
static std::string describeFactor(Value tensor) {
  DequantizeOp source = findDequantize(tensor);
  if (!source)
    return describeElements(tensor);
  return llvm::formatv(
      "{0} (from {1})", describeElements(tensor),
      describeElements(source.getInput(), source.getSignedness()));
}

/// `op`, if it is a float contraction. A norm's sum of squares is not one.
static std::optional<Reduction> matchContraction(Operation *op) {
  std::optional<Reduction> reduction = matchReduction(op);
  if (!reduction)
    return std::nullopt;
  SmallVector<OpOperand *, 2> factors = getFactors(*reduction);
  return factors.size() == 2 && factors[0] != factors[1] ? reduction
                                                         : std::nullopt;
}

static std::string describePrecision(Operation *op) {
  Value result = op->getResult(0);
  if (auto contract = dyn_cast<ContractOp>(op))
    return llvm::formatv(
        "{0} x {1} -> {2}",
        describeElements(contract.getLhs(), contract.getLhsSignedness()),
        describeElements(contract.getRhs(), contract.getRhsSignedness()),
        describeElements(result));
  if (std::optional<Reduction> contraction = matchContraction(op)) {
    SmallVector<OpOperand *, 2> factors = getFactors(*contraction);
    return llvm::formatv("{0} x {1} -> {2}", describeFactor(factors[0]->get()),
                         describeFactor(factors[1]->get()),
                         describeElements(result));
  }
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return describeElements(quantize.getInput()) + " -> " +
           describeElements(result, quantize.getSignedness());
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return describeElements(dequantize.getInput(), dequantize.getSignedness()) +
           " -> " + describeElements(result);

  // A generic from integers to integers may still compute in floats.
  Type stored = getElementTypeOrSelf(result);
  if (auto generic = dyn_cast<linalg::GenericOp>(op);
      generic && stored.isInteger())
    for (Operation &nested : generic.getBody()->without_terminator())
      for (Type type : nested.getResultTypes())
        if (isa<FloatType>(type))
          return llvm::formatv("{0} -> {1}-bit integers", getTypeName(type),
                               stored.getIntOrFloatBitWidth());
  // Movement keeps the bits whatever their signedness.
  if (stored.isInteger() && !stored.isInteger(1))
    return llvm::formatv("{0}-bit integers", stored.getIntOrFloatBitWidth());
  return getTypeName(stored);
}

llvm::MapVector<Location, std::string> qdq::describeNodes(Operation *root) {
  // A node's precision is that of its costliest op: a contraction, else a
  // reduction, else other arithmetic. Of two alike, the later counts.
  auto weigh = [](Operation *op) {
    if (isa<ContractOp>(op) || matchContraction(op))
      return 3;
    if (matchReduction(op))
      return 2;
    return Movement::match(op) || isa<linalg::FillOp>(op) ? 0 : 1;
  };
  llvm::MapVector<Location, std::string> precisions;
  DenseMap<Location, int> weights;
  forEachComputation(root, [&](Operation *op) {
    int weight = weigh(op);
    for (Location node : getNodes(op->getLoc())) {
      if (weight < weights[node])
        continue;
      weights[node] = weight;
      precisions[node] = describePrecision(op);
    }
  });
  return precisions;
}

//===----------------------------------------------------------------------===//
// Reasons
//===----------------------------------------------------------------------===//

/// `statement`, and the obstacle if there is one.
static std::string because(const Twine &statement, llvm::Error obstacle) {
  if (!obstacle)
    return statement.str();
  return (statement + ": " + llvm::toString(std::move(obstacle))).str();
}

static std::string explainQuantize(QuantizeOp op) {
  Value input = op.getInput();
  if (op.getScale().getDefiningOp<ChooseParametersOp>())
    return "its scale is chosen at run time, from the whole float tensor";
  Operation *producer = input.getDefiningOp();
  if (!producer)
    return "the graph's input is a float";
  if (Movement::match(producer))
    return because("it cannot move above " + describe(producer),
                   checkHoisting(op));
  if (op.getBlockSize())
    return "its parameters are blocked";
  if (auto dequantize = dyn_cast<DequantizeOp>(producer);
      dequantize && dequantize.getBlockSize())
    return "the parameters of the dequantize before it are blocked";
  if (followsAccumulator(input))
    return describe(producer) + " also reads floats, or they have another use";
  return describe(producer) + " computes in float";
}

static std::string explainUse(Operation *user) {
  if (user->hasTrait<OpTrait::ReturnLike>())
    return "the graph's output is a float";
  if (auto extract = dyn_cast<tensor::ExtractOp>(user))
    if (auto gather = dyn_cast<linalg::GenericOp>(extract->getParentOp()))
      user = gather;
  if (Movement::match(user))
    return because("it cannot move below " + describe(user),
                   checkSinking(user));
  std::string statement = describe(user) + " computes in float";
  std::optional<Reduction> reduction = matchReduction(user);
  if (reduction && !getFactors(*reduction).empty())
    return because(statement, checkFusion(*reduction));
  return statement;
}

/// `known` spares a concat of many tensors from being checked once for each.
static std::string
explainDequantize(DequantizeOp op, DenseMap<Operation *, std::string> &known) {
  llvm::SmallSetVector<Operation *, 4> users(op->user_begin(), op->user_end());
  if (users.empty())
    return "nothing uses it";
  // The order of uses is an accident of the rewrites.
  auto reasons = llvm::map_to_vector(users, [&](Operation *user) {
    auto [entry, isNew] = known.try_emplace(user);
    if (isNew)
      entry->second = explainUse(user);
    return entry->second;
  });
  llvm::sort(reasons);
  // A reason that the next one repeats, perhaps with more detail, adds nothing.
  SmallVector<StringRef> distinct;
  for (StringRef reason : reasons) {
    if (!distinct.empty() && reason.starts_with(distinct.back()))
      distinct.pop_back();
    distinct.push_back(reason);
  }
  return llvm::join(distinct, "; ");
}

std::vector<Explanation> qdq::explain(Operation *root) {
  using Kind = Explanation::Kind;
  std::vector<Explanation> explanations;
  DenseMap<Operation *, std::string> useReasons;
  ConstantExpressions constants;
  root->walk([&](Operation *op) {
    auto add = [&](Kind kind, std::string reason) {
      explanations.push_back(
          {kind, op->getLoc(), describePrecision(op), std::move(reason)});
    };
    if (isa<ContractOp>(op)) {
      add(Kind::CodedContraction, "");
    } else if (std::optional<Reduction> contraction = matchContraction(op)) {
      llvm::Error obstacle = checkFusion(*contraction);
      add(Kind::FloatContraction, obstacle
                                      ? llvm::toString(std::move(obstacle))
                                      : "--qdq-fuse-contractions has not run");
    } else if (auto quantize = dyn_cast<QuantizeOp>(op)) {
      add(Kind::Quantize, constants.contains(quantize)
                              ? "it quantizes weights, at compile time"
                              : explainQuantize(quantize));
    } else if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
      add(Kind::Dequantize,
          (constants.contains(dequantize) ? "the weights stay quantized, and "
                                          : "") +
              explainDequantize(dequantize, useReasons));
    }
  });
  return explanations;
}

StringRef qdq::getName(Explanation::Kind kind) {
  switch (kind) {
  case Explanation::Kind::CodedContraction:
    return "coded-contraction";
  case Explanation::Kind::FloatContraction:
    return "float-contraction";
  case Explanation::Kind::Quantize:
    return "quantize";
  case Explanation::Kind::Dequantize:
    return "dequantize";
  }
  llvm_unreachable("unknown kind of explanation");
}

namespace {
struct ExplainPass final : qdq::impl::ExplainPassBase<ExplainPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (!getContext().getRemarkEngine())
      return;
    for (const Explanation &item : explain(getOperation())) {
      auto options =
          remark::RemarkOpts::name(qdq::getName(item.kind)).category("qdq");
      auto precision = remark::metric("Precision", item.precision);
      if (item.reason.empty())
        remark::passed(item.location, options) << precision;
      else
        remark::missed(item.location, options)
            << precision << remark::reason("{0}", item.reason);
    }
    for (const auto &[node, precision] : describeNodes(getOperation()))
      remark::analysis(node, remark::RemarkOpts::name("node").category("qdq"))
          << remark::metric("Precision", precision);
  }
};
} // namespace
