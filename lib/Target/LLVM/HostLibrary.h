//===- HostLibrary.h - LLVM modules to one shared library -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_HOSTLIBRARY_H
#define QDQ_TARGET_LLVM_HOSTLIBRARY_H

#include "QDQ/Target/Cpu.h"
#include "Target/LLVM/Toolchain.h"

namespace qdq {

/// What a kernel takes after its buffers: a workspace, and a range of items.
constexpr unsigned kTrailingArguments = 3;

/// Optimizes `module`, whose functions are kernels, and gives its relocatable
/// object. There, each takes its buffers as one array.
llvm::Expected<std::string> compileForHost(llvm::Module &module,
                                           const Cpu &cpu);

llvm::Expected<std::string>
linkHostLibrary(llvm::ArrayRef<std::string> objects);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_HOSTLIBRARY_H
