//===- Wave.h - The state of one wave -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_WAVE_H
#define QDQ_EMULATOR_INSTRUCTIONS_WAVE_H

#include "emulator/Decode/Instruction.h"
#include "emulator/State/Memory.h"

#include <cstring>

namespace qdq::emulator {

class DecodedText;
class Profiler;

/// A scalar register, a pair of them, or a constant.
struct ScalarSource {
  ScalarSource() = default;
  ScalarSource(const Operand &operand, Type type);

  uint16_t reg = 0;
  /// The bits to take from the registers.
  uint64_t mask = 0;
  uint64_t constant = 0;
};

/// What `s_waitcnt` waits on. Vector memory and LDS each complete in order;
/// scalar loads complete in any order.
enum class Counter : uint8_t {
  VectorMemory,
  LDS,
  ScalarMemory,
  /// Stands for registers beyond the kernel's allocation: they never arrive.
  Unallocated,
};

/// Memory instructions take effect at once, but the wave tracks which of them
/// hardware could still be working on, and faults if their results are used.
class Wave {
public:
  enum class State { Running, AtBarrier, Ended, Faulted };

  Wave(const Processor &processor, const GlobalMemory &global, LocalMemory &lds,
       Profiler *profiler, unsigned index, unsigned numLanes);

  /// Limits the wave to this many of each kind of vector register.
  void allocateRegisters(unsigned numVector, unsigned numAccumulator);
  /// Poisons the registers and forgets the last workgroup.
  void restart(uint64_t entry);
  /// Runs to a barrier, the end or a fault. After `limit` instructions in all
  /// it returns still running.
  void run(const DecodedText &program, uint64_t limit);

  void fail(Fault cause);
  void fail(const llvm::Twine &message) { fail(Fault{message.str()}); }
  /// Fails on a fault, and says whether there was none.
  bool check(MaybeFault cause) {
    if (cause)
      fail(std::move(*cause));
    return !cause;
  }

  Row &getVector(unsigned reg) { return vectors[reg - kFirstVector]; }
  uint64_t readPair(unsigned reg) const {
    return scalars[reg] | uint64_t(scalars[reg + 1]) << 32;
  }
  uint64_t read(const ScalarSource &source) const {
    return (readPair(source.reg) & source.mask) | source.constant;
  }
  void write(unsigned reg, uint64_t value, bool isPair) {
    scalars[reg] = value;
    if (isPair)
      scalars[reg + 1] = value >> 32;
  }
  LaneMask readMask(unsigned reg) const { return readPair(reg) & allLanes; }
  void writeMask(unsigned reg, LaneMask mask) {
    write(reg, mask, numLanes == 64);
  }
  LaneMask getExec() const { return readMask(kExec); }

  /// The MODE register. Fails on settings that are not implemented.
  void setMode(uint32_t value);
  uint32_t getMode() const { return mode; }
  bool flushesInputs() const { return !(mode & 0x10); }
  bool flushesResults() const { return !(mode & 0x20); }
  bool saturatesNarrowFloats() const { return mode & kSaturateMode; }
  static constexpr uint32_t kSaturateMode = 1 << 23;

  /// Fails unless `reg` is allocated and no load is still to write it.
  bool checkReady(unsigned reg) {
    return arrivals[reg].ticket <= getCompleted(arrivals[reg].counter) ||
           failNotReady(reg);
  }
  /// Counts the running instruction, which is to write `count` registers.
  /// Returns false after a fault.
  bool issue(Counter counter, unsigned reg = 0, unsigned count = 0);
  /// Notes that the instruction last counted by `counter` writes to LDS.
  void trackLDSWrite(Counter counter, const MemoryAccess &access);
  /// Waits until at most `outstanding` instructions remain.
  void wait(Counter counter, unsigned outstanding);
  /// Marks again the LDS writes that the wave has not waited for. A barrier
  /// does not order those, so they can still race after it.
  void renewLDSWrites();

  const Processor &processor;
  const GlobalMemory &global;
  LocalMemory &lds;
  PrivateMemory scratch;
  /// Null unless profiling.
  Profiler *const profiler;
  /// Within the workgroup.
  const unsigned index;
  const unsigned numLanes;
  const LaneMask allLanes;

  State state = State::Ended;
  /// Whether it has signaled the barrier. RDNA4 has one instruction to signal
  /// and another to wait.
  bool hasSignaled = false;
  /// A bit for each operand whose register number is offset by M0: bits 0-2 for
  /// the sources, and bit 3 for the destination.
  uint8_t indexedOperands = 0;
  uint64_t pc = 0;
  /// The address of the instruction that runs, or that ran last.
  uint64_t currentPC = 0;
  const Instruction *current = nullptr;
  Fault fault;
  uint32_t scalars[kFirstVector];

private:
  struct Arrival {
    /// The sequence number, on its counter, of the last load to the register.
    /// It has arrived once `completed` reaches this.
    uint64_t ticket = 0;
    const Instruction *load = nullptr;
    Counter counter = Counter::VectorMemory;
  };
  struct LDSWrite {
    Counter counter;
    uint64_t ticket;
    unsigned size;
    llvm::SmallVector<uint32_t, kMaxLanes> addresses;
  };

  uint64_t &getIssued(Counter counter) {
    return issued[static_cast<unsigned>(counter)];
  }
  uint64_t &getCompleted(Counter counter) {
    return completed[static_cast<unsigned>(counter)];
  }
  bool failNotReady(unsigned reg);

  uint32_t mode = 0;
  uint64_t numExecuted = 0;
  uint64_t issued[4] = {};
  uint64_t completed[4] = {};
  Arrival arrivals[kNumRegisters];
  std::vector<LDSWrite> ldsWrites;
  Row vectors[kNumRegisters - kFirstVector];
};

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_WAVE_H
