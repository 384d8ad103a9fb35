//===- Storage.cpp - Device memory that can grow --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/Storage.h"

#include "Support/Error.h"

#include "llvm/Support/MathExtras.h"

using namespace qdq::runtime;
using namespace llvm;

Error Storage::grow(uint64_t size, StringRef purpose, Stream *keeper) {
  if (isBorrowed)
    return makeError("{0} needs {1} bytes, but was given {2}", purpose, size,
                     capacity);

  if (leavesRoom)
    size += size / 4;
  // A tensor that gains a row in each run then moves only now and again.
  uint64_t newCapacity = alignTo(
      std::max<uint64_t>({size, capacity + capacity / 2, leastCapacity}),
      kBufferAlignment);
  Expected<std::unique_ptr<Allocation>> fresh =
      device->allocate(newCapacity, purpose);
  if (!fresh)
    return fresh.takeError();
  if (keeper && allocation) {
    if (Error error = keeper->copy({address, (*fresh)->address, capacity}))
      return error;
    if (Error error = keeper->wait())
      return error;
  }
  allocation = std::move(*fresh);
  address = allocation->address;
  capacity = newCapacity;
  return Error::success();
}
