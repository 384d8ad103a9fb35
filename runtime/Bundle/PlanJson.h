//===- PlanJson.h - The plan.json of a bundle -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_PLANJSON_H
#define QDQ_RUNTIME_BUNDLE_PLANJSON_H

#include "QDQ/Runtime/Bundle.h"

namespace qdq {

/// What a plan records of a file beside it, so that a damaged copy is noticed.
/// A hand-written plan may leave it out.
struct FileRecord {
  std::optional<uint64_t> size;
  std::optional<std::string> hash;
};

struct FileRecords {
  FileRecord code, weights;
  std::string checksum;
};

std::string getHash(const Blob &file);

/// A hash of the code and of how it is launched. Nothing checks the accesses of
/// a CPU's kernels, so a damaged copy must not get as far as running.
std::string getChecksum(const Bundle &bundle);

/// Reads everything but `code` and `weights`. The result is not yet verified.
llvm::Expected<Bundle> parsePlan(llvm::StringRef text, FileRecords &files);

void printPlan(const Bundle &bundle, llvm::raw_ostream &os);

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_PLANJSON_H
