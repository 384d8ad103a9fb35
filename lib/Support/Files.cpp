//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Files.h"

#include "Support/Error.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/raw_ostream.h"

using namespace qdq;
using namespace llvm;

Expected<std::unique_ptr<MemoryBuffer>> qdq::readFile(const Twine &path) {
  // A device such as /dev/zero would be read until memory ran out.
  if (sys::fs::get_file_type(path) == sys::fs::file_type::character_file)
    return makeError("cannot read '{0}': it is a device", path.str());
  auto buffer = MemoryBuffer::getFile(path, /*IsText=*/false,
                                      /*RequiresNullTerminator=*/false);
  if (!buffer)
    return makeError("cannot read '{0}': {1}", path.str(),
                     buffer.getError().message());
  return std::move(*buffer);
}

static Error writeAndRename(const Twine &path,
                            function_ref<Error(raw_ostream &)> writeContents) {
  // Not a TempFile, which would take over the process's signal handlers.
  int descriptor;
  SmallString<128> partial;
  if (std::error_code code = sys::fs::createUniqueFile(path + ".partial-%%%%%%",
                                                       descriptor, partial))
    return errorCodeToError(code);
  FileRemover remover(partial);

  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  Error error = writeContents(os);
  os.close();
  error = joinErrors(std::move(error), errorCodeToError(os.error()));
  // A stream that is destroyed with its error set ends the process.
  os.clear_error();
  if (error)
    return error;
  return errorCodeToError(sys::fs::rename(partial, path));
}

Error qdq::writeFile(const Twine &path,
                     function_ref<Error(raw_ostream &)> writeContents) {
  return addContext("cannot write '" + path + "'",
                    writeAndRename(path, writeContents));
}

Expected<std::string> qdq::decodeText(StringRef text) {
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

Error qdq::checkNesting(StringRef text) {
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
