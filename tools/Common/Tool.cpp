//===- Tool.cpp - What the command-line tools share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Support/Version.h"
#include "Support/Error.h"

#include "mlir/Pass/Pass.h"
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

std::unique_ptr<MLIRContext> tool::createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context = std::make_unique<MLIRContext>(registry);
  context->printOpOnDiagnostic(false);
  context->getDiagEngine().registerHandler(printDiagnostic);
  if (llvm::errs().is_displayed())
    context->registerActionHandler(
        [progress = std::make_shared<ProgressLine>()](
            function_ref<void()> transform, const tracing::Action &action) {
          if (const auto *run = dyn_cast<PassExecutionAction>(&action))
            progress->show("compiling: " + run->getPass().getArgument());
          transform();
        });
  return context;
}

llvm::Error ShapeFlags::addTo(ImportOptions &options) const {
  for (StringRef assignment : dimensions)
    if (llvm::Error error = options.addDimension(assignment))
      return error;
  for (StringRef assignment : shapes) {
    auto [name, sizes] = assignment.rsplit('=');
    SmallVector<int64_t> shape;
    for (StringRef size : llvm::split(sizes, 'x'))
      if (!llvm::to_integer(size, shape.emplace_back(), 10) || shape.back() < 0)
        return makeError("expected --shape=INPUT=AxBx..., but got '{0}'",
                         assignment);
    options.inputShapes[name] = shape;
  }
  return llvm::Error::success();
}
