//===- Toolchain.h - LLVM's back end and lld, for any target --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_TOOLCHAIN_H
#define QDQ_TARGET_LLVM_TOOLCHAIN_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace qdq {

/// For position-independent code. The triple's back end must be registered.
std::unique_ptr<llvm::TargetMachine> createMachine(llvm::StringRef triple,
                                                   llvm::StringRef processor,
                                                   llvm::StringRef features);

/// Runs the passes of `pipeline` on `module`, and gives its relocatable object.
/// `finish` sees the module last, just before instructions are selected.
llvm::Expected<std::string>
emitObject(llvm::Module &module, llvm::TargetMachine &machine,
           llvm::StringRef pipeline,
           llvm::function_ref<void(llvm::Module &)> finish);

/// Links ELF objects, with one more `flag` for lld.
llvm::Expected<std::string>
linkSharedObject(llvm::ArrayRef<std::string> objects, llvm::StringRef flag);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_TOOLCHAIN_H
