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

/// phi(load i8, load i8) -> trunc(phi(zext(load i8), zext(load i8)))
///
/// A value leaves its block in a whole register. LLVM picks how to fill that,
/// often with a `v_bfe_i32` beside the load, which has to wait for it. A zero
/// extension is part of the load. The emitters cannot say so themselves, since
/// instcombine narrows such a phi again.
static void widenCarriedLoads(BasicBlock &block) {
  for (PHINode &narrow : make_early_inc_range(block.phis())) {
    unsigned bits = narrow.getType()->getPrimitiveSizeInBits();
    if ((bits != 8 && bits != 16) ||
        none_of(narrow.incoming_values(), isLoaded))
      continue;
    IRBuilder<> builder(&narrow);
    Type *integer = builder.getIntNTy(bits), *word = builder.getInt32Ty();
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
      if (isLoaded(value) && builder.GetInsertBlock() != from)
        builder.CreateIntrinsic(Intrinsic::fake_use, {}, {own});
      wide->addIncoming(own, from);
    }
    builder.SetInsertPoint(block.getFirstInsertionPt());
    narrow.replaceAllUsesWith(builder.CreateBitCast(
        builder.CreateTrunc(wide, integer), narrow.getType()));
    narrow.eraseFromParent();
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
    for (BasicBlock &block : function)
      widenCarriedLoads(block);
    separateLoadsToLDS(function);
  }
}
