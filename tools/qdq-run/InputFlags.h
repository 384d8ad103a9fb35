//===- InputFlags.h - Turns --input flags into tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_QDQRUN_INPUTFLAGS_H
#define QDQ_TOOLS_QDQRUN_INPUTFLAGS_H

#include "QDQ/Pipelines/ModelFile.h"
#include "QDQ/Runtime/Plan.h"

namespace qdq::tool {

/// A tensor of the declared type for each input, from flags that each read
/// `[NAME=]SOURCE`. Data that has no shape of its own takes it from `shapes`.
/// Adds the paths that it reads to `files`.
///
/// An input that `isState` may be left out, and is then what a session starts
/// with. `plan` is null unless the inputs are a bundle's.
llvm::Expected<std::vector<Tensor>>
readInputs(llvm::ArrayRef<DeclaredInput> inputs,
           const std::vector<bool> &isState, const BundlePlan *plan,
           llvm::ArrayRef<std::string> flags, ImportOptions shapes,
           uint64_t seed, std::vector<std::string> &files);

} // namespace qdq::tool

#endif // QDQ_TOOLS_QDQRUN_INPUTFLAGS_H
