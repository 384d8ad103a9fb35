//===- CacheFlags.h - The flags of how a compile is done ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TOOLS_COMMON_CACHEFLAGS_H
#define QDQ_TOOLS_COMMON_CACHEFLAGS_H

#include "Tool.h"

#include "llvm/ADT/StringExtras.h"

namespace qdq::tool {

/// The flags that change how long a compile takes, and not what it computes.
struct CacheFlags {
  llvm::cl::opt<bool> cache{
      "cache",
      llvm::cl::desc("With =false, neither read nor fill the compile cache"),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<std::string> folder{
      "cache-dir", llvm::cl::value_desc("DIR"),
      llvm::cl::desc("Where the compile cache is (default: ~/.cache/qdq)"),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<std::string> threads{
      "compile-threads", llvm::cl::value_desc("N"),
      llvm::cl::desc("Threads of the compiler (default: one for each core)"),
      llvm::cl::cat(getCategory())};
  llvm::cl::opt<bool> tune{
      "tune",
      llvm::cl::desc(
          "Time the best few schedules of each matmul on this machine, and\n"
          "keep the winners for later compiles. With =false, ignore those"),
      llvm::cl::cat(getCategory())};

  llvm::Error addTo(JobOptions &options) const {
    if (tune.getNumOccurrences() > 0)
      cantFail(options.set("tune", llvm::toStringRef(bool(tune))));
    if (cache.getNumOccurrences() > 0)
      cantFail(options.set("cache", llvm::toStringRef(bool(cache))));
    cantFail(options.set("cache-dir", folder));
    return threads.getNumOccurrences() > 0
               ? options.set("compile-threads", threads)
               : llvm::Error::success();
  }
};

} // namespace qdq::tool

#endif // QDQ_TOOLS_COMMON_CACHEFLAGS_H
