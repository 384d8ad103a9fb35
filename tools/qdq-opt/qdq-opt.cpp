//===- qdq-opt.cpp - Runs QDQ's passes on MLIR ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Support/Version.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "Support/Text.h"
#include "Tool.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ToolOutputFile.h"

using namespace mlir;
using qdq::tool::fail;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kOverview =
    R"(Runs QDQ's and MLIR's passes on a module.

  qdq-opt model.mlir --qdq-optimize
  qdq-opt model.mlir --convert-qdq-to-linalg
  qdq-opt model.mlir --qdq-to-hsaco=chip=gfx942
)";

/// MlirOptMain refuses these paths too, but not in the other tools' words.
static LogicalResult checkPaths(StringRef input, StringRef output) {
  if (input.ends_with_insensitive(".onnx"))
    return fail("qdq-opt reads MLIR; qdq-translate imports '" + input + "'");
  if (fs::is_directory(input))
    return fail("cannot read '" + input + "': it is a folder");
  if (input != "-")
    if (std::error_code code = fs::access(input, fs::AccessMode::Exist))
      return fail("cannot read '" + input + "': " + code.message());
  StringRef folder = llvm::sys::path::parent_path(output);
  if (!folder.empty() && !fs::is_directory(folder))
    return fail("cannot write '" + output + "': its folder does not exist");
  return success();
}

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readInput(StringRef path) {
  auto file = qdq::readFileOrStdin(path);
  if (!file || isBytecode(**file))
    return file;
  llvm::Expected<std::string> text = qdq::decodeSource((*file)->getBuffer());
  if (!text)
    return qdq::addContext(path, text.takeError());
  return llvm::MemoryBuffer::getMemBufferCopy(*text,
                                              (*file)->getBufferIdentifier());
}

static LogicalResult run(StringRef input, StringRef output,
                         DialectRegistry &registry,
                         const MlirOptMainConfig &config) {
  auto buffer = qdq::tool::report(readInput(input));
  if (failed(buffer))
    return failure();
  std::string message;
  std::unique_ptr<llvm::ToolOutputFile> file = openOutputFile(output, &message);
  if (!file)
    return fail(message);
  if (failed(MlirOptMain(file->os(), std::move(*buffer), registry, config)))
    return failure();
  file->keep();
  return success();
}

int main(int argc, char **argv) {
  registerAllPasses();
  qdq::registerPasses();
  DialectRegistry registry;
  qdq::registerDialects(registry);

  llvm::cl::SetVersionPrinter(qdq::printVersion);
  auto [input, output] =
      registerAndParseCLIOptions(argc, argv, kOverview, registry);
  if (failed(checkPaths(input, output)))
    return EXIT_FAILURE;
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM initialization(argc, argv);
  return asMainReturnCode(run(input, output, registry, config));
}
