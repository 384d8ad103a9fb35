//===- Limits.h - The bounds of a plan's numbers --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// `Bundle::verify` holds the fixed numbers of a plan to these, and the executor
// holds the others to them once it knows them.

#ifndef QDQ_RUNTIME_BUNDLE_LIMITS_H
#define QDQ_RUNTIME_BUNDLE_LIMITS_H

#include "QDQ/Runtime/Plan.h"

namespace qdq::runtime {

/// Fails unless the range lies in the `limit` bytes that `memory` names.
llvm::Error checkRange(int64_t offset, int64_t size, uint64_t limit,
                       llvm::StringRef memory);

/// `checkRange` for a buffer of `kind`. `memorySize` is the size of its port or
/// of the weights; scratch is as large as it needs to be.
llvm::Error checkBufferRange(BufferRange::Kind kind, int64_t offset,
                             int64_t size, uint64_t memorySize);

int64_t getMaxWorkgroups(const Launch &launch, unsigned axis);
llvm::Error checkWorkgroups(const Launch &launch, unsigned axis, int64_t count);
llvm::Error checkLdsBytes(int64_t size);

/// Whether `type` is `bool` or an integer of whole bytes.
inline bool isWholeInteger(ElementType type) {
  return !isFloat(type) && !isPacked(type);
}

/// The bits of `number` as a `type`, if it fits.
std::optional<uint64_t> encodeInteger(ElementType type, int64_t number);

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_BUNDLE_LIMITS_H
