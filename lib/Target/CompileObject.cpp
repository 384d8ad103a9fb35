//===- CompileObject.cpp - An LLVM module to an AMDGPU object -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Chip.h"
#include "QDQ/Support/Error.h"
#include "Target/CodeObject.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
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

static void optimize(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager callGraphs;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(callGraphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, callGraphs, modules);

  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

Expected<std::string> qdq::compileToObject(Module &module, StringRef targetId) {
  std::unique_ptr<TargetMachine> machine = createMachine(targetId);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  module.setModuleFlag(Module::Error, "amdhsa_code_object_version",
                       kCodeObjectVersion);

  // By default an error would end the process.
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(
      [](const DiagnosticInfo *diagnostic, void *errors) {
        raw_string_ostream os(*static_cast<std::string *>(errors));
        DiagnosticPrinterRawOStream printer(os);
        if (diagnostic->getSeverity() == DS_Error)
          diagnostic->print(printer);
      },
      &errors);
  optimize(module, *machine);

  SmallString<0> object;
  {
    raw_svector_ostream os(object);
    legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, os, nullptr,
                                 CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return makeError("{0}", errors);
  return std::string(object);
}
