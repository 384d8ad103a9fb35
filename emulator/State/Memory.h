//===- Memory.h - Global memory, LDS and scratch --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_STATE_MEMORY_H
#define QDQ_EMULATOR_STATE_MEMORY_H

#include "emulator/Decode/Lanes.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <optional>
#include <vector>

namespace qdq::emulator {

/// Fills registers and memory that nothing has set, so that using them shows:
/// as f32 or f16 it is a NaN, and as an offset it is out of bounds.
constexpr uint32_t kPoison = 0x7fedfe5a;

struct Fault {
  std::string message;
  /// Absent if the whole wave is at fault.
  std::optional<unsigned> lane;
};
using MaybeFault = std::optional<Fault>;

/// What one instruction moves between a wave and a memory.
struct MemoryAccess {
  static constexpr unsigned kMaxSize = 16;

  LaneMask lanes;
  /// Bytes for each lane.
  unsigned size;
  alignas(32) uint64_t addresses[kMaxLanes];
  /// A load may clobber a lane's bytes past `size`.
  alignas(32) uint32_t data[kMaxLanes][kMaxSize / 4];
};

/// A buffer in global memory.
struct Region {
  uint64_t start = 0;
  uint64_t size = 0;
  uint8_t *bytes = nullptr;
  /// One for each byte, set once it is written. Null if all are.
  uint8_t *written = nullptr;
  bool isReadOnly = false;
  /// Code and kernel arguments, which are no part of a kernel's traffic.
  bool isInternal = false;
  std::string name;
  std::shared_ptr<void> storage;

  bool contains(uint64_t address, uint64_t length) const {
    return address - start <= size && length <= size - (address - start);
  }
  uint8_t *at(uint64_t address) const { return bytes + (address - start); }
  /// The offset of the first of these bytes that nothing wrote.
  std::optional<uint64_t> findUnwritten(uint64_t address,
                                        uint64_t length) const;
};

/// Buffers lie far apart, so that an access that leaves one hits no other.
/// Launches may load and store from many threads.
class GlobalMemory {
public:
  /// Places `region`, whose `start` gives only its offset within a page.
  llvm::Expected<uint64_t> add(Region region);
  llvm::Expected<uint64_t> allocate(uint64_t size, llvm::StringRef name);
  llvm::Error release(uint64_t start);

  /// The buffer that holds all of these bytes, or null.
  const Region *find(uint64_t address, uint64_t size) const;
  /// Says where bytes that no buffer holds are, as in "4 bytes at ...".
  std::string describeStray(uint64_t address, uint64_t size) const;

  MaybeFault load(MemoryAccess &access) const;
  MaybeFault store(const MemoryAccess &access) const;
  /// Starts an atomic on the bytes that `location` then points to.
  MaybeFault update(uint64_t address, unsigned size, uint8_t *&location) const;
  /// LLVM rounds scalar loads up to a power of two where alignment makes that
  /// safe, so an aligned one need only begin in valid memory.
  MaybeFault loadScalar(uint64_t address, unsigned size, void *result) const;

  /// Off while only some workgroups run.
  bool checksWritten = true;

private:
  /// Sorted by address.
  std::vector<Region> regions;
};

/// A workgroup's LDS. Between two barriers its waves are unordered, so for each
/// byte it remembers who has read and written it since the last one.
class LocalMemory {
public:
  explicit LocalMemory(unsigned size);

  void beginWorkgroup();
  /// Orders everything so far before everything to come.
  void passBarrier();

  MaybeFault load(MemoryAccess &access, unsigned wave);
  MaybeFault store(const MemoryAccess &access, unsigned wave);
  /// Starts an atomic on one lane's bytes, which `location` then points to.
  /// Compare-and-swap loops begin with a plain load, so they cannot be
  /// `isExclusive` of other waves' reads.
  MaybeFault update(uint64_t address, unsigned size, unsigned wave,
                    bool isExclusive, uint8_t *&location);

  /// Marks bytes as written by `wave` since the last barrier or, if
  /// `isInFlight`, as still on their way from global memory.
  void markWritten(llvm::ArrayRef<uint32_t> addresses, unsigned size,
                   unsigned wave, bool isInFlight);

private:
  MaybeFault checkBounds(uint64_t address, unsigned size, unsigned lane) const;
  std::string describeWriter(uint8_t mark) const;

  unsigned capacity;
  bool isTouched = false;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> writers;
  /// The first wave to read each byte since the last barrier. One is enough,
  /// since waves run one after another between barriers: if an earlier wave has
  /// read the byte, the first reader is an earlier wave too.
  std::vector<uint8_t> readers;
};

/// The scratch memory of a wave's lanes.
class PrivateMemory {
public:
  void reset(unsigned bytesPerLane, unsigned numLanes);
  /// LLVM reloads a spill in lanes that were inactive when it was stored, so
  /// only a load that `isIndexed` by lane must find its bytes written.
  MaybeFault transfer(MemoryAccess &access, bool isStore, bool isIndexed);

private:
  unsigned capacity = 0;
  std::vector<uint8_t> bytes;
  std::vector<uint8_t> written;
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_STATE_MEMORY_H
