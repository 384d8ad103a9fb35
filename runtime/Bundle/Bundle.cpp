//===- Bundle.cpp - A compiled model --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cstring>

using namespace qdq;
using namespace llvm;

Blob::Blob(std::vector<uint8_t> bytes) {
  auto held = std::make_shared<std::vector<uint8_t>>(std::move(bytes));
  this->bytes = *held;
  owner = std::move(held);
}

Blob::Blob(std::unique_ptr<MemoryBuffer> buffer)
    : bytes(arrayRefFromStringRef(buffer->getBuffer())) {
  owner = std::move(buffer);
}

std::vector<uint8_t>
Launch::packArguments(function_ref<uint64_t(unsigned)> getAddress) const {
  std::vector<uint8_t> packed;
  auto append = [&](uint64_t bits, unsigned size) {
    size_t offset = alignTo(packed.size(), size);
    packed.resize(offset + size);
    std::memcpy(&packed[offset], &bits, size);
  };
  for (const Argument &argument : arguments) {
    if (const auto *scalar = std::get_if<ScalarArgument>(&argument))
      append(scalar->bits, getBitWidth(scalar->type) / 8);
    else
      append(getAddress(std::get<BufferArgument>(argument).index), 8);
  }
  return packed;
}

uint64_t Bundle::getScratchSize() const {
  uint64_t size = 0;
  for (const Buffer &buffer : buffers)
    if (buffer.kind == Buffer::Kind::Scratch)
      size = std::max(size, buffer.offset + buffer.size);
  return size;
}

static Error verifyBuffer(const Bundle &bundle, const Buffer &buffer) {
  StringRef region = "the largest scratch arena";
  uint64_t limit = kMaxTensorBytes;
  if (buffer.kind == Buffer::Kind::Weight) {
    region = "weights.bin";
    limit = bundle.weights.size();
  } else if (buffer.kind != Buffer::Kind::Scratch) {
    bool isInput = buffer.kind == Buffer::Kind::Input;
    ArrayRef<Port> ports = isInput ? bundle.inputs : bundle.outputs;
    if (buffer.index >= ports.size())
      return makeError("expected an index below {0}, but got {1}", ports.size(),
                       buffer.index);
    region = isInput ? "its padded input" : "its padded output";
    limit = alignTo(ports[buffer.index].spec.getByteSize(), kBufferAlignment);
  }
  if (SaturatingAdd(buffer.offset, buffer.size) > limit)
    return makeError("{0} bytes at offset {1} do not fit in the {2} bytes of "
                     "{3}",
                     buffer.size, buffer.offset, limit, region);
  return Error::success();
}

/// The limits are those of hipModuleLaunchKernel.
static Error verifyLaunch(const Bundle &bundle, const Launch &launch) {
  constexpr uint64_t kMaxGrid[] = {INT32_MAX, UINT16_MAX, UINT16_MAX};
  constexpr uint64_t kMaxThreads = 1024;

  if (launch.kernel.empty() || StringRef(launch.kernel).contains('\0'))
    return makeError("expected a kernel name");
  uint64_t threads = 1;
  for (uint32_t size : launch.block)
    threads = SaturatingMultiply<uint64_t>(threads, size);
  if (threads == 0 || threads > kMaxThreads)
    return makeError("expected a block of 1 to {0} threads, but got {1}",
                     kMaxThreads, threads);
  for (unsigned axis = 0; axis < 3; ++axis) {
    uint64_t limit =
        std::min<uint64_t>(kMaxGrid[axis], UINT32_MAX / launch.block[axis]);
    if (launch.grid[axis] == 0 || launch.grid[axis] > limit)
      return makeError("expected 1 to {0} workgroups along {1}, but got {2}",
                       limit, "xyz"[axis], launch.grid[axis]);
  }

  for (const Argument &argument : launch.arguments) {
    const auto *buffer = std::get_if<BufferArgument>(&argument);
    if (buffer && buffer->index >= bundle.buffers.size())
      return makeError("expected a buffer index below {0}, but got {1}",
                       bundle.buffers.size(), buffer->index);
    const auto *scalar = std::get_if<ScalarArgument>(&argument);
    if (scalar && isPacked(scalar->type))
      return makeError("expected a scalar of whole bytes, but got {0}",
                       getName(scalar->type));
  }
  return Error::success();
}

Error Bundle::verify() const {
  for (const Port &port : concat<const Port>(inputs, outputs))
    if (Error error = port.spec.verify())
      return addContext("tensor '" + port.name + "'", std::move(error));
  for (auto [index, buffer] : enumerate(buffers))
    if (Error error = verifyBuffer(*this, buffer))
      return addContext("buffers[" + Twine(index) + "]", std::move(error));
  for (auto [index, launch] : enumerate(launches))
    if (Error error = verifyLaunch(*this, launch))
      return addContext("launches[" + Twine(index) + "]", std::move(error));
  return Error::success();
}
