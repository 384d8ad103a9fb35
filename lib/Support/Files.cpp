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

using Writer = function_ref<Error(raw_ostream &)>;

static Error writeAndClose(int descriptor, Writer writeContents) {
  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  Error error = writeContents(os);
  os.close();
  error = joinErrors(std::move(error), errorCodeToError(os.error()));
  // A stream that is destroyed with its error set ends the process.
  os.clear_error();
  return error;
}

static Error writeInPlace(const Twine &path, Writer writeContents) {
  int descriptor;
  if (std::error_code code = sys::fs::openFileForWrite(path, descriptor))
    return errorCodeToError(code);
  return writeAndClose(descriptor, writeContents);
}

static Error writeAndRename(const Twine &path, Writer writeContents) {
  SmallString<128> linkedTo, partial;
  std::string file =
      sys::fs::real_path(path, linkedTo) ? path.str() : std::string(linkedTo);
  // Not a TempFile, which would take over the process's signal handlers.
  int descriptor;
  if (std::error_code code = sys::fs::createUniqueFile(file + ".partial-%%%%%%",
                                                       descriptor, partial))
    return errorCodeToError(code);
  FileRemover remover(partial);
  // Some file systems have no permissions to keep.
  if (ErrorOr<sys::fs::perms> old = sys::fs::getPermissions(file))
    (void)sys::fs::setPermissions(descriptor, *old & sys::fs::all_all);
  if (Error error = writeAndClose(descriptor, writeContents))
    return error;
  return errorCodeToError(sys::fs::rename(partial, file));
}

Error qdq::writeFile(const Twine &path, Writer writeContents) {
  // A rename would put a plain file in the place of a device or a pipe.
  sys::fs::file_status status;
  bool isSpecial = !sys::fs::status(path, status) && sys::fs::is_other(status);
  return addContext("cannot write '" + path + "'",
                    isSpecial ? writeInPlace(path, writeContents)
                              : writeAndRename(path, writeContents));
}

Error qdq::writeFile(const Twine &path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &os) {
    os << contents;
    return Error::success();
  });
}
