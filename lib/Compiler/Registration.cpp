//===- Registration.cpp - Dialects and passes for a tool ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Registration.h"

#include "QDQ/Conversion/LinalgToCPU/Passes.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Dialect/QDQ/Specialize.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Target/Passes.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

void qdq::registerDialects(mlir::DialectRegistry &registry) {
  registry.insert<QDQDialect, plan::PlanDialect>();
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
}

void qdq::registerPasses() {
  registerQDQDialectPasses();
  registerQDQToLinalgPasses();
  registerQuantToQDQPasses();
  registerTransforms();
  registerPlanPasses();
  registerLinalgToCPUPasses();
  registerLinalgToGPUPasses();
  registerTargetPasses();
  registerCPUPipelines();
  registerGPUPipelines();
}
