//===- Plugin.cpp - The dialect and its passes, for mlir-opt --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ-c/Dialects.h"

#include "mlir/CAPI/IR.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

/// Either entry point gives the passes, and a user may well load both.
extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QDQ", QDQ_VERSION,
          [](DialectRegistry *registry) {
            mlirQDQRegisterDialects(wrap(registry));
            mlirQDQRegisterPasses();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "QDQ", QDQ_VERSION, mlirQDQRegisterPasses};
}
