//===- Legalize.cpp - Takes a module as a front end wrote it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Legalize.h"

#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Pass/PassManager.h"

using namespace mlir;

void qdq::buildLegalizePipeline(OpPassManager &passes) {
  passes.addPass(createConvertQuantToQDQPass());
  passes.addPass(createLegalizePass());
}

LogicalResult qdq::legalize(ModuleOp module) {
  PassManager passes(module.getContext());
  buildLegalizePipeline(passes);
  return passes.run(module);
}
