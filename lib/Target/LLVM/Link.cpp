//===- Link.cpp - Runs lld in this process --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "Support/Files.h"
#include "Target/LLVM/Toolchain.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Support/Signals.h"

#include <csignal>
#include <mutex>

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

static auto getTerminationHandler() {
  struct sigaction action;
  sigaction(SIGTERM, nullptr, &action);
  return action.sa_handler;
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
  // lld's temporary file installs LLVM's signal handlers, if the host has not.
  scope_exit keepsHandlers([before = getTerminationHandler()] {
    if (getTerminationHandler() != before)
      sys::unregisterHandlers();
  });
  // On a thread without a large signal stack, lld would leak one and leave it
  // set.
  constexpr size_t kSignalStackBytes = 1 << 18;
  std::vector<char> signalStack(kSignalStackBytes);
  stack_t lent = {}, hostStack = {};
  lent.ss_sp = signalStack.data();
  lent.ss_size = signalStack.size();
  bool isLent = sigaltstack(&lent, &hostStack) == 0;
  scope_exit takeBack([&] {
    if (isLent)
      sigaltstack(&hostStack, nullptr);
  });
  lld::Result result =
      lld::lldMain(argv, os, os, {{lld::Gnu, &lld::elf::link}});
  canRun = result.canRunAgain;
  if (result.retCode != 0)
    return makeError("{0}", StringRef(messages).trim());
  return Error::success();
}

Expected<std::string> qdq::linkSharedObject(ArrayRef<std::string> objects,
                                            StringRef flag) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("qdq", folder))
    return makeError("cannot create a temporary folder: {0}", error.message());
  scope_exit cleanUp([&] { (void)sys::fs::remove_directories(folder); });

  std::string output = (folder + "/kernels.so").str();
  SmallVector<std::string> arguments = {"ld.lld",   "-shared", "--threads=1",
                                        flag.str(), "-o",      output};
  for (auto [number, object] : enumerate(objects)) {
    arguments.push_back((folder + "/" + Twine(number) + ".o").str());
    if (Error error = writeFile(arguments.back(), object))
      return error;
  }
  if (Error error = runLinker(arguments))
    return error;

  Expected<std::unique_ptr<MemoryBuffer>> linked = readFile(output);
  if (!linked)
    return linked.takeError();
  return (*linked)->getBuffer().str();
}
