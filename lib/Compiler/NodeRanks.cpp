//===- NodeRanks.cpp - Which of a launch's nodes matters most -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/NodeRanks.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Transforms/Explain.h"
#include "Support/Table.h"
#include "Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace qdq;

namespace {
enum Rank {
  Constant,
  Movement,
  Quantizer,
  Elementwise,
  Reduction,
  Contraction
};
} // namespace

std::vector<std::string> qdq::getNodeNames(Location location) {
  std::vector<std::string> names;
  for (Location node : getNodes(location)) {
    auto named = dyn_cast<NameLoc>(node);
    names.push_back(
        toUTF8(named ? named.getName().str() : describeLocation(node)));
  }
  return names;
}

static Rank getRank(Operation *op) {
  if (isa<ContractOp>(op))
    return Contraction;
  if (isa<linalg::SoftmaxOp>(op))
    return Reduction;
  if (isa_and_present<QDQDialect>(op->getDialect()))
    return Quantizer;
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  if (!loops)
    return isa_and_present<tensor::TensorDialect>(op->getDialect())
               ? Movement
               : Elementwise;
  if (loops.getNumReductionLoops() == 0)
    return llvm::hasSingleElement(*loops.getBlock()) ? Movement : Elementwise;
  bool multiplies = llvm::any_of(*loops.getBlock(),
                                 llvm::IsaPred<arith::MulFOp, arith::MulIOp>);
  return multiplies && !llvm::all_equal(loops.getDpsInputs()) ? Contraction
                                                              : Reduction;
}

NodeRanks::NodeRanks(Operation *source) {
  ConstantExpressions constants;
  forEachComputation(source, [&](Operation *op) {
    int rank = constants.contains(op->getResult(0)) ? Constant : getRank(op);
    for (const std::string &node : getNodeNames(op->getLoc()))
      ranks[node] = std::max(ranks.lookup(node), rank);
  });
}

void NodeRanks::sort(ArrayRef<std::vector<std::string> *> launches) const {
  llvm::StringSet<> leaders;
  // The variants of a matmul are launches with the same nodes.
  std::map<std::vector<std::string>, std::vector<std::string>> sorted;
  for (std::vector<std::string> *nodes : launches) {
    auto [entry, isNew] = sorted.try_emplace(*nodes, *nodes);
    std::vector<std::string> &result = entry->second;
    if (isNew) {
      llvm::erase_if(result,
                     [&](StringRef node) { return !ranks.contains(node); });
      // A matmul that has led a launch is only in a later one for its last
      // step, such as a cast that the next matmul applies to its operand.
      sortDescending(result, [&](StringRef node) {
        return std::pair(ranks.lookup(node), !leaders.contains(node));
      });
      leaders.insert_range(ArrayRef(result).take_front());
    }
    *nodes = result;
  }
}
