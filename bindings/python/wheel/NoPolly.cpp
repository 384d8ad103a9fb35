//===- NoPolly.cpp - Stands in for LLVM's Polly ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "llvm/Plugins/PassPlugin.h"

/// Debian's LLVM names this plugin, but ships its archive in another package.
/// Neither QDQ nor lld runs its passes.
llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}
