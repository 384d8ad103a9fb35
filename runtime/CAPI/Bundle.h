//===- Bundle.h - A bundle as C sees it -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_CAPI_BUNDLE_H
#define QDQ_RUNTIME_CAPI_BUNDLE_H

#include "QDQ-c/Compiler.h"
#include "runtime/Jobs/Compiled.h"

#include <mutex>

struct QDQBundle {
  explicit QDQBundle(qdq::Compiled result);

  /// Packing hashes the weights, so it waits until somebody asks.
  const qdq::Packed &getPacked() const;

  qdq::Compiled compiled;
  std::vector<std::string> warnings;

private:
  mutable std::once_flag isPacked;
  mutable std::optional<qdq::Packed> packed;
};

#endif // QDQ_RUNTIME_CAPI_BUNDLE_H
