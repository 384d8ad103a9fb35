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

/// Writes a file that appears whole or not at all, or else to a device or a
/// pipe. Errors name `path`.
llvm::Error
writeFile(const llvm::Twine &path,
          llvm::function_ref<llvm::Error(llvm::raw_ostream &)> writeContents);
llvm::Error writeFile(const llvm::Twine &path, llvm::StringRef contents);

} // namespace qdq

#endif // QDQ_SUPPORT_FILES_H
