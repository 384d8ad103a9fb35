//===- Page.cpp - Prints a report as a web page ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Page.html and Module.html are Mustache templates, which escape each string
// that they are given. This file only gathers their data.

#include "Compiler/Report/Modules.h"
#include "Compiler/Report/Overview.h"
#include "Compiler/Report/PageChart.h"
#include "Support/Table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Mustache.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::report;

static constexpr char kPage[] =
#include "Report/Page.html.inc"
    ;
static constexpr char kModule[] =
#include "Report/Module.html.inc"
    ;
static constexpr char kStyle[] =
#include "Report/Page.css.inc"
    ;

template <typename Range, typename Convert>
static json::Array toArray(const Range &items, Convert convert) {
  json::Array array;
  for (const auto &item : items)
    array.push_back(convert(item));
  return array;
}

static std::string getWidth(double part, double whole) {
  return formatv("{0:f2}%", whole > 0 ? 100 * part / whole : 0);
}

//===----------------------------------------------------------------------===//
// Modules
//===----------------------------------------------------------------------===//

namespace {
/// One of the costs that each module has a bar for.
struct Column {
  StringRef heading;
  double Report::Cost::*amount;
  std::string (*format)(double) = formatCount;
};

class ModuleRows {
public:
  explicit ModuleRows(const Report &report);

  json::Array getHeadings() const {
    return toArray(columns, [](const Column &column) {
      return json::Object{{"heading", column.heading}};
    });
  }
  json::Object getRow(const Submodule &module, bool isOpen) const;

private:
  json::Array getCells(const CostMix &cost) const;
  json::Object getRow(const Report::Node &node) const;

  const Report::Cost &total;
  SmallVector<Column, 3> columns;
};
} // namespace

ModuleRows::ModuleRows(const Report &report) : total(report.getTotal()) {
  if (report.getMeasuredUnit() == Report::Unit::Instructions)
    columns.push_back({"emulated instructions", &Report::Cost::measured});
  if (report.getMeasuredUnit() == Report::Unit::Milliseconds)
    columns.push_back(
        {"milliseconds", &Report::Cost::measured,
         [](double time) { return formatv("{0:f3}", time).str(); }});
  if (total.multiplyAdds > 0)
    columns.push_back({"multiply-adds", &Report::Cost::multiplyAdds});
  columns.push_back({"bytes", &Report::Cost::bytes});
}

json::Array ModuleRows::getCells(const CostMix &cost) const {
  return toArray(columns, [&](const Column &column) {
    double sum = cost.sum.*column.amount, whole = total.*column.amount;
    json::Array parts;
    for (auto [index, part] : enumerate(cost.parts))
      if (double amount = part.*column.amount; amount > 0)
        parts.push_back(
            json::Object{{"class", getName(Arithmetic(index))},
                         {"arithmetic", describe(Arithmetic(index))},
                         {"part", column.format(amount)},
                         {"width", getWidth(amount, whole)}});
    return json::Object{{"heading", column.heading},
                        {"amount", sum > 0 ? column.format(sum) : ""},
                        {"share", sum > 0 ? formatShare(sum, whole) : ""},
                        {"parts", std::move(parts)}};
  });
}

json::Object ModuleRows::getRow(const Report::Node &node) const {
  CostMix cost;
  cost.add(node);
  return json::Object{{"label", node.name},
                      {"detail", node.operatorName + ", " + node.precision},
                      {"cells", getCells(cost)},
                      {"opens", false}};
}

json::Object ModuleRows::getRow(const Submodule &module, bool isOpen) const {
  // What starts open shows where most of the cost is, in about a screen.
  constexpr double kOpenShare = 0.2;
  if (module.children.empty() && module.nodes.size() == 1 &&
      module.nodes.front()->name == module.path)
    return getRow(*module.nodes.front());

  json::Array rows = toArray(module.children, [&](const Submodule &child) {
    return getRow(child, isOpen && !child.children.empty() &&
                             weigh(child.cost.sum, total) >= kOpenShare);
  });
  json::Array nodes = toArray(
      module.nodes, [&](const Report::Node *node) { return getRow(*node); });
  if (module.children.empty()) {
    rows = std::move(nodes);
  } else if (!nodes.empty()) {
    // Among the children, by its cost, stands one row for the module's own
    // nodes.
    auto place = partition_point(module.children, [&](const Submodule &child) {
      return weigh(child.cost.sum, total) >= weigh(module.own.sum, total);
    });
    rows.insert(
        rows.begin() + (place - module.children.begin()),
        json::Object{
            {"label", ""},
            {"detail", countNouns(module.nodes.size(), "node") + " of its own"},
            {"cells", getCells(module.own)},
            {"opens", true},
            {"open", false},
            {"rows", std::move(nodes)}});
  }
  return json::Object{{"label", StringRef(module.label).ltrim("/.").str()},
                      {"detail", module.path.empty() ? "the whole model" : ""},
                      {"cells", getCells(module.cost)},
                      {"opens", true},
                      {"open", isOpen},
                      {"rows", std::move(rows)}};
}

/// The arithmetics that have any cost.
static json::Array getLegend(const CostMix &cost) {
  json::Array legend;
  for (auto [index, part] : enumerate(cost.parts))
    if (part.multiplyAdds + part.bytes + part.measured > 0)
      legend.push_back(
          json::Object{{"class", getName(Arithmetic(index))},
                       {"arithmetic", describe(Arithmetic(index))}});
  return legend;
}

//===----------------------------------------------------------------------===//
// Findings and nodes
//===----------------------------------------------------------------------===//

static json::Object describeGroup(const FindingGroup &group,
                                  const Report::Cost &total) {
  const Report::Finding &first = group.front();
  return json::Object{
      {"class", getName(first.arithmetic)},
      {"arithmetic", describe(first.arithmetic)},
      {"precision", first.precision},
      {"count", formatv("{0:N}", group.findings.size()).str()},
      {"amount", formatCount(group.multiplyAdds)},
      {"multiplies", first.isContraction()},
      {"share", formatShare(group.multiplyAdds, total.multiplyAdds)},
      {"width", getWidth(group.multiplyAdds, total.multiplyAdds)}};
}

static json::Object describeSection(const ReasonSection &section,
                                    const Report::Cost &total) {
  auto describeFinding = [](const Report::Finding *finding) {
    return json::Object{{"name", join(finding->nodes, ", ")},
                        {"precision", finding->precision},
                        {"reason", finding->reason}};
  };
  return json::Object{
      {"heading", section.title},
      {"groups", toArray(section.groups, [&](const FindingGroup &group) {
         json::Object object = describeGroup(group, total);
         object["reason"] = group.getReason();
         object["findings"] = toArray(group.findings, describeFinding);
         return object;
       })}};
}

static json::Object describeNode(const Report::Node &node) {
  return json::Object{{"name", node.name},
                      {"operator", node.operatorName},
                      {"kernels", node.kernels.empty()
                                      ? "(" + node.absence + ")"
                                      : join(node.kernels, " ")},
                      {"precision", node.precision},
                      {"computes", !node.kernels.empty()},
                      {"class", getName(node.arithmetic)}};
}

static json::Object describeSchedule(const Report::Schedule &own) {
  return json::Object{{"kernel", own.kernel},
                      {"schedule", own.schedule},
                      {"reason", own.reason}};
}

/// Besides what is markup, control characters are spelled as the tools do.
static mustache::EscapeMap getEscapes() {
  mustache::EscapeMap escapes = {{'&', "&amp;"},
                                 {'<', "&lt;"},
                                 {'>', "&gt;"},
                                 {'"', "&quot;"},
                                 {'\'', "&#39;"}};
  for (char control = 0; control < ' '; ++control)
    escapes[control] = formatv("\\u{0:x-4}", unsigned(control));
  return escapes;
}

void Report::printHTML(raw_ostream &os) const {
  Overview overview(*this);
  Submodule root = buildModules(*this);
  ModuleRows modules(*this);
  json::Object data{{"style", kStyle},
                    {"title", title.empty() ? "QDQ report" : title},
                    {"target", target},
                    {"verdict", overview.verdict},
                    {"healthy", overview.isHealthy},
                    {"scope", overview.scope},
                    {"hasPrecisions", !overview.precisions.empty()},
                    {"precisions", toArray(overview.precisions,
                                           [&](const FindingGroup &group) {
                                             return describeGroup(group, total);
                                           })},
                    {"legend", getLegend(root.cost)},
                    {"headings", modules.getHeadings()},
                    {"model", modules.getRow(root, /*isOpen=*/true)},
                    {"sections", toArray(overview.sections,
                                         [&](const ReasonSection &section) {
                                           return describeSection(section,
                                                                  total);
                                         })},
                    {"hasSchedules", !schedules.empty()},
                    {"schedules", toArray(schedules, describeSchedule)},
                    {"nodeCount", countNouns(nodes.size(), "node")},
                    {"nodes", toArray(nodes, describeNode)}};
  if (verification)
    data["verification"] = chartVerification(*verification);

  BumpPtrAllocator allocator;
  StringSaver saver(allocator);
  mustache::MustacheContext context(allocator, saver);
  mustache::Template page(kPage, context);
  page.registerPartial("module", kModule);
  page.overrideEscapeCharacters(getEscapes());
  // In one piece, since `os` may have no buffer.
  std::string text;
  raw_string_ostream buffer(text);
  page.render(std::move(data), buffer);
  os << text;
}
