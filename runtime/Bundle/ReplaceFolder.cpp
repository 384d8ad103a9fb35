//===- ReplaceFolder.cpp - Puts a bundle's files in a folder --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Bundle/ReplaceFolder.h"

#include "Support/Error.h"
#include "Support/Files.h"
#include "Support/Text.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

#include <cstdio>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

using namespace qdq;
using namespace llvm;
namespace fs = llvm::sys::fs;

/// Ends the names of the folders that hold files on their way to a bundle.
static constexpr StringLiteral kPartial = ".partial-qdq";

//===----------------------------------------------------------------------===//
// Telling a bundle's files from the user's
//===----------------------------------------------------------------------===//

/// The hashes that the plan in `folder` gives for its code and its weights.
/// Empty unless QDQ wrote the plan.
static SmallVector<std::string> readHashes(const Twine &folder) {
  std::string path = (folder + "/" + kPlanFile).str();
  if (!fs::is_regular_file(path))
    return {};
  auto file = expectedToOptional(readFile(path));
  auto text = file ? expectedToOptional(decodeSource((*file)->getBuffer()))
                   : std::nullopt;
  auto plan = text ? expectedToOptional(json::parse(*text)) : std::nullopt;
  const json::Object *keys = plan ? plan->getAsObject() : nullptr;
  if (!keys || !keys->getInteger("format_version"))
    return {};
  std::optional<StringRef> code = keys->getString("code_hash");
  std::optional<StringRef> weights = keys->getString("weights_hash");
  if (!code || !weights)
    return {};
  return {code->str(), weights->str()};
}

static bool hasHash(StringRef path, ArrayRef<std::string> hashes) {
  if (hashes.empty() || !fs::is_regular_file(path))
    return false;
  auto file = expectedToOptional(readFile(path));
  return file && is_contained(hashes, getHash(Blob(std::move(*file))));
}

/// A name proves nothing: `weights.bin` is also what many exporters call their
/// external data. A file is a bundle's only if the plan has its hash.
static Error checkReplaceable(StringRef folder) {
  if (Error error = checkWritable(folder))
    return error;
  SmallVector<std::string> hashes = readHashes(folder);
  bool hasOwnPlan = !hashes.empty();
  // A writer that was killed may have moved in some files, but not their plan.
  hashes.append(readHashes(folder + "/" + kPartial));

  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code)) {
    StringRef name = sys::path::filename(entry->path());
    // File systems make the last two: at a mount point, and for a deleted file
    // that is still mapped.
    if (name == kPartial || name == "lost+found" || name.starts_with(".nfs"))
      continue;
    if (!is_contained(kBundleFiles, name))
      return makeError("the folder holds '{0}', which is no part of a bundle",
                       name);
    if (name == kPlanFile ? !hasOwnPlan : !hasHash(entry->path(), hashes))
      return makeError("the folder holds '{0}', which QDQ did not write, or "
                       "which has changed since; move or delete it first",
                       name);
    if (Error error = checkWritable(entry->path()))
      return addContext(name, std::move(error));
  }
  return errorCodeToError(code);
}

//===----------------------------------------------------------------------===//
// Locks
//===----------------------------------------------------------------------===//

namespace {
/// Makes the writers of one folder take turns. The kernel releases the lock of
/// a process that dies, which tells a leftover from a folder in use.
class FolderLock {
public:
  FolderLock() = default;
  FolderLock(const FolderLock &) = delete;
  ~FolderLock() { release(); }

  /// Waits for the folder at `path`, which its holder may swap for another.
  std::error_code acquire(const std::string &path);

private:
  void release() {
    if (descriptor >= 0)
      close(std::exchange(descriptor, -1));
  }

  int descriptor = -1;
};

/// A new folder, which is locked while this object lives and then removed.
class PartialFolder {
public:
  explicit PartialFolder(const Twine &path) : path(path.str()) {}
  ~PartialFolder() {
    if (isOwned)
      (void)fs::remove_directories(path);
  }

  /// Waits for any writer that uses the path, and clears what a dead one left.
  std::error_code create();

  /// Gives the folder a lasting name.
  std::error_code keepAs(StringRef name) {
    std::error_code code = fs::rename(path, name);
    isOwned = bool(code);
    return code;
  }

  const std::string path;

private:
  FolderLock lock;
  bool isOwned = false;
};
} // namespace

std::error_code FolderLock::acquire(const std::string &path) {
  fs::file_status locked, current;
  do {
    release();
    descriptor =
        open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
      return errnoAsErrorCode();
    // Any other error means that the file system has no locks.
    if (flock(descriptor, LOCK_EX) != 0 && errno == EINTR)
      return errnoAsErrorCode();
    if (std::error_code code = fs::status(descriptor, locked))
      return code;
  } while (fs::status(path, current) || !fs::equivalent(locked, current));
  return {};
}

std::error_code PartialFolder::create() {
  while (true) {
    std::error_code made =
        fs::create_directory(path, /*IgnoreExisting=*/false, fs::all_all);
    if (made && made != std::errc::file_exists)
      return made;
    std::error_code code = lock.acquire(path);
    if (code == std::errc::no_such_file_or_directory)
      continue;
    isOwned = !code && !made;
    if (code || isOwned)
      return code;
    if ((code = fs::remove_directories(path, /*IgnoreErrors=*/false)))
      return code;
  }
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

/// The plan goes last, so that an abandoned folder never passes for a bundle.
static Error writeFiles(const BundleFiles &files, StringRef folder) {
  using File = std::pair<StringRef, StringRef>;
  for (auto [name, contents] :
       {File(files.codeFile, toStringRef(files.code.getBytes())),
        File(kWeightsFile, toStringRef(files.weights.getBytes())),
        File(kPlanFile, files.plan)})
    if (Error error = writeFile(folder + "/" + name, contents))
      return error;
  return Error::success();
}

/// Moves the files up from `folder`'s partial folder, over those of the old
/// bundle. Until the plan follows, its hashes keep the mixture from being read.
static std::error_code moveFilesIn(StringRef folder, StringRef codeFile) {
  auto moveIn = [&](StringRef name) {
    return fs::rename(folder + "/" + kPartial + "/" + name,
                      folder + "/" + name);
  };
  std::error_code code = moveIn(codeFile);
  if (!code)
    code = moveIn(kWeightsFile);
  for (StringRef other : {kHsacoFile, kLibraryFile, kJoinedCodeFile})
    if (!code && other != codeFile)
      code = fs::remove(folder + "/" + other);
  return code ? code : moveIn(kPlanFile);
}

static bool exchange(const std::string &one, const std::string &other) {
  return renameat2(AT_FDCWD, one.c_str(), AT_FDCWD, other.c_str(),
                   RENAME_EXCHANGE) == 0;
}

/// Swaps `folder` for `standIn`, which gets links to the new files. Impossible
/// at a mount point, in a read-only parent, and on some file systems.
static bool swapInStandIn(PartialFolder &standIn, const std::string &folder,
                          StringRef codeFile) {
  ErrorOr<fs::perms> permissions = fs::getPermissions(folder);
  if (!permissions || standIn.create() ||
      fs::setPermissions(standIn.path, *permissions))
    return false;
  for (StringRef name :
       std::array<StringRef, 3>{codeFile, kWeightsFile, kPlanFile})
    if (fs::create_hard_link(Twine(folder) + "/" + kPartial + "/" + name,
                             standIn.path + "/" + name))
      return false;
  return exchange(standIn.path, folder);
}

/// The folder itself must stay, since it may be a shell's working directory or
/// a mount point. So its files are replaced one by one, and meanwhile a
/// stand-in with the whole new bundle takes its name.
static Error replaceFiles(const std::string &folder, const BundleFiles &files) {
  FolderLock lock;
  if (std::error_code code = lock.acquire(folder))
    return errorCodeToError(code);
  if (Error error = checkReplaceable(folder))
    return error;
  // Drop what a killed writer moved in, since its plan is about to be cleared
  // away, and nothing would then show that those files are not the user's.
  if (!readHashes(Twine(folder) + "/" + kPartial).empty())
    for (StringRef name : kBundleFiles)
      if (name != kPlanFile &&
          !hasHash((Twine(folder) + "/" + name).str(), readHashes(folder)))
        (void)fs::remove(Twine(folder) + "/" + name);

  PartialFolder standIn(folder + kPartial);
  PartialFolder partial(Twine(folder) + "/" + kPartial);
  if (std::error_code code = partial.create())
    return errorCodeToError(code);
  if (Error error = writeFiles(files, partial.path))
    return error;
  if (!swapInStandIn(standIn, folder, files.codeFile))
    return errorCodeToError(moveFilesIn(folder, files.codeFile));
  // If either step fails, the stand-in stays for good.
  if (!moveFilesIn(standIn.path, files.codeFile))
    exchange(standIn.path, folder);
  return Error::success();
}

/// Writes beside `folder`, which then appears whole. Does nothing, and gives
/// false, if another writer has made it in the meantime.
static Expected<bool> createFolder(StringRef folder, const BundleFiles &files) {
  NewFolders parents;
  if (Error error = parents.create(sys::path::parent_path(folder)))
    return error;
  PartialFolder partial(folder + kPartial);
  if (std::error_code code = partial.create())
    return errorCodeToError(code);
  if (fs::exists(folder))
    return false;
  if (Error error = writeFiles(files, partial.path))
    return error;
  if (std::error_code code = partial.keepAs(folder))
    return errorCodeToError(code);
  return true;
}

Error qdq::replaceBundleFolder(StringRef folder, const BundleFiles &files) {
  SmallString<128> path = folder;
  if (!fs::exists(folder)) {
    sys::path::remove_dots(path);
    if (path.empty())
      return makeError("expected the name of a folder");
    Expected<bool> isCreated = createFolder(path, files);
    if (!isCreated || *isCreated)
      return isCreated.takeError();
  }
  SmallString<128> realPath;
  if (std::error_code code = fs::real_path(path, realPath))
    return errorCodeToError(code);
  return replaceFiles(std::string(realPath), files);
}
