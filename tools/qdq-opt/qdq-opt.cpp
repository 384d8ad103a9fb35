//===- qdq-opt.cpp - Runs QDQ's passes on MLIR ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Support/Version.h"
#include "Tool.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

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
  return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
}
