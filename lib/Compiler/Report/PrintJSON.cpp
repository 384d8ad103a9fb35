//===- PrintJSON.cpp - Prints a report for programs -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/Modules.h"
#include "Compiler/Report/Overview.h"

#include "llvm/Support/JSON.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::report;

constexpr int kJSONVersion = 1;

static void addIfPresent(json::OStream &json, StringRef key, StringRef text) {
  if (!text.empty())
    json.attribute(key, text);
}

/// As an integer, unless it is too large for one.
static json::Value toCount(double count) {
  return count < 0x1p63 ? json::Value(int64_t(count)) : json::Value(count);
}

static void printCost(const Report::Cost &cost, json::OStream &json) {
  json.attribute("multiply_adds", toCount(cost.multiplyAdds));
  json.attribute("bytes", toCount(cost.bytes));
}

static void printOverview(const Overview &overview, json::OStream &json) {
  json.attribute("verdict", overview.verdict);
  json.attributeArray("precisions", [&] {
    for (const FindingGroup &group : overview.precisions)
      json.object([&] {
        json.attribute("arithmetic", getName(group.front().arithmetic));
        json.attribute("precision", group.front().precision);
        json.attribute("contractions", group.findings.size());
        json.attribute("multiply_adds", toCount(group.multiplyAdds));
      });
  });
  json.attributeArray("reasons", [&] {
    for (const ReasonSection &section : overview.sections)
      for (const FindingGroup &group : section.groups)
        json.object([&] {
          json.attribute("kind", getName(group.front().kind));
          json.attribute("reason", group.getReason());
          json.attribute("count", group.findings.size());
          json.attribute("nodes", group.getNodes());
          json.attribute("multiply_adds", toCount(group.multiplyAdds));
        });
  });
}

static void printModule(const Submodule &module, json::OStream &json) {
  json.attribute("name", module.path);
  json.attribute("arithmetic", getName(module.own.getMainArithmetic()));
  printCost(module.own.sum, json);
  json.attributeArray("nodes", [&] {
    for (const Report::Node *node : module.nodes)
      json.value(node->name);
  });
}

static void printNode(const Report::Node &node, json::OStream &json) {
  json.attribute("name", node.name);
  json.attribute("operator", node.operatorName);
  json.attribute("kernels", node.kernels);
  addIfPresent(json, "precision", node.precision);
  addIfPresent(json, "reason", node.absence);
  if (node.kernels.empty())
    return;
  json.attribute("arithmetic", getName(node.arithmetic));
  printCost(node.cost, json);
}

static void printFinding(const Report::Finding &finding, json::OStream &json) {
  json.attribute("kind", getName(finding.kind));
  json.attribute("nodes", finding.nodes);
  json.attribute("precision", finding.precision);
  addIfPresent(json, "reason", finding.reason);
  if (!finding.isContraction())
    return;
  json.attribute("arithmetic", getName(finding.arithmetic));
  json.attribute("multiply_adds", toCount(finding.multiplyAdds));
}

void Report::printJSON(raw_ostream &os) const {
  json::OStream json(os, /*IndentSize=*/2);
  json.object([&] {
    json.attribute("version", kJSONVersion);
    json.attribute("target", target);
    json.attribute("launches", numLaunches);
    json.attributeObject("sizes", [&] {
      for (const auto &[symbol, size] : sizes)
        json.attribute(symbol, size);
    });
    printCost(total, json);
    printOverview(Overview(*this), json);
    json.attributeArray("modules", [&] {
      Submodule root = buildModules(*this);
      for (const Submodule *module : listModules(root, total))
        json.object([&] { printModule(*module, json); });
    });
    json.attributeArray("nodes", [&] {
      for (const Node &node : nodes)
        json.object([&] { printNode(node, json); });
    });
    json.attributeArray("findings", [&] {
      for (const Finding &finding : findings)
        json.object([&] { printFinding(finding, json); });
    });
    json.attributeArray("schedules", [&] {
      for (const Schedule &own : schedules)
        json.object([&] {
          json.attribute("kernel", own.kernel);
          json.attribute("schedule", own.schedule);
          json.attribute("reason", own.reason);
        });
    });
  });
  os << '\n';
}
