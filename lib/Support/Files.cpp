//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Files.h"

#include "Support/Error.h"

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

Expected<std::unique_ptr<MemoryBuffer>> qdq::readFileOrStdin(StringRef path) {
  return path == "-" ? errorOrToExpected(MemoryBuffer::getSTDIN())
                     : readFile(path);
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

Error qdq::writeFile(const Twine &path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &os) {
    os << contents;
    return Error::success();
  });
}
