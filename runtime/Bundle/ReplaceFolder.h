//===- ReplaceFolder.h - Puts a bundle's files in a folder ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUNDLE_REPLACEFOLDER_H
#define QDQ_RUNTIME_BUNDLE_REPLACEFOLDER_H

#include "QDQ/Runtime/Bundle.h"

namespace qdq {

constexpr llvm::StringLiteral kPlanFile = "plan.json";
constexpr llvm::StringLiteral kHsacoFile = "kernels.hsaco";
constexpr llvm::StringLiteral kLibraryFile = "kernels.so";
constexpr llvm::StringLiteral kWeightsFile = "weights.bin";

/// The contents of a bundle's three files.
struct BundleFiles {
  /// `kHsacoFile` or `kLibraryFile`.
  llvm::StringRef codeFile;
  Blob code;
  Blob weights;
  std::string plan;
};

/// Makes `folder` hold `files`. If it exists, it must be writable, and hold
/// nothing but a bundle that was written this way. A failure leaves that bundle
/// whole, and a process that has mapped its files keeps their contents.
llvm::Error replaceBundleFolder(llvm::StringRef folder,
                                const BundleFiles &files);

} // namespace qdq

#endif // QDQ_RUNTIME_BUNDLE_REPLACEFOLDER_H
