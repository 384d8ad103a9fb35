//===- PlanJson.h - The plan.json of a bundle -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_PLANJSON_H
#define QDQ_RUNTIME_BUNDLE_PLANJSON_H

#include "QDQ/Runtime/Bundle.h"

namespace llvm::json {
class Object;
} // namespace llvm::json

namespace qdq {

/// What a plan records of a file beside it, so that a damaged copy is noticed.
/// A hand-written plan may leave it out.
struct FileRecord {
  std::optional<uint64_t> size;
  std::optional<std::string> hash;
};

struct FileRecords {
  FileRecord code, weights;
  /// Present if the plan is in format 1: see `getFormat1Checksum`.
  std::optional<std::string> format1Checksum;
};

std::string getHash(const Blob &file);

/// The hash of a plan that has no `plan_hash` yet. It is taken over a canonical
/// text, so that saving the file with other spacing, line ends or key order
/// does not change it.
std::string getPlanHash(const llvm::json::Object &plan);

/// Reads a plan in any format version, and checks its own hash. The result
/// lacks `code` and `weights`, and is not yet verified.
llvm::Expected<Bundle> parsePlan(llvm::StringRef text, FileRecords &files);

/// `bundle` must be valid.
void printPlan(const Bundle &bundle, llvm::raw_ostream &os);

// The spellings of the enumerations, each in the order of its enumerators.
constexpr llvm::StringLiteral kBufferKindNames[] = {"input", "output", "weight",
                                                    "scratch"};
constexpr llvm::StringLiteral kSymbolSourceNames[] = {"shape", "buffer", "loop",
                                                      "alias", "run"};
constexpr llvm::StringLiteral kValueOpNames[] = {
    "add", "sub", "mul", "floor_div", "ceil_div", "min", "max"};
constexpr llvm::StringLiteral kTestNames[] = {"<", "<=", "==", "!="};

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_PLANJSON_H
