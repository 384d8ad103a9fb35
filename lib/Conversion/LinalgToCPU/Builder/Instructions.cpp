//===- Instructions.cpp - Vector instructions that MLIR has no op for -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/Instructions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace qdq;

Value qdq::callX86(ImplicitLocOpBuilder &builder, const Twine &name, Type type,
                   ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(
             builder, type, builder.getStringAttr("llvm.x86." + name), operands)
      .getResult(0);
}

Value qdq::multiplyAddWords(ImplicitLocOpBuilder &builder, const Cpu &cpu,
                            Value lhs, Value rhs, Value sum) {
  if (const DotInstruction *dot = cpu.wordDot) {
    if (dot->sum == DotInstruction::Sum::Accumulated)
      return callX86(builder, dot->intrinsic, sum.getType(), {sum, lhs, rhs});
    return arith::AddIOp::create(
        builder, sum,
        callX86(builder, dot->intrinsic, sum.getType(), {lhs, rhs}));
  }

  Type wide = cast<VectorType>(lhs.getType()).clone(builder.getI32Type());
  lhs = arith::ExtSIOp::create(builder, wide, lhs);
  rhs = arith::ExtSIOp::create(builder, wide, rhs);
  auto pairs = vector::DeinterleaveOp::create(
      builder, arith::MulIOp::create(builder, lhs, rhs));
  return arith::AddIOp::create(
      builder, sum,
      arith::AddIOp::create(builder, pairs.getRes1(), pairs.getRes2()));
}

Value qdq::multiplyPairs(ImplicitLocOpBuilder &builder, const Cpu &cpu,
                         Value unsignedBytes, Value signedBytes) {
  auto words = VectorType::get({2 * cpu.getLanes()}, builder.getI16Type());
  return callX86(builder, cpu.byteDot->intrinsic, words,
                 {unsignedBytes, signedBytes});
}

void qdq::keepTogether(ImplicitLocOpBuilder &builder, const Cpu &cpu,
                       MutableArrayRef<Value> values) {
  constexpr size_t kMaxTogether = 3;
  if (!cpu.hasSpareAdders || values.size() < 2)
    return;
  if (values.size() > kMaxTogether) {
    keepTogether(builder, cpu, values.take_front(2));
    return keepTogether(builder, cpu, values.drop_front(2));
  }
  values.front() = LLVM::InlineAsmOp::create(
                       builder, values.front().getType(),
                       ValueRange{values.front(), values.back()}, "", "=v,0,v",
                       /*has_side_effects=*/false, /*is_align_stack=*/false,
                       LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
                       /*operand_attrs=*/nullptr)
                       .getRes();
}

Value qdq::keepHalfOfPairs(ImplicitLocOpBuilder &builder, Value bytes,
                           int64_t half) {
  auto type = cast<VectorType>(bytes.getType());
  auto mask = llvm::map_to_vector(
      llvm::seq(type.getNumElements()),
      [&](int64_t i) -> int8_t { return i % 2 == half ? -1 : 0; });
  return arith::AndIOp::create(
      builder, bytes,
      arith::ConstantOp::create(builder,
                                DenseElementsAttr::get(type, ArrayRef(mask))));
}

Value qdq::addPairs(ImplicitLocOpBuilder &builder, const Cpu &cpu, Value words,
                    Value sum) {
  Value ones = createScalarOrSplatConstant(builder, builder.getLoc(),
                                           words.getType(), 1);
  return multiplyAddWords(builder, cpu, words, ones, sum);
}

Value qdq::multiplyAddBytes(ImplicitLocOpBuilder &builder, const Cpu &cpu,
                            Value unsignedBytes, Value signedBytes, Value sum) {
  if (cpu.accumulatesBytes())
    return callX86(builder, cpu.byteDot->intrinsic, sum.getType(),
                   {sum, unsignedBytes, signedBytes});
  return addPairs(builder, cpu,
                  multiplyPairs(builder, cpu, unsignedBytes, signedBytes), sum);
}

Value qdq::makeOpaque(ImplicitLocOpBuilder &builder, const Cpu &cpu,
                      Value value) {
  if (cpu.isPortable())
    return value;
  StringRef registers = isa<VectorType>(value.getType()) ? "=v,0" : "=r,0";
  return LLVM::InlineAsmOp::create(
             builder, value.getType(), value, "", registers,
             /*has_side_effects=*/false, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}
