//===- Files.h - Reading and writing whole files --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_SUPPORT_FILES_H
#define QDQ_SUPPORT_FILES_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace qdq {

/// Reads a file or a pipe; a large file is mapped. Errors name `path`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(const llvm::Twine &path);
/// Takes `-` for standard input.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFileOrStdin(llvm::StringRef path);

/// Whether `path` exists, and is neither a regular file nor a folder.
bool isPipeOrDevice(const llvm::Twine &path);

/// Refuses a file or a folder that exists and is write-protected, even for
/// root. A rename would replace it regardless.
llvm::Error checkWritable(const llvm::Twine &path);

using FileWriter = llvm::function_ref<llvm::Error(llvm::raw_ostream &)>;

/// Files that are written under temporary names, and take their own only once
/// all are whole. Those not committed are removed. Errors name the file.
class StagedFiles {
public:
  StagedFiles() = default;
  StagedFiles(const StagedFiles &) = delete;
  ~StagedFiles();

  /// A device or a pipe cannot be replaced, so it is written at once.
  llvm::Error write(const llvm::Twine &path, FileWriter writeContents);
  llvm::Error commit();

private:
  llvm::Error stage(const llvm::Twine &path, FileWriter writeContents);

  struct File {
    std::string temporaryPath, path;
  };
  std::vector<File> files;
};

/// Writes a file that appears whole or not at all, or else to a device or a
/// pipe. Errors name `path`.
llvm::Error writeFile(const llvm::Twine &path, FileWriter writeContents);
llvm::Error writeFile(const llvm::Twine &path, llvm::StringRef contents);

/// Folders that are made for an output, and removed again if they stay empty.
class NewFolders {
public:
  NewFolders() = default;
  NewFolders(const NewFolders &) = delete;
  ~NewFolders();

  /// Creates `path` and its parents, where they are missing.
  llvm::Error create(llvm::StringRef path);

private:
  /// Children come before their parents.
  std::vector<std::string> paths;
};

} // namespace qdq

#endif // QDQ_SUPPORT_FILES_H
