//===- Legalize.cpp - Takes a module as a front end wrote it --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Passes.h"
#include "Transforms/Legalize/Steps.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace qdq {
#define GEN_PASS_DEF_LEGALIZEPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

static OpPassManager getInlining() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  return passes;
}

/// These passes read the signedness of types.
static OpPassManager getTosaLowering() {
  OpPassManager passes(ModuleOp::getOperationName());
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(tosa::createTosaOptionalDecompositionsPass());
  functions.addPass(createTosaToSCFPass());
  functions.addPass(tosa::createTosaToLinalgNamed());
  functions.addPass(tosa::createTosaToLinalg());
  functions.addPass(createTosaToTensorPass());
  return passes;
}

/// This one needs it gone, since `arith.constant` has none.
static OpPassManager getTosaScalarLowering() {
  OpPassManager passes(ModuleOp::getOperationName());
  TosaToArithPassOptions options;
  options.includeApplyRescale = true;
  passes.addNestedPass<func::FuncOp>(createTosaToArithPass(options));
  return passes;
}

static OpPassManager getAffineLowering() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createLowerAffinePass());
  return passes;
}

static OpPassManager getCleanup() {
  OpPassManager passes(ModuleOp::getOperationName());
  passes.addPass(createSymbolDCEPass());
  return passes;
}

static bool isTosa(Operation *op) {
  return isa_and_present<tosa::TosaDialect>(op->getDialect());
}

static bool hasOp(ModuleOp module, function_ref<bool(Operation *)> matches) {
  return module
      .walk([&](Operation *op) { return WalkResult(failure(matches(op))); })
      .wasInterrupted();
}

namespace {
struct LegalizePass final : qdq::impl::LegalizePassBase<LegalizePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect>();
    getTosaLowering().getDependentDialects(registry);
    getAffineLowering().getDependentDialects(registry);
  }

  LogicalResult run(OpPassManager passes) {
    return runPipeline(passes, getOperation());
  }
  LogicalResult legalize(ModuleOp module);

  void runOnOperation() override {
    if (failed(legalize(getOperation())))
      signalPassFailure();
  }
};
} // namespace

LogicalResult LegalizePass::legalize(ModuleOp module) {
  bool hasOtherSymbols = !llvm::hasSingleElement(*module.getBody());
  bool hasTosa = hasOp(module, isTosa);
  if ((hasOtherSymbols && failed(run(getInlining()))) ||
      (hasTosa &&
       (failed(prepareUnsignedTosa(module)) || failed(run(getTosaLowering())))))
    return failure();
  dropSignedness(module);
  if (hasTosa) {
    if (failed(run(getTosaScalarLowering())))
      return failure();
    module.walk([](tosa::ConstShapeOp shape) {
      if (shape->use_empty())
        shape.erase();
    });
  }
  if (hasOp(module, llvm::IsaPred<affine::AffineForOp, affine::AffineIfOp>) &&
      failed(run(getAffineLowering())))
    return failure();
  lowerOtherControlFlow(module);
  if (!hasOtherSymbols)
    return success();
  inlineGlobals(module);
  return run(getCleanup());
}
