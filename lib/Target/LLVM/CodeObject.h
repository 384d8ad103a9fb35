//===- CodeObject.h - LLVM modules to one AMDGPU code object --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_CODEOBJECT_H
#define QDQ_TARGET_LLVM_CODEOBJECT_H

#include "Target/LLVM/Toolchain.h"

namespace qdq {

constexpr llvm::StringLiteral kAMDGPUTriple = "amdgcn-amd-amdhsa";
/// The default, 6, would need ROCm 6.3.
constexpr unsigned kCodeObjectVersion = 500;

/// Optimizes `module` and gives its relocatable object.
llvm::Expected<std::string> compileForAMDGPU(llvm::Module &module,
                                             llvm::StringRef targetId);

/// Links objects into an hsaco that lists all their kernels in one note.
llvm::Expected<std::string>
linkHsaco(llvm::MutableArrayRef<std::string> objects);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_CODEOBJECT_H
