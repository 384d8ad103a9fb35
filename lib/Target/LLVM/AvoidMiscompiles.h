//===- AvoidMiscompiles.h - Steers around faults of LLVM for AMDGPU -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_AVOIDMISCOMPILES_H
#define QDQ_TARGET_LLVM_AVOIDMISCOMPILES_H

namespace llvm {
class Module;
} // namespace llvm

namespace qdq {

/// Rewrites what LLVM 22's instruction selection gets wrong. It must come after
/// the optimizer, which makes some of those patterns.
/// `features` are those of the target machine.
void avoidAMDGPUMiscompiles(llvm::Module &module, llvm::StringRef features);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_AVOIDMISCOMPILES_H
