//===- SerializeKernels.h - A module of kernels to one binary -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_SERIALIZEKERNELS_H
#define QDQ_TARGET_LLVM_SERIALIZEKERNELS_H

#include "Target/LLVM/Toolchain.h"

#include "mlir/IR/Operation.h"

namespace qdq {

using CompileFunction =
    llvm::function_ref<llvm::Expected<std::string>(llvm::Module &)>;
using LinkFunction = llvm::function_ref<llvm::Expected<std::string>(
    llvm::MutableArrayRef<std::string> objects)>;

/// Takes the functions out of `module`, which is in the LLVM dialect, compiles
/// them in parallel, and links at least one object. Errors are emitted at
/// `module`.
mlir::FailureOr<std::string> serializeKernels(mlir::Operation *module,
                                              CompileFunction compile,
                                              LinkFunction link);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_SERIALIZEKERNELS_H
