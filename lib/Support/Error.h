//===- Error.h - Formatted errors -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_ERROR_H
#define QDQ_SUPPORT_ERROR_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace qdq {

/// An error whose message is `llvm::formatv(format, arguments...)`.
template <typename... Ts>
llvm::Error makeError(const char *format, Ts &&...arguments) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Ts>(arguments)...).str());
}

/// Puts "`place`: " before the message of `error`; success stays success.
inline llvm::Error addContext(const llvm::Twine &place, llvm::Error error) {
  if (!error)
    return error;
  return llvm::createStringError(place + ": " + toString(std::move(error)));
}

} // namespace qdq

#endif // QDQ_SUPPORT_ERROR_H
