//===- CompileHost.cpp - An LLVM module to an object for this host --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/LLVM/HostLibrary.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

using namespace llvm;
using namespace qdq;

/// The emitters have already vectorized, tiled and unrolled.
constexpr StringLiteral kPasses =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "reassociate,loop-mssa(loop-rotate,licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

static std::unique_ptr<TargetMachine> createHostMachine(const Cpu &cpu) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
  });
  SmallVector<std::string> features;
  if (!cpu.features.empty())
    for (StringRef feature : split(cpu.features, ','))
      features.push_back(("+" + feature).str());
  // By default, LLVM splits vpdpwssd in two to shorten its latency.
  if (cpu.accumulatesBytes())
    features.emplace_back("+fast-dpwssd");
  return createMachine(sys::getProcessTriple(), "generic", join(features, ","));
}

/// Gives the name of `kernel` to a function that takes the buffers and sizes in
/// an array, so that the runtime can call every kernel through one type.
static void addEntryPoint(Function &kernel) {
  IRBuilder<> builder(kernel.getContext());
  Type *pointer = builder.getPtrTy();
  SmallVector<Type *> types = {pointer};
  append_range(
      types, kernel.getFunctionType()->params().take_back(kTrailingArguments));
  Function *entry = Function::Create(
      FunctionType::get(builder.getVoidTy(), types, /*isVarArg=*/false),
      GlobalValue::ExternalLinkage, "", kernel.getParent());
  entry->takeName(&kernel);
  kernel.setName(entry->getName() + ".body");
  // Otherwise a spilled vector may straddle two cache lines.
  kernel.addFnAttr(
      Attribute::getWithStackAlignment(kernel.getContext(), Align(64)));
  kernel.setLinkage(GlobalValue::InternalLinkage);

  builder.SetInsertPoint(BasicBlock::Create(kernel.getContext(), "", entry));
  SmallVector<Value *> arguments;
  for (uint64_t i : seq(kernel.arg_size() - kTrailingArguments))
    arguments.push_back(builder.CreateLoad(
        kernel.getArg(i)->getType(),
        builder.CreateConstGEP1_64(pointer, entry->getArg(0), i)));
  for (Argument &argument : drop_begin(entry->args()))
    arguments.push_back(&argument);
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

/// LLVM carries a short vector of bf16 across a branch as f32, and narrows it
/// again by a call that few C libraries have. Every real rounding has been
/// expanded by now, so dropping the low bits is exact.
static void defineBF16Truncation(Module &module) {
  auto isBF16 = [](const Instruction &instruction) {
    return instruction.getType()->getScalarType()->isBFloatTy();
  };
  if (none_of(module, [&](const Function &function) {
        return any_of(instructions(function), isBF16);
      }))
    return;
  IRBuilder<> builder(module.getContext());
  Function *function = Function::Create(
      FunctionType::get(builder.getBFloatTy(), builder.getFloatTy(),
                        /*isVarArg=*/false),
      GlobalValue::WeakODRLinkage, "__truncsfbf2", module);
  function->setVisibility(GlobalValue::HiddenVisibility);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  Value *bits =
      builder.CreateBitCast(function->getArg(0), builder.getInt32Ty());
  Value *high =
      builder.CreateTrunc(builder.CreateLShr(bits, 16), builder.getInt16Ty());
  builder.CreateRet(builder.CreateBitCast(high, builder.getBFloatTy()));
}

Expected<std::string> qdq::compileForHost(Module &module, const Cpu &cpu) {
  for (Function *kernel : to_vector(make_pointer_range(module)))
    if (!kernel->isDeclaration())
      addEntryPoint(*kernel);
  return emitObject(module, *createHostMachine(cpu), kPasses,
                    defineBF16Truncation);
}

Expected<std::string> qdq::linkHostLibrary(ArrayRef<std::string> objects) {
  return linkSharedObject(objects, "-znoexecstack");
}
