//===- ModelPaths.cpp - What the paths of a model's files mean ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/ModelPaths.h"

#include "Support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;
using namespace qdq;

static bool isWithin(StringRef path, StringRef folder) {
  return std::mismatch(sys::path::begin(folder), sys::path::end(folder),
                       sys::path::begin(path), sys::path::end(path))
             .first == sys::path::end(folder);
}

Expected<SmallString<128>> qdq::locateExternalData(StringRef location,
                                                   StringRef modelPath) {
  auto refuseAsOutside = [&] {
    return makeError("external data '{0}' is outside the model's folder",
                     location);
  };
  SmallString<128> relative = location;
  sys::path::remove_dots(relative, /*remove_dot_dot=*/true);
  if (relative.empty() || location.contains('\0'))
    return makeError("expected external data to have a file name");
  if (sys::path::is_absolute(relative) || isWithin(relative, ".."))
    return refuseAsOutside();

  StringRef folder = sys::path::parent_path(modelPath);
  SmallString<128> file, realFolder, realModel;
  std::error_code error = sys::fs::real_path(folder + "/" + relative, file);
  if (!error)
    error = sys::fs::real_path(folder, realFolder);
  if (!error)
    error = sys::fs::real_path(modelPath, realModel);
  if (error)
    return makeError("cannot open external data '{0}': {1}", location,
                     error.message());
  if (!isWithin(file, realFolder) &&
      !isWithin(file, sys::path::parent_path(realModel)))
    return refuseAsOutside();
  if (!sys::fs::is_regular_file(file))
    return makeError("external data '{0}' is not a regular file", location);
  return file;
}
