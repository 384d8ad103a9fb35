//===- Output.cpp - Keeps a tool's output from doing harm -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Output.h"

#include "Support/Error.h"

#include "llvm/Support/FileSystem.h"

#include <atomic>
#include <unistd.h>

using namespace llvm;
using namespace qdq;
using namespace qdq::tool;
namespace fs = llvm::sys::fs;

/// Empty for anything but a regular file: a terminal, for one, may well be both
/// read and written.
static std::optional<fs::UniqueID> identify(StringRef path, int stream) {
  fs::file_status status;
  if ((path == "-" ? fs::status(stream, status) : fs::status(path, status)) ||
      !fs::is_regular_file(status))
    return std::nullopt;
  return status.getUniqueID();
}

Error tool::checkNotInput(StringRef output, ArrayRef<std::string> inputs) {
  if (std::optional<fs::UniqueID> file = identify(output, STDOUT_FILENO))
    for (const std::string &input : inputs)
      if (identify(input, STDIN_FILENO) == file)
        return makeError("cannot write '{0}': that would overwrite the input "
                         "'{1}'",
                         output, input);
  return Error::success();
}

static std::atomic<int> pendingSignal;

// A handler, because a mask would leave the signal to the other threads.
DeferredInterrupts::DeferredInterrupts() {
  struct sigaction record = {};
  record.sa_handler = [](int signal) { pendingSignal = signal; };
  for (int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    struct sigaction previous;
    sigaction(signal, &record, &previous);
    previousActions.emplace_back(signal, previous);
  }
}

DeferredInterrupts::~DeferredInterrupts() {
  for (const auto &[signal, action] : previousActions)
    sigaction(signal, &action, nullptr);
  if (int signal = pendingSignal.exchange(0))
    raise(signal);
}

Error tool::writeOutput(StringRef path, FileWriter writeContents) {
  if (path == "-")
    return writeContents(outs());
  // A pipe may block for good, and has no temporary file to wait for.
  std::optional<DeferredInterrupts> deferred;
  if (!isPipeOrDevice(path))
    deferred.emplace();
  return writeFile(path, writeContents);
}
