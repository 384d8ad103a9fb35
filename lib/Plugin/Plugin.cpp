//===- Plugin.cpp - The dialect and its passes, for mlir-opt --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Conversion/QDQToLinalg/QDQToLinalg.h"
#include "QDQ/Conversion/QuantToQDQ/QuantToQDQ.h"
#include "QDQ/Dialect/QDQ/QDQ.h"
#include "QDQ/Dialect/QDQ/Specialize.h"
#include "QDQ/Transforms/Passes.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

/// Either entry point gives the passes, and a user may well load both.
static void registerPasses() {
  if (PassPipelineInfo::lookup("qdq-optimize"))
    return;
  qdq::registerQDQDialectPasses();
  qdq::registerQDQToLinalgPasses();
  qdq::registerQuantToQDQPasses();
  qdq::registerTransforms();
}

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QDQ", QDQ_VERSION,
          [](DialectRegistry *registry) {
            registry->insert<qdq::QDQDialect>();
            registerPasses();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QDQ", QDQ_VERSION, registerPasses};
}
