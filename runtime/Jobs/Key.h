//===- Key.h - Names an entry of the cache --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_KEY_H
#define QDQ_RUNTIME_JOBS_KEY_H

#include "runtime/Jobs/Options.h"

#include "llvm/Support/BLAKE3.h"

namespace qdq {

/// Hashes a list of texts. The hash is a cryptographic one, so that nobody can
/// make a model whose code would then be run for another.
class KeyBuilder {
public:
  /// `shouldStop` is asked now and then. Once it has said so, the key is void.
  explicit KeyBuilder(std::function<bool()> shouldStop = nullptr)
      : shouldStop(std::move(shouldStop)) {}

  KeyBuilder &add(llvm::StringRef text);
  /// With the target `cpu`, this adds the features of the host too.
  KeyBuilder &add(const JobOptions &options);

  /// In hexadecimal.
  std::string finish();

private:
  std::function<bool()> shouldStop;
  llvm::BLAKE3 hasher;
};

/// The GNU build id of a program or a library, which is a hash of its code, or
/// else nothing. It reads only the file's headers.
std::optional<std::string> readBuildId(const llvm::Twine &path);

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_KEY_H
