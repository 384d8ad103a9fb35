//===- RewriteFlags.h - --qdq-strip and --report --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_REWRITEFLAGS_H
#define QDQ_TOOLS_COMMON_REWRITEFLAGS_H

#include "QDQ/Pipelines/Report.h"
#include "Tool.h"

namespace qdq::tool {

/// The flags that ask for lossy rewrites, and for an account of all rewrites.
struct RewriteFlags {
  enum class Format { Off, Summary, Table, JSON, HTML };
  enum class Precision { AsWritten, F16, BF16 };

  llvm::cl::opt<std::string> strip{
      "qdq-strip", llvm::cl::ValueOptional, llvm::cl::value_desc("OPTIONS"),
      llvm::cl::desc(
          "Remove quantize-dequantize pairs from activations (lossy). Takes\n"
          "storage types, as in --qdq-strip=16 or --qdq-strip=u8,i8, or the\n"
          "pass's options, as in --qdq-strip='types=16 clamp=false'"),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<Precision> precision{
      "precision",
      llvm::cl::desc("Store tensors and multiply matrices in half precision "
                     "(lossy)"),
      llvm::cl::values(clEnumValN(Precision::F16, "f16",
                                  "Scaled to fit, wherever a range is known"),
                       clEnumValN(Precision::BF16, "bf16",
                                  "With the range of f32, and fewer digits")),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<bool> int8Activations{
      "int8-activations",
      llvm::cl::desc("Quantize the activations of matmuls with quantized\n"
                     "weights, as accuracy_level 4 does (lossy).\n"
                     "With =false, not even that does"),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<Format> reportFormat{
      "report", llvm::cl::ValueOptional,
      llvm::cl::desc("What the model costs, in what precision, and why"),
      llvm::cl::values(
          clEnumValN(Format::Summary, "", "By module and by reason"),
          clEnumValN(Format::Summary, "summary", "The same"),
          clEnumValN(Format::Table, "table", "That, and then each node"),
          clEnumValN(Format::JSON, "json", "As JSON, alone on standard output"),
          clEnumValN(Format::HTML, "html",
                     "As one web page, alone on standard output")),
      llvm::cl::cat(getCategory())};

  bool strips() const { return strip.getNumOccurrences() > 0; }
  bool narrows() const { return precision != Precision::AsWritten; }
  bool reports() const { return reportFormat != Format::Off; }
  bool reportsPage() const { return reportFormat == Format::HTML; }
  /// Whether nothing else may go to standard output.
  bool reportStandsAlone() const {
    return reportFormat == Format::JSON || reportsPage();
  }

  /// The name of the report's format, if one was asked for.
  llvm::StringRef getReportFormat() const;

  void addTo(JobOptions &options) const;

  /// Prints `report`, if that was asked for.
  void print(const Report &report) const;
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_REWRITEFLAGS_H
