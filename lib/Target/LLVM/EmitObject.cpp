//===- EmitObject.cpp - Optimizes an LLVM module and compiles it ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "Target/LLVM/Toolchain.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace qdq;

std::unique_ptr<TargetMachine>
qdq::createMachine(StringRef triple, StringRef processor, StringRef features) {
  std::string unused;
  const Target *target = TargetRegistry::lookupTarget(Triple(triple), unused);
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      Triple(triple), processor, features, TargetOptions(), Reloc::PIC_));
}

static void optimize(Module &module, TargetMachine &machine,
                     StringRef pipeline) {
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
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

Expected<std::string> qdq::emitObject(Module &module, TargetMachine &machine,
                                      StringRef pipeline,
                                      function_ref<void(Module &)> finish) {
  module.setTargetTriple(machine.getTargetTriple());
  module.setDataLayout(machine.createDataLayout());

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
  optimize(module, machine, pipeline);
  finish(module);

  SmallString<0> object;
  {
    raw_svector_ostream os(object);
    legacy::PassManager passes;
    machine.addPassesToEmitFile(passes, os, nullptr,
                                CodeGenFileType::ObjectFile);
    passes.run(module);
  }
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return makeError("{0}", errors);
  return std::string(object);
}
