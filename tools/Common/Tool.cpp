//===- Tool.cpp - What the command-line tools share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "Driver/Options.h"
#include "QDQ/Support/Version.h"

#include "llvm/Support/InitLLVM.h"

#include <csignal>

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;
namespace cl = llvm::cl;

cl::OptionCategory &tool::getCategory() {
  static cl::OptionCategory category("QDQ options");
  return category;
}

int tool::runProcess(int argc, char **argv,
                     function_ref<LogicalResult()> body) {
  llvm::InitLLVM initialization(argc, argv);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    std::fputs("error: out of memory\n", stderr);
    std::_Exit(1);
  });
  // A file that outgrows its quota is then a failed write like any other.
  std::signal(SIGXFSZ, SIG_IGN);

  LogicalResult result = body();
  llvm::outs().flush();
  if (std::error_code code = llvm::outs().error()) {
    llvm::outs().clear_error();
    result = fail("cannot write to standard output: " + code.message());
  }
  return failed(result);
}

/// HIP's comgr resets every flag that its LLVM knows of, and a distribution may
/// give it the same LLVM as ours. Flags keep their values once it forgets them.
static void unregisterFlags() {
  cl::SubCommand &command = cl::SubCommand::getTopLevel();
  auto flags = llvm::to_vector(command.PositionalOpts);
  llvm::append_range(flags, llvm::make_second_range(command.OptionsMap));
  for (cl::Option *flag : flags)
    if (llvm::is_contained(flag->Categories, &getCategory()))
      flag->removeArgument();
}

int tool::runTool(int argc, char **argv, StringRef overview,
                  function_ref<LogicalResult()> body) {
  cl::HideUnrelatedOptions(getCategory());
  cl::SetVersionPrinter(printVersion);
  return runProcess(argc, argv, [&] {
    if (!cl::ParseCommandLineOptions(argc, argv, overview, &llvm::errs()))
      return fail("invalid command line; --help lists the options");
    unregisterFlags();
    return body();
  });
}

llvm::Error ShapeFlags::addTo(ImportOptions &options) const {
  return addShapes(dimensions, shapes, options);
}
