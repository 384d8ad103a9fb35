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
/// The code of several targets.
constexpr llvm::StringLiteral kJoinedCodeFile = "kernels.bin";
constexpr llvm::StringLiteral kWeightsFile = "weights.bin";
constexpr llvm::StringLiteral kBundleFiles[] = {
    kPlanFile, kHsacoFile, kLibraryFile, kJoinedCodeFile, kWeightsFile};

/// The contents of a bundle's three files.
struct BundleFiles {
  /// `kHsacoFile`, `kLibraryFile` or `kJoinedCodeFile`.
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
