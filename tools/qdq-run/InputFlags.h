//===- InputFlags.h - Turns --input flags into tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_QDQRUN_INPUTFLAGS_H
#define QDQ_TOOLS_QDQRUN_INPUTFLAGS_H

#include "QDQ/Pipelines/ModelFile.h"

namespace qdq::tool {

/// A tensor of the declared type for each input, from flags that each read
/// `[NAME=]SOURCE`. Data that has no shape of its own takes it from `shapes`.
/// Adds the paths that it reads to `files`.
llvm::Expected<std::vector<Tensor>>
readInputs(llvm::ArrayRef<DeclaredInput> inputs,
           llvm::ArrayRef<std::string> flags, ImportOptions shapes,
           uint64_t seed, std::vector<std::string> &files);

} // namespace qdq::tool

#endif // QDQ_TOOLS_QDQRUN_INPUTFLAGS_H
