//===- BundleFolder.cpp - A bundle's folder on disk -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cstdio>
#include <fcntl.h>

using namespace qdq;
using namespace llvm;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kPlanFile = "plan.json";
static constexpr StringLiteral kHsacoFile = "kernels.hsaco";
static constexpr StringLiteral kLibraryFile = "kernels.so";
static constexpr StringLiteral kWeightsFile = "weights.bin";

static StringLiteral getCodeFile(const Bundle &bundle) {
  return isCpuTarget(bundle.target) ? kLibraryFile : kHsacoFile;
}

static std::string joinPath(StringRef folder, StringRef file) {
  SmallString<128> path(folder);
  sys::path::append(path, file);
  return std::string(path);
}

static Error readBlob(const std::string &path, const FileRecord &record,
                      Blob &blob) {
  Expected<std::unique_ptr<MemoryBuffer>> buffer = readFile(path);
  if (!buffer)
    return buffer.takeError();
  blob = std::move(*buffer);
  if (record.size && *record.size != blob.size())
    return makeError("'{0}' is damaged: expected {1} bytes, but it has {2}",
                     path, *record.size, blob.size());
  if (record.hash && *record.hash != getHash(blob))
    return makeError("'{0}' is damaged: it does not match the hash in {1}",
                     path, kPlanFile);
  return Error::success();
}

Expected<Bundle> Bundle::read(StringRef folder) {
  std::string planPath = joinPath(folder, kPlanFile);
  Expected<std::unique_ptr<MemoryBuffer>> plan = readFile(planPath);
  if (!plan)
    return addContext("'" + folder + "' is not a bundle", plan.takeError());
  FileRecords files;
  Expected<Bundle> bundle = parsePlan((*plan)->getBuffer(), files);
  if (!bundle)
    return addContext(planPath, bundle.takeError());

  if (Error error = readBlob(joinPath(folder, getCodeFile(*bundle)), files.code,
                             bundle->code))
    return error;
  // Kernels that are wrapped by hand often have no weights.
  std::string weightsPath = joinPath(folder, kWeightsFile);
  if (files.weights.size.value_or(0) != 0 || fs::exists(weightsPath))
    if (Error error = readBlob(weightsPath, files.weights, bundle->weights))
      return error;

  if (Error error = bundle->verify())
    return addContext(planPath, std::move(error));
  if (isCpuTarget(bundle->target) && files.checksum != getChecksum(*bundle))
    return makeError("'{0}' is damaged: its kernels and their plan do not "
                     "match the checksum",
                     folder);
  return bundle;
}

/// Replacing a folder deletes it, so it must hold nothing but a bundle's files.
static Error checkReplaceable(StringRef folder) {
  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code)) {
    StringRef name = sys::path::filename(entry->path());
    if (!is_contained({kPlanFile, kHsacoFile, kLibraryFile, kWeightsFile},
                      name))
      return makeError("the folder holds '{0}', which is no part of a bundle "
                       "and would be lost",
                       name);
  }
  return errorCodeToError(code);
}

static Error writeFiles(const Bundle &bundle, StringRef folder) {
  for (auto [name, blob] : {std::pair(getCodeFile(bundle), &bundle.code),
                            std::pair(kWeightsFile, &bundle.weights)})
    if (Error error =
            writeFile(joinPath(folder, name), toStringRef(blob->getBytes())))
      return error;
  // The plan goes last, so that an abandoned folder never passes for a bundle.
  return writeFile(joinPath(folder, kPlanFile), [&](raw_ostream &os) {
    printPlan(bundle, os);
    return Error::success();
  });
}

/// Makes `staging` and `folder` trade places.
static std::error_code exchange(const std::string &staging,
                                const std::string &folder) {
#ifdef RENAME_EXCHANGE
  if (renameat2(AT_FDCWD, staging.c_str(), AT_FDCWD, folder.c_str(),
                RENAME_EXCHANGE) == 0)
    return {};
#endif
  // Without an atomic exchange, the old bundle is under another name for a
  // moment, but still whole.
  std::string aside = staging + ".old";
  if (std::error_code code = fs::rename(folder, aside))
    return code;
  std::error_code code = fs::rename(staging, folder);
  std::error_code restored = fs::rename(aside, code ? folder : staging);
  return code ? code : restored;
}

static Error replaceFolder(const Bundle &bundle, StringRef path) {
  SmallString<128> folder;
  bool exists = !fs::real_path(path, folder);
  if (exists) {
    if (Error error = checkReplaceable(folder))
      return error;
  } else {
    folder = path;
    sys::path::remove_dots(folder);
    if (folder.empty())
      return makeError("expected the name of a folder");
  }

  // A sibling is on the same file system, which a rename needs.
  SmallString<128> staging;
  fs::createUniquePath(folder + ".partial-%%%%%%", staging,
                       /*MakeAbsolute=*/false);
  if (std::error_code code = fs::create_directories(
          staging, /*IgnoreExisting=*/false, fs::all_all))
    return errorCodeToError(code);
  scope_exit cleanUp([&] { (void)fs::remove_directories(staging); });
  // Some file systems have no permissions to keep.
  if (ErrorOr<fs::perms> old = fs::getPermissions(folder))
    (void)fs::setPermissions(staging, *old | fs::owner_all);

  if (Error error = writeFiles(bundle, staging))
    return error;
  return errorCodeToError(
      exists ? exchange(std::string(staging), std::string(folder))
             : fs::rename(staging, folder));
}

Error Bundle::write(StringRef folder) const {
  Error error = verify();
  if (!error)
    error = replaceFolder(*this, folder);
  return addContext("cannot write the bundle '" + folder + "'",
                    std::move(error));
}
