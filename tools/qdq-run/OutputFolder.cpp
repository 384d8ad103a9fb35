//===- OutputFolder.cpp - The files of --output-dir -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OutputFolder.h"

#include "Output.h"
#include "QDQ/Import/Onnx.h"
#include "QDQ/Runtime/Npy.h"
#include "Support/Error.h"
#include "Terminal.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/xxhash.h"

#include <sys/xattr.h>

using namespace llvm;
using namespace qdq;
using namespace qdq::tool;
namespace fs = llvm::sys::fs;

static std::string getFileName(size_t index, OutputFormat format) {
  return "output_" + utostr(index) +
         (format == OutputFormat::Pb ? ".pb" : ".npy");
}

static Error encode(const NamedOutput &output, OutputFormat format,
                    raw_ostream &os) {
  if (format == OutputFormat::Pb)
    return writeOnnxTensor(*output.tensor, output.name, os);
  writeNpy(*output.tensor, os);
  return Error::success();
}

// A user's file may have an output's name: ONNX's test cases keep their
// expected results in `output_N.pb`. So each file that we write is stamped with
// its name and its hash, in an extended attribute. A file that is edited or
// renamed no longer matches its stamp.
static constexpr char kStampAttribute[] = "user.qdq.output";

static std::string makeStamp(StringRef path, StringRef contents) {
  return (sys::path::filename(path) + " " + utohexstr(xxh3_64bits(contents)))
      .str();
}

/// The contents of `path`, or null for a link or anything but a regular file.
static std::unique_ptr<MemoryBuffer> readPlainFile(StringRef path) {
  if (fs::get_file_type(path, /*Follow=*/false) != fs::file_type::regular_file)
    return nullptr;
  return expectedToOptional(readFile(path)).value_or(nullptr);
}

/// Where the file system cannot store the stamp, the file counts as the user's.
static void stamp(const std::string &path) {
  if (std::unique_ptr<MemoryBuffer> file = readPlainFile(path)) {
    std::string text = makeStamp(path, file->getBuffer());
    setxattr(path.c_str(), kStampAttribute, text.data(), text.size(), 0);
  }
}

static bool isStamped(const std::string &path, StringRef contents) {
  char text[128];
  ssize_t size = getxattr(path.c_str(), kStampAttribute, text, sizeof(text));
  return size > 0 && StringRef(text, size) == makeStamp(path, contents);
}

/// Whether `contents` are one of `outputs`, in the format that `name` implies.
static bool isCurrent(StringRef name, StringRef contents,
                      ArrayRef<NamedOutput> outputs) {
  auto format = name.ends_with(".pb") ? OutputFormat::Pb : OutputFormat::Npy;
  for (auto [index, output] : enumerate(outputs)) {
    if (name != getFileName(index, format))
      continue;
    std::string expected;
    raw_string_ostream os(expected);
    return !errorToBool(encode(output, format, os)) && contents == expected;
  }
  return false;
}

/// The files in `folder` that are named as outputs are, but for `written`.
static std::vector<std::string>
findOtherOutputs(StringRef folder, ArrayRef<std::string> written) {
  Regex outputName("^output_[0-9]+\\.(npy|pb)$");
  std::vector<std::string> paths;
  std::error_code code;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code))
    if (outputName.match(sys::path::filename(entry->path())) &&
        !is_contained(written, entry->path()))
      paths.push_back(entry->path());
  sort(paths);
  return paths;
}

/// Left in place, an earlier run's output would pass for one of this run.
static void removeIfStale(const std::string &path,
                          ArrayRef<NamedOutput> outputs,
                          ArrayRef<std::string> inputFiles) {
  std::unique_ptr<MemoryBuffer> file = readPlainFile(path);
  if (file && isCurrent(sys::path::filename(path), file->getBuffer(), outputs))
    return;
  bool mayRemove = file && isStamped(path, file->getBuffer()) &&
                   !errorToBool(checkNotInput(path, inputFiles)) &&
                   !errorToBool(checkWritable(path));
  if (!mayRemove || fs::remove(path))
    warn("'" + path + "' is no output of this run; it may be yours, and stays");
}

Expected<std::vector<std::string>>
tool::writeOutputFolder(StringRef folder, OutputFormat format,
                        ArrayRef<NamedOutput> outputs,
                        ArrayRef<std::string> inputFiles) {
  std::vector<std::string> paths;
  for (size_t index = 0; index < outputs.size(); ++index) {
    SmallString<128> path(folder);
    sys::path::append(path, getFileName(index, format));
    if (Error error = checkNotInput(path, inputFiles))
      return error;
    paths.emplace_back(path);
  }
  if (Error error = checkWritable(folder))
    return addContext("cannot write to '" + folder + "'", std::move(error));

  // A pipe may block for good, so it has to stay open to interrupts.
  std::optional<DeferredInterrupts> deferred;
  if (none_of(paths, isPipeOrDevice))
    deferred.emplace();
  NewFolders folders;
  if (Error error = folders.create(folder))
    return addContext("cannot create '" + folder + "'", std::move(error));
  StagedFiles files;
  for (size_t index = 0; index < outputs.size(); ++index)
    if (Error error = files.write(paths[index], [&](raw_ostream &os) {
          return encode(outputs[index], format, os);
        }))
      return error;
  if (Error error = files.commit())
    return error;

  for_each(paths, stamp);
  for (const std::string &path : findOtherOutputs(folder, paths))
    removeIfStale(path, outputs, inputFiles);
  return paths;
}
