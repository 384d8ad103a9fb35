//===- Report.cpp - What became of each node of a model -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Report.h"

#include "Analysis/Matmul.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "Support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace qdq;

using Kind = Explanation::Kind;

constexpr int kJSONVersion = 1;

//===----------------------------------------------------------------------===//
// Recording
//===----------------------------------------------------------------------===//

static std::string getNodeName(Location node) {
  auto named = dyn_cast<NameLoc>(node);
  return toUTF8(named ? named.getName().str() : describeLocation(node));
}

Report::Report(ArrayRef<OnnxNode> nodes) {
  for (const OnnxNode &node : nodes)
    addNode({node.name, node.operatorName});
}

void Report::addNode(Node node) {
  positions[node.name].push_back(nodes.size());
  nodes.push_back(std::move(node));
}

SmallVector<Report::Node *> Report::findNodes(Location location) {
  SmallVector<Node *> found;
  for (Location node : qdq::getNodes(location))
    for (size_t position : positions.lookup(getNodeName(node)))
      found.push_back(&nodes[position]);
  return found;
}

void Report::recordSource(ModuleOp module) {
  bool listsNodes = nodes.empty();
  ConstantExpressions constants;
  forEachComputation(module, [&](Operation *op) {
    if (listsNodes)
      for (Location node : qdq::getNodes(op->getLoc()))
        if (findNodes(node).empty())
          addNode({getNodeName(node), op->getName().getStringRef().str()});
    // A node's last op gives its result.
    for (Node *node : findNodes(op->getLoc()))
      node->absence = constants.contains(op->getResult(0)) ? "at compile time"
                                                           : "rewritten away";
  });
}

void Report::recordRewrites(ModuleOp module) {
  for (const auto &[location, precision] : describeNodes(module))
    for (Node *node : findNodes(location))
      node->precision = precision;
  for (Explanation &item : explain(module))
    findings.push_back(
        {item.kind,
         llvm::map_to_vector<1>(qdq::getNodes(item.location), getNodeName),
         std::move(item.precision), std::move(item.reason)});
}

/// A back end may take the one lossy step that a model or a user allows.
void Report::recordPlan(ModuleOp module) {
  constexpr StringLiteral kLossy = ", in int8";
  llvm::StringSet<> lossy;
  module.walk([&](Operation *op) {
    if (op->hasAttr(plan::kQuantizesLhsAttrName))
      for (Node *node : findNodes(op->getLoc()))
        if (lossy.insert(node->name).second)
          node->precision += kLossy;
  });
  for (Finding &finding : findings) {
    if (finding.kind != Kind::FloatContraction || finding.nodes.empty() ||
        !lossy.contains(finding.nodes.front()))
      continue;
    finding.precision += kLossy;
    finding.reason = "its kernel quantizes the activations, as accuracy_level "
                     "or --int8-activations allows";
  }
}

void Report::recordKernels(ModuleOp module) {
  module.walk([&](Operation *op) {
    if (!isa<plan::DispatchOp, plan::LaunchOp>(op))
      return;
    ++numKernels;
    auto launch = dyn_cast<plan::LaunchOp>(op);
    StringRef kernel =
        launch ? launch.getKernel() : cast<plan::DispatchOp>(op).getKernel();
    for (Node *node : findNodes(op->getLoc())) {
      // An op may carry the location of a constant that it was built with.
      if (node->precision.empty() || llvm::is_contained(node->kernels, kernel))
        continue;
      node->kernels.push_back(kernel.str());
    }
  });
  for (Node &node : nodes) {
    if (node.kernels.empty())
      node.precision.clear();
    else
      node.absence.clear();
  }
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

using Row = std::array<std::string, 4>;

/// The last column may be of any width, and the others are as wide as all but
/// their rare long cells.
static void printRows(ArrayRef<Row> rows, raw_ostream &os) {
  constexpr size_t kMaxWidth = 36;
  std::array<size_t, std::tuple_size_v<Row> - 1> widths = {};
  for (const Row &row : rows)
    for (auto [width, cell] : llvm::zip(widths, row))
      if (cell.size() <= kMaxWidth)
        width = std::max(width, cell.size());
  for (const Row &row : rows) {
    for (auto [width, cell] : llvm::zip(widths, row))
      os << llvm::left_justify(cell, width) << "  ";
    os << row.back() << '\n';
  }
}

void Report::printTable(raw_ostream &os) const {
  std::vector<Row> rows = {{"operator", "kernel", "precision", "node"}};
  for (const Node &node : nodes)
    rows.push_back({node.operatorName,
                    node.kernels.empty() ? "(" + node.absence + ")"
                                         : llvm::join(node.kernels, " "),
                    node.precision, node.name});
  printRows(rows, os);

  auto printFindings = [&](StringRef title, Kind kind) {
    size_t count = 0;
    for (const Finding &finding : findings) {
      if (finding.kind != kind)
        continue;
      if (count++ == 0)
        os << '\n' << title << ":\n";
      os << "  " << llvm::join(finding.nodes, ", ") << " (" << finding.precision
         << "): " << finding.reason << '\n';
    }
    return count;
  };
  size_t floats =
      printFindings("Contractions in float", Kind::FloatContraction);
  size_t quantizes = printFindings("Quantizes left", Kind::Quantize);
  size_t dequantizes = printFindings("Dequantizes left", Kind::Dequantize);
  size_t coded = findings.size() - floats - quantizes - dequantizes;
  os << llvm::formatv("\nnodes: {0}; kernels: {1}; contractions on codes: {2} "
                      "of {3}; quantizes left: {4}; dequantizes left: {5}\n",
                      nodes.size(), numKernels, coded, coded + floats,
                      quantizes, dequantizes);
}

void Report::printJSON(raw_ostream &os) const {
  llvm::json::OStream json(os, /*IndentSize=*/2);
  auto addIfPresent = [&](StringRef key, StringRef text) {
    if (!text.empty())
      json.attribute(key, text);
  };
  json.object([&] {
    json.attribute("version", kJSONVersion);
    json.attributeArray("nodes", [&] {
      for (const Node &node : nodes)
        json.object([&] {
          json.attribute("name", node.name);
          json.attribute("operator", node.operatorName);
          json.attribute("kernels", node.kernels);
          addIfPresent("precision", node.precision);
          addIfPresent("reason", node.absence);
        });
    });
    json.attributeArray("findings", [&] {
      for (const Finding &finding : findings)
        json.object([&] {
          json.attribute("kind", getName(finding.kind));
          json.attribute("nodes", llvm::json::Array(finding.nodes));
          json.attribute("precision", finding.precision);
          addIfPresent("reason", finding.reason);
        });
    });
  });
  os << '\n';
}
