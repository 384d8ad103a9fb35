//===- CompileObject.cpp - An LLVM module to an AMDGPU object -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Chip.h"
#include "Target/CodeObject.h"

#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
using namespace qdq;

/// The emitters have already vectorized, unrolled and pipelined, so most of -O2
/// would only take time.
constexpr StringLiteral kPasses =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg),amdgpu-attributor";

static std::unique_ptr<TargetMachine> createMachine(StringRef targetId) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
  });
  Triple triple(kAMDGPUTriple);
  std::string unused;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, targetId.split(':').first,
                                getTargetFeatures(targetId), TargetOptions(),
                                Reloc::PIC_));
}

Expected<std::string> qdq::compileToObject(Module &module, StringRef targetId) {
  module.setModuleFlag(Module::Error, "amdhsa_code_object_version",
                       kCodeObjectVersion);

  return emitObject(module, *createMachine(targetId), kPasses);
}
