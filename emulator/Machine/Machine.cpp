//===- Machine.cpp - Buffers, code objects and launches -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "emulator/Machine/CodeObject.h"
#include "emulator/Machine/Workgroup.h"
#include "emulator/Profile/Profiler.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <mutex>
#include <system_error>
#include <thread>

using namespace llvm;

namespace qdq::emulator {

constexpr uint64_t kMaxArgumentBytes = 1 << 20;
constexpr uint64_t kMaxScratchBytes = 1 << 18;

struct Machine::State {
  const Processor &processor;
  Options options;
  GlobalMemory memory;
  std::vector<std::unique_ptr<CodeObject>> codeObjects;
};

Machine::Machine(std::unique_ptr<State> state) : state(std::move(state)) {}
Machine::~Machine() = default;

Expected<std::unique_ptr<Machine>> Machine::create(StringRef target,
                                                   Options options) {
  Expected<const Processor &> processor = Processor::lookup(target);
  if (!processor)
    return processor.takeError();
  auto state = std::make_unique<State>(State{*processor, std::move(options)});
  state->memory.checksWritten = state->options.sampledWorkgroups == 0;
  return std::unique_ptr<Machine>(new Machine(std::move(state)));
}

//===----------------------------------------------------------------------===//
// Buffers and code
//===----------------------------------------------------------------------===//

static Region makeReadOnlyRegion(ArrayRef<uint8_t> bytes, StringRef name) {
  Region region;
  region.size = bytes.size();
  region.bytes = const_cast<uint8_t *>(bytes.data());
  region.isReadOnly = true;
  region.name = name.str();
  return region;
}

Expected<Address> Machine::allocate(uint64_t size, StringRef name) {
  return state->memory.allocate(size, name);
}

Expected<Address> Machine::map(ArrayRef<uint8_t> bytes, StringRef name) {
  return state->memory.add(makeReadOnlyRegion(bytes, name));
}

static Expected<const Region &> findRegion(const GlobalMemory &memory,
                                           Address start, uint64_t size) {
  if (const Region *region = memory.find(start, size))
    return *region;
  return makeError("out of bounds: {0}", memory.describeStray(start, size));
}

static Expected<const Region &> findWritable(const GlobalMemory &memory,
                                             Address start, uint64_t size) {
  Expected<const Region &> region = findRegion(memory, start, size);
  if (region && region->isReadOnly)
    return makeError("{0} is read-only", region->name);
  return region;
}

Expected<Address> Machine::createView(Address start, uint64_t size,
                                      StringRef name, bool isReadOnly) {
  Expected<const Region &> whole = findRegion(state->memory, start, size);
  if (!whole)
    return whole.takeError();
  Region view = *whole;
  view.bytes = whole->at(start);
  view.isReadOnly |= isReadOnly;
  if (view.isReadOnly)
    view.written = nullptr;
  if (view.written)
    view.written += start - whole->start;
  view.start = start;
  view.size = size;
  view.name = name.str();
  return state->memory.add(std::move(view));
}

Error Machine::release(Address buffer) { return state->memory.release(buffer); }

Error Machine::write(Address start, ArrayRef<uint8_t> bytes) {
  Expected<const Region &> region =
      findWritable(state->memory, start, bytes.size());
  if (!region)
    return region.takeError();
  llvm::copy(bytes, region->at(start));
  if (region->written)
    std::fill_n(region->written + (start - region->start), bytes.size(), 1);
  return Error::success();
}

Error Machine::read(Address start, MutableArrayRef<uint8_t> bytes) const {
  Expected<const Region &> region =
      findRegion(state->memory, start, bytes.size());
  if (!region)
    return region.takeError();
  if (state->memory.checksWritten)
    if (auto offset = region->findUnwritten(start, bytes.size()))
      return makeError("nothing wrote byte {0} of {1}", *offset, region->name);
  std::copy_n(region->at(start), bytes.size(), bytes.data());
  return Error::success();
}

Error Machine::copy(Address to, Address from, uint64_t size) {
  Expected<const Region &> source = findRegion(state->memory, from, size);
  if (!source)
    return source.takeError();
  Expected<const Region &> target = findWritable(state->memory, to, size);
  if (!target)
    return target.takeError();
  std::memmove(target->at(to), source->at(from), size);
  uint8_t *written = target->written + (to - target->start);
  if (source->written)
    std::memmove(written, source->written + (from - source->start), size);
  else
    std::memset(written, 1, size);
  return Error::success();
}

Error Machine::discard(Address start, uint64_t size) {
  Expected<const Region &> region = findWritable(state->memory, start, size);
  if (!region)
    return region.takeError();
  // What a sample leaves unwritten reads as zero.
  std::memset(region->at(start),
              state->memory.checksWritten ? static_cast<uint8_t>(kPoison) : 0,
              size);
  std::memset(region->written + (start - region->start), 0, size);
  return Error::success();
}

Expected<const CodeObject *> Machine::load(ArrayRef<uint8_t> hsaco) {
  auto code = CodeObject::load(hsaco, state->processor, state->memory);
  if (!code)
    return addContext("cannot load the code object", code.takeError());
  return state->codeObjects.emplace_back(std::move(*code)).get();
}

Expected<const Kernel *> Machine::getKernel(const CodeObject &code,
                                            StringRef name) {
  auto found = code.kernels.find(name);
  if (found != code.kernels.end())
    return &found->second;
  SmallVector<StringRef> names(code.kernels.keys());
  sort(names);
  if (names.size() > 8) {
    names.resize(8);
    names.back() = "...";
  }
  return makeError("the code object has no kernel '{0}'; it has [{1}]", name,
                   join(names, ", "));
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

static Error verifyLaunch(const LaunchState &launch) {
  const Kernel &kernel = launch.kernel;
  const Dispatch &dispatch = launch.dispatch;
  for (unsigned axis = 0; axis < 3; ++axis) {
    uint64_t threads = uint64_t(dispatch.grid[axis]) * dispatch.block[axis];
    if (threads == 0 || threads > UINT32_MAX ||
        (axis != 0 && dispatch.grid[axis] > UINT16_MAX))
      return makeError("cannot launch {0} workgroups of {1} threads along {2}",
                       dispatch.grid[axis], dispatch.block[axis], "xyz"[axis]);
  }
  if (launch.getBlockSize() > kernel.maxBlockSize)
    return makeError("expected at most {0} threads in a workgroup, but got {1}",
                     kernel.maxBlockSize, launch.getBlockSize());
  if (kernel.requiredBlock && *kernel.requiredBlock != dispatch.block)
    return makeError("expected a block of {0:$[x]}, but got {1:$[x]}",
                     iterator_range(*kernel.requiredBlock),
                     iterator_range(dispatch.block));
  if (launch.getLDSBytes() > launch.processor.ldsBytes)
    return makeError("needs {0} bytes of LDS, but {1} has {2}",
                     launch.getLDSBytes(), launch.processor.name,
                     launch.processor.ldsBytes);
  if (launch.getScratchBytes() > kMaxScratchBytes ||
      kernel.descriptor.kernarg_size > kMaxArgumentBytes)
    return makeError("asks for more scratch or arguments than any chip has");
  // A host may pad the arguments as it would a struct.
  if (std::optional<uint32_t> size = kernel.explicitArgumentBytes)
    if (dispatch.arguments.size() < *size ||
        dispatch.arguments.size() > alignTo(*size, 8))
      return makeError("expected {0} bytes of arguments, but got {1}", *size,
                       dispatch.arguments.size());
  return Error::success();
}

/// Those not listed, such as offsets, remainders and queues, are zero.
static uint64_t getHiddenValue(StringRef kind, const Dispatch &dispatch) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (kind == std::string("hidden_block_count_") + "xyz"[axis])
      return dispatch.grid[axis];
    if (kind == std::string("hidden_group_size_") + "xyz"[axis])
      return dispatch.block[axis];
  }
  auto isUsed = [&](unsigned axis) {
    return dispatch.grid[axis] > 1 || dispatch.block[axis] > 1;
  };
  if (kind == "hidden_grid_dims")
    return isUsed(2) ? 3 : isUsed(1) ? 2 : 1;
  if (kind == "hidden_dynamic_lds_size")
    return dispatch.ldsBytes;
  if (kind == "hidden_shared_base")
    return kSharedAperture >> 32;
  if (kind == "hidden_private_base")
    return kPrivateAperture >> 32;
  return 0;
}

static std::vector<uint8_t> buildArguments(const LaunchState &launch) {
  std::vector<uint8_t> bytes = launch.dispatch.arguments.vec();
  // LLVM counts on the segment being padded to its alignment.
  bytes.resize(alignTo(
      std::max<size_t>(bytes.size(), launch.kernel.descriptor.kernarg_size),
      16));
  for (const HiddenArgument &argument : launch.kernel.hiddenArguments) {
    uint64_t value = getHiddenValue(argument.kind, launch.dispatch);
    if (argument.size <= sizeof(value) &&
        uint64_t(argument.offset) + argument.size <= bytes.size())
      std::memcpy(bytes.data() + argument.offset, &value, argument.size);
  }
  return bytes;
}

/// An `hsa_kernel_dispatch_packet_t`.
static std::vector<uint8_t> buildPacket(const LaunchState &launch) {
  using namespace support::endian;
  const Dispatch &dispatch = launch.dispatch;
  std::vector<uint8_t> bytes(64);
  write16le(&bytes[2], getHiddenValue("hidden_grid_dims", dispatch));
  for (size_t axis = 0; axis < 3; ++axis) {
    write16le(&bytes[4 + 2 * axis], dispatch.block[axis]);
    write32le(&bytes[12 + 4 * axis],
              dispatch.grid[axis] * dispatch.block[axis]);
  }
  write32le(&bytes[24], launch.getScratchBytes());
  write32le(&bytes[28], launch.getLDSBytes());
  write64le(&bytes[40], launch.arguments);
  return bytes;
}

/// The index of sample `i` of `count`, one from each stretch of the grid. Its
/// place in the stretch varies, or all might fall on the same edge of a matrix.
static uint64_t getSample(uint64_t i, uint64_t count, uint64_t total) {
  if (count == total)
    return i;
  auto getBoundary = [&](uint64_t n) {
    return static_cast<uint64_t>(static_cast<__uint128_t>(total) * n / count);
  };
  uint64_t begin = getBoundary(i);
  return begin + (i * 0x9e3779b97f4a7c15 >> 32) % (getBoundary(i + 1) - begin);
}

static Error runWorkgroups(const LaunchState &launch, const Options &options,
                           KernelProfile *profile) {
  uint64_t total = launch.getNumWorkgroups();
  uint64_t count = options.sampledWorkgroups == 0 || launch.dispatch.isWhole
                       ? total
                       : std::min(total, options.sampledWorkgroups);
  ThreadPoolStrategy strategy = hardware_concurrency(options.threads);
  strategy.Limit = true;
  // Atomics would let the host's scheduling into the results.
  uint64_t numThreads =
      launch.kernel.hasGlobalAtomics
          ? 1
          : std::min<uint64_t>(strategy.compute_thread_count(), count);

  std::vector<Profiler> profilers;
  if (options.onProfile || profile)
    profilers.resize(numThreads, Profiler(launch));

  // Workgroups start in order, so all before a faulty one run to their end.
  std::atomic<uint64_t> next = 0, finished = 0, firstFaulty = count;
  std::mutex faultMutex;
  std::string fault;
  auto report = [&] {
    if (options.onProgress)
      options.onProgress({launch.kernel.name, 0, 1, finished, count});
  };
  auto work = [&](unsigned thread) {
    Workgroup workgroup(launch,
                        profilers.empty() ? nullptr : &profilers[thread]);
    for (uint64_t i; (i = next++) < firstFaulty; ++finished) {
      if (thread == 0)
        report();
      uint64_t index = getSample(i, count, total);
      if (!profilers.empty())
        profilers[thread].beginWorkgroup(index);
      if (Error error = workgroup.run(index)) {
        std::string message = toString(std::move(error));
        std::lock_guard<std::mutex> lock(faultMutex);
        if (i < firstFaulty) {
          firstFaulty = i;
          fault = std::move(message);
        }
        return;
      }
    }
  };
  std::vector<std::thread> threads;
  try {
    for (unsigned thread = 1; thread < numThreads; ++thread)
      threads.emplace_back(work, thread);
  } catch (const std::system_error &) {
    // The threads that did start take all the workgroups.
  }
  work(0);
  for (std::thread &thread : threads)
    thread.join();
  if (firstFaulty != count)
    return createStringError(fault);

  report();
  if (profilers.empty())
    return Error::success();
  KernelProfile summary = Profiler::summarize(profilers);
  if (profile)
    *profile = summary;
  if (options.onProfile)
    options.onProfile(std::move(summary));
  return Error::success();
}

Error Machine::launch(const Kernel &kernel, const Dispatch &dispatch,
                      KernelProfile *profile) {
  GlobalMemory &memory = state->memory;
  LaunchState launch{state->processor, memory, kernel, dispatch,
                     state->options.instructionLimit};
  if (Error error = verifyLaunch(launch))
    return addContext("kernel '" + kernel.name + "'", std::move(error));

  auto map = [&](ArrayRef<uint8_t> bytes, StringRef name, Address &address) {
    Region region = makeReadOnlyRegion(bytes, name);
    region.isInternal = true;
    return memory.add(std::move(region)).moveInto(address);
  };
  std::vector<uint8_t> arguments = buildArguments(launch);
  if (Error error = map(arguments, "the kernel's arguments", launch.arguments))
    return error;
  std::vector<uint8_t> packet = buildPacket(launch);
  Error result = map(packet, "the dispatch packet", launch.packet);
  if (!result) {
    result = runWorkgroups(launch, state->options, profile);
    cantFail(memory.release(launch.packet));
  }
  cantFail(memory.release(launch.arguments));
  return result;
}

} // namespace qdq::emulator
