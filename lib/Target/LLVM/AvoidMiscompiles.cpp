//===- AvoidMiscompiles.cpp - Steers around faults of LLVM for AMDGPU -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Target/LLVM/AvoidMiscompiles.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/AMDGPUAddrSpace.h"

using namespace llvm;
using namespace llvm::PatternMatch;

/// Makes instruction selection blind to what an operand is.
///
/// Only constants are fenced, since LLVM crashes on a fence whose value it then
/// moves from scalar to vector registers. Any other value is or-ed with a
/// fenced zero.
static void hide(Use &operand) {
  IRBuilder<> builder(cast<Instruction>(operand.getUser()));
  Type *type = operand->getType();
  if (isa<Constant>(operand)) {
    operand = builder.CreateArithmeticFence(operand, type);
    return;
  }
  Value *zero = builder.CreateArithmeticFence(
      ConstantFP::getZero(builder.getDoubleTy()), builder.getDoubleTy());
  zero = builder.CreateTrunc(builder.CreateBitCast(zero, builder.getInt64Ty()),
                             builder.getIntNTy(type->getScalarSizeInBits()));
  if (auto *vector = dyn_cast<VectorType>(type))
    zero = builder.CreateVectorSplat(vector->getElementCount(), zero);
  Value *bits = builder.CreateBitCast(operand, zero->getType());
  operand = builder.CreateBitCast(builder.CreateOr(bits, zero), type);
}

static bool movesLanes(const Value *value) {
  return isa<ExtractElementInst, InsertElementInst, ShuffleVectorInst>(value);
}

//===----------------------------------------------------------------------===//
// The sign of zero
//===----------------------------------------------------------------------===//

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
    if (movesLanes(source))
      narrowed.insert_range(source->operand_values());
    if (source->getOpcode() == Instruction::FMul)
      source->replaceAllUsesWith(IRBuilder<>(source).CreateFMA(
          source->getOperand(0), source->getOperand(1),
          ConstantFP::getNegativeZero(source->getType())));
  }
}

/// Whether `value` is a constant with a lane for which `holds` is true.
static bool hasLane(const Value *value,
                    function_ref<bool(const Constant *)> holds) {
  const auto *constant = dyn_cast<Constant>(value);
  auto *type = dyn_cast<FixedVectorType>(value->getType());
  if (!constant || !type)
    return constant && holds(constant);
  return any_of(seq(type->getNumElements()), [&](unsigned lane) {
    const Constant *element = constant->getAggregateElement(lane);
    return element && holds(element);
  });
}

static bool hasLane(const Value *value, double number) {
  return hasLane(value, [&](const Constant *lane) {
    return match(lane, m_SpecificFP(number));
  });
}

namespace {
/// What instruction selection may find out about the values of a function. It
/// splits vectors into lanes, so it sees more than the optimizer has: in
/// `bitcast(zext(x : i16) : i32) : <2 x half>`, that the second lane is zero.
class LaneFacts {
public:
  explicit LaneFacts(Function &function) {
    for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
      for (Instruction &instruction : *block) {
        if (givesConstantLane(instruction))
          partlyConstant.insert(&instruction);
        if (givesNegation(instruction))
          negations.insert(&instruction);
      }
    }
  }

  bool mayBeZero(const Value *value) const {
    return partlyConstant.contains(value) ||
           hasLane(value, std::mem_fn(&Constant::isNullValue));
  }

  /// LLVM takes a factor of -1 or -2 for a negation too.
  bool mayBeNegation(const Value *value) const {
    return negations.contains(value) || hasLane(value, -1) ||
           hasLane(value, -2);
  }

private:
  bool givesConstantLane(const Instruction &instruction) const;
  bool givesNegation(const Instruction &instruction) const;

  DenseSet<const Value *> partlyConstant, negations;
};
} // namespace

/// Whether `value` is bits from memory or from another block, of which
/// instruction selection knows nothing.
static bool isOpaque(const Value *value) {
  while (isa<BitCastInst, ExtractElementInst>(value))
    value = cast<Instruction>(value)->getOperand(0);
  const auto *source = dyn_cast<Instruction>(value);
  return source && (source->mayReadFromMemory() || isa<PHINode>(source));
}

bool LaneFacts::givesConstantLane(const Instruction &instruction) const {
  if (instruction.mayReadFromMemory())
    return false;
  const auto *call = dyn_cast<CallInst>(&instruction);
  User::const_op_range operands = call ? call->args() : instruction.operands();
  if (isa<ExtractElementInst>(instruction))
    operands = drop_end(operands);
  auto isConstant = [](const Value *value) {
    return isa<Constant>(value) && !isa<UndefValue>(value);
  };
  auto isPartlyConstant = [&](const Value *value) {
    const auto *constant = dyn_cast<Constant>(value);
    return constant
               ? value->getType()->isVectorTy() && !constant->getSplatValue()
               : partlyConstant.contains(value);
  };

  // Lanes or pieces of them come from different places.
  if (isa<InsertElementInst, ShuffleVectorInst>(instruction) &&
      (isConstant(operands.begin()[0]) || isConstant(operands.begin()[1])))
    return true;
  if (isa<SelectInst, PHINode>(instruction) &&
      any_of(operands, [&](const Value *value) { return mayBeZero(value); }))
    return true;
  if (isa<BitCastInst>(instruction) && !isOpaque(&instruction) &&
      instruction.getType()->getScalarSizeInBits() <
          operands.begin()[0]->getType()->getScalarSizeInBits())
    return true;

  // One operand can decide an integer, as in `x & 0`, but not a float.
  bool needsAll = isa<BinaryOperator, CallInst>(instruction) &&
                  instruction.getType()->isFPOrFPVectorTy();
  return any_of(operands, isPartlyConstant) &&
         (!needsAll || all_of(operands, [&](const Value *value) {
           return isConstant(value) || isPartlyConstant(value);
         }));
}

bool LaneFacts::givesNegation(const Instruction &instruction) const {
  unsigned opcode = instruction.getOpcode();
  if (opcode == Instruction::FNeg || opcode == Instruction::Xor)
    return true;
  bool keepsSign =
      movesLanes(&instruction) ||
      isa<BitCastInst, FPExtInst, FPTruncInst, SelectInst>(instruction) ||
      opcode == Instruction::FMul || opcode == Instruction::FDiv;
  return keepsSign && any_of(instruction.operands(), [&](const Value *value) {
           return mayBeNegation(value);
         });
}

/// LLVM 22 folds `0 - x` into its user as a negation, which turns +0 into -0.
/// It also makes that subtraction out of `0 + -x` and `fma(x, -1, 0)`.
static void keepPositiveZeros(Function &function) {
  LaneFacts facts(function);
  SmallVector<Use *> zeros;
  for (Instruction &sum : instructions(function)) {
    auto check = [&](unsigned operand, bool subtracts) {
      if (subtracts && !sum.hasNoSignedZeros() &&
          facts.mayBeZero(sum.getOperand(operand)))
        zeros.push_back(&sum.getOperandUse(operand));
    };
    // With two constants, nothing is left to subtract.
    auto negates = [&](unsigned operand) {
      return !isa<Constant>(sum.getOperand(operand)) &&
             facts.mayBeNegation(sum.getOperand(operand));
    };
    if (sum.getOpcode() == Instruction::FSub) {
      check(0, !isa<Constant>(sum.getOperand(1)));
    } else if (sum.getOpcode() == Instruction::FAdd) {
      check(0, negates(1));
      check(1, negates(0));
    } else if (match(&sum, m_Intrinsic<Intrinsic::fma>())) {
      auto negatesOther = [&](unsigned factor) {
        return hasLane(sum.getOperand(factor), -1) ||
               (hasLane(sum.getOperand(factor), 1) && negates(1 - factor));
      };
      check(2, negatesOther(0) || negatesOther(1));
    }
  }
  for (Use *zero : zeros)
    hide(*zero);
}

//===----------------------------------------------------------------------===//
// Carries
//===----------------------------------------------------------------------===//

/// Whether `user` may compare in a way that the carry out of `sum` decides, as
/// `a + b < a`, `a + 5 < 5` and `a + 1 == 0` do.
static bool mayTestCarry(const User *user, const Instruction &sum) {
  CmpInst::Predicate predicate;
  if (const auto *compare = dyn_cast<ICmpInst>(user))
    predicate = compare->getPredicate();
  else if (const auto *extremum = dyn_cast<MinMaxIntrinsic>(user))
    predicate = extremum->getPredicate();
  else
    return false;
  const APInt *bound, *addend;
  if (ICmpInst::isUnsigned(predicate) &&
      match(user->getOperand(1), m_APInt(bound)) &&
      match(sum.getOperand(1), m_APInt(addend)))
    return *bound == *addend;
  return !ICmpInst::isSigned(predicate);
}

/// Whether LLVM may use the carry out of `sum`: to saturate it, or in place of
/// a comparison of it, its operands, their complements or their lanes.
static bool mayNeedCarry(const Instruction &sum) {
  if (const auto *intrinsic = dyn_cast<BinaryOpIntrinsic>(&sum))
    return !intrinsic->isSigned();
  if (sum.getOpcode() != Instruction::Add &&
      sum.getOpcode() != Instruction::Sub)
    return false;
  SetVector<const Value *> related(from_range, sum.operand_values());
  related.remove_if(IsaPred<Constant>);
  related.insert(&sum);
  for (size_t next = 0; next < related.size(); ++next) {
    for (const User *user : related[next]->users()) {
      if (mayTestCarry(user, sum))
        return true;
      if (movesLanes(user) || match(user, m_Not(m_Value())))
        related.insert(user);
    }
  }
  return false;
}

/// Where the high word of a 64-bit operand is itself a sum, as a product's is,
/// LLVM 22 merges that sum into the addition of the high words. The result is
/// the same, but the carry out is not.
static void keepCarries(Function &function) {
  SmallVector<Use *> operands;
  for (Instruction &sum : instructions(function)) {
    if (sum.getNumOperands() < 2 ||
        !sum.getOperand(0)->getType()->isIntOrIntVectorTy(64) ||
        !mayNeedCarry(sum))
      continue;
    for (Use &operand : make_range(sum.op_begin(), sum.op_begin() + 2))
      if (!isa<Constant>(operand) && !isOpaque(operand) &&
          ComputeNumSignBits(operand, function.getDataLayout()) <= 32)
        operands.push_back(&operand);
  }
  for (Use *operand : operands)
    hide(*operand);
}

//===----------------------------------------------------------------------===//
// Dot products
//===----------------------------------------------------------------------===//

/// Whether `value` may be a term of a v_dot4.
static bool isNarrowProduct(const Value *value) {
  const auto *product = dyn_cast<Instruction>(value);
  return product && product->getOpcode() == Instruction::Mul &&
         all_of(product->operand_values(), [&](const Value *factor) {
           return !isa<Constant>(factor) &&
                  ComputeMaxSignificantBits(factor, product->getDataLayout()) <=
                      16;
         });
}

static bool isSum(const Value *value) {
  return match(value, m_Add(m_Value(), m_Value()));
}

/// LLVM 22 makes a v_dot4 of `a * b + (c * d - e)` as if each operation on the
/// way were an addition. It also makes that subtraction itself, out of a term
/// such as `x * -128`. So a product is safe only in a sum of products,
/// constants and values from elsewhere.
static bool mayFormFalseDot(Function &function) {
  SetVector<const Value *> sums;
  for (Instruction &product : instructions(function)) {
    if (!isNarrowProduct(&product))
      continue;
    if (!all_of(product.users(), isSum))
      return true;
    sums.insert_range(product.users());
  }
  for (size_t next = 0; next < sums.size(); ++next) {
    const auto *sum = cast<Instruction>(sums[next]);
    for (const User *user : sum->users())
      if (isSum(user))
        sums.insert(user);
    for (const Value *term : sum->operand_values()) {
      if (isSum(term) && isa<Instruction>(term))
        sums.insert(term);
      else if (!isa<Constant>(term) && !isOpaque(term) &&
               !isNarrowProduct(term))
        return true;
    }
  }
  return false;
}

//===----------------------------------------------------------------------===//
// Matrix instructions
//===----------------------------------------------------------------------===//

static bool isSinkableProduct(const Value *value) {
  const auto *call = dyn_cast<IntrinsicInst>(value);
  StringRef name = call ? call->getCalledFunction()->getName() : "";
  return name.starts_with("llvm.amdgcn.wmma") ||
         name.starts_with("llvm.amdgcn.mfma.scale");
}

/// LLVM 22 forgets that a WMMA or an f8f6f4 MFMA is convergent once it is
/// selected, and sinks it into the branch of a guarded store, where the
/// inactive lanes have no operands. An empty statement that reads the last
/// result holds it in place.
static void pinMatrixResults(Module &module) {
  for (Function &function : module) {
    for (Instruction &product : instructions(function)) {
      if (!isSinkableProduct(&product) ||
          any_of(product.users(), [](const User *user) {
            return isSinkableProduct(user) || isa<PHINode>(user);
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

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

/// Whether something that must stay in the block of `load` needs its value.
static bool isNeededInBlock(const LoadInst &load) {
  SetVector<const Instruction *> needs;
  needs.insert(&load);
  for (size_t next = 0; next < needs.size(); ++next) {
    for (const User *user : needs[next]->users()) {
      const auto *reader = cast<Instruction>(user);
      const auto *call = dyn_cast<CallBase>(reader);
      if (reader->getParent() != load.getParent())
        continue;
      if (isa<PHINode>(reader) || reader->isTerminator() ||
          reader->mayHaveSideEffects() || (call && call->isConvergent()))
        return true;
      needs.insert(reader);
    }
  }
  return false;
}

/// LLVM 22 sinks a load from LDS into the later block that uses it unless a
/// store lies between, and a barrier does not count as one. Another wave may by
/// then have overwritten the value. An empty statement that clobbers memory
/// holds the load in place.
static void keepLoadsBeforeBarrier(BasicBlock &block) {
  FenceInst *fence = nullptr;
  for (Instruction &instruction : reverse(block)) {
    if (isa<StoreInst>(instruction))
      return;
    if (auto *own = dyn_cast<FenceInst>(&instruction))
      fence = own;
    auto *load = dyn_cast<LoadInst>(&instruction);
    if (!fence || !load ||
        load->getPointerAddressSpace() != AMDGPUAS::LOCAL_ADDRESS ||
        isNeededInBlock(*load))
      continue;
    IRBuilder<> builder(fence);
    auto *type = FunctionType::get(builder.getVoidTy(), /*isVarArg=*/false);
    builder.CreateCall(
        InlineAsm::get(type, "", "~{memory}", /*hasSideEffects=*/true));
    return;
  }
}

void qdq::avoidAMDGPUMiscompiles(Module &module, StringRef features) {
  keepNegativeZeros(module);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    keepPositiveZeros(function);
    keepCarries(function);
    for_each(function, keepLoadsBeforeBarrier);
    // LLVM forms its dot products only where it has this feature.
    if (mayFormFalseDot(function))
      function.addFnAttr("target-features", (features + ",-dot7-insts").str());
  }
  pinMatrixResults(module);
}
