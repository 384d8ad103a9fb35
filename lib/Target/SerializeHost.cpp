//===- SerializeHost.cpp - A module of kernels to a shared library --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Cpu.h"
#include "QDQ/Target/Passes.h"
#include "Target/Toolchain.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>

namespace qdq {
#define GEN_PASS_DEF_SERIALIZEHOSTPASS
#include "QDQ/Target/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// The emitters have already vectorized, tiled and unrolled.
constexpr llvm::StringLiteral kPasses =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "reassociate,loop-mssa(loop-rotate,licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg)";

static std::unique_ptr<llvm::TargetMachine> createMachine(const Cpu &cpu) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });
  SmallVector<std::string> features;
  if (!cpu.features.empty())
    for (StringRef feature : llvm::split(cpu.features, ','))
      features.push_back(("+" + feature).str());
  // By default, LLVM splits vpdpwssd in two to shorten its latency.
  if (cpu.dot == Cpu::Dot::Bytes)
    features.emplace_back("+fast-dpwssd");
  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string unused;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, "generic", llvm::join(features, ","),
                                llvm::TargetOptions(), llvm::Reloc::PIC_));
}

/// Gives the name of `kernel` to a function that takes the buffers in an array,
/// so that the runtime can call every kernel through one type.
static void addEntryPoint(llvm::Function &kernel) {
  // The workspace and the range.
  constexpr unsigned kSharedArguments = 3;
  llvm::IRBuilder<> builder(kernel.getContext());
  llvm::Type *pointer = builder.getPtrTy();
  SmallVector<llvm::Type *> types = {pointer};
  llvm::append_range(
      types, kernel.getFunctionType()->params().take_back(kSharedArguments));
  llvm::Function *entry = llvm::Function::Create(
      llvm::FunctionType::get(builder.getVoidTy(), types, /*isVarArg=*/false),
      llvm::GlobalValue::ExternalLinkage, "", kernel.getParent());
  entry->takeName(&kernel);
  kernel.setName(entry->getName() + ".body");
  // Otherwise a spilled vector may straddle two cache lines.
  kernel.addFnAttr(llvm::Attribute::getWithStackAlignment(kernel.getContext(),
                                                          llvm::Align(64)));
  kernel.setLinkage(llvm::GlobalValue::InternalLinkage);

  builder.SetInsertPoint(
      llvm::BasicBlock::Create(kernel.getContext(), "", entry));
  SmallVector<llvm::Value *> arguments;
  for (uint64_t i : llvm::seq(kernel.arg_size() - kSharedArguments))
    arguments.push_back(builder.CreateLoad(
        pointer, builder.CreateConstGEP1_64(pointer, entry->getArg(0), i)));
  for (llvm::Argument &argument : llvm::drop_begin(entry->args()))
    arguments.push_back(&argument);
  builder.CreateCall(&kernel, arguments);
  builder.CreateRetVoid();
}

/// LLVM carries a short vector of bf16 across a branch as f32, and narrows it
/// again by a call that few C libraries have. Every real rounding has been
/// expanded by now, so dropping the low bits is exact.
static void defineBF16Truncation(llvm::Module &module) {
  auto isBF16 = [](const llvm::Instruction &instruction) {
    return instruction.getType()->getScalarType()->isBFloatTy();
  };
  if (llvm::none_of(module, [&](const llvm::Function &function) {
        return llvm::any_of(llvm::instructions(function), isBF16);
      }))
    return;
  llvm::IRBuilder<> builder(module.getContext());
  llvm::Function *function = llvm::Function::Create(
      llvm::FunctionType::get(builder.getBFloatTy(), builder.getFloatTy(),
                              /*isVarArg=*/false),
      llvm::GlobalValue::WeakODRLinkage, "__truncsfbf2", module);
  function->setVisibility(llvm::GlobalValue::HiddenVisibility);
  builder.SetInsertPoint(
      llvm::BasicBlock::Create(module.getContext(), "", function));
  llvm::Value *bits =
      builder.CreateBitCast(function->getArg(0), builder.getInt32Ty());
  llvm::Value *high =
      builder.CreateTrunc(builder.CreateLShr(bits, 16), builder.getInt16Ty());
  builder.CreateRet(builder.CreateBitCast(high, builder.getBFloatTy()));
}

/// A module for each kernel, so that they can compile in parallel.
static SmallVector<OwningOpRef<ModuleOp>> splitIntoUnits(ModuleOp module) {
  SmallVector<Operation *> declarations, kernels;
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    (function.isExternal() ? declarations : kernels).push_back(function);

  SmallVector<OwningOpRef<ModuleOp>> units(std::max<size_t>(kernels.size(), 1));
  for (OwningOpRef<ModuleOp> &unit : units) {
    unit = ModuleOp::create(module.getLoc());
    for (Operation *declaration : declarations)
      unit->push_back(declaration->clone());
  }
  for (auto [unit, kernel] : llvm::zip(units, kernels))
    kernel->moveBefore(unit->getBody(), unit->getBody()->end());
  return units;
}

static FailureOr<std::string> serialize(ModuleOp module, const Cpu &cpu) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    if (!function.isExternal() && function.getNumArguments() < 4)
      return function.emitOpError(
          "expected a kernel's buffers, a workspace and a range as arguments");

  SmallVector<OwningOpRef<ModuleOp>> units = splitIntoUnits(module);
  SmallVector<std::string> objects(units.size());
  auto compile = [&](size_t i) -> LogicalResult {
    llvm::LLVMContext context;
    std::unique_ptr<llvm::Module> translated =
        translateModuleToLLVMIR(*units[i], context, "qdq");
    if (!translated)
      return failure();
    auto kernel = llvm::find_if_not(
        *translated, std::mem_fn(&llvm::Function::isDeclaration));
    if (kernel != translated->end())
      addEntryPoint(*kernel);
    llvm::Expected<std::string> object = emitObject(
        *translated, *createMachine(cpu), kPasses, defineBF16Truncation);
    if (!object)
      return emitError(module.getLoc(), toString(object.takeError()));
    objects[i] = std::move(*object);
    return success();
  };
  if (failed(failableParallelForEachN(module.getContext(), 0, units.size(),
                                      compile)))
    return failure();

  llvm::Expected<std::string> library =
      linkSharedObject(objects, "-znoexecstack");
  if (!library)
    return emitError(module.getLoc(), toString(library.takeError()));
  return std::move(*library);
}

namespace {
struct SerializeHostPass : qdq::impl::SerializeHostPassBase<SerializeHostPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void SerializeHostPass::runOnOperation() {
  llvm::Expected<const Cpu &> cpu = lookUpCpu(target);
  if (!cpu) {
    emitError(getOperation().getLoc(), toString(cpu.takeError()));
    return signalPassFailure();
  }

  for (auto module : llvm::to_vector(getOperation().getOps<ModuleOp>())) {
    FailureOr<std::string> library = serialize(module, *cpu);
    if (failed(library))
      return signalPassFailure();
    OpBuilder builder(module);
    LLVM::GlobalOp::create(
        builder, module.getLoc(),
        LLVM::LLVMArrayType::get(builder.getI8Type(), library->size()),
        /*isConstant=*/true, LLVM::Linkage::External,
        module.getName().value_or("kernels"), builder.getStringAttr(*library));
    module.erase();
  }
}
