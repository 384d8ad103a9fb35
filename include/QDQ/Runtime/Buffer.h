//===- Buffer.h - A tensor in a device's memory ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_BUFFER_H
#define QDQ_RUNTIME_BUFFER_H

#include "QDQ/Runtime/Device.h"

namespace qdq {

namespace runtime {
class Ports;
class Storage;
} // namespace runtime

/// A tensor that stays on a device between runs. Any number of runs may read a
/// buffer at once. One that has it as an output needs it alone, gives it that
/// output's type and shape, and moves it to more memory if it must.
class Buffer {
public:
  /// An empty f32 vector, to be a run's output.
  explicit Buffer(std::shared_ptr<Device> device);
  Buffer(Buffer &&other) noexcept;
  Buffer &operator=(Buffer &&other) noexcept;
  ~Buffer();

  /// A tensor whose bits are all zero.
  static llvm::Expected<Buffer> create(std::shared_ptr<Device> device,
                                       TensorSpec spec);
  static llvm::Expected<Buffer> create(std::shared_ptr<Device> device,
                                       const Tensor &contents);
  /// A tensor in `capacity` bytes of the device's memory that the caller owns,
  /// and that never move. Except on the CPU, `address` must be a multiple of
  /// `kBufferAlignment`, and only whole multiples of it count as capacity.
  static llvm::Expected<Buffer> wrap(std::shared_ptr<Device> device,
                                     TensorSpec spec, DeviceAddress address,
                                     uint64_t capacity);

  Device &getDevice() const;
  const TensorSpec &getSpec() const { return spec; }
  /// A state that a session holds need not be row-major there; `read` it.
  DeviceAddress getAddress() const;

  /// `bytes` must have the tensor's size.
  llvm::Error write(llvm::ArrayRef<uint8_t> bytes);
  llvm::Error read(llvm::MutableArrayRef<uint8_t> bytes) const;
  llvm::Expected<Tensor> read() const;

private:
  friend class runtime::Ports;

  TensorSpec spec = {ElementType::F32, {0}};
  std::unique_ptr<runtime::Storage> storage;
  /// See `StatePair`.
  unsigned outerAxis = 0;
};

} // namespace qdq

#endif // QDQ_RUNTIME_BUFFER_H
