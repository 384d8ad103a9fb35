//===- Cache.h - Keeps compiled models on disk ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_RUNTIME_JOBS_CACHE_H
#define QDQ_RUNTIME_JOBS_CACHE_H

#include "runtime/Jobs/Compiled.h"
#include "runtime/Jobs/Options.h"

namespace qdq {

/// A folder with a file for each key. It takes no lock: a file gets its name
/// only once it is whole, and whoever has mapped it keeps it if it is removed.
class Cache {
public:
  /// The cache that `options` and the environment name, or none if it is off.
  static llvm::Expected<std::optional<Cache>> open(const JobOptions &options);

  /// Gives nothing if the entry is absent, or may be someone else's work.
  std::optional<Blob> read(llvm::StringRef key) const;
  /// Then removes the entries that were used longest ago, down to the limit.
  llvm::Error write(llvm::StringRef key,
                    llvm::ArrayRef<llvm::StringRef> pieces) const;

  /// Gives nothing for a damaged entry either.
  std::optional<Compiled> find(llvm::StringRef key) const;
  /// A failure is no error. It adds a warning, if the user chose the folder. A
  /// GPU's weights are mapped from the entry from then on, so that they need no
  /// memory once the device has its copy.
  void keep(llvm::StringRef key, Compiled &compiled) const;

  /// What tuning has found for the target of `options` on this machine, as text
  /// that only the compiler understands. Empty with `tune` set to false.
  std::string readWinners(const JobOptions &options) const;
  llvm::Error writeWinners(const JobOptions &options,
                           llvm::StringRef text) const;

private:
  std::string getPath(llvm::StringRef key) const;

  std::string folder;
  bool isChosen = false;
  uint64_t maxBytes = uint64_t(8) << 30;
};

} // namespace qdq

#endif // QDQ_RUNTIME_JOBS_CACHE_H
