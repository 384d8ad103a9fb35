//===- CompileAMDGPU.cpp - An LLVM module to an AMDGPU object -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Chip.h"
#include "Target/LLVM/AvoidMiscompiles.h"
#include "Target/LLVM/CodeObject.h"
#include "Target/LLVM/KeepLoadsInFlight.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/IRBuilder.h"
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

/// LLVM takes a byte or two apart into codes through scratch memory. Shifts
/// keep them in registers.
static void unpackCodes(Module &module) {
  for (Function &function : module) {
    for (Instruction &cast : make_early_inc_range(instructions(function))) {
      auto *type = dyn_cast<FixedVectorType>(cast.getType());
      if (!isa<BitCastInst>(cast) || !type)
        continue;
      unsigned bits = type->getScalarSizeInBits();
      unsigned total = bits * type->getNumElements();
      if ((bits != 2 && bits != 4) || total >= 32)
        continue;
      IRBuilder<> builder(&cast);
      Value *packed =
          builder.CreateBitCast(cast.getOperand(0), builder.getIntNTy(total));
      Value *codes = PoisonValue::get(type);
      for (unsigned lane : seq(type->getNumElements()))
        codes = builder.CreateInsertElement(
            codes,
            builder.CreateTrunc(builder.CreateLShr(packed, lane * bits),
                                type->getElementType()),
            lane);
      cast.replaceAllUsesWith(codes);
      cast.eraseFromParent();
    }
  }
}

/// The optimizer moves a bitwise op to the bytes that its words are cast to,
/// and instruction selection would then take an instruction for each byte.
static void maskWholeWords(Module &module) {
  for (Function &function : module) {
    for (Instruction &op : make_early_inc_range(instructions(function))) {
      auto *type = dyn_cast<FixedVectorType>(op.getType());
      if (!op.isBitwiseLogicOp() || !type || type->getScalarSizeInBits() > 8 ||
          type->getPrimitiveSizeInBits() % 32 != 0 ||
          !isa<BitCastInst, LoadInst>(op.getOperand(0)) ||
          !isa<Constant>(op.getOperand(1)))
        continue;
      IRBuilder<> builder(&op);
      auto *words = FixedVectorType::get(builder.getInt32Ty(),
                                         type->getPrimitiveSizeInBits() / 32);
      Value *masked =
          builder.CreateBinOp(cast<BinaryOperator>(op).getOpcode(),
                              builder.CreateBitCast(op.getOperand(0), words),
                              builder.CreateBitCast(op.getOperand(1), words));
      op.replaceAllUsesWith(builder.CreateBitCast(masked, type));
      op.eraseFromParent();
    }
  }
}

static bool isMFMA(const Value *value) {
  const auto *call = dyn_cast<IntrinsicInst>(value);
  return call &&
         call->getCalledFunction()->getName().starts_with("llvm.amdgcn.mfma");
}

/// LLVM breaks a vector that starts as a constant into a phi for each element.
/// Where the sums have a file of their own, it then fails to put those side by
/// side, and copies them through the other file in every trip.
static void keepSumsWhole(Module &module) {
  for (Function &function : module) {
    SetVector<PHINode *> sums;
    for (Instruction &instruction : instructions(function))
      if (auto *phi = dyn_cast<PHINode>(&instruction);
          phi && any_of(phi->incoming_values(), isMFMA))
        sums.insert(phi);
    for (size_t next = 0; next < sums.size(); ++next) {
      PHINode *phi = sums[next];
      SmallVector<Value *> neighbours(phi->users());
      append_range(neighbours, phi->incoming_values());
      for (Value *neighbour : neighbours)
        if (auto *related = dyn_cast<PHINode>(neighbour))
          sums.insert(related);
      for (BasicBlock *block : phi->blocks()) {
        auto *start = dyn_cast<Constant>(phi->getIncomingValueForBlock(block));
        if (!start)
          continue;
        IRBuilder<> builder(block->getTerminator());
        Type *floats = phi->getType()->getWithNewType(builder.getFloatTy());
        Value *hidden = builder.CreateArithmeticFence(
            builder.CreateBitCast(start, floats), floats);
        phi->setIncomingValueForBlock(
            block, builder.CreateBitCast(hidden, phi->getType()));
      }
    }
  }
}

Expected<std::string> qdq::compileForAMDGPU(Module &module,
                                            StringRef targetId) {
  module.setModuleFlag(Module::Error, "amdhsa_code_object_version",
                       kCodeObjectVersion);

  std::unique_ptr<TargetMachine> machine = createGPUMachine(targetId);
  return emitObject(module, *machine, kPasses, [&](Module &optimized) {
    avoidAMDGPUMiscompiles(optimized, machine->getTargetFeatureString());
    sinkConstantOffsets(optimized);
    unpackCodes(optimized);
    maskWholeWords(optimized);
    if (cantFail(lookUpChip(targetId)).hasAccumulatorFile)
      keepSumsWhole(optimized);
    keepLoadsInFlight(optimized);
  });
}
