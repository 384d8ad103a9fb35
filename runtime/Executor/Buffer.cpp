//===- Buffer.cpp - A tensor in a device's memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Buffer.h"

#include "Support/Error.h"
#include "runtime/Executor/Storage.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace qdq;
using namespace llvm;

Buffer::Buffer(std::shared_ptr<Device> device)
    : storage(std::make_unique<runtime::Storage>(std::move(device))) {}
Buffer::Buffer(Buffer &&other) noexcept = default;
Buffer &Buffer::operator=(Buffer &&other) noexcept = default;
Buffer::~Buffer() = default;

Device &Buffer::getDevice() const { return storage->getDevice(); }
DeviceAddress Buffer::getAddress() const { return storage->getAddress(); }

static std::string describeBuffer() { return "a buffer"; }

Expected<Buffer> Buffer::create(std::shared_ptr<Device> device,
                                TensorSpec spec) {
  if (Error error = spec.verify())
    return error;
  Buffer buffer(device);
  uint64_t size = spec.getByteSize();
  buffer.spec = std::move(spec);
  if (Error error = buffer.storage->reserve(size, describeBuffer))
    return error;
  if (size != 0)
    if (Error error = device->clear(buffer.getAddress(), size))
      return error;
  return buffer;
}

Expected<Buffer> Buffer::create(std::shared_ptr<Device> device,
                                const Tensor &contents) {
  Buffer buffer(std::move(device));
  buffer.spec = contents.getSpec();
  if (Error error =
          buffer.storage->reserve(contents.getBytes().size(), describeBuffer))
    return error;
  if (Error error = buffer.write(contents.getBytes()))
    return error;
  return buffer;
}

Expected<Buffer> Buffer::wrap(std::shared_ptr<Device> device, TensorSpec spec,
                              DeviceAddress address, uint64_t capacity) {
  if (Error error = spec.verify())
    return error;
  // A GPU's kernels may touch a tensor's padding.
  uint64_t alignment =
      device->getKind() == DeviceKind::Cpu ? 1 : kBufferAlignment;
  if (address == 0 || address % alignment != 0)
    return makeError("expected an address that is not null and is a multiple "
                     "of {0}, but got {1:x}",
                     alignment, address);
  if (uint64_t size = alignTo(spec.getByteSize(), alignment); size > capacity)
    return makeError("a buffer of {0} needs {1} bytes, but was given {2}", spec,
                     size, capacity);
  Buffer buffer(std::move(device));
  buffer.spec = std::move(spec);
  buffer.storage->borrow(address, alignDown(capacity, alignment));
  return buffer;
}

static Error checkSize(const TensorSpec &spec, size_t size) {
  if (size == spec.getByteSize())
    return Error::success();
  return makeError("expected {0} bytes for a buffer of {1}, but got {2}",
                   spec.getByteSize(), spec, size);
}

/// Takes a row-major matrix of `rows` x `columns` equal blocks to its
/// transpose.
static void transposeBlocks(ArrayRef<uint8_t> from, MutableArrayRef<uint8_t> to,
                            size_t rows, size_t columns) {
  size_t block = from.size() / rows / columns;
  for (size_t row = 0; row < rows; ++row)
    for (size_t column = 0; column < columns; ++column)
      copy(from.slice((row * columns + column) * block, block),
           &to[(column * rows + row) * block]);
}

/// The product of the dimensions before `axis`.
static size_t countBefore(const TensorSpec &spec, unsigned axis) {
  return product_of(ArrayRef(spec.shape).take_front(axis));
}

Error Buffer::write(ArrayRef<uint8_t> bytes) {
  if (Error error = checkSize(spec, bytes.size()); error || bytes.empty())
    return error;
  if (outerAxis == 0)
    return getDevice().upload(getAddress(), bytes);
  std::vector<uint8_t> stored(bytes.size());
  transposeBlocks(bytes, stored, countBefore(spec, outerAxis),
                  spec.shape[outerAxis]);
  return getDevice().upload(getAddress(), stored);
}

Error Buffer::read(MutableArrayRef<uint8_t> bytes) const {
  if (Error error = checkSize(spec, bytes.size()); error || bytes.empty())
    return error;
  if (outerAxis == 0)
    return getDevice().download(bytes, getAddress());
  std::vector<uint8_t> stored(bytes.size());
  if (Error error = getDevice().download(stored, getAddress()))
    return error;
  transposeBlocks(stored, bytes, spec.shape[outerAxis],
                  countBefore(spec, outerAxis));
  return Error::success();
}

Expected<Tensor> Buffer::read() const {
  std::vector<uint8_t> bytes(spec.getByteSize());
  if (Error error = read(bytes))
    return error;
  return Tensor(spec, std::move(bytes));
}
