//===- Options.h - A session's settings for the provider ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_BINDINGS_ONNXRUNTIME_OPTIONS_H
#define QDQ_BINDINGS_ONNXRUNTIME_OPTIONS_H

#include "bindings/onnxruntime/Support.h"

#include <map>
#include <optional>

namespace qdq::provider {

/// How a session saves its compiled parts as an EPContext model.
struct ContextOptions {
  bool isEnabled = false;
  bool isEmbedded = false;
  /// Of the EPContext model. Empty if it goes beside the original.
  std::string modelPath;
  std::string nodeNamePrefix;
};

/// docs/Provider.md describes these.
struct Options {
  /// Throws if an option is unknown or has a bad value.
  static Options read(const OrtSessionOptions &session);

  QDQDevice device = QDQDeviceAuto;
  std::string target;
  unsigned threads = 0;

  /// The least and the greatest size of symbolic dimensions.
  std::map<std::string, std::pair<int64_t, int64_t>> bounds;
  /// The others, which `qdqJobSetOption` takes as they are.
  std::map<std::string, std::string> compilerOptions;

  ContextOptions context;
};

} // namespace qdq::provider

#endif // QDQ_BINDINGS_ONNXRUNTIME_OPTIONS_H
