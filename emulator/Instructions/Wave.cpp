//===- Wave.cpp - The state of one wave -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Wave.h"

#include "emulator/Decode/DecodedText.h"
#include "emulator/Profile/Profiler.h"

#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace qdq::emulator {

ScalarSource::ScalarSource(const Operand &operand, Type type) {
  if (operand.isRegister() && !operand.isVector()) {
    reg = operand.reg;
    mask = operand.numRegisters == 1 ? UINT32_MAX : UINT64_MAX;
    return;
  }
  constant = operand.getBits(type);
  if (getWidth(type) < 64)
    constant &= UINT32_MAX;
}

Wave::Wave(const Processor &processor, const GlobalMemory &global,
           LocalMemory &lds, Profiler *profiler, unsigned index,
           unsigned numLanes)
    : processor(processor), global(global), lds(lds), profiler(profiler),
      index(index), numLanes(numLanes),
      allLanes(maskTrailingOnes<LaneMask>(numLanes)) {}

void Wave::allocateRegisters(unsigned numVector, unsigned numAccumulator) {
  for (unsigned reg = kFirstVector; reg < kNumRegisters; ++reg)
    if (reg < kFirstAccumulator ? reg - kFirstVector >= numVector
                                : reg - kFirstAccumulator >= numAccumulator)
      arrivals[reg] = {1, nullptr, Counter::Unallocated};
}

void Wave::restart(uint64_t entry) {
  state = State::Running;
  hasSignaled = false;
  indexedOperands = 0;
  pc = currentPC = entry;
  current = nullptr;
  numExecuted = 0;
  copy(issued, completed);
  ldsWrites.clear();
  fill(scalars, kPoison);
  scalars[kSCC] = 0;
  for (unsigned first : {kFirstVector, kFirstAccumulator})
    for (unsigned reg = first;
         reg < first + 256 && arrivals[reg].counter != Counter::Unallocated;
         ++reg)
      fill(getVector(reg).lanes, kPoison);
}

void Wave::run(const DecodedText &program, uint64_t limit) {
  if (profiler)
    profiler->resumeWave(index);
  while (state == State::Running) {
    const Instruction *next = program.find(pc);
    if (LLVM_UNLIKELY(!next))
      return fail("continues at an address that holds no instruction");
    current = next;
    currentPC = pc;
    // Stopping at a branch lets the error name the loop.
    if (LLVM_UNLIKELY(++numExecuted > limit) &&
        next->kind == InstructionClass::Branch)
      return;
    if (profiler)
      profiler->countInstruction(program.getSlot(pc), next->kind);
    for (unsigned reg : next->registers)
      if (LLVM_UNLIKELY(!checkReady(reg)))
        return;
    pc += next->size;
    next->execute(*this);
  }
}

void Wave::fail(Fault cause) {
  if (state == State::Faulted)
    return;
  state = State::Faulted;
  fault = std::move(cause);
}

void Wave::setMode(uint32_t value) {
  mode = value;
  if (value & 0xf)
    fail("unsupported mode: only rounding to nearest even is implemented");
  else if ((value & 0xc0) != 0xc0)
    fail("unsupported mode: flushing f16 and f64 denormals is not implemented");
}

static std::string getRegisterName(unsigned reg) {
  if (reg >= kFirstAccumulator)
    return formatv("a{0}", reg - kFirstAccumulator);
  if (reg >= kFirstVector)
    return formatv("v{0}", reg - kFirstVector);
  if (reg == kVCC || reg == kVCC + 1)
    return "vcc";
  return formatv("s{0}", reg);
}

bool Wave::failNotReady(unsigned reg) {
  const Arrival &arrival = arrivals[reg];
  Fault cause;
  if (reg >= kFirstVector && getExec() != 0)
    cause.lane = *LanesOf{getExec()};
  if (arrival.counter == Counter::Unallocated)
    cause.message =
        formatv("uses {0}, which the kernel descriptor does not allocate",
                getRegisterName(reg));
  else
    cause.message = formatv("uses {0} before an s_waitcnt for `{1}`",
                            getRegisterName(reg), arrival.load->text);
  fail(std::move(cause));
  return false;
}

bool Wave::issue(Counter counter, unsigned reg, unsigned count) {
  uint64_t ticket = ++getIssued(counter);
  bool isInOrder = counter != Counter::ScalarMemory;
  for (unsigned end = reg + count; reg < end; ++reg) {
    // Of two loads that complete in order, the later one wins.
    if (!(isInOrder && arrivals[reg].counter == counter) && !checkReady(reg))
      return false;
    arrivals[reg] = {ticket, current, counter};
  }
  if (profiler && counter == Counter::VectorMemory)
    profiler->countVectorIssue();
  // A wave stalls rather than let a counter overflow.
  if (isInOrder)
    wait(counter, counter == Counter::LDS && processor.isCDNA() ? 15 : 63);
  return true;
}

void Wave::trackLDSWrite(Counter counter, const MemoryAccess &access) {
  LDSWrite &write = ldsWrites.emplace_back();
  write.counter = counter;
  write.ticket = getIssued(counter);
  write.size = access.size;
  for (unsigned lane : LanesOf{access.lanes})
    write.addresses.push_back(access.addresses[lane]);
  // LDS instructions see each other in order, but not a load from memory.
  if (counter == Counter::VectorMemory)
    lds.markWritten(write.addresses, write.size, index, /*isInFlight=*/true);
}

void Wave::wait(Counter counter, unsigned outstanding) {
  if (getIssued(counter) - getCompleted(counter) <= outstanding ||
      (counter == Counter::ScalarMemory && outstanding != 0))
    return;
  if (profiler && counter == Counter::VectorMemory)
    profiler->countVectorWait(outstanding);
  if (profiler && counter == Counter::ScalarMemory)
    profiler->countScalarWait();
  uint64_t last = getCompleted(counter) = getIssued(counter) - outstanding;
  erase_if(ldsWrites, [&](const LDSWrite &write) {
    if (write.counter != counter || write.ticket > last)
      return false;
    if (counter == Counter::VectorMemory)
      lds.markWritten(write.addresses, write.size, index, /*isInFlight=*/false);
    return true;
  });
}

void Wave::renewLDSWrites() {
  for (const LDSWrite &write : ldsWrites)
    lds.markWritten(write.addresses, write.size, index,
                    write.counter == Counter::VectorMemory);
}

} // namespace qdq::emulator
