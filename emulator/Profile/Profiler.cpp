//===- Profiler.cpp - Counts what a launch executes -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Profile/Profiler.h"

#include "emulator/Profile/MainLoop.h"

using namespace llvm;

namespace qdq::emulator {

constexpr unsigned kCacheLineBytes = 64;

Profiler::Profiler(const LaunchState &launch)
    : launch(&launch), executions(launch.kernel.program->getSlots().size()) {}

void Profiler::beginWorkgroup(uint64_t index) {
  workgroups.push_back({index});
  watches.assign(launch->getWavesPerWorkgroup(), {});
}

bool Profiler::countTraffic(ArrayRef<uint64_t> addresses, unsigned size,
                            bool isStore) {
  const Region *region = nullptr;
  Usage *usage = nullptr;
  uint64_t nextLine = 0;
  for (uint64_t address : addresses) {
    if (!region || !region->contains(address, 1)) {
      region = launch->memory.find(address, 1);
      if (region->isInternal)
        return false;
      usage = &usages[region];
      // BitVector counts in 32 bits. Larger buffers count as wholly touched.
      if (usage->touched.empty() && region->size <= INT32_MAX)
        usage->touched.resize(region->size);
    }
    BufferTraffic &traffic = usage->traffic;
    (isStore ? traffic.bytesWritten : traffic.bytesRead) += size;
    uint64_t endLine = divideCeil(address + size, kCacheLineBytes);
    traffic.cacheLines +=
        endLine - std::max(nextLine, address / kCacheLineBytes);
    nextLine = endLine;
    uint64_t offset = address - region->start;
    if (!usage->touched.empty())
      usage->touched.set(offset, std::min(offset + size, region->size));
  }
  workgroups.back().bytes += addresses.size() * size;
  return !addresses.empty();
}

void Profiler::countGlobal(const MemoryAccess &access, bool isStore) {
  SmallVector<uint64_t, kMaxLanes> addresses;
  for (unsigned lane : LanesOf{access.lanes})
    addresses.push_back(access.addresses[lane]);
  if (!is_sorted(addresses))
    sort(addresses);
  addresses.erase(unique(addresses), addresses.end());
  if (countTraffic(addresses, access.size, isStore) && !isStore)
    watch->markLoad(/*isScalar=*/false);
}

void Profiler::countScalarLoad(uint64_t address, unsigned size) {
  if (countTraffic(address, size, /*isStore=*/false))
    watch->markLoad(/*isScalar=*/true);
}

/// LDS serves a wave in phases, each of as many lanes as could use every bank
/// once. A phase takes a cycle for each distinct word in its busiest bank.
void Profiler::countLDS(const MemoryAccess &access, bool isStore) {
  const Processor &processor = launch->processor;
  unsigned numWords = PowerOf2Ceil(divideCeil(access.size, 4));
  bool isWideRead = !isStore && (access.size == 8 || access.size == 16);
  unsigned numBanks =
      isWideRead && processor.generation == Generation::CDNA4 ? 64 : 32;
  unsigned lanesPerPhase = numBanks / numWords;

  // CDNA's 16-byte reads do not take lanes in order; see "Understanding AMD GPU
  // LDS and Bank Conflicts" in Composable Kernel's documentation.
  static constexpr uint32_t kReadPhases[] = {0x00f0000f, 0x0f00f000, 0x000f00f0,
                                             0xf0000f00};
  bool isInterleaved = isWideRead && numWords == 4 && processor.isCDNA();

  for (unsigned first = 0; first < kMaxLanes; first += lanesPerPhase) {
    LaneMask phase = maskTrailingOnes<LaneMask>(lanesPerPhase) << first;
    if (isInterleaved) {
      phase = 0;
      for (unsigned lane = first; lane < first + lanesPerPhase; lane += 8)
        phase |= LaneMask(kReadPhases[lane % 32 / 8]) << (lane & 32);
    }
    SmallVector<uint32_t, 128> words;
    for (unsigned lane : LanesOf{access.lanes & phase})
      for (uint64_t word = access.addresses[lane] / 4;
           word * 4 < access.addresses[lane] + access.size; ++word)
        words.push_back(word);
    if (words.empty())
      continue;
    sort(words);
    uint8_t depths[64] = {};
    for (uint32_t word : make_range(words.begin(), unique(words)))
      ++depths[word % numBanks];
    unsigned cycles = *max_element(depths);
    ldsCycles += cycles;
    ldsConflictCycles += cycles - 1;
  }
}

void Profiler::merge(const Profiler &other) {
  for (auto [mine, theirs] : zip_equal(executions, other.executions))
    mine += theirs;
  for (const auto &[region, theirs] : other.usages) {
    Usage &mine = usages[region];
    mine.traffic.bytesRead += theirs.traffic.bytesRead;
    mine.traffic.bytesWritten += theirs.traffic.bytesWritten;
    mine.traffic.cacheLines += theirs.traffic.cacheLines;
    mine.touched |= theirs.touched;
  }
  append_range(workgroups, other.workgroups);
  for (const auto &[slots, theirs] : other.awaits) {
    Awaits &mine = awaits[slots];
    mine.count += theirs.count;
    mine.countWithNoMatrix += theirs.countWithNoMatrix;
    mine.vectorInstructions += theirs.vectorInstructions;
  }
  numIndirectScratch += other.numIndirectScratch;
  ldsCycles += other.ldsCycles;
  ldsConflictCycles += other.ldsConflictCycles;
}

/// Deals the workgroups out in order, each to the compute unit that has moved
/// the least so far. Each of a sample stands for its stretch of the grid.
static uint64_t findBusiestUnit(ArrayRef<Profiler::WorkgroupCounts> emulated,
                                uint64_t numWorkgroups, unsigned numUnits) {
  // A heap with the least in front. Whole rounds add the same to every unit.
  std::vector<uint64_t> units(numUnits);
  uint64_t rounds = 0, dealt = 0;
  for (auto [i, workgroup] : enumerate(emulated)) {
    uint64_t end = __uint128_t(numWorkgroups) * (i + 1) / emulated.size();
    uint64_t copies = end - std::exchange(dealt, end);
    rounds += copies / numUnits * workgroup.bytes;
    for (copies %= numUnits; copies != 0; --copies) {
      std::pop_heap(units.begin(), units.end(), std::greater());
      units.back() += workgroup.bytes;
      std::push_heap(units.begin(), units.end(), std::greater());
    }
  }
  return rounds + *max_element(units);
}

/// Whether one workgroup executes over a quarter more than another.
static bool areUneven(ArrayRef<Profiler::WorkgroupCounts> workgroups) {
  auto sizes = map_range(workgroups,
                         std::mem_fn(&Profiler::WorkgroupCounts::instructions));
  return *max_element(sizes) * 4 > *min_element(sizes) * 5;
}

static void setResources(const LaunchState &launch, KernelProfile &profile) {
  const Kernel &kernel = launch.kernel;
  const Processor &processor = launch.processor;
  profile.vectorRegisters = kernel.usedVectorRegisters;
  profile.scalarRegisters = kernel.usedScalarRegisters;
  profile.spilledRegisters = kernel.spilledRegisters;
  profile.scratchBytes = kernel.descriptor.private_segment_fixed_size;
  profile.ldsBytes = launch.getLDSBytes();

  unsigned registers = kernel.numVectorRegisters;
  if (processor.generation != Generation::CDNA1)
    registers += kernel.numAccumulators;
  // RDNA hands out registers in blocks of a 64th of the file.
  if (!processor.isCDNA())
    registers = alignTo(registers * kernel.numLanes / 32,
                        processor.vectorRegisters / 64);
  profile.maxOccupancy = processor.wavesPerSIMD;
  profile.occupancy =
      std::min(processor.wavesPerSIMD, processor.vectorRegisters / registers);
  // Four SIMDs share LDS: a CDNA compute unit, or a pair of RDNA ones.
  unsigned sharedLDS =
      processor.ldsBytes * 4 / processor.getSIMDsPerComputeUnit();
  if (profile.ldsBytes != 0)
    profile.occupancy = std::min<unsigned>(
        profile.occupancy,
        divideCeil(sharedLDS / profile.ldsBytes * profile.wavesPerWorkgroup,
                   4));
}

/// A roofline: the cycles of one compute unit that each resource would need.
static StringRef findBound(const LaunchState &launch,
                           const KernelProfile &profile, double matrixWork) {
  const Processor &processor = launch.processor;
  // A compute unit has 64 lanes of vector ALU on either architecture.
  double vectorCycles = profile.instructions[InstructionClass::Vector] *
                        (launch.kernel.numLanes / 64.0);
  std::pair<double, StringRef> cycles[] = {
      {profile.getTraffic().minimumBytes / processor.bytesPerCycle,
       "bandwidth"},
      {matrixWork / processor.multiplyAddsPerCycle, "matrix"},
      {vectorCycles, "vector"},
      {profile.ldsCycles, "lds"}};
  return max_element(cycles, less_first())->second;
}

KernelProfile Profiler::summarize(MutableArrayRef<Profiler> threads) {
  Profiler &sum = threads.front();
  for (const Profiler &other : threads.drop_front())
    sum.merge(other);
  sort(sum.workgroups,
       [](const auto &lhs, const auto &rhs) { return lhs.index < rhs.index; });
  uint64_t numEmulated = sum.workgroups.size();

  const LaunchState &launch = *sum.launch;
  KernelProfile profile;
  profile.kernel = launch.kernel.name;
  profile.nodes = launch.dispatch.nodes;
  profile.workgroups = launch.getNumWorkgroups();
  profile.emulatedWorkgroups = numEmulated;
  profile.isSampleUneven =
      numEmulated != profile.workgroups && areUneven(sum.workgroups);
  profile.wavesPerWorkgroup = launch.getWavesPerWorkgroup();
  profile.computeUnits = launch.processor.computeUnits;
  profile.usefulMultiplyAdds = launch.dispatch.usefulMultiplyAdds;
  auto scale = [&](uint64_t count) -> uint64_t {
    return static_cast<__uint128_t>(count) * profile.workgroups / numEmulated;
  };

  ArrayRef<const Instruction *> slots = launch.kernel.program->getSlots();
  double matrixWork = 0;
  for (auto [instruction, count] : zip_equal(slots, sum.executions)) {
    if (count == 0)
      continue;
    count = scale(count);
    matrixWork += static_cast<double>(count * instruction->multiplyAdds) *
                  instruction->multiplyAddCost;
    Statement statement(instruction->text, 0, launch.processor);
    profile.mnemonics[statement.getName().str()] += count;
  }
  profile.instructions = countSlots(slots, sum.executions);
  for (Awaits &times : make_second_range(sum.awaits))
    times = {scale(times.count), scale(times.countWithNoMatrix),
             scale(times.vectorInstructions)};
  describeMainLoop(launch.kernel, sum.executions, sum.awaits, profile);

  uint64_t moved = std::min(scale(sum.numIndirectScratch),
                            profile.instructions[InstructionClass::Global]);
  profile.instructions[InstructionClass::Global] -= moved;
  profile.instructions[InstructionClass::Scratch] += moved;

  for (const auto &[region, usage] : sum.usages) {
    bool isExact = numEmulated == profile.workgroups && !usage.touched.empty();
    profile.buffers.push_back({region->name, scale(usage.traffic.bytesRead),
                               scale(usage.traffic.bytesWritten),
                               isExact ? usage.touched.count() : region->size,
                               scale(usage.traffic.cacheLines)});
  }
  profile.busiestUnitBytes =
      findBusiestUnit(sum.workgroups, profile.workgroups, profile.computeUnits);
  profile.ldsCycles = scale(sum.ldsCycles);
  profile.ldsConflictCycles = scale(sum.ldsConflictCycles);
  setResources(launch, profile);
  profile.bound = findBound(launch, profile, matrixWork);
  return profile;
}

} // namespace qdq::emulator
