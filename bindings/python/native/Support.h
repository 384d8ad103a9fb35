//===- Support.h - What the extension's sources share ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// `qdq._native` is a thin layer over the C API. It moves bytes and shapes, and
// leaves names, NumPy's types and every default to the package's Python.

#ifndef QDQ_BINDINGS_PYTHON_NATIVE_SUPPORT_H
#define QDQ_BINDINGS_PYTHON_NATIVE_SUPPORT_H

#include "QDQ-c/Compiler.h"

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

namespace qdq::python {

namespace nb = nanobind;

/// These two reach Python under the same names.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};
struct InputError : Error {
  using Error::Error;
};

template <typename Exception = Error>
void check(QDQError *error) {
  if (!error)
    return;
  Exception exception(qdqErrorGetMessage(error));
  qdqErrorDestroy(error);
  throw exception;
}

/// Lets other Python threads run during a call into the runtime. One of them
/// that forks waits for the call to end, so its child finds no lock taken and
/// no state half written. Do not take the GIL inside.
class RuntimeCall {
public:
  RuntimeCall();
  RuntimeCall(const RuntimeCall &) = delete;
  ~RuntimeCall();

private:
  PyThreadState *thread;
};

/// HIP does not survive `fork`. A child must not call it, even to free memory.
void noteGpuInUse();
bool isGpuLost();
void checkGpuIsUsable();

template <auto Destroy>
struct Deleter {
  bool isOnGpu = false;

  template <typename T>
  void operator()(T *object) const {
    if (!isOnGpu || !isGpuLost())
      Destroy(object);
  }
};

template <typename T, auto Destroy>
using Owner = std::unique_ptr<T, Deleter<Destroy>>;

struct Device {
  Owner<QDQDeviceHandle, qdqDeviceDestroy> handle;

  bool isGpu() const { return handle.get_deleter().isOnGpu; }
};

struct Bundle {
  Owner<QDQBundle, qdqBundleDestroy> handle;
};

struct Buffer {
  Owner<QDQBuffer, qdqBufferDestroy> handle;
};

/// The bytes of a contiguous Python object, which stay put while this lives.
class Bytes {
public:
  explicit Bytes(nb::handle object, int flags = PyBUF_SIMPLE);
  Bytes(Bytes &&other) noexcept : view(other.view) { other.view.obj = nullptr; }
  ~Bytes() { PyBuffer_Release(&view); }

  void *data() const { return view.buf; }
  size_t size() const { return view.len; }

private:
  Py_buffer view;
};

using Shape = std::vector<int64_t>;

inline Shape getShape(const QDQTensorInfo &info) {
  return {info.shape, info.shape + info.rank};
}

void bindBuffers(nb::module_ &module);
void bindBundles(nb::module_ &module);
void bindDevices(nb::module_ &module);
void bindModels(nb::module_ &module);

} // namespace qdq::python

#endif // QDQ_BINDINGS_PYTHON_NATIVE_SUPPORT_H
