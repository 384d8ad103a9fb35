//===- Support.h - What the provider's files share ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_SUPPORT_H
#define QDQ_BINDINGS_ONNXRUNTIME_SUPPORT_H

#include "QDQ-c/Compiler.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/FormatVariadic.h"

// The provider links nothing of ONNX Runtime's, which hands it the API.
#define ORT_API_MANUAL_INIT
#include "onnxruntime_cxx_api.h"

#include <memory>

// ONNX Runtime's C++ API reports errors as exceptions, so the provider does
// too. None leaves a callback: each goes through `guard`.
namespace qdq::provider {

constexpr const char *kProviderName = "QDQExecutionProvider";
/// That of ONNX Runtime 1.24, the first to tell a scalar from an unknown rank.
constexpr uint32_t kApiVersion = 24;
/// AMD's, on the PCI bus.
constexpr uint32_t kVendorId = 0x1002;

template <typename... Ts>
[[noreturn]] void fail(OrtErrorCode code, const char *format,
                       Ts &&...arguments) {
  throw Ort::Exception(
      llvm::formatv(format, std::forward<Ts>(arguments)...).str(), code);
}

/// Turns what `body` throws into a status.
OrtStatus *guard(llvm::function_ref<void()> body) noexcept;

/// Destroys `error`, and gives its message. That of success is empty.
std::string takeMessage(QDQError *error);
/// Throws `error`, unless it is null.
void check(QDQError *error);
void check(const Ort::Status &status);

void log(const Ort::Logger &logger, OrtLoggingLevel level,
         const std::string &message);

struct Destroy {
  void operator()(QDQBuffer *buffer) const { qdqBufferDestroy(buffer); }
  void operator()(QDQBundle *bundle) const { qdqBundleDestroy(bundle); }
  void operator()(QDQDeviceHandle *device) const { qdqDeviceDestroy(device); }
  void operator()(QDQJob *job) const { qdqJobDestroy(job); }
  void operator()(QDQModel *model) const { qdqModelDestroy(model); }
  void operator()(QDQSession *session) const { qdqSessionDestroy(session); }
  void operator()(QDQSurvey *survey) const { qdqSurveyDestroy(survey); }
};
template <typename T>
using Owned = std::unique_ptr<T, Destroy>;
using SharedDevice = std::shared_ptr<QDQDeviceHandle>;

/// Calls a function of QDQ's whose last parameter receives a new object.
template <typename T, typename Function, typename... Ts>
Owned<T> create(Function function, Ts... arguments) {
  T *object = nullptr;
  check(function(arguments..., &object));
  return Owned<T>(object);
}

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_SUPPORT_H
