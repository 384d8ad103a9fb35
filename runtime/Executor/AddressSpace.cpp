//===- AddressSpace.cpp - Where a plan's buffers are ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Executor/AddressSpace.h"

#include "Support/Error.h"
#include "runtime/Bundle/Limits.h"

#include "llvm/ADT/STLExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;

constexpr uint64_t kWordSize = sizeof(uint32_t);

AddressSpace::AddressSpace(const Model &model, Stream &stream,
                           ValueTable &values, Ports &ports)
    : model(model), plan(model.getPlan()), stream(stream), values(values),
      ports(ports), status(model.getDevice()), filler(model.getDevice()),
      statusWords(plan.checks.size()) {
  for (const BufferRange &buffer : plan.buffers)
    if (buffer.kind == BufferRange::Kind::Scratch)
      arenas.try_emplace(buffer.index, Arena{Storage(model.getDevice())});
  if (plan.hasTables())
    for (Arena &arena : make_second_range(arenas))
      arena.storage.expectGrowth();
}

Expected<Range> AddressSpace::locateBuffer(unsigned index, Padding padding) {
  const BufferRange &buffer = plan.buffers[index];
  const DeviceAddress *base = nullptr;
  uint64_t memorySize = model.getWeightsSize();
  if (buffer.kind == BufferRange::Kind::Weight) {
    base = &model.getWeights().address;
  } else if (buffer.isPort()) {
    const Ports::Place &port = buffer.kind == BufferRange::Kind::Input
                                   ? ports.getInput(buffer.index)
                                   : ports.getOutput(buffer.index);
    if (!port.size)
      return ports.explainUnknownSize(buffer.index);
    base = &port.address;
    memorySize = *port.size;
  }

  int64_t offset, size;
  if (Error error = values.get(buffer.offset).moveInto(offset))
    return error;
  if (Error error = values.get(buffer.size).moveInto(size))
    return error;
  if (Error error =
          buffer.isPort() && padding == Padding::Refused
              ? checkRange(offset, size, memorySize, "its tensor")
              : checkBufferRange(buffer.kind, offset, size, memorySize))
    return addContext("buffers[" + Twine(index) + "]", std::move(error));

  // A kernel may clamp an index to the first element, and load that even if
  // there is none.
  if (size == 0 && !buffer.size.isFixed() && padding == Padding::Allowed)
    return Range{&fillerAddress, 0, kBufferAlignment};
  if (buffer.kind == BufferRange::Kind::Scratch) {
    Arena &arena = arenas.at(buffer.index);
    base = &arena.address;
    if (!arena.storage.fits(offset + size))
      wanted[&arena] = std::max<uint64_t>(wanted[&arena], offset + size);
  }
  return Range{base, uint64_t(offset), uint64_t(size)};
}

Range AddressSpace::locateStatusWord(unsigned check) const {
  return {&statusAddress, check * kWordSize,
          (statusWords.size() - check) * kWordSize};
}

Error AddressSpace::reserveScratch() {
  for (; !wanted.empty(); wanted.pop_back()) {
    auto [arena, size] = wanted.back();
    if (Error error = arena->storage.reserve(
            size, [] { return "the scratch arena"; }, &stream))
      return error;
    arena->address = arena->storage.getAddress();
    ++version;
  }
  return Error::success();
}

Error AddressSpace::initialize() {
  if (!plan.symbols.empty() || !plan.values.empty()) {
    if (Error error =
            filler.reserve(kBufferAlignment, [] { return "empty tensors"; }))
      return error;
    fillerAddress = filler.getAddress();
    if (Error error = filler.getDevice().clear(fillerAddress, kBufferAlignment))
      return error;
  }
  if (statusWords.empty())
    return Error::success();
  Error error = status.reserve(statusWords.size() * kWordSize,
                               [] { return "the status words"; });
  statusAddress = status.getAddress();
  return error;
}

Error AddressSpace::beginRun() {
  // A run that failed may have located more than it reserved.
  wanted.clear();
  if (std::exchange(hasRun, true))
    for (const Arena &arena : make_second_range(arenas))
      if (arena.address)
        if (Error error =
                stream.discard(arena.address, arena.storage.getCapacity()))
          return error;
  if (statusWords.empty() || !std::exchange(mayStatusBeSet, true))
    return Error::success();
  return model.getDevice()->clear(statusAddress,
                                  statusWords.size() * kWordSize);
}

Error AddressSpace::checkStatus() {
  if (statusWords.empty() || !stream.runsWholeGrids())
    return Error::success();
  if (Error error =
          stream.download({reinterpret_cast<uint8_t *>(statusWords.data()),
                           statusWords.size() * kWordSize},
                          statusAddress))
    return error;
  if (Error error = stream.wait())
    return error;
  for (auto [word, message] : zip_equal(statusWords, plan.checks))
    if (word != 0)
      return createStringError(message);
  return Error::success();
}
