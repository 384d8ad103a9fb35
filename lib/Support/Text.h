//===- Text.h - Text that comes from outside ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_TEXT_H
#define QDQ_SUPPORT_TEXT_H

#include "llvm/Support/Error.h"

#include <string>

namespace qdq {

/// Replaces the bytes that are not UTF-8, which JSON cannot hold.
std::string toUTF8(llvm::StringRef text);

/// A JSON or MLIR file as its parser needs it: UTF-8 with no byte-order mark,
/// where Windows tools write marks and UTF-16. Refuses brackets that nest so
/// deeply that the parser, which recurses, would overflow the stack.
llvm::Expected<std::string> decodeSource(llvm::StringRef bytes);

} // namespace qdq

#endif // QDQ_SUPPORT_TEXT_H
