//===- Workgroup.cpp - Runs the waves of a workgroup ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Machine/Workgroup.h"

#include "Support/Error.h"

using namespace llvm;
using namespace llvm::amdhsa;

namespace qdq::emulator {

/// A kernel that has arguments preloaded starts with this much code for
/// firmware that cannot preload them.
constexpr unsigned kPreloadFallbackBytes = 256;

static std::array<uint32_t, 3>
delinearize(uint64_t index, const std::array<uint32_t, 3> &sizes) {
  return {uint32_t(index % sizes[0]), uint32_t(index / sizes[0] % sizes[1]),
          uint32_t(index / sizes[0] / sizes[1])};
}

Workgroup::Workgroup(const LaunchState &launch, Profiler *profiler)
    : launch(launch), lds(launch.getLDSBytes()) {
  const Kernel &kernel = launch.kernel;
  for (unsigned i = 0; i < launch.getWavesPerWorkgroup(); ++i) {
    waves.push_back(std::make_unique<Wave>(launch.processor, launch.memory, lds,
                                           profiler, i, kernel.numLanes));
    waves.back()->allocateRegisters(kernel.numVectorRegisters,
                                    kernel.numAccumulators);
  }
}

// See "Initial Kernel Execution State" in LLVM's AMDGPU user guide.
void Workgroup::setScalarRegisters(Wave &wave) {
  const kernel_descriptor_t &descriptor = launch.kernel.descriptor;
  unsigned next = 0;
  auto provide = [&](unsigned isEnabled, uint64_t value, unsigned count) {
    if (!isEnabled)
      return;
    wave.write(next, value, count == 2);
    next += count;
  };

  unsigned user = descriptor.kernel_code_properties;
  // A buffer descriptor for the wave's scratch: base, size, and ADD_TID_ENABLE.
  for (uint64_t half : {uint64_t(0), uint64_t(1) << 55 | UINT32_MAX})
    provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_BUFFER,
            half, 2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_PTR, launch.packet,
          2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_QUEUE_PTR, 0, 2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_KERNARG_SEGMENT_PTR,
          launch.arguments, 2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_DISPATCH_ID, 0, 2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_FLAT_SCRATCH_INIT, 0, 2);
  provide(user & KERNEL_CODE_PROPERTY_ENABLE_SGPR_PRIVATE_SEGMENT_SIZE,
          launch.getScratchBytes(), 1);

  if (unsigned count = AMDHSA_BITS_GET(descriptor.kernarg_preload,
                                       KERNARG_PRELOAD_SPEC_LENGTH)) {
    unsigned first = AMDHSA_BITS_GET(descriptor.kernarg_preload,
                                     KERNARG_PRELOAD_SPEC_OFFSET);
    for (uint64_t i = 0; i < count; ++i)
      wave.check(launch.memory.loadScalar(launch.arguments + 4 * (first + i), 4,
                                          &wave.scalars[next++]));
    wave.pc += kPreloadFallbackBytes;
  }

  unsigned system = descriptor.compute_pgm_rsrc2;
  next = AMDHSA_BITS_GET(system, COMPUTE_PGM_RSRC2_GFX6_GFX120_USER_SGPR_COUNT);
  if (launch.processor.generation == Generation::RDNA4) {
    wave.scalars[kTrapTemporary + 7] = id[1] | id[2] << 16;
    wave.scalars[kTrapTemporary + 8] = wave.index << 25;
    wave.scalars[kTrapTemporary + 9] = id[0];
    return;
  }
  for (unsigned axis = 0; axis < 3; ++axis)
    provide(system & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_ID_X << axis,
            id[axis], 1);
  provide(system & COMPUTE_PGM_RSRC2_ENABLE_SGPR_WORKGROUP_INFO,
          uint32_t(wave.index == 0) << 31 | waves.size(), 1);
  if (launch.processor.hasScratchBuffer())
    provide(system & COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT, 0, 1);
}

void Workgroup::startWave(Wave &wave) {
  const kernel_descriptor_t &descriptor = launch.kernel.descriptor;
  wave.restart(launch.kernel.entry);
  wave.scratch.reset(launch.getScratchBytes(), wave.numLanes);
  setScalarRegisters(wave);

  uint32_t settings = descriptor.compute_pgm_rsrc1;
  bool saturates = settings & COMPUTE_PGM_RSRC1_GFX9_PLUS_FP16_OVFL;
  wave.setMode(
      (settings >> COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT & 0xff) |
      (saturates ? Wave::kSaturateMode : 0));

  unsigned first = wave.index * wave.numLanes;
  unsigned numThreads =
      std::min<unsigned>(wave.numLanes, launch.getBlockSize() - first);
  wave.write(kExec, maskTrailingOnes<LaneMask>(numThreads), /*isPair=*/true);

  // Each axis that the kernel asks for gets ten bits of v0, or else a register.
  unsigned numAxes =
      1 + AMDHSA_BITS_GET(descriptor.compute_pgm_rsrc2,
                          COMPUTE_PGM_RSRC2_ENABLE_VGPR_WORKITEM_ID);
  const std::array<uint32_t, 3> &block = launch.dispatch.block;
  auto [x, y, z] = delinearize(first, block);
  for (unsigned lane = 0; lane < numThreads; ++lane) {
    if (launch.processor.packsThreadIds()) {
      wave.getVector(kFirstVector)[lane] =
          (x | y << 10 | z << 20) & maskTrailingOnes<uint64_t>(10 * numAxes);
    } else {
      const uint32_t place[] = {x, y, z};
      for (unsigned axis = 0; axis < std::min(numAxes, 3U); ++axis)
        wave.getVector(kFirstVector + axis)[lane] = place[axis];
    }
    if (++x < block[0])
      continue;
    x = 0;
    y = y + 1 == block[1] ? 0 : y + 1;
    z += y == 0;
  }
}

Error Workgroup::describeFault(const Wave &wave) const {
  std::string place =
      formatv("kernel '{0}', workgroup ({1}, {2}, {3}), wave {4}",
              launch.kernel.name, id[0], id[1], id[2], wave.index);
  if (wave.fault.lane)
    place += formatv(", lane {0}", *wave.fault.lane);
  if (wave.current) {
    int64_t offset = wave.currentPC - launch.kernel.entry;
    place += formatv(", `{0}` at {1}{2:x}", wave.current->text,
                     offset < 0 ? "-" : "+", std::abs(offset));
  }
  return makeError("{0}: {1}", place, wave.fault.message);
}

Error Workgroup::run(uint64_t index) {
  id = delinearize(index, launch.dispatch.grid);
  lds.beginWorkgroup();
  for (Wave &wave : make_pointee_range(waves))
    startWave(wave);

  while (true) {
    // As on hardware, a barrier does not wait for waves that have ended.
    Wave *waiting = nullptr, *silent = nullptr, *spinning = nullptr;
    for (Wave &wave : make_pointee_range(waves)) {
      wave.run(*launch.kernel.program, launch.instructionLimit);
      if (wave.state == Wave::State::Faulted)
        return describeFault(wave);
      // After one wave runs away, go on with the others: if one waits at a
      // barrier, it is a deadlock. Stop at the second that runs away.
      if (wave.state == Wave::State::Running && spinning)
        break;
      if (wave.state == Wave::State::Running)
        spinning = &wave;
      if (wave.state != Wave::State::AtBarrier)
        continue;
      waiting = waiting ? waiting : &wave;
      silent = silent || wave.hasSignaled ? silent : &wave;
    }

    if (spinning) {
      std::string cause =
          waiting ? formatv("barrier deadlock: wave {0} waits for this one",
                            waiting->index)
                        .str()
                  : "runaway loop";
      spinning->fail(formatv("{0}: still running after {1} instructions", cause,
                             launch.instructionLimit));
      return describeFault(*spinning);
    }
    if (silent) {
      silent->fail("barrier deadlock: waits at a barrier that it has not "
                   "signaled");
      return describeFault(*silent);
    }
    if (!waiting)
      return Error::success();

    lds.passBarrier();
    for (Wave &wave : make_pointee_range(waves)) {
      if (wave.state != Wave::State::AtBarrier)
        continue;
      wave.state = Wave::State::Running;
      wave.hasSignaled = false;
      wave.renewLDSWrites();
    }
  }
}

} // namespace qdq::emulator
