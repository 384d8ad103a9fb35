//===- Link.cpp - Runs lld in this process --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "Target/LLVM/Toolchain.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <fcntl.h>
#include <future>
#include <mutex>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

using namespace llvm;
using namespace qdq;

// lld begins by resetting every llvm::cl flag of the process that hosts it. The
// build routes that call through here, with the linker's --wrap.
static thread_local bool isLinking = false;
void resetFlags() asm("__real_" QDQ_RESET_FLAGS_SYMBOL);
void resetFlagsUnlessLinking() asm("__wrap_" QDQ_RESET_FLAGS_SYMBOL);
void resetFlagsUnlessLinking() {
  if (!isLinking)
    resetFlags();
}

static Error runLinker(ArrayRef<std::string> arguments) {
  // lld keeps its state in globals.
  static std::mutex mutex;
  static bool canRun = true;
  std::lock_guard<std::mutex> lock(mutex);
  if (!canRun)
    return makeError("lld cannot run again after an earlier failure");

  std::string messages;
  raw_string_ostream os(messages);
  SmallVector<const char *> argv;
  for (const std::string &argument : arguments)
    argv.push_back(argument.c_str());
  SaveAndRestore keepsFlags(isLinking, true);
  SaveAndRestore keepsThreadCount(parallel::strategy);
  lld::Result result =
      lld::lldMain(argv, os, os, {{lld::Gnu, &lld::elf::link}});
  canRun = result.canRunAgain;
  if (result.retCode != 0)
    return makeError("{0}", StringRef(messages).trim());
  return Error::success();
}

static std::string getPath(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

/// Reads a non-blocking pipe until `isDone`. Waiting for its end could take
/// forever, since a child that the host forks meanwhile holds it open too.
static std::string readPipe(int pipe, const std::atomic<bool> &isDone) {
  SmallString<0> bytes;
  for (bool isLast = false; !isLast;) {
    pollfd readable = {pipe, POLLIN, 0};
    poll(&readable, 1, /*timeout=*/100);
    isLast = isDone;
    consumeError(sys::fs::readNativeFileToEOF(pipe, bytes));
  }
  return std::string(bytes);
}

// lld takes only paths. These name files in memory and a pipe, so that a
// process that is killed leaves nothing on disk. For an output that is a plain
// file, lld would also install LLVM's signal handlers over the host's.
Expected<std::string> qdq::linkSharedObject(ArrayRef<std::string> objects,
                                            StringRef flag) {
  auto fail = [](std::error_code code) {
    return makeError("cannot pass the kernels to lld: {0}", code.message());
  };
  SmallVector<std::string> arguments = {"ld.lld", "-shared", "--threads=1",
                                        flag.str()};
  SmallVector<int> descriptors;
  scope_exit closeAll([&] { for_each(descriptors, close); });
  for (const std::string &object : objects) {
    int file = memfd_create("qdq-object", MFD_CLOEXEC);
    if (file < 0)
      return fail(errnoAsErrorCode());
    descriptors.push_back(file);
    arguments.push_back(getPath(file));
    raw_fd_ostream os(file, /*shouldClose=*/false, /*unbuffered=*/true);
    os << object;
    if (std::error_code code = os.error()) {
      os.clear_error();
      return fail(code);
    }
  }

  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
    return fail(errnoAsErrorCode());
  descriptors.push_back(ends[0]);
  arguments.append({"-o", getPath(ends[1])});
  std::atomic<bool> isDone = false;
  std::future<std::string> linked =
      std::async(std::launch::async, readPipe, ends[0], std::cref(isDone));
  Error error = runLinker(arguments);
  isDone = true;
  close(ends[1]);
  if (error)
    return error;
  return linked.get();
}
