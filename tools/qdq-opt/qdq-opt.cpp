//===- qdq-opt.cpp - Runs QDQ's passes on MLIR ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Registration.h"
#include "QDQ/Support/Version.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"

int main(int argc, char **argv) {
  llvm::cl::SetVersionPrinter(qdq::printVersion);
  mlir::registerAllPasses();
  qdq::registerPasses();
  mlir::DialectRegistry registry;
  qdq::registerDialects(registry);
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Runs QDQ's and MLIR's passes on a module\n", registry));
}
