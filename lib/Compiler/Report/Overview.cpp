//===- Overview.cpp - A report's findings, in groups ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/Overview.h"

#include "Support/Table.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace qdq;
using namespace qdq::report;

using Finding = Report::Finding;

StringRef report::describe(Arithmetic arithmetic) {
  static constexpr StringLiteral kNames[kNumArithmetics] = {
      "codes",  "quantized weights", "dequantized", "16-bit float", "float",
      "indices"};
  return kNames[unsigned(arithmetic)];
}

static constexpr StringLiteral
    kDequantized = "Quantized contractions that compute in float",
    kWeights = "Contractions on quantized weights",
    kFloat = "Contractions in float", kQuantizes = "Quantizes left",
    kDequantizes = "Dequantizes left", kWide = "Tensors kept in f32",
    kOffUnit = "Contractions off the matrix unit";

ArrayRef<StringLiteral> report::getSectionTitles() {
  static constexpr StringLiteral kTitles[] = {
      kOffUnit, kDequantized, kFloat,      kWeights,
      kWide,    kQuantizes,   kDequantizes};
  return kTitles;
}

StringRef report::getSectionTitle(const Finding &finding) {
  if (finding.kind == Explanation::Kind::WideTensor)
    return kWide;
  if (finding.kind == Explanation::Kind::OffMatrixUnit)
    return kOffUnit;
  if (!finding.isContraction())
    return finding.kind == Explanation::Kind::Quantize ? kQuantizes
                                                       : kDequantizes;
  switch (finding.arithmetic) {
  case Arithmetic::Codes:
  case Arithmetic::Integer:
    return "";
  case Arithmetic::QuantizedWeights:
    return kWeights;
  case Arithmetic::Dequantized:
    return kDequantized;
  default:
    return kFloat;
  }
}

std::vector<std::string> FindingGroup::getNodes() const {
  SetVector<StringRef> names;
  for (const Finding *finding : findings)
    names.insert_range(ArrayRef(finding->nodes).take_front());
  return {names.begin(), names.end()};
}

/// Groups the findings by the key that `getKey` gives, and leaves out those for
/// which it is empty.
static std::vector<FindingGroup>
groupBy(ArrayRef<Finding> findings,
        function_ref<std::string(const Finding &)> getKey) {
  std::vector<FindingGroup> groups;
  StringMap<size_t> positions;
  for (const Finding &finding : findings) {
    std::string key = getKey(finding);
    if (key.empty())
      continue;
    auto [entry, isNew] = positions.try_emplace(key, groups.size());
    FindingGroup &group = isNew ? groups.emplace_back() : groups[entry->second];
    group.findings.push_back(&finding);
    group.multiplyAdds += finding.multiplyAdds;
  }
  sortDescending(groups, [](const FindingGroup &group) {
    return std::pair(group.multiplyAdds, group.findings.size());
  });
  return groups;
}

static std::string judge(ArrayRef<FindingGroup> precisions,
                         double multiplyAdds) {
  struct Tally {
    size_t count = 0;
    double multiplyAdds = 0;
  } kept, lost;
  size_t count = 0;
  for (const FindingGroup &group : precisions) {
    count += group.findings.size();
    Arithmetic arithmetic = group.front().arithmetic;
    if (is_contained(
            {Arithmetic::HalfFloat, Arithmetic::Float, Arithmetic::Integer},
            arithmetic))
      continue;
    Tally &tally = arithmetic == Arithmetic::Dequantized ? lost : kept;
    tally.count += group.findings.size();
    tally.multiplyAdds += group.multiplyAdds;
  }

  auto describePart = [&](Tally part) {
    return formatv("{0:N} of {1:N}, with {2} of the multiply-adds", part.count,
                   count, formatShare(part.multiplyAdds, multiplyAdds))
        .str();
  };
  if (count == 0)
    return "The model has no matmul or convolution.";
  if (lost.count != 0)
    return "Some contractions that the model quantizes compute in float: " +
           describePart(lost) + ".";
  if (kept.count == 0)
    return "No matmul or convolution has quantized weights, or two quantized "
           "operands.";
  return "Every contraction that the model quantizes stays quantized. Those "
         "are " +
         describePart(kept) + ".";
}

static std::string describeScope(const Report &report) {
  std::string scope = formatv(
      "{0} in {1} for {2}.", countNouns(report.getNodes().size(), "node"),
      countNouns(report.getNumLaunches(), "launch"), report.getTarget());
  if (report.getSizes().empty())
    return scope;
  auto sizes = map_range(report.getSizes(), [](const auto &size) {
    return size.first + " = " + std::to_string(size.second);
  });
  return scope + " Costs are for " + join(sizes, ", ") + ".";
}

Overview::Overview(const Report &report) : scope(describeScope(report)) {
  precisions = groupBy(report.getFindings(), [](const Finding &finding) {
    return finding.isContraction()
               ? getName(finding.arithmetic).str() + finding.precision
               : "";
  });
  verdict = judge(precisions, report.getTotal().multiplyAdds);
  isHealthy = none_of(precisions, [](const FindingGroup &group) {
    return group.front().arithmetic == Arithmetic::Dequantized;
  });
  for (StringRef title : getSectionTitles()) {
    std::vector<FindingGroup> groups =
        groupBy(report.getFindings(), [&](const Finding &finding) {
          return !finding.isRoutine && getSectionTitle(finding) == title
                     ? finding.generalReason
                     : "";
        });
    if (!groups.empty())
      sections.push_back({title, std::move(groups)});
  }
}
