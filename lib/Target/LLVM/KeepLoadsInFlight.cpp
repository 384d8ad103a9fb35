//===- KeepLoadsInFlight.cpp - Keeps LLVM from awaiting prefetches --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/LLVM/KeepLoadsInFlight.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsAMDGPU.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// Whether `value` is the bits of a load, as they arrived.
static bool isLoaded(Value *value) {
  Value *source;
  if (match(value,
            m_CombineOr(m_BitCast(m_Value(source)),
                        m_InsertElt(m_Poison(), m_Value(source), m_ZeroInt()))))
    return isLoaded(source);
  return isa<LoadInst>(value) ||
         match(value, m_Intrinsic<Intrinsic::amdgcn_raw_ptr_buffer_load>());
}

/// The whole registers that should carry a loaded `type`, or null if it fills
/// its own.
static Type *getCarrier(Type *type) {
  Type *word = Type::getInt32Ty(type->getContext());
  unsigned bits = type->getPrimitiveSizeInBits();
  if (bits == 8 || bits == 16)
    return word;
  if (bits % 32 != 0 || !type->getScalarType()->isIntegerTy(8))
    return nullptr;
  return bits == 32 ? word : FixedVectorType::get(word, bits / 32);
}

/// phi(load i8, load i8) -> trunc(phi(zext(load i8), zext(load i8)))
///
/// A value leaves its block in a whole register. LLVM picks how to fill that,
/// often with a `v_bfe_i32` beside the load, which has to wait for it. A zero
/// extension is part of the load. A vector of bytes travels as words, or LLVM
/// would unpack it beside the load. The emitters cannot say so themselves,
/// since instcombine narrows such a phi again.
static void widenCarriedLoads(BasicBlock &block) {
  for (PHINode &narrow : make_early_inc_range(block.phis())) {
    Type *word = getCarrier(narrow.getType());
    if (!word || none_of(narrow.incoming_values(), isLoaded))
      continue;
    IRBuilder<> builder(&narrow);
    unsigned bits = narrow.getType()->getPrimitiveSizeInBits();
    Type *integer = bits < 32 ? builder.getIntNTy(bits) : word;
    PHINode *wide = builder.CreatePHI(word, narrow.getNumIncomingValues());
    // A block may come twice, and must then bring one value.
    SmallDenseMap<BasicBlock *, Value *> words;
    for (auto [value, from] :
         zip_equal(narrow.incoming_values(), narrow.blocks())) {
      if (auto *definition = dyn_cast<Instruction>(value))
        builder.SetInsertPoint(*definition->getInsertionPointAfterDef());
      else
        builder.SetInsertPoint(from->getTerminator());
      Value *&own = words[from];
      if (!own)
        own = builder.CreateZExt(builder.CreateBitCast(value, integer), word);
      // LLVM would sink the extension to the end of the loop, away from the
      // load. This use holds it, and becomes no instruction.
      if (bits < 32 && isLoaded(value) && builder.GetInsertBlock() != from)
        builder.CreateIntrinsic(Intrinsic::fake_use, {}, {own});
      wide->addIncoming(own, from);
    }
    builder.SetInsertPoint(block.getFirstInsertionPt());
    narrow.replaceAllUsesWith(builder.CreateBitCast(
        builder.CreateTrunc(wide, integer), narrow.getType()));
    narrow.eraseFromParent();
  }
}

/// (trip & 1) * bytes -> -(trip & 1) & bytes
///
/// This picks one of two buffers in LDS. LLVM would add it to a lane's address
/// with a `v_mad_u64_u32`, whose unused high half it reads from the next
/// register. If a load is on its way there, the loop waits for it.
static void maskBufferOffsets(BasicBlock &block) {
  for (Instruction &product : make_early_inc_range(block)) {
    Value *parity, *bytes;
    if (!match(&product, m_Mul(m_Value(parity), m_Value(bytes))) ||
        !match(parity, m_And(m_Value(), m_One())) || !isa<ConstantInt>(bytes))
      continue;
    IRBuilder<> builder(&product);
    product.replaceAllUsesWith(
        builder.CreateAnd(builder.CreateNeg(parity), bytes));
    product.eraseFromParent();
  }
}

/// LLVM makes a read of LDS wait for every load to LDS that it may alias, and
/// cannot tell a tile's two buffers apart. The kernels have a barrier between
/// such a load and any read of its bytes, and LLVM waits there too.
static void separateLoadsToLDS(Function &function) {
  auto loadsToLDS = [](Instruction &instruction) {
    return match(&instruction, m_Intrinsic<Intrinsic::amdgcn_load_to_lds>());
  };
  if (none_of(instructions(function), loadsToLDS))
    return;
  MDBuilder builder(function.getContext());
  MDNode *domain = builder.createAnonymousAliasScopeDomain();
  auto createScope = [&] {
    return MDNode::get(function.getContext(),
                       builder.createAnonymousAliasScope(domain));
  };
  MDNode *inFlight = createScope(), *arrived = createScope();
  for (Instruction &instruction : instructions(function)) {
    auto *read = dyn_cast<LoadInst>(&instruction);
    if (loadsToLDS(instruction)) {
      instruction.setMetadata(LLVMContext::MD_alias_scope, inFlight);
    } else if (read &&
               read->getPointerAddressSpace() == AMDGPUAS::LOCAL_ADDRESS) {
      read->setMetadata(LLVMContext::MD_alias_scope, arrived);
      read->setMetadata(LLVMContext::MD_noalias, inFlight);
    }
  }
}

void qdq::keepLoadsInFlight(Module &module) {
  for (Function &function : module) {
    for (BasicBlock &block : function) {
      widenCarriedLoads(block);
      maskBufferOffsets(block);
    }
    separateLoadsToLDS(function);
  }
}
