//===- Text.cpp - Text that comes from outside ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Text.h"

#include "Support/Error.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/JSON.h"

using namespace qdq;
using namespace llvm;

std::string qdq::toUTF8(StringRef text) {
  return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
}

static Expected<std::string> removeByteOrderMark(StringRef text) {
  ArrayRef<char> bytes(text.data(), text.size());
  if (!hasUTF16ByteOrderMark(bytes)) {
    text.consume_front("\xEF\xBB\xBF");
    return text.str();
  }
  std::string converted;
  if (bytes.size() % 2 != 0 || !convertUTF16ToUTF8String(bytes, converted))
    return makeError("the text starts as UTF-16, but is not valid UTF-16");
  return converted;
}

static Error checkNesting(StringRef text) {
  constexpr unsigned kMaxNesting = 256;
  unsigned depth = 0;
  for (size_t position = 0; position < text.size(); ++position) {
    StringRef rest = text.drop_front(position);
    if (rest.front() == '"') {
      while (++position < text.size() && text[position] != '"')
        position += text[position] == '\\';
    } else if (rest.starts_with("//")) {
      position += std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("->") || rest.starts_with("<=") ||
               rest.starts_with(">=")) {
      ++position;
    } else if (StringRef(")]}>").contains(rest.front())) {
      depth -= depth != 0;
    } else if (StringRef("([{<").contains(rest.front()) &&
               ++depth > kMaxNesting) {
      return makeError("nested more than {0} levels deep", kMaxNesting);
    }
  }
  return Error::success();
}

Expected<std::string> qdq::decodeSource(StringRef bytes) {
  Expected<std::string> text = removeByteOrderMark(bytes);
  if (text)
    if (Error error = checkNesting(*text))
      return error;
  return text;
}
