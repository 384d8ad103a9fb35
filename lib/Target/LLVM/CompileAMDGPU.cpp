//===- CompileAMDGPU.cpp - An LLVM module to an AMDGPU object -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Chip.h"
#include "Target/LLVM/CodeObject.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
using namespace qdq;

/// The emitters have already vectorized, unrolled and pipelined, so most of -O2
/// would only take time. Loops are rotated first, while their headers are still
/// short enough for it; one that exits at the top copies all that it carries.
constexpr StringLiteral kPasses =
    "function(loop(loop-rotate),early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg,loop-mssa(licm),early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg),amdgpu-attributor";

static std::unique_ptr<TargetMachine> createGPUMachine(StringRef targetId) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
  });
  // With gfx11's 16-bit registers, LLVM 22 drops or crashes on some copies of a
  // uniform value into a high half.
  std::string features = getTargetFeatures(targetId);
  features += features.empty() ? "-real-true16" : ",-real-true16";
  return createMachine(kAMDGPUTriple, targetId.split(':').first, features);
}

/// LLVM 22 selects `half(a * b)` as a v_fma_mix that adds +0, which turns a
/// product of -0 into +0. Adding -0 takes the same instruction, and is exact.
static void keepNegativeZeros(Module &module) {
  SetVector<Value *> narrowed;
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (isa<FPTruncInst>(instruction) &&
          instruction.getType()->getScalarType()->isHalfTy())
        narrowed.insert(instruction.getOperand(0));

  for (size_t next = 0; next < narrowed.size(); ++next) {
    auto *source = dyn_cast<Instruction>(narrowed[next]);
    if (!source)
      continue;
    if (isa<ExtractElementInst, InsertElementInst, ShuffleVectorInst>(source))
      narrowed.insert_range(source->operand_values());
    if (source->getOpcode() == Instruction::FMul)
      source->replaceAllUsesWith(IRBuilder<>(source).CreateFMA(
          source->getOperand(0), source->getOperand(1),
          ConstantFP::getNegativeZero(source->getType())));
  }
}

static bool hasPositiveZero(const Constant *constant) {
  auto *type = dyn_cast<FixedVectorType>(constant->getType());
  if (!type)
    return constant->isNullValue();
  return any_of(seq(type->getNumElements()), [&](unsigned lane) {
    return constant->getAggregateElement(lane)->isNullValue();
  });
}

/// LLVM 22 folds `0 - x` into its user as a negation, which turns +0 into -0.
/// A fence hides the constant from instruction selection.
static void keepPositiveZeros(Module &module) {
  for (Function &function : module) {
    for (Instruction &difference : instructions(function)) {
      if (difference.getOpcode() != Instruction::FSub)
        continue;
      auto *minuend = dyn_cast<Constant>(difference.getOperand(0));
      if (minuend && hasPositiveZero(minuend))
        difference.setOperand(
            0, IRBuilder<>(&difference)
                   .CreateArithmeticFence(minuend, minuend->getType()));
    }
  }
}

static bool isWMMA(const Value *value) {
  const auto *call = dyn_cast<IntrinsicInst>(value);
  return call &&
         call->getCalledFunction()->getName().starts_with("llvm.amdgcn.wmma");
}

/// LLVM 22 forgets that a WMMA is convergent once it is selected, and sinks it
/// into the branch of a guarded store, where the inactive lanes have no
/// operands. An empty statement that reads the last result holds it in place.
static void pinMatrixResults(Module &module) {
  for (Function &function : module) {
    for (Instruction &product : instructions(function)) {
      if (!isWMMA(&product) || any_of(product.users(), [](const User *user) {
            return isWMMA(user) || isa<PHINode>(user);
          }))
        continue;
      IRBuilder<> builder(product.getNextNode());
      auto *type = FunctionType::get(builder.getVoidTy(), product.getType(),
                                     /*isVarArg=*/false);
      builder.CreateCall(InlineAsm::get(type, "", "v", /*hasSideEffects=*/true),
                         &product);
    }
  }
}

/// Instruction selection sees one block at a time. It folds a constant into a
/// buffer access, and so frees a register, only if the sum is in that block.
static void sinkConstantOffsets(Module &module) {
  using namespace PatternMatch;
  for (Function &function : module) {
    for (Instruction &access : instructions(function)) {
      if (!match(&access, m_Intrinsic<Intrinsic::amdgcn_raw_ptr_buffer_load>()))
        continue;
      Use &offset = access.getOperandUse(1);
      auto *sum = dyn_cast<Instruction>(offset.get());
      if (!sum || sum->getParent() == access.getParent() ||
          !match(sum, m_AddLike(m_Value(), m_ConstantInt())))
        continue;
      offset = IRBuilder<>(&access).Insert(sum->clone());
    }
  }
}

Expected<std::string> qdq::compileForAMDGPU(Module &module,
                                            StringRef targetId) {
  module.setModuleFlag(Module::Error, "amdhsa_code_object_version",
                       kCodeObjectVersion);

  return emitObject(module, *createGPUMachine(targetId), kPasses,
                    [](Module &optimized) {
                      keepNegativeZeros(optimized);
                      keepPositiveZeros(optimized);
                      pinMatrixResults(optimized);
                      sinkConstantOffsets(optimized);
                    });
}
