//===- Files.cpp - Reading and writing whole files ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Files.h"

#include "Support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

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

bool qdq::isPipeOrDevice(const Twine &path) {
  sys::fs::file_status status;
  return !sys::fs::status(path, status) && sys::fs::is_other(status);
}

Error qdq::checkWritable(const Twine &path) {
  ErrorOr<sys::fs::perms> permissions = sys::fs::getPermissions(path);
  if (!permissions)
    return Error::success();
  if (!(*permissions & sys::fs::all_write))
    return makeError("it is write-protected");
  return errorCodeToError(sys::fs::access(path, sys::fs::AccessMode::Write));
}

static Error writeAndClose(int descriptor, FileWriter writeContents) {
  raw_fd_ostream os(descriptor, /*shouldClose=*/true);
  Error error = writeContents(os);
  os.close();
  error = joinErrors(std::move(error), errorCodeToError(os.error()));
  // A stream that is destroyed with its error set ends the process.
  os.clear_error();
  return error;
}

static Error writeInPlace(const Twine &path, FileWriter writeContents) {
  int descriptor;
  if (std::error_code code = sys::fs::openFileForWrite(path, descriptor))
    return errorCodeToError(code);
  return writeAndClose(descriptor, writeContents);
}

StagedFiles::~StagedFiles() {
  for (const File &file : files)
    (void)sys::fs::remove(file.temporaryPath);
}

Error StagedFiles::stage(const Twine &path, FileWriter writeContents) {
  if (sys::fs::is_directory(path))
    return errorCodeToError(std::make_error_code(std::errc::is_a_directory));
  if (Error error = checkWritable(path))
    return error;
  SmallString<128> linkedTo, partial;
  std::string file =
      sys::fs::real_path(path, linkedTo) ? path.str() : std::string(linkedTo);
  // Not a TempFile, which would take over the process's signal handlers. Nor
  // createUniqueFile, which would also fill in any `%` of the folder's name.
  sys::fs::createUniquePath(".partial-%%%%%%%%", partial,
                            /*MakeAbsolute=*/false);
  std::string temporary = file + partial.c_str();
  int descriptor;
  if (std::error_code code = sys::fs::openFileForWrite(temporary, descriptor,
                                                       sys::fs::CD_CreateNew))
    return errorCodeToError(code);
  files.push_back({temporary, file});
  // Some file systems have no permissions to keep.
  if (ErrorOr<sys::fs::perms> old = sys::fs::getPermissions(file))
    (void)sys::fs::setPermissions(descriptor, *old & sys::fs::all_all);
  return writeAndClose(descriptor, writeContents);
}

Error StagedFiles::write(const Twine &path, FileWriter writeContents) {
  return addContext("cannot write '" + path + "'",
                    isPipeOrDevice(path) ? writeInPlace(path, writeContents)
                                         : stage(path, writeContents));
}

Error StagedFiles::commit() {
  for (const File &file : files)
    if (std::error_code code = sys::fs::rename(file.temporaryPath, file.path))
      return makeError("cannot write '{0}': {1}", file.path, code.message());
  files.clear();
  return Error::success();
}

Error qdq::writeFile(const Twine &path, FileWriter writeContents) {
  StagedFiles files;
  if (Error error = files.write(path, writeContents))
    return error;
  return files.commit();
}

Error qdq::writeFile(const Twine &path, StringRef contents) {
  return writeFile(path, [&](raw_ostream &os) {
    os << contents;
    return Error::success();
  });
}

NewFolders::~NewFolders() {
  for (const std::string &path : paths)
    rmdir(path.c_str());
}

Error NewFolders::create(StringRef path) {
  for (StringRef folder = path; !folder.empty() && !sys::fs::exists(folder);
       folder = sys::path::parent_path(folder))
    paths.push_back(folder.str());
  if (paths.empty())
    return Error::success();
  return errorCodeToError(sys::fs::create_directories(
      path, /*IgnoreExisting=*/true, sys::fs::all_all));
}
