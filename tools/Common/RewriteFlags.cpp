//===- RewriteFlags.cpp - --qdq-strip and --report ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RewriteFlags.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

StringRef RewriteFlags::getReportFormat() const {
  static constexpr StringLiteral kNames[] = {"", "summary", "table", "json",
                                             "html"};
  return kNames[unsigned(reportFormat.getValue())];
}

void RewriteFlags::addTo(JobOptions &options) const {
  if (strips())
    cantFail(options.set("qdq-strip", strip));
  if (narrows())
    cantFail(
        options.set("precision", precision == Precision::F16 ? "f16" : "bf16"));
  if (int8Activations.getNumOccurrences() > 0)
    cantFail(options.set("int8-activations",
                         llvm::toStringRef(bool(int8Activations))));
  if (reports())
    cantFail(options.set("report", getReportFormat()));
}

void RewriteFlags::print(const Report &report) const {
  if (reports())
    report.print(out(), getReportFormat());
}
