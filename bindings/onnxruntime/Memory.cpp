//===- Memory.cpp - A GPU's memory, as ONNX Runtime manages it ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Memory.h"

#include "llvm/Support/MathExtras.h"

namespace qdq::provider {

Owned<QDQBuffer> wrapTensor(const QDQDeviceHandle &device, QDQElementType type,
                            llvm::ArrayRef<int64_t> shape, const void *address,
                            size_t byteSize) {
  return create<QDQBuffer>(qdqBufferWrap, &device, type, shape.data(),
                           shape.size(), const_cast<void *>(address),
                           llvm::alignTo(byteSize, kAlignment));
}

static Owned<QDQBuffer> wrapBytes(const QDQDeviceHandle &device,
                                  const void *address, size_t byteSize) {
  return wrapTensor(device, QDQTypeU8, int64_t(byteSize), address, byteSize);
}

void upload(const QDQDeviceHandle &device, void *address, const void *data,
            size_t byteSize) {
  check(qdqBufferWrite(wrapBytes(device, address, byteSize).get(), data,
                       byteSize));
}

static void download(const QDQDeviceHandle &device, void *data,
                     const void *address, size_t byteSize) {
  check(qdqBufferRead(wrapBytes(device, address, byteSize).get(), data,
                      byteSize));
}

//===----------------------------------------------------------------------===//
// Allocator
//===----------------------------------------------------------------------===//

Allocator::Allocator(SharedDevice device, const OrtMemoryInfo &info)
    : OrtAllocator{kApiVersion}, device(std::move(device)), info(info) {
  Alloc = Reserve = [](OrtAllocator *self, size_t size) {
    // ONNX Runtime reports a null address as a failure to allocate.
    void *address = nullptr;
    Ort::Status ignored(guard(
        [&] { address = static_cast<Allocator *>(self)->allocate(size); }));
    return address;
  };
  Free = [](OrtAllocator *self, void *address) {
    static_cast<Allocator *>(self)->release(address);
  };
  Info = [](const OrtAllocator *self) {
    return &static_cast<const Allocator *>(self)->info;
  };
}

void *Allocator::allocate(size_t wanted) {
  // Sizes step by an eighth or less, so a cache that grows with each token
  // mostly finds its last block large enough.
  size_t step = std::max(kAlignment, llvm::bit_floor(wanted) / 8);
  size_t size = llvm::alignTo(std::max<size_t>(wanted, 1), step);

  std::lock_guard lock(mutex);
  Owned<QDQBuffer> block;
  auto fit = spare.lower_bound(size);
  if (fit != spare.end() && fit->first / 2 <= size) {
    block = std::move(spare.extract(fit).mapped());
  } else {
    // Tensors have probably outgrown the blocks that are a little smaller.
    spare.erase(spare.upper_bound(size / 2), fit);
    int64_t shape = size;
    QDQBuffer *buffer = nullptr;
    auto tryCreate = [&] {
      return qdqBufferCreate(device.get(), QDQTypeU8, &shape, 1, &buffer);
    };
    if (!takeMessage(tryCreate()).empty()) {
      spare.clear();
      check(tryCreate());
    }
    block.reset(buffer);
  }
  void *address = qdqBufferGetAddress(block.get());
  used[address] = std::move(block);
  return address;
}

void Allocator::release(void *address) {
  std::lock_guard lock(mutex);
  if (auto entry = used.extract(address)) {
    size_t size = qdqBufferGetInfo(entry.mapped().get())->byteSize;
    spare.emplace(size, std::move(entry.mapped()));
  }
}

//===----------------------------------------------------------------------===//
// DataTransfer
//===----------------------------------------------------------------------===//

DataTransfer::DataTransfer(SharedDevice device, const OrtMemoryInfo &info)
    : OrtDataTransferImpl{kApiVersion}, device(std::move(device)),
      ours(Ort::GetEpApi().MemoryInfo_GetMemoryDevice(&info)) {
  Release = [](OrtDataTransferImpl *self) noexcept {
    delete static_cast<DataTransfer *>(self);
  };
  CanCopy = [](const OrtDataTransferImpl *self, const OrtMemoryDevice *from,
               const OrtMemoryDevice *to) noexcept {
    return static_cast<const DataTransfer *>(self)->canCopy(from, to);
  };
  CopyTensors = [](OrtDataTransferImpl *self, const OrtValue **from,
                   OrtValue **to, OrtSyncStream **, size_t count) noexcept {
    return guard([&] {
      for (size_t index = 0; index < count; ++index)
        static_cast<DataTransfer *>(self)->copy(from[index], to[index]);
    });
  };
}

/// A tensor from Python states no alignment, so equality would be too strict.
bool DataTransfer::isOurs(const OrtMemoryDevice *memory) const {
  const OrtEpApi &api = Ort::GetEpApi();
  return api.MemoryDevice_GetDeviceType(memory) ==
             OrtMemoryInfoDeviceType_GPU &&
         api.MemoryDevice_GetVendorId(memory) == kVendorId &&
         api.MemoryDevice_GetMemoryType(memory) ==
             OrtDeviceMemoryType_DEFAULT &&
         api.MemoryDevice_GetDeviceId(memory) ==
             api.MemoryDevice_GetDeviceId(ours);
}

bool DataTransfer::canCopy(const OrtMemoryDevice *from,
                           const OrtMemoryDevice *to) const {
  auto isHost = [](const OrtMemoryDevice *memory) {
    return Ort::GetEpApi().MemoryDevice_GetDeviceType(memory) ==
           OrtMemoryInfoDeviceType_CPU;
  };
  return isOurs(from) ? isOurs(to) || isHost(to) : isHost(from) && isOurs(to);
}

void DataTransfer::copy(const OrtValue *from, OrtValue *to) const {
  size_t size = Ort::ConstValue(from).GetTensorSizeInBytes();
  const void *source = Ort::ConstValue(from).GetTensorRawData();
  void *destination = Ort::UnownedValue(to).GetTensorMutableRawData();
  if (size == 0)
    return;
  if (!isOurs(Ort::GetEpApi().Value_GetMemoryDevice(from)))
    return upload(*device, destination, source, size);
  if (!isOurs(Ort::GetEpApi().Value_GetMemoryDevice(to)))
    return download(*device, destination, source, size);
  std::vector<uint8_t> staged(size);
  download(*device, staged.data(), source, size);
  upload(*device, destination, staged.data(), size);
}

} // namespace qdq::provider
