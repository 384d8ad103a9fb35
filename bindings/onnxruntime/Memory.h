//===- Memory.h - A GPU's memory, as ONNX Runtime manages it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_MEMORY_H
#define QDQ_BINDINGS_ONNXRUNTIME_MEMORY_H

#include "bindings/onnxruntime/Support.h"

#include "llvm/ADT/ArrayRef.h"

#include <map>
#include <mutex>

namespace qdq::provider {

/// What `qdqBufferWrap` needs of an address and a capacity.
constexpr size_t kAlignment = 256;

/// A buffer for `byteSize` bytes at `address`, which ONNX Runtime has padded.
Owned<QDQBuffer> wrapTensor(const QDQDeviceHandle &device, QDQElementType type,
                            llvm::ArrayRef<int64_t> shape, const void *address,
                            size_t byteSize);

void upload(const QDQDeviceHandle &device, void *address, const void *data,
            size_t byteSize);

/// ONNX Runtime allocates for every tensor of every run, and freeing a GPU's
/// memory waits for the GPU. So this keeps the blocks that it is given back.
class Allocator : public OrtAllocator {
public:
  Allocator(SharedDevice device, const OrtMemoryInfo &info);

private:
  void *allocate(size_t size);
  void release(void *address);

  SharedDevice device;
  const OrtMemoryInfo &info;
  std::mutex mutex;
  std::map<void *, Owned<QDQBuffer>> used;
  /// By size.
  std::multimap<size_t, Owned<QDQBuffer>> spare;
};

/// Copies tensors to, from and within the device. ONNX Runtime deletes it.
class DataTransfer : public OrtDataTransferImpl {
public:
  DataTransfer(SharedDevice device, const OrtMemoryInfo &info);

private:
  bool isOurs(const OrtMemoryDevice *memory) const;
  bool canCopy(const OrtMemoryDevice *from, const OrtMemoryDevice *to) const;
  void copy(const OrtValue *from, OrtValue *to) const;

  SharedDevice device;
  const OrtMemoryDevice *ours;
};

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_MEMORY_H
