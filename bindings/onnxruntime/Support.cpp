//===- Support.cpp - What the provider's files share ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "bindings/onnxruntime/Support.h"

namespace qdq::provider {

OrtStatus *guard(llvm::function_ref<void()> body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Ort::Exception &error) {
    return Ort::GetApi().CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception &error) {
    return Ort::GetApi().CreateStatus(ORT_FAIL, error.what());
  }
}

std::string takeMessage(QDQError *error) {
  std::string message = error ? qdqErrorGetMessage(error) : "";
  qdqErrorDestroy(error);
  return message;
}

void check(QDQError *error) {
  if (error)
    fail(ORT_FAIL, "{0}", takeMessage(error));
}

void check(const Ort::Status &status) { Ort::ThrowOnError(status); }

void log(const Ort::Logger &logger, OrtLoggingLevel level,
         const std::string &message) {
  logger.LogMessage(level, "QDQ", 0, kProviderName, message.c_str());
}

} // namespace qdq::provider
