//===- Pages.cpp - Host memory for weights and tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Bundle/Pages.h"

#include "llvm/Support/Alignment.h"

#include <sys/mman.h>

using namespace qdq::runtime;
using namespace llvm;

Error Pages::allocate(uint64_t size) {
  constexpr uint64_t kHugePage = 2 << 20;
  bool isHuge = size >= kHugePage / 2;
  // One more huge page leaves room to align the start.
  uint64_t length = isHuge ? alignTo(size, kHugePage) + kHugePage
                           : std::max<uint64_t>(size, 1);
  void *fresh = mmap(nullptr, length, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (fresh == MAP_FAILED)
    return errorCodeToError(errnoAsErrorCode());

  release();
  mapping = fresh;
  mappedSize = length;
  start = static_cast<uint8_t *>(mapping);
  if (isHuge) {
    madvise(mapping, mappedSize, MADV_HUGEPAGE);
    start += offsetToAlignedAddr(mapping, Align(kHugePage));
  }
  return Error::success();
}

void Pages::release() {
  if (mapping)
    munmap(mapping, mappedSize);
}
