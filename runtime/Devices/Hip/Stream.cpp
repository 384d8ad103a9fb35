//===- Stream.cpp - A queue of work on a GPU ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Hip/Stream.h"

#include "Support/Error.h"

using namespace qdq;
using namespace qdq::runtime;
using namespace llvm;
using hip::toPointer;

Expected<std::unique_ptr<HipStream>> HipStream::create(Device &device,
                                                       hip::Context gpu) {
  std::unique_ptr<HipStream> result(new HipStream(device, gpu));
  if (Error error = gpu.call(gpu.hip.hipStreamCreate, &result->stream))
    return error;
  for (hip::Event *event : {&result->start, &result->stop})
    if (Error error = gpu.call(gpu.hip.hipEventCreate, event))
      return error;
  if (gpu.hip.getVersion().getMajor() >= 6)
    result->graphs.emplace(gpu, result->stream);
  return result;
}

HipStream::~HipStream() {
  gpu.release(hip.hipStreamSynchronize, stream);
  graphs.reset();
  gpu.release(hip.hipEventDestroy, start);
  gpu.release(hip.hipEventDestroy, stop);
  gpu.release(hip.hipStreamDestroy, stream);
}

Error HipStream::launch(const KernelCall &call) {
  const Launch &launch = *call.launch;
  hip::PackedCall packed(call);
  if (Error error =
          gpu.call(hip.hipModuleLaunchKernel, packed.function, call.grid[0],
                   call.grid[1], call.grid[2], launch.block[0], launch.block[1],
                   launch.block[2], call.ldsBytes, stream,
                   /*parameters=*/nullptr, packed.extra.data()))
    return addContext("kernel '" + launch.kernel + "'", std::move(error));
  return Error::success();
}

Error HipStream::submit(const Batch &batch) {
  if (hip::GraphExec graph = graphs ? graphs->lookUp(batch) : nullptr)
    return gpu.call(hip.hipGraphLaunch, graph, stream);
  return Stream::submit(batch);
}

Error HipStream::startTimer() {
  return gpu.call(hip.hipEventRecord, start, stream);
}

Expected<double> HipStream::stopTimer() {
  if (Error error = gpu.call(hip.hipEventRecord, stop, stream))
    return error;
  if (Error error = wait())
    return error;
  float milliseconds = 0;
  if (Error error =
          gpu.call(hip.hipEventElapsedTime, &milliseconds, start, stop))
    return error;
  return milliseconds;
}

Error HipStream::copy(const CopyCall &call) {
  return gpu.call(hip.hipMemcpyDtoDAsync, toPointer(call.to),
                  toPointer(call.from), call.size, stream);
}

Error HipStream::upload(DeviceAddress to, ArrayRef<uint8_t> bytes) {
  return gpu.call(hip.hipMemcpyHtoDAsync, toPointer(to),
                  const_cast<uint8_t *>(bytes.data()), bytes.size(), stream);
}

Error HipStream::download(MutableArrayRef<uint8_t> bytes, DeviceAddress from) {
  return gpu.call(hip.hipMemcpyDtoHAsync, bytes.data(), toPointer(from),
                  bytes.size(), stream);
}

Error HipStream::clear(DeviceAddress start, uint64_t size) {
  return gpu.call(hip.hipMemsetAsync, toPointer(start), 0, size, stream);
}

Error HipStream::wait() { return gpu.call(hip.hipStreamSynchronize, stream); }
