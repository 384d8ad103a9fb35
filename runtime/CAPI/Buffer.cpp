//===- Buffer.cpp - Buffers in the C API ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "runtime/CAPI/Support.h"

using namespace llvm;
using namespace qdq;

static QDQError *createBuffer(const QDQDeviceHandle *device,
                              QDQElementType type, const int64_t *shape,
                              size_t rank, QDQBuffer **result,
                              function_ref<Expected<Buffer>(TensorSpec)> make) {
  return capi::create(result, [&]() -> Expected<std::unique_ptr<QDQBuffer>> {
    if (!device)
      return makeError("expected a device");
    if (unsigned(type) >= kNumElementTypes)
      return makeError("expected a QDQElementType, but got {0}", int(type));
    if (rank > kMaxRank || (rank != 0 && !shape))
      return makeError("expected a shape of at most {0} dimensions", kMaxRank);
    Expected<Buffer> buffer =
        make({ElementType(type), SmallVector<int64_t>(shape, shape + rank)});
    if (!buffer)
      return buffer.takeError();
    auto handle =
        std::make_unique<QDQBuffer>(QDQBuffer{std::move(*buffer), {""}});
    capi::setSpec(handle->info, handle->buffer.getSpec());
    return handle;
  });
}

QDQError *qdqBufferCreate(const QDQDeviceHandle *device, QDQElementType type,
                          const int64_t *shape, size_t rank,
                          QDQBuffer **buffer) {
  return createBuffer(device, type, shape, rank, buffer, [&](TensorSpec spec) {
    return Buffer::create(device->device, std::move(spec));
  });
}

QDQError *qdqBufferWrap(const QDQDeviceHandle *device, QDQElementType type,
                        const int64_t *shape, size_t rank, void *address,
                        size_t capacity, QDQBuffer **buffer) {
  return createBuffer(device, type, shape, rank, buffer, [&](TensorSpec spec) {
    return Buffer::wrap(device->device, std::move(spec),
                        reinterpret_cast<DeviceAddress>(address), capacity);
  });
}

void qdqBufferDestroy(QDQBuffer *buffer) { delete buffer; }

const QDQTensorInfo *qdqBufferGetInfo(const QDQBuffer *buffer) {
  return &buffer->info;
}

void *qdqBufferGetAddress(const QDQBuffer *buffer) {
  return reinterpret_cast<void *>(buffer->buffer.getAddress());
}

QDQError *qdqBufferWrite(QDQBuffer *buffer, const void *data, size_t byteSize) {
  return capi::guard([&] {
    if (!buffer)
      return makeError("expected a buffer");
    return buffer->buffer.write(
        {static_cast<const uint8_t *>(data), data ? byteSize : 0});
  });
}

QDQError *qdqBufferRead(const QDQBuffer *buffer, void *data, size_t byteSize) {
  return capi::guard([&] {
    if (!buffer)
      return makeError("expected a buffer");
    return buffer->buffer.read(
        {static_cast<uint8_t *>(data), data ? byteSize : 0});
  });
}
