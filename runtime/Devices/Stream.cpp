//===- Stream.cpp - What all devices do alike -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Stream.h"

#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;
using Clock = std::chrono::steady_clock;

Allocation::~Allocation() = default;
Code::~Code() = default;
Device::~Device() = default;
Stream::~Stream() = default;

Expected<std::unique_ptr<Allocation>> Device::loadWeights(const Blob &weights) {
  Expected<std::unique_ptr<Allocation>> memory =
      allocate(alignTo(std::max<uint64_t>(weights.size(), 1), kBufferAlignment),
               "the weights");
  if (memory && weights.size() != 0)
    if (Error error = upload((*memory)->address, weights.getBytes()))
      return error;
  return memory;
}

Error Stream::uploadTables(const Batch &batch) {
  return batch.tables.empty() ? Error::success()
                              : upload(batch.tablesAddress, batch.tables);
}

Error Stream::submit(const Batch &batch) {
  if (Error error = uploadTables(batch))
    return error;
  for (const Command *command : batch.commands) {
    const auto *call = std::get_if<KernelCall>(command);
    if (Error error = call ? launch(*call) : copy(std::get<CopyCall>(*command)))
      return error;
  }
  return Error::success();
}

Error Stream::upload(DeviceAddress to, ArrayRef<uint8_t> bytes) {
  if (Error error = wait())
    return error;
  return device.upload(to, bytes);
}

Error Stream::download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) {
  if (Error error = wait())
    return error;
  return device.download(bytes, from);
}

Error Stream::startTimer() {
  Error error = wait();
  timerStart = Clock::now();
  return error;
}

Expected<double> Stream::stopTimer() {
  if (Error error = wait())
    return error;
  return std::chrono::duration<double, std::milli>(Clock::now() - timerStart)
      .count();
}
