//===- Overview.h - A report's findings, in groups ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_COMPILER_REPORT_OVERVIEW_H
#define QDQ_COMPILER_REPORT_OVERVIEW_H

#include "QDQ/Pipelines/Report.h"

namespace qdq::report {

/// Findings that have a precision or a reason in common.
struct FindingGroup {
  std::vector<const Report::Finding *> findings;
  double multiplyAdds = 0;

  const Report::Finding &front() const { return *findings.front(); }
  /// A lone finding's reason, or else the general one.
  llvm::StringRef getReason() const {
    return findings.size() == 1 ? front().reason : front().generalReason;
  }
  /// The first node of each finding.
  std::vector<std::string> getNodes() const;
};

struct ReasonSection {
  /// As in `Quantizes left`.
  llvm::StringRef title;
  /// The costliest first, and then the largest.
  std::vector<FindingGroup> groups;
};

/// What each format leads with.
struct Overview {
  explicit Overview(const Report &report);

  /// One sentence on whether the model's quantization is put to use.
  std::string verdict;
  /// False if a contraction computes in float although both its operands are
  /// quantized.
  bool isHealthy = true;
  /// As in `24 nodes in 6 launches for gfx942.`, and the sizes that costs
  /// assume.
  std::string scope;
  /// The contractions, by precision, the costliest first.
  std::vector<FindingGroup> precisions;
  /// The findings that are not routine. No section is empty.
  std::vector<ReasonSection> sections;
};

/// As in `quantized weights`.
llvm::StringRef describe(Arithmetic arithmetic);

/// The heading under which the full table has `finding`, or else nothing.
llvm::StringRef getSectionTitle(const Report::Finding &finding);
/// All of those, from what matters most.
llvm::ArrayRef<llvm::StringLiteral> getSectionTitles();

} // namespace qdq::report

#endif // QDQ_COMPILER_REPORT_OVERVIEW_H
