//===- BundleFolder.cpp - A bundle's folder on disk -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "runtime/Bundle/Format1.h"
#include "runtime/Bundle/PlanJson.h"
#include "runtime/Bundle/ReplaceFolder.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace qdq;
using namespace llvm;
namespace fs = llvm::sys::fs;

static StringLiteral getCodeFile(const Bundle &bundle) {
  if (!bundle.parts.empty())
    return kJoinedCodeFile;
  return isCpuTarget(bundle.target) ? kLibraryFile : kHsacoFile;
}

static std::string joinPath(StringRef folder, StringRef file) {
  SmallString<128> path(folder);
  sys::path::append(path, file);
  return std::string(path);
}

static Error readBlob(const std::string &path, const FileRecord &record,
                      Blob &blob) {
  if (Error error = Blob::map(path).moveInto(blob))
    return error;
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
  // Each part has a hash too, so only the selected one's weights need be read.
  if (!bundle->parts.empty())
    files.weights.hash.reset();
  // Kernels that are wrapped by hand often have no weights.
  std::string weightsPath = joinPath(folder, kWeightsFile);
  if (files.weights.size.value_or(0) != 0 || fs::exists(weightsPath))
    if (Error error = readBlob(weightsPath, files.weights, bundle->weights))
      return error;

  if (Error error = bundle->verify())
    return addContext(planPath, std::move(error));
  if (files.format1Checksum && isCpuTarget(bundle->target) &&
      files.format1Checksum != getFormat1Checksum(*bundle))
    return makeError("'{0}' is damaged: its kernels and their plan do not "
                     "match the checksum",
                     folder);
  return bundle;
}

Error Bundle::write(StringRef folder) const {
  Error error = verify();
  if (!error) {
    BundleFiles files{getCodeFile(*this), code, weights};
    raw_string_ostream plan(files.plan);
    printPlan(*this, plan);
    error = replaceBundleFolder(folder, files);
  }
  return addContext("cannot write the bundle '" + folder + "'",
                    std::move(error));
}
