//===- Support.h - What the C API's functions share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_CAPI_SUPPORT_H
#define QDQ_RUNTIME_CAPI_SUPPORT_H

#include "QDQ-c/Runtime.h"
#include "QDQ/Runtime/Session.h"

struct QDQDeviceHandle {
  std::shared_ptr<qdq::Device> device;
  std::string note;
  /// HIP's number for it.
  int gpu = -1;
};

struct QDQBuffer {
  qdq::Buffer buffer;
  QDQTensorInfo info;
};

namespace qdq::capi {

/// A model's inputs and outputs as C sees them. Its sessions share them.
struct Signature {
  explicit Signature(const BundlePlan &plan);

  std::vector<QDQTensorInfo> inputs, outputs;
  std::vector<std::vector<const char *>> dimensionNames;
};

/// Runs `body`. No exception may cross into C, and a large tensor can raise
/// one.
QDQError *guard(llvm::function_ref<llvm::Error()> body);

/// Stores what `make` gives in `*result`, or else null.
template <typename T, typename Make>
QDQError *create(T **result, Make make) {
  return guard([&]() -> llvm::Error {
    if (!result)
      return llvm::createStringError("expected a place for the result");
    *result = nullptr;
    llvm::Expected<std::unique_ptr<T>> object = make();
    if (!object)
      return object.takeError();
    *result = object->release();
    return llvm::Error::success();
  });
}

/// Points `info` at `spec`, and leaves its names as they are.
void setSpec(QDQTensorInfo &info, const TensorSpec &spec);

llvm::Expected<QDQDeviceHandle> openDevice(QDQDevice kind,
                                           llvm::StringRef target, int gpu,
                                           unsigned threads,
                                           uint64_t instructionLimit = 0);

/// The path of a file in the folder that this library was loaded from, whatever
/// the current one is.
llvm::Expected<std::string> findBesideLibrary(llvm::StringRef name);
/// A `function` of the library `name` there. That is never closed: LLVM, which
/// it loads, registers exit handlers.
llvm::Expected<void *> loadFunction(llvm::StringRef name, const char *function);

llvm::Expected<std::unique_ptr<QDQModel>>
loadModel(const QDQDeviceHandle &device, const Bundle &bundle);

llvm::Expected<std::unique_ptr<QDQSession>>
createSession(const QDQModel &model);

} // namespace qdq::capi

struct QDQSession {
  std::unique_ptr<qdq::Session> session;
  std::shared_ptr<const qdq::capi::Signature> signature;

  /// Guards the rest, which is kept here so that a run allocates nothing.
  std::atomic<bool> isBusy = false;
  std::vector<qdq::InputBinding> inputs;
  std::vector<qdq::OutputBinding> outputs;
  std::vector<QDQTensorInfo> outputInfos;
  std::string profile;
};

struct QDQModel {
  QDQDeviceHandle device;
  std::shared_ptr<const qdq::Model> model;
  std::shared_ptr<const qdq::capi::Signature> signature;

  /// For `qdqModelRun`, which makes it if need be.
  std::unique_ptr<QDQSession> ownSession;
  std::atomic<bool> isBusy = false;
};

#endif // QDQ_RUNTIME_CAPI_SUPPORT_H
