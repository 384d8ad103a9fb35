//===- Buffers.cpp - Tensors on a device, and DLPack ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

using namespace qdq::python;

namespace {
/// What a DLPack capsule held. Its memory lasts as long as this does.
struct ForeignTensor {
  nb::ndarray<nb::ro> array;
};
} // namespace

/// DLPack's code and bits of a type, or its kind and number of a device.
using Pair = std::pair<int, int>;

static Buffer wrap(const Device &device, int type, const Shape &shape,
                   uintptr_t address, size_t capacity) {
  QDQBuffer *handle;
  check(qdqBufferWrap(device.handle.get(), QDQElementType(type), shape.data(),
                      shape.size(), reinterpret_cast<void *>(address), capacity,
                      &handle));
  return {{handle, {device.isGpu()}}};
}

static void readInto(const Buffer &buffer, nb::handle destination) {
  if (buffer.handle.get_deleter().isOnGpu)
    checkGpuIsUsable();
  Bytes bytes(destination, PyBUF_WRITABLE);
  RuntimeCall call;
  check(qdqBufferRead(buffer.handle.get(), bytes.data(), bytes.size()));
}

static nb::ndarray<nb::array_api> exportTensor(nb::handle owner,
                                               uintptr_t address,
                                               const std::vector<size_t> &shape,
                                               Pair type, Pair device) {
  return {reinterpret_cast<void *>(address),
          shape.size(),
          shape.data(),
          owner,
          /*strides=*/nullptr,
          {uint8_t(type.first), uint8_t(type.second), /*lanes=*/1},
          device.first,
          device.second};
}

void qdq::python::bindBuffers(nb::module_ &module) {
  nb::class_<Buffer>(module, "Buffer")
      .def_static("wrap", wrap)
      .def("read_into", readInto)
      .def_prop_ro("shape",
                   [](const Buffer &self) {
                     return getShape(*qdqBufferGetInfo(self.handle.get()));
                   })
      .def_prop_ro("size",
                   [](const Buffer &self) {
                     return qdqBufferGetInfo(self.handle.get())->byteSize;
                   })
      .def_prop_ro("address", [](const Buffer &self) {
        return uintptr_t(qdqBufferGetAddress(self.handle.get()));
      });

  using Self = const ForeignTensor &;
  nb::class_<ForeignTensor>(module, "ForeignTensor")
      .def(nb::init<nb::ndarray<nb::ro>>())
      .def_prop_ro("address",
                   [](Self self) { return uintptr_t(self.array.data()); })
      .def_prop_ro("shape",
                   [](Self self) {
                     const int64_t *sizes = self.array.shape_ptr();
                     return Shape(sizes, sizes + self.array.ndim());
                   })
      .def_prop_ro("strides",
                   [](Self self) {
                     const int64_t *strides = self.array.stride_ptr();
                     return Shape(strides, strides + self.array.ndim());
                   })
      .def_prop_ro("type", [](Self self) {
        nb::dlpack::dtype type = self.array.dtype();
        return nb::make_tuple(type.code, type.bits, type.lanes);
      });

  module.def("export_tensor", exportTensor, nb::rv_policy::reference);
}
