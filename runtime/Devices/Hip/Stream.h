//===- Stream.h - A queue of work on a GPU --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_DEVICES_HIP_STREAM_H
#define QDQ_RUNTIME_DEVICES_HIP_STREAM_H

#include "runtime/Devices/Hip/Graph.h"

namespace qdq::runtime {

/// Nothing goes to HIP's default stream, which waits for all others: sessions
/// would take turns. Work that the host program queued there is waited for.
class HipStream final : public Stream {
public:
  static llvm::Expected<std::unique_ptr<HipStream>> create(Device &device,
                                                           hip::Context gpu);
  ~HipStream() override;

  llvm::Error launch(const KernelCall &call) override;
  llvm::Error submit(const Batch &batch) override;
  llvm::Error startTimer() override;
  llvm::Expected<double> stopTimer() override;

  // Threads may share a stream for these.
  llvm::Error copy(const CopyCall &call) override;
  llvm::Error upload(DeviceAddress to, llvm::ArrayRef<uint8_t> bytes) override;
  llvm::Error download(llvm::MutableArrayRef<uint8_t> bytes,
                       DeviceAddress from) override;
  llvm::Error clear(DeviceAddress start, uint64_t size);
  llvm::Error wait() override;

private:
  HipStream(Device &device, hip::Context gpu)
      : Stream(device), gpu(gpu), hip(gpu.hip) {}

  hip::Context gpu;
  const hip::Library &hip;
  hip::Stream stream = nullptr;
  hip::Event start = nullptr, stop = nullptr;
  /// Absent before HIP 6.
  std::optional<hip::GraphCache> graphs;
};

} // namespace qdq::runtime

#endif // QDQ_RUNTIME_DEVICES_HIP_STREAM_H
