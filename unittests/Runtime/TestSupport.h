//===- TestSupport.h - Helpers for the runtime's tests --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_UNITTESTS_RUNTIME_TESTSUPPORT_H
#define QDQ_UNITTESTS_RUNTIME_TESTSUPPORT_H

#include "QDQ/Support/Tensor.h"

#include "llvm/Support/raw_ostream.h"
#include "gtest/gtest.h"

namespace qdq {

/// Whether `error` is a failure whose message contains `text`.
inline testing::AssertionResult failsWith(llvm::Error error,
                                          llvm::StringRef text) {
  std::string message = error ? toString(std::move(error)) : "success";
  if (llvm::StringRef(message).contains(text))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got: " << message;
}

inline std::string toText(const Tensor &tensor,
                          int64_t maxElements = INT64_MAX) {
  std::string text;
  llvm::raw_string_ostream os(text);
  tensor.print(os, maxElements);
  return text;
}

} // namespace qdq

#endif // QDQ_UNITTESTS_RUNTIME_TESTSUPPORT_H
