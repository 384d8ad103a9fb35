//===- Registration.cpp - Dialects and passes for a tool ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Pipelines/Registration.h"

#include "QDQ-c/Dialects.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Pipelines/Compile.h"
#include "QDQ/Target/Passes.h"

#include "mlir/CAPI/IR.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/All.h"

void qdq::registerDialects(mlir::DialectRegistry &registry) {
  mlirQDQRegisterDialects(wrap(&registry));
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::registerAllToLLVMIRTranslations(registry);
}

void qdq::registerPasses() {
  if (mlir::PassPipelineInfo::lookup("qdq-to-hsaco"))
    return;
  mlirQDQRegisterPasses();
  registerPlanPasses();
  registerLinalgToCPUPasses();
  registerLinalgToGPUPasses();
  registerTargetPasses();
  registerCPUPipelines();
  registerGPUPipelines();
}

void mlirQDQRegisterCompiler(MlirDialectRegistry registry) {
  qdq::registerDialects(*unwrap(registry));
  qdq::registerPasses();
}
