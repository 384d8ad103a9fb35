//===- KeepLoadsInFlight.h - Keeps LLVM from awaiting prefetches ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_LLVM_KEEPLOADSINFLIGHT_H
#define QDQ_TARGET_LLVM_KEEPLOADSINFLIGHT_H

namespace llvm {
class Module;
} // namespace llvm

namespace qdq {

/// Undoes or prevents what would make LLVM wait for a prefetched load right
/// after it is issued. Must run after the last instcombine.
void keepLoadsInFlight(llvm::Module &module);

} // namespace qdq

#endif // QDQ_TARGET_LLVM_KEEPLOADSINFLIGHT_H
