//===- Limits.cpp - The bounds of a plan's numbers ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Bundle/Limits.h"

#include "Support/Error.h"

#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace llvm;

Error runtime::checkRange(int64_t offset, int64_t size, uint64_t limit,
                          StringRef memory) {
  if (offset >= 0 && size >= 0 && uint64_t(offset) + uint64_t(size) <= limit)
    return Error::success();
  return makeError("{0} bytes at offset {1} do not fit in the {2} bytes of {3}",
                   size, offset, limit, memory);
}

Error runtime::checkBufferRange(BufferRange::Kind kind, int64_t offset,
                                int64_t size, uint64_t memorySize) {
  if (kind == BufferRange::Kind::Scratch)
    return checkRange(offset, size, kMaxTensorBytes,
                      "the largest scratch arena");
  if (kind == BufferRange::Kind::Weight)
    return checkRange(offset, size, memorySize, "weights.bin");
  return checkRange(offset, size, alignTo(memorySize, kBufferAlignment),
                    kind == BufferRange::Kind::Input ? "its padded input"
                                                     : "its padded output");
}

/// The limits are those of hipModuleLaunchKernel.
int64_t runtime::getMaxWorkgroups(const Launch &launch, unsigned axis) {
  constexpr int64_t kMaxGrid[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  return std::min<int64_t>(kMaxGrid[axis], UINT32_MAX / launch.block[axis]);
}

Error runtime::checkWorkgroups(const Launch &launch, unsigned axis,
                               int64_t count) {
  int64_t limit = getMaxWorkgroups(launch, axis);
  if (count >= 1 && count <= limit)
    return Error::success();
  return makeError("expected 1 to {0} workgroups along {1}, but got {2}", limit,
                   "xyz"[axis], count);
}

Error runtime::checkLdsBytes(int64_t size) {
  if (isUInt<32>(size))
    return Error::success();
  return makeError("expected lds_bytes to be a 32-bit size, but got {0}", size);
}

std::optional<uint64_t> runtime::encodeInteger(ElementType type,
                                               int64_t number) {
  unsigned width = type == ElementType::Bool ? 1 : getBitWidth(type);
  if (isSignedInteger(type) ? !isIntN(width, number)
                            : number < 0 || !isUIntN(width, number))
    return std::nullopt;
  return number & maskTrailingOnes<uint64_t>(width);
}
