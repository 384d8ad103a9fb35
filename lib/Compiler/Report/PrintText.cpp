//===- PrintText.cpp - Prints a report for a terminal ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/Modules.h"
#include "Compiler/Report/Overview.h"
#include "Support/Table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::report;

/// How many of its `count` rows a list shows. One more row takes no more room
/// than saying that there is one.
static size_t countShown(size_t count, size_t limit) {
  return count <= limit + 1 ? count : limit;
}

static void printPrecisions(ArrayRef<FindingGroup> precisions,
                            const Report::Cost &total, raw_ostream &os) {
  if (precisions.empty())
    return;
  std::vector<TableRow> rows = {
      {"contractions", "multiply-adds", "share", "arithmetic", "precision"}};
  for (const FindingGroup &group : precisions)
    rows.push_back(
        {std::to_string(group.findings.size()), formatCount(group.multiplyAdds),
         formatShare(group.multiplyAdds, total.multiplyAdds),
         describe(group.front().arithmetic).str(), group.front().precision});
  printTable(rows, "rrrll", os << '\n');
}

static void printModules(const Report &report, raw_ostream &os) {
  constexpr size_t kMaxModules = 10;
  const Report::Cost &total = report.getTotal();
  Submodule root = buildModules(report);
  std::vector<const Submodule *> modules = listModules(root, total);
  if (modules.empty())
    return;

  std::vector<TableRow> rows = {
      {"multiply-adds", "share", "bytes", "share", "arithmetic", "module"}};
  auto addRow = [&](const Report::Cost &cost, StringRef arithmetic,
                    std::string name) {
    rows.push_back({formatCount(cost.multiplyAdds),
                    formatShare(cost.multiplyAdds, total.multiplyAdds),
                    formatCount(cost.bytes),
                    formatShare(cost.bytes, total.bytes), arithmetic.str(),
                    std::move(name)});
  };
  size_t shown = countShown(modules.size(), kMaxModules);
  for (const Submodule *module : ArrayRef(modules).take_front(shown))
    addRow(module->own.sum, describe(module->own.getMainArithmetic()),
           module->path);
  Report::Cost rest;
  for (const Submodule *module : drop_begin(modules, shown))
    rest += module->own.sum;
  if (shown < modules.size())
    addRow(rest, "",
           "(" + countNouns(modules.size() - shown, "other module") + ")");
  printTable(rows, "rrrrll", os << '\n');
}

static void printReasons(const ReasonSection &section, raw_ostream &os) {
  constexpr size_t kMaxReasons = 5;
  ArrayRef<FindingGroup> groups = section.groups;
  size_t shown = countShown(groups.size(), kMaxReasons);
  std::vector<TableRow> rows;
  for (const FindingGroup &group : groups.take_front(shown)) {
    rows.push_back(
        {"", std::to_string(group.findings.size()), group.getReason().str()});
    if (std::vector<std::string> nodes = group.getNodes(); !nodes.empty())
      rows.push_back({"", "", "in " + abridgeNames(nodes)});
  }
  size_t rest = 0;
  for (const FindingGroup &group : groups.drop_front(shown))
    rest += group.findings.size();
  if (rest != 0)
    rows.push_back(
        {"", std::to_string(rest),
         "(" + countNouns(groups.size() - shown, "other reason") + ")"});
  printTable(rows, "lrl", os << '\n' << section.title << ":\n");
}

/// Whether all the nodes fit on a screen. Their reasons then need no groups.
static bool isShort(const Report &report) {
  constexpr size_t kMaxNodes = 32;
  return report.getNodes().size() <= kMaxNodes;
}

static void printOverview(const Report &report, raw_ostream &os) {
  Overview overview(report);
  os << overview.verdict << '\n' << overview.scope << '\n';
  printPrecisions(overview.precisions, report.getTotal(), os);
  if (isShort(report))
    return;
  printModules(report, os);
  for (const ReasonSection &section : overview.sections)
    printReasons(section, os);
}

static void printCounts(const Report &report, raw_ostream &os) {
  std::array<size_t, kNumArithmetics> contractions = {};
  size_t quantizes = 0, dequantizes = 0;
  for (const Report::Finding &finding : report.getFindings()) {
    if (finding.isContraction())
      ++contractions[unsigned(finding.arithmetic)];
    quantizes += finding.kind == Explanation::Kind::Quantize;
    dequantizes += finding.kind == Explanation::Kind::Dequantize;
  }
  os << formatv("\nnodes: {0}; kernels: {1}; contractions on codes: {2} of {3}",
                report.getNodes().size(), report.getNumLaunches(),
                contractions[unsigned(Arithmetic::Codes)],
                sum_of(contractions));
  if (size_t count = contractions[unsigned(Arithmetic::QuantizedWeights)])
    os << "; on quantized weights: " << count;
  os << formatv("; quantizes left: {0}; dequantizes left: {1}\n", quantizes,
                dequantizes);
}

void Report::printSummary(raw_ostream &os) const {
  if (isShort(*this))
    return printTable(os);
  printOverview(*this, os);
  os << "\n--report=table lists each node, and --report=html draws them.\n";
}

void Report::printTable(raw_ostream &os) const {
  printOverview(*this, os);
  std::vector<TableRow> rows = {{"operator", "kernel", "precision", "node"}};
  for (const Node &node : nodes)
    rows.push_back({node.operatorName,
                    node.kernels.empty() ? "(" + node.absence + ")"
                                         : join(node.kernels, " "),
                    node.precision, node.name});
  qdq::printTable(rows, "llll", os << '\n');

  for (StringRef heading : getSectionTitles()) {
    rows.clear();
    for (const Finding &finding : findings)
      if (getSectionTitle(finding) == heading)
        rows.push_back({"", join(finding.nodes, ", ") + " (" +
                                finding.precision + "): " + finding.reason});
    if (!rows.empty())
      qdq::printTable(rows, "ll", os << '\n' << heading << ":\n");
  }
  rows.clear();
  for (const Schedule &own : schedules) {
    rows.push_back({"", own.kernel, own.schedule});
    rows.push_back({"", "", own.reason});
  }
  if (!rows.empty())
    qdq::printTable(rows, "lll", os << "\nSchedules:\n");
  printCounts(*this, os);
}
