//===- Format1.h - Opens bundles in format 1 ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_FORMAT1_H
#define QDQ_RUNTIME_BUNDLE_FORMAT1_H

#include "runtime/Bundle/PlanJson.h"

namespace qdq {

/// Rewrites a plan in format 1 as one in format 2, and moves its checksum to
/// `files`.
llvm::Error migrateFormat1(llvm::json::Object &plan, FileRecords &files);

/// What format 1 required of a bundle for a CPU, in place of `plan_hash`: a
/// hash of the code and of how it is launched.
std::string getFormat1Checksum(const Bundle &bundle);

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_FORMAT1_H
