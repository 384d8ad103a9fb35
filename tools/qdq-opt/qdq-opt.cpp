//===- qdq-opt.cpp - Runs QDQ's passes on MLIR ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Output.h"
#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Support/Version.h"
#include "Support/Error.h"
#include "Support/Files.h"
#include "Support/Text.h"
#include "Tool.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::tool;

static constexpr StringLiteral kOverview =
    R"(Runs QDQ's and MLIR's passes on a module.

  qdq-opt model.mlir --qdq-optimize
  qdq-opt model.mlir --convert-qdq-to-linalg
  qdq-opt model.mlir --qdq-to-hsaco=chip=gfx942
)";

static llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readInput(StringRef path) {
  if (path.ends_with_insensitive(".onnx"))
    return makeError("qdq-opt reads MLIR; qdq-translate imports '{0}'", path);
  auto file = readFileOrStdin(path);
  if (!file || isBytecode(**file))
    return file;
  llvm::Expected<std::string> text = decodeSource((*file)->getBuffer());
  if (!text)
    return addContext(path, text.takeError());
  return llvm::MemoryBuffer::getMemBufferCopy(*text,
                                              (*file)->getBufferIdentifier());
}

static LogicalResult run(StringRef input, StringRef output,
                         DialectRegistry &registry,
                         const MlirOptMainConfig &config) {
  auto buffer = report(readInput(input));
  if (failed(buffer) || failed(report(checkNotInput(output, input.str()))))
    return failure();
  if (output == "-")
    return MlirOptMain(llvm::outs(), std::move(*buffer), registry, config);
  // The passes run first, so that they can be interrupted.
  std::string result;
  llvm::raw_string_ostream os(result);
  if (failed(MlirOptMain(os, std::move(*buffer), registry, config)))
    return failure();
  return report(writeOutput(output, [&](raw_ostream &file) {
    file << result;
    return llvm::Error::success();
  }));
}

int main(int argc, char **argv) {
  registerAllPasses();
  registerPasses();
  DialectRegistry registry;
  registerDialects(registry);

  llvm::cl::SetVersionPrinter(printVersion);
  std::string input, output;
  std::tie(input, output) =
      registerAndParseCLIOptions(argc, argv, kOverview, registry);
  auto config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  return runProcess(argc, argv,
                    [&] { return run(input, output, registry, config); });
}
