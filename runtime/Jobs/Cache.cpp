//===- Cache.cpp - Keeps compiled models on disk --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Jobs/Cache.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "runtime/Jobs/Key.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/TargetParser/Host.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace llvm;
using namespace qdq;
namespace fs = llvm::sys::fs;

static StringRef getVariable(const char *name) { return std::getenv(name); }

/// Reads a number of bytes such as `500M`.
static std::optional<uint64_t> parseSize(StringRef text) {
  uint64_t count = 0;
  if (text.consumeInteger(10, count) || text.size() > 1)
    return std::nullopt;
  if (text.empty())
    return count;
  size_t unit = StringRef("KMGT").find_insensitive(text.front());
  if (unit == StringRef::npos)
    return std::nullopt;
  return SaturatingMultiply(count, uint64_t(1024) << (10 * unit));
}

/// Empty for a user with no home, which a cache is no reason to create.
static std::string getDefaultFolder() {
  if (StringRef base = getVariable("XDG_CACHE_HOME");
      sys::path::is_absolute(base))
    return (base + "/qdq").str();
  SmallString<128> home;
  if (!sys::path::home_directory(home) || !fs::is_directory(home))
    return "";
  return (home + "/.cache/qdq").str();
}

Expected<std::optional<Cache>> Cache::open(const JobOptions &options) {
  std::optional<bool> isOn = options.getSwitch("cache");
  if (StringRef text = getVariable("QDQ_CACHE"); !isOn && !text.empty()) {
    isOn = parseSwitch(text);
    if (!isOn)
      return makeError("expected QDQ_CACHE to be 0 or 1, but got '{0}'", text);
  }
  if (isOn == false)
    return std::nullopt;

  Cache cache;
  if (StringRef text = getVariable("QDQ_CACHE_SIZE"); !text.empty()) {
    std::optional<uint64_t> size = parseSize(text);
    if (!size)
      return makeError("expected QDQ_CACHE_SIZE to be a size such as 500M or "
                       "20G, but got '{0}'",
                       text);
    cache.maxBytes = *size;
  }
  cache.folder = options.getText("cache-dir").value_or("");
  if (cache.folder.empty())
    cache.folder = getVariable("QDQ_CACHE_DIR");
  cache.isChosen = !cache.folder.empty();
  if (!cache.isChosen)
    cache.folder = getDefaultFolder();
  if (cache.folder.empty() || cache.maxBytes == 0)
    return std::nullopt;
  // Pruning must never meet a file of the user's.
  cache.folder += "/compiled";
  return cache;
}

/// `pruneCache` looks only at files with this prefix.
std::string Cache::getPath(StringRef key) const {
  return (folder + "/llvmcache-" + key).str();
}

/// An entry is code that will run, so nobody else may have written it.
static bool isTrusted(const struct stat &status) {
  return S_ISREG(status.st_mode) && !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
         (status.st_uid == geteuid() || status.st_uid == 0);
}

std::optional<Blob> Cache::read(StringRef key) const {
  std::string path = getPath(key);
  int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0)
    return std::nullopt;
  scope_exit closeFile([&] { close(file); });
  struct stat status;
  if (fstat(file, &status) != 0 || !isTrusted(status))
    return std::nullopt;
  auto buffer = MemoryBuffer::getOpenFile(file, path, status.st_size,
                                          /*RequiresNullTerminator=*/false);
  if (!buffer)
    return std::nullopt;
  // Pruning goes by the time of access, which few file systems keep up to date.
  const timespec times[] = {{0, UTIME_NOW}, {0, UTIME_OMIT}};
  futimens(file, times);

  // An entry ends with its key, so that it cannot pass for another.
  Blob whole(std::move(*buffer));
  StringRef contents = toStringRef(whole.getBytes());
  if (!contents.consume_back(key))
    return std::nullopt;
  return whole.slice(0, contents.size());
}

static std::error_code
writePrivateFile(const Twine &path, ArrayRef<StringRef> pieces, StringRef key) {
  int file;
  if (std::error_code code =
          fs::openFileForWrite(path, file, fs::CD_CreateNew, fs::OF_None,
                               fs::owner_read | fs::owner_write))
    return code;
  raw_fd_ostream os(file, /*shouldClose=*/true);
  for (StringRef piece : pieces)
    os << piece;
  os << key;
  os.close();
  std::error_code code = os.error();
  os.clear_error();
  return code;
}

static void prune(StringRef folder, uint64_t maxBytes) {
  CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.Expiration = std::chrono::hours(30 * 24);
  policy.MaxSizeBytes = maxBytes;
  policy.MaxSizePercentageOfAvailableSpace = 50;
  // Each write scans them all.
  policy.MaxSizeFiles = 10000;
  pruneCache(folder, policy);
}

Error Cache::write(StringRef key, ArrayRef<StringRef> pieces) const {
  uint64_t size = key.size();
  for (StringRef piece : pieces)
    size += piece.size();
  // It would push out all the others, and then itself.
  if (size > maxBytes)
    return makeError("it has {0} bytes, and QDQ_CACHE_SIZE allows {1}", size,
                     maxBytes);
  // Writing past this limit raises a signal that would end the host.
  if (rlimit limit;
      getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
    return errorCodeToError(std::make_error_code(std::errc::file_too_large));
  if (std::error_code code = fs::create_directories(
          folder, /*IgnoreExisting=*/true, fs::owner_all))
    return errorCodeToError(code);

  // What a killed writer leaves has an entry's prefix, and so is pruned too.
  SmallString<32> suffix;
  fs::createUniquePath(".partial-%%%%%%%%%%%%", suffix, /*MakeAbsolute=*/false);
  std::string path = getPath(key);
  std::string partial = (path + "-" + Twine(getpid()) + suffix).str();
  std::error_code code = writePrivateFile(partial, pieces, key);
  if (!code)
    code = fs::rename(partial, path);
  if (code)
    (void)fs::remove(partial);
  // Another process has pruned the file, or the user has cleared the cache.
  if (code == std::errc::no_such_file_or_directory)
    return Error::success();
  if (!code)
    prune(folder, maxBytes);
  return errorCodeToError(code);
}

std::optional<Compiled> Cache::find(StringRef key) const {
  std::optional<Blob> entry = read(key);
  std::optional<Compiled> compiled =
      entry ? expectedToOptional(unpack(*entry)) : std::nullopt;
  if (compiled)
    compiled->isFromCache = true;
  return compiled;
}

void Cache::keep(StringRef key, Compiled &compiled) const {
  Error error = compiled.bundle.verify();
  if (!error)
    error = write(key, Packed(compiled).getPieces());
  Blob &weights = compiled.bundle.weights;
  if (!error && !isCpuTarget(compiled.bundle.target))
    if (auto entry = read(key); entry && entry->size() >= weights.size())
      weights = entry->slice(0, weights.size());
  if (!error || !isChosen)
    return consumeError(std::move(error));
  compiled.messages.push_back(
      {Message::Severity::Warning, "cannot keep the bundle in the cache '" +
                                       sys::path::parent_path(folder).str() +
                                       "': " + toString(std::move(error))});
}

/// Machines may share a cache, so a CPU goes by its model. All its instruction
/// sets share an entry, since `cpu` is another name for one of them.
static std::string getWinnersKey(const JobOptions &options) {
  StringRef family = options.getText("target").value_or("").split(':').first;
  return KeyBuilder()
      .add("winners")
      .add(family)
      .add(isCpuTarget(family) ? sys::getHostCPUName() : "")
      .finish();
}

std::string Cache::readWinners(const JobOptions &options) const {
  if (options.getSwitch("tune") == false)
    return "";
  std::optional<Blob> entry = read(getWinnersKey(options));
  return entry ? toStringRef(entry->getBytes()).str() : "";
}

Error Cache::writeWinners(const JobOptions &options, StringRef text) const {
  return write(getWinnersKey(options), text);
}
