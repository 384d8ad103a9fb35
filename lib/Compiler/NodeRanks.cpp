//===- NodeRanks.cpp - Which of a launch's nodes matters most -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/NodeRanks.h"

#include "Analysis/Matmul.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "QDQ/Transforms/Explain.h"
#include "Support/Table.h"
#include "Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;

namespace {
enum class Rank {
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
  if (isa<AttentionOp, ContractOp>(op))
    return Rank::Contraction;
  if (isa<linalg::SoftmaxOp>(op) || irregular::isIrregular(op))
    return Rank::Reduction;
  if (isa_and_present<QDQDialect>(op->getDialect()))
    return Rank::Quantizer;
  auto loops = dyn_cast<linalg::LinalgOp>(op);
  if (!loops)
    return isa_and_present<tensor::TensorDialect>(op->getDialect())
               ? Rank::Movement
               : Rank::Elementwise;
  if (loops.getNumReductionLoops() == 0)
    return llvm::hasSingleElement(*loops.getBlock()) ? Rank::Movement
                                                     : Rank::Elementwise;
  bool multiplies = llvm::any_of(*loops.getBlock(),
                                 llvm::IsaPred<arith::MulFOp, arith::MulIOp>);
  return multiplies && !llvm::all_equal(loops.getDpsInputs())
             ? Rank::Contraction
             : Rank::Reduction;
}

NodeRanks::NodeRanks(Operation *source) {
  ConstantExpressions constants;
  forEachComputation(source, [&](Operation *op) {
    Rank rank =
        constants.contains(op->getResult(0)) ? Rank::Constant : getRank(op);
    for (const std::string &node : getNodeNames(op->getLoc()))
      ranks[node] = std::max(ranks.lookup(node), int(rank));
  });
}

void NodeRanks::recordPlan(ModuleOp module) {
  SymbolTable symbols(module);
  // Equal layers share a kernel, whose ops have the first one's locations. The
  // nodes of the others are at the same positions in their lists.
  llvm::StringMap<SmallVector<size_t>> positions;
  module.walk([&](plan::DispatchOp dispatch) {
    std::vector<std::string> nodes = getNodeNames(dispatch.getLoc());
    auto [entry, isNew] = positions.try_emplace(dispatch.getKernel());
    if (isNew)
      for (Operation &op :
           symbols.lookup<plan::KernelOp>(dispatch.getKernel()).front())
        if (Matmul::match(&op))
          for (const std::string &node : getNodeNames(op.getLoc()))
            entry->second.push_back(llvm::find(nodes, node) - nodes.begin());
    for (size_t position : entry->second)
      if (position < nodes.size())
        matmuls[nodes].insert(nodes[position]);
  });
}

llvm::StringSet<>
NodeRanks::getMatmuls(const std::vector<std::string> &nodes) const {
  auto own = matmuls.find(nodes);
  return own == matmuls.end() ? llvm::StringSet<>() : own->second;
}

void NodeRanks::sort(std::vector<std::string> &nodes) const {
  llvm::StringSet<> own = getMatmuls(nodes);
  llvm::erase_if(nodes, [&](StringRef node) { return !ranks.contains(node); });
  sortDescending(nodes, [&](StringRef node) {
    return std::pair(ranks.lookup(node), own.contains(node));
  });
}
