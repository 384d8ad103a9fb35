//===- Branches.cpp - If --------------------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Control/Regions.h"
#include "Import/Control/Sequence.h"
#include "Import/OperatorTable.h"

namespace qdq::importer {

static StringRef getBranchName(bool isTaken) {
  return isTaken ? "then_branch" : "else_branch";
}

/// For some results, the form that both branches must give their sequences.
using Packings = SmallVector<std::pair<size_t, Packing>>;

namespace {
/// A graph of an If, imported as a side of a branch.
struct Alternative {
  Alternative(Node &node, bool isTaken, const Packings &packings)
      : side(node.builder, [&] { return fill(node, isTaken, packings); }),
        failure(node.builder.recover()) {}

  SmallVector<Term> fill(Node &node, bool isTaken, const Packings &packings) {
    values = node.importGraph(getBranchName(isTaken));
    for (const auto &[number, packing] : packings)
      if (!node.hasFailed())
        values[number] = packing.pack(Sequence::get(values[number])).toTerm();
    forms = llvm::map_to_vector(values, describeForm);
    sizes = llvm::map_to_vector(
        values, [&](Term value) { return findSizes(node, value); });
    return getParts(values);
  }

  /// The elements of `value`, if they are sizes that are known outside.
  static std::optional<Shape> findSizes(Node &node, Term value) {
    if (!value.isTensor() || value.getType() != ElementType::I64)
      return std::nullopt;
    std::optional<Shape> sizes = node.values.shapes.getExtents(value);
    auto isKnown = [&](const Extent &size) {
      return isManageable(size) && !node.builder.sizes.isLocal(size);
    };
    return sizes && llvm::all_of(*sizes, isKnown) ? sizes : std::nullopt;
  }

  Outputs values;
  SmallVector<std::string> forms;
  SmallVector<std::optional<Shape>> sizes;
  Side side;
  std::optional<Builder::Failure> failure;
};
} // namespace

/// The branch that remains when the other cannot run, for `reason`.
static Outputs importOnlyBranch(Node &node, std::optional<Extent> truth,
                                bool isTaken, StringRef reason) {
  if (truth)
    node.builder.expectEqual(*truth, isTaken, "{0}", reason);
  else
    assertOfEach(
        node[0], [&](Term condition) { return condition == isTaken; }, reason);
  return node.importGraph(getBranchName(isTaken));
}

/// Sequences of two lengths become one of a symbolic length, if their elements
/// allow it.
static Packings findPackings(Builder &builder, Terms whenTrue,
                             Terms whenFalse) {
  Packings packings;
  for (size_t number : llvm::seq(std::min(whenTrue.size(), whenFalse.size()))) {
    Term a = whenTrue[number], b = whenFalse[number];
    if (!isSequence(a) || !isSequence(b) || haveSameForm(a, b))
      continue;
    Packing packing = Packing::find({Sequence::get(a), Sequence::get(b)});
    if (!builder.recover())
      packings.emplace_back(number, packing);
  }
  return packings;
}

/// Whether the two make one op. If not, the builder has failed.
static bool expectAlike(Node &node, const Alternative &whenTrue,
                        const Alternative &whenFalse) {
  for (const Alternative *one : {&whenTrue, &whenFalse})
    if (one->failure && !one->failure->isMisfit)
      node.builder.fail(*one->failure);
  if (whenTrue.failure)
    node.builder.fail(*whenTrue.failure);
  if (node.hasFailed() ||
      !node.expect(whenTrue.values.size() == whenFalse.values.size(),
                   "expected the branches to have as many outputs, but got {0} "
                   "and {1}",
                   whenTrue.values.size(), whenFalse.values.size()))
    return false;
  for (auto [number, a, b] : llvm::enumerate(whenTrue.values, whenFalse.values))
    if (!haveSameForm(a, b))
      node.expect(
          false, "expected the branches to agree on '{0}', but got {1} and {2}",
          node.noteDisagreement(number), whenTrue.forms[number],
          whenFalse.forms[number]);
  return !node.hasFailed();
}

static Outputs importBothBranches(Node &node, std::optional<Extent> truth,
                                  Term condition, const Packings &packings) {
  Builder &builder = node.builder;
  Alternative whenTrue(node, true, packings), whenFalse(node, false, packings);
  if (bool(whenTrue.failure) != bool(whenFalse.failure)) {
    bool isTaken = !whenTrue.failure;
    const Builder::Failure &failure =
        isTaken ? *whenFalse.failure : *whenTrue.failure;
    if (failure.isMisfit)
      return importOnlyBranch(node, truth, isTaken, failure.message);
  }
  if (packings.empty())
    if (Packings wanted =
            findPackings(builder, whenTrue.values, whenFalse.values);
        !wanted.empty())
      return importBothBranches(node, truth, condition, wanted);
  if (!expectAlike(node, whenTrue, whenFalse)) {
    // The data of the inputs may be given, and then one branch will do.
    Builder::Failure failure = *builder.recover();
    if (auto known = llvm::expectedToOptional(node.values.evaluate(node[0])))
      return node.importGraph(getBranchName(known->getInteger(0) != 0));
    if (truth && !builder.symbols.dependsOnData(*truth))
      failure.message += "\nthe condition follows from a size; to keep one "
                         "branch, " +
                         adviseFixing(*truth);
    builder.fail(failure);
    return {};
  }

  SmallVector<Term> parts = branch(condition, whenTrue.side, whenFalse.side);
  Terms rest = parts;
  Outputs outputs;
  for (auto [value, a, b] : llvm::zip_equal(takeValues(whenTrue.values, rest),
                                            whenTrue.sizes, whenFalse.sizes))
    // A shape on which both branches agree is no data.
    outputs.push_back(
        a && a == b && value.getSpec()
            ? builder.extents(ElementType::I64, *a, value.getSpec()->shape)
            : value);
  return outputs;
}

static Outputs importIf(Node &node) {
  Builder &builder = node.builder;
  node.ignore({getBranchName(true), getBranchName(false)});
  Term condition = getOnlyElement(node[0]);
  if (node.hasFailed())
    return {};
  std::optional<Extent> truth = node.tryGetExtent(0);
  if (std::optional<Tensor> known = node.values.tryEvaluate(node[0]))
    truth = known->getInteger(0) != 0;
  if (truth && truth->isNumber())
    return node.importGraph(getBranchName(*truth != 0));
  if (truth)
    condition = builder.size(ElementType::I64, *truth) != 0;
  return importBothBranches(node, truth, condition, /*packings=*/{});
}

ArrayRef<Operator> getBranchOperators() {
  static constexpr Operator operators[] = {{"If", "bool", importIf}};
  return operators;
}

} // namespace qdq::importer
