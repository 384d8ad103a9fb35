//===- Memory.cpp - Global memory, LDS and scratch ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/State/Memory.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <cstring>

using namespace llvm;

namespace qdq::emulator {

/// Calls `body` with `size` as a constant, so that its copies are inlined.
template <typename Body>
QDQ_INLINE static inline MaybeFault withConstantSize(unsigned size, Body body) {
  switch (size) {
  case 1:
    return body(1);
  case 2:
    return body(2);
  case 4:
    return body(4);
  case 8:
    return body(8);
  case 12:
    return body(12);
  default:
    return body(MemoryAccess::kMaxSize);
  }
}

//===----------------------------------------------------------------------===//
// GlobalMemory
//===----------------------------------------------------------------------===//

constexpr uint64_t kPageSize = 4096;
/// An irregular size, so that a stray index times a power of two is unlikely to
/// land in the next buffer.
constexpr uint64_t kGuardSize = 0x1d3b7 * kPageSize;
constexpr uint64_t kFirstAddress = uint64_t(1) << 40;
/// A buffer descriptor holds 48 bits of address.
constexpr uint64_t kAddressLimit = uint64_t(1) << 47;

constexpr uint8_t kAllWritten[MemoryAccess::kMaxSize] = {
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

std::optional<uint64_t> Region::findUnwritten(uint64_t address,
                                              uint64_t length) const {
  if (!written)
    return std::nullopt;
  const void *found = std::memchr(written + (address - start), 0, length);
  if (!found)
    return std::nullopt;
  return static_cast<const uint8_t *>(found) - written;
}

Expected<uint64_t> GlobalMemory::add(Region region) {
  uint64_t end = regions.empty() ? kFirstAddress
                                 : regions.back().start + regions.back().size;
  region.start =
      alignTo(end, kPageSize) + kGuardSize + region.start % kPageSize;
  if (region.start + region.size > kAddressLimit)
    return makeError("out of device addresses for {0}", region.name);
  return regions.emplace_back(std::move(region)).start;
}

Expected<uint64_t> GlobalMemory::allocate(uint64_t size, StringRef name) {
  // Pages from calloc cost nothing until they are touched.
  void *storage = size < kAddressLimit ? std::calloc(size + 1, 2) : nullptr;
  if (!storage)
    return makeError("out of memory: cannot allocate {0} bytes for {1}", size,
                     name);
  Region region;
  region.size = size;
  region.bytes = static_cast<uint8_t *>(storage);
  region.written = region.bytes + size;
  region.name = name.str();
  region.storage = std::shared_ptr<void>(storage, std::free);
  return add(std::move(region));
}

Error GlobalMemory::release(uint64_t start) {
  const Region *region = find(start, 0);
  if (!region || region->start != start)
    return makeError("no buffer starts at address {0:x}", start);
  regions.erase(regions.begin() + (region - regions.data()));
  return Error::success();
}

/// The buffer nearest to `address`, if it is within half a guard.
static const Region *findNear(ArrayRef<Region> regions, uint64_t address) {
  const Region *next = partition_point(regions, [&](const Region &region) {
    return region.start + region.size + kGuardSize / 2 <= address;
  });
  return next != regions.end() && next->start - kGuardSize / 2 <= address
             ? next
             : nullptr;
}

const Region *GlobalMemory::find(uint64_t address, uint64_t size) const {
  const Region *region = findNear(regions, address);
  return region && region->contains(address, size) ? region : nullptr;
}

std::string GlobalMemory::describeStray(uint64_t address, uint64_t size) const {
  if (const Region *region = findNear(regions, address))
    return formatv("{0} bytes at offset {1} of {2}, which has {3} bytes", size,
                   static_cast<int64_t>(address - region->start), region->name,
                   region->size);
  return formatv("{0} bytes at address {1:x}, which is in no buffer", size,
                 address);
}

static std::string describeUnwritten(const Region &region, uint64_t address,
                                     unsigned size) {
  return formatv("reads byte {0} of {1}, which nothing wrote",
                 *region.findUnwritten(address, size), region.name);
}

MaybeFault GlobalMemory::load(MemoryAccess &access) const {
  return withConstantSize(
      access.size, [&](unsigned size) QDQ_INLINE -> MaybeFault {
        const Region *region = nullptr;
        for (unsigned lane : LanesOf{access.lanes}) {
          uint64_t address = access.addresses[lane];
          if (LLVM_UNLIKELY(!region || !region->contains(address, size)) &&
              !(region = find(address, size)))
            return Fault{"out of bounds: reads " + describeStray(address, size),
                         lane};
          uint64_t offset = address - region->start;
          if (region->written &&
              std::memcmp(region->written + offset, kAllWritten, size) != 0 &&
              checksWritten)
            return Fault{describeUnwritten(*region, address, size), lane};
          std::memcpy(access.data[lane], region->bytes + offset, size);
        }
        return std::nullopt;
      });
}

MaybeFault GlobalMemory::store(const MemoryAccess &access) const {
  return withConstantSize(
      access.size, [&](unsigned size) QDQ_INLINE -> MaybeFault {
        const Region *region = nullptr;
        for (unsigned lane : LanesOf{access.lanes}) {
          uint64_t address = access.addresses[lane];
          if (LLVM_UNLIKELY(!region || !region->contains(address, size)) &&
              !(region = find(address, size)))
            return Fault{
                "out of bounds: writes " + describeStray(address, size), lane};
          if (region->isReadOnly)
            return Fault{"writes to " + region->name + ", which is read-only",
                         lane};
          uint64_t offset = address - region->start;
          if (region->written)
            std::memcpy(region->written + offset, kAllWritten, size);
          std::memcpy(region->bytes + offset, access.data[lane], size);
        }
        return std::nullopt;
      });
}

MaybeFault GlobalMemory::update(uint64_t address, unsigned size,
                                uint8_t *&location) const {
  const Region *region = find(address, size);
  if (!region)
    return Fault{"out of bounds: updates " + describeStray(address, size)};
  if (region->isReadOnly)
    return Fault{"updates " + region->name + ", which is read-only"};
  if (checksWritten && region->findUnwritten(address, size))
    return Fault{describeUnwritten(*region, address, size)};
  location = region->at(address);
  return std::nullopt;
}

MaybeFault GlobalMemory::loadScalar(uint64_t address, unsigned size,
                                    void *result) const {
  // LLVM may widen an aligned load to a power of two, as 12 bytes to 16. So
  // only its first half and one more byte must be valid; of a single word, one
  // byte.
  unsigned needed = address % size != 0 ? size : size <= 4 ? 1 : size / 2 + 1;
  const Region *region = find(address, needed);
  if (!region)
    return Fault{"out of bounds: reads " + describeStray(address, size)};
  if (checksWritten && region->findUnwritten(address, needed))
    return Fault{describeUnwritten(*region, address, needed)};
  std::memset(result, static_cast<uint8_t>(kPoison), size);
  std::memcpy(result, region->at(address),
              std::min<uint64_t>(size, region->start + region->size - address));
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// LocalMemory
//===----------------------------------------------------------------------===//

namespace {
/// What `writers` and `readers` hold.
enum Mark : uint8_t {
  kNobody = 0,
  /// Written before the last barrier.
  kSettled = 1,
  kFirstWave = 2,
  kSeveralWaves = 0x3f,
  /// Added to a wave's mark, or to `kSeveralWaves`.
  kAtomic = 0x40,
  kInFlight = 0x80,
};

/// One lane's bytes, or their marks, handled at once.
using Bytes = int8_t __attribute__((vector_size(MemoryAccess::kMaxSize)));
} // namespace

static Bytes loadBytes(const void *from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof(bytes));
  return bytes;
}

static void storeBytes(uint8_t *to, Bytes bytes, Bytes where) {
  bytes = (bytes & where) | (loadBytes(to) & ~where);
  std::memcpy(to, &bytes, sizeof(bytes));
}

static Bytes splat(uint8_t value) {
  return Bytes{} + static_cast<int8_t>(value);
}

static Bytes getFirstBytes(unsigned size) {
  return Bytes{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} <
         splat(size);
}

static bool isAnySet(Bytes flags) {
  uint64_t halves[2];
  std::memcpy(halves, &flags, sizeof(flags));
  return (halves[0] | halves[1]) != 0;
}

static unsigned findFirstSet(Bytes flags) {
  unsigned index = 0;
  while (!flags[index])
    ++index;
  return index;
}

/// Flags the bytes that the wave `self` would race on: those that another wave
/// has written since the last barrier, or that a load is still filling.
static Bytes isForeign(Bytes marks, Bytes self) {
  return (marks != splat(kNobody)) & (marks != splat(kSettled)) &
         ((marks & ~splat(kAtomic)) != self);
}

LocalMemory::LocalMemory(unsigned size)
    : capacity(size), bytes(size + MemoryAccess::kMaxSize), writers(bytes),
      readers(bytes) {}

void LocalMemory::beginWorkgroup() {
  fill(writers, kNobody);
  fill(readers, kNobody);
  isTouched = false;
}

void LocalMemory::passBarrier() {
  if (!std::exchange(isTouched, false))
    return;
  for (uint8_t &mark : writers)
    mark = std::min<uint8_t>(mark, kSettled);
  fill(readers, kNobody);
}

MaybeFault LocalMemory::checkBounds(uint64_t address, unsigned size,
                                    unsigned lane) const {
  if (LLVM_LIKELY(address + size <= capacity))
    return std::nullopt;
  return Fault{formatv("out of bounds: {0} bytes at offset {1} of LDS, which "
                       "has {2} bytes",
                       size, address, capacity),
               lane};
}

std::string LocalMemory::describeWriter(uint8_t mark) const {
  if (mark == kNobody)
    return "nothing wrote";
  if (mark == kInFlight)
    return "a load from global memory has yet to write: an s_waitcnt is "
           "missing";
  if (mark == (kSeveralWaves | kAtomic))
    return "other waves update, with no barrier between: an LDS race";
  return formatv("wave {0} writes, with no barrier after the write completes: "
                 "an LDS race",
                 (mark & ~kAtomic) - kFirstWave);
}

MaybeFault LocalMemory::load(MemoryAccess &access, unsigned wave) {
  isTouched = true;
  Bytes self = splat(kFirstWave + wave);
  Bytes wanted = getFirstBytes(access.size);
  for (unsigned lane : LanesOf{access.lanes}) {
    uint64_t address = access.addresses[lane];
    if (LLVM_UNLIKELY(address + access.size > capacity))
      return checkBounds(address, access.size, lane);
    Bytes marks = loadBytes(&writers[address]);
    Bytes bad = wanted & (isForeign(marks, self) | (marks == splat(kNobody)));
    if (LLVM_UNLIKELY(isAnySet(bad))) {
      address += findFirstSet(bad);
      return Fault{formatv("reads LDS byte {0}, which {1}", address,
                           describeWriter(writers[address])),
                   lane};
    }
    Bytes unread = wanted & (loadBytes(&readers[address]) == splat(kNobody));
    if (isAnySet(unread))
      storeBytes(&readers[address], self, unread);
    std::memcpy(access.data[lane], &bytes[address], MemoryAccess::kMaxSize);
  }
  return std::nullopt;
}

static std::string describeReader(uint64_t address, uint8_t mark) {
  return formatv("writes LDS byte {0}, which wave {1} reads, with no barrier "
                 "between: an LDS race",
                 address, mark - kFirstWave);
}

MaybeFault LocalMemory::store(const MemoryAccess &access, unsigned wave) {
  isTouched = true;
  Bytes self = splat(kFirstWave + wave);
  Bytes wanted = getFirstBytes(access.size);
  for (unsigned lane : LanesOf{access.lanes}) {
    uint64_t address = access.addresses[lane];
    if (LLVM_UNLIKELY(address + access.size > capacity))
      return checkBounds(address, access.size, lane);
    // Storing the value that is there already is safe in any order, and
    // compilers do let several waves store the same thing.
    Bytes data = loadBytes(access.data[lane]);
    Bytes changed = wanted & (data != loadBytes(&bytes[address]));
    Bytes written = changed & isForeign(loadBytes(&writers[address]), self);
    Bytes read = changed & isForeign(loadBytes(&readers[address]), self);
    if (LLVM_UNLIKELY(isAnySet(written | read))) {
      unsigned first = findFirstSet(written | read);
      address += first;
      if (read[first])
        return Fault{describeReader(address, readers[address]), lane};
      return Fault{formatv("writes LDS byte {0}, which {1}", address,
                           describeWriter(writers[address])),
                   lane};
    }
    storeBytes(&writers[address], self, wanted);
    storeBytes(&bytes[address], data, wanted);
  }
  return std::nullopt;
}

MaybeFault LocalMemory::update(uint64_t address, unsigned size, unsigned wave,
                               bool isExclusive, uint8_t *&location) {
  if (MaybeFault fault = checkBounds(address, size, 0))
    return fault;
  isTouched = true;
  uint8_t self = kFirstWave + wave;
  for (uint64_t i = address; i < address + size; ++i) {
    uint8_t &mark = writers[i];
    if (mark != kSettled && mark != self && !(mark & kAtomic))
      return Fault{
          formatv("updates LDS byte {0}, which {1}", i, describeWriter(mark))};
    if (!isExclusive)
      continue;
    if (readers[i] != kNobody && readers[i] != self)
      return Fault{describeReader(i, readers[i])};
    bool isShared = (mark & kAtomic) && mark != (self | kAtomic);
    mark = kAtomic | (isShared ? uint8_t(kSeveralWaves) : self);
  }
  location = &bytes[address];
  return std::nullopt;
}

void LocalMemory::markWritten(ArrayRef<uint32_t> addresses, unsigned size,
                              unsigned wave, bool isInFlight) {
  isTouched = true;
  Bytes mark = splat(isInFlight ? unsigned(kInFlight) : kFirstWave + wave);
  for (uint32_t address : addresses)
    storeBytes(&writers[address], mark, getFirstBytes(size));
}

//===----------------------------------------------------------------------===//
// PrivateMemory
//===----------------------------------------------------------------------===//

void PrivateMemory::reset(unsigned bytesPerLane, unsigned numLanes) {
  capacity = bytesPerLane;
  bytes.assign(size_t(capacity) * numLanes, static_cast<uint8_t>(kPoison));
  written.assign(bytes.size(), 0);
}

MaybeFault PrivateMemory::transfer(MemoryAccess &access, bool isStore,
                                   bool isIndexed) {
  for (unsigned lane : LanesOf{access.lanes}) {
    uint64_t address = access.addresses[lane];
    if (address + access.size > capacity)
      return Fault{formatv("out of bounds: {0} bytes at offset {1} of scratch, "
                           "which has {2} bytes",
                           access.size, address, capacity),
                   lane};
    size_t index = size_t(capacity) * lane + address;
    if (isStore) {
      std::memcpy(&bytes[index], access.data[lane], access.size);
      std::memset(&written[index], 1, access.size);
      continue;
    }
    // LLVM reads a stack slot's padding along with it, so one written byte is
    // enough.
    if (isIndexed && !std::memchr(&written[index], 1, access.size))
      return Fault{
          formatv("reads scratch byte {0}, which nothing wrote", address),
          lane};
    std::memcpy(access.data[lane], &bytes[index], access.size);
  }
  return std::nullopt;
}

} // namespace qdq::emulator
