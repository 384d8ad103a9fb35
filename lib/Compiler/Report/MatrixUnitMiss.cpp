//===- MatrixUnitMiss.cpp - Contractions that run as loops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/MatrixUnitMiss.h"

#include "Analysis/Matmul.h"
#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Cpu.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using linalg::GenericOp;

static std::string describe(Value tensor, bool isUnsigned = false) {
  std::optional<ElementType> type =
      getElementType(getElementTypeOrSelf(tensor),
                     isUnsigned ? Signedness::Unsigned : Signedness::Signed);
  return type ? getName(*type).str() : "index";
}

static std::string describe(const MatmulOperand &lhs, const MatmulOperand &rhs,
                            Value result) {
  return describe(lhs.value, lhs.isUnsigned) + " x " +
         describe(rhs.value, rhs.isUnsigned) + " -> " + describe(result);
}

/// Whether a chip multiplies `type` one product at a time. Where it has no
/// matrix unit, its dot instructions count as one.
static bool isSubstituted(StringRef target, Type type) {
  return !isCpuTarget(target) &&
         llvm::any_of(cantFail(lookUpChip(target)).instructions,
                      [&](const MatrixInstruction &instruction) {
                        return instruction.substitute &&
                               instruction.depth == 1 &&
                               instruction.operandType ==
                                   getElementType(type, Signedness::Signed);
                      });
}

/// Why a sum of products of two inputs is off the unit, or nothing if it is on.
static std::optional<std::string> explain(const Contraction &contraction,
                                          StringRef target) {
  // Its kernel multiplies bytes, whatever the operands' type.
  if (contraction.op->hasAttr(plan::kQuantizesLhsAttrName))
    return std::nullopt;
  std::optional<Matmul> matmul = Matmul::match(contraction.op);
  if (!matmul || (matmul->m == 1 && matmul->n == 1)) {
    if (isScheduledMatmul(contraction.op))
      return std::nullopt;
    return "each result has operands of its own, as in a depthwise convolution "
           "or a dot product";
  }
  const MatmulOperand &wider =
      matmul->lhs.getBits() < matmul->rhs.getBits() ? matmul->rhs : matmul->lhs;
  Type type = wider.getElementType();
  if (isSubstituted(target, type) ||
      wider.getBits() > (type.isInteger() ? 16 : 32))
    return "the target has no matrix instruction for " + describe(wider.value);
  if (isScheduledMatmul(matmul->op))
    return std::nullopt;
  return "the target has no matrix instruction that sums these in " +
         describe(matmul->getResult());
}

/// Two inputs of `op` that are read as a matmul reads its operands: each along
/// a reduced loop, and along a loop that the other lacks.
static std::optional<std::pair<Value, Value>> findOperands(GenericOp op) {
  llvm::SmallBitVector reduced(op.getNumLoops());
  for (unsigned loop : ReducedLoops(op).dims)
    reduced.set(loop);
  auto inputs =
      llvm::filter_to_vector(op.getDpsInputOperands(), [&](auto *input) {
        return op.payloadUsesValueFromOperand(input);
      });
  auto getLoops = [&](OpOperand *input) {
    return ~getUnusedDimsBitVector(op.getMatchingIndexingMap(input));
  };
  for (auto [number, lhs] : llvm::enumerate(inputs))
    for (OpOperand *rhs : ArrayRef(inputs).drop_front(number + 1))
      if (llvm::SmallBitVector left = getLoops(lhs), right = getLoops(rhs);
          reduced.anyCommon(left & right) && left.test(right) &&
          right.test(left))
        return std::pair(lhs->get(), rhs->get());
  return std::nullopt;
}

static bool multiplies(Operation &op) {
  return isa<arith::MulFOp, arith::MulIOp, math::FmaOp>(op);
}

static StringRef explainBody(GenericOp op) {
  if (op.getNumResults() != 1)
    return "it has several results";
  Operation *sum = getCombiner(op);
  if (!isa_and_present<arith::AddFOp, arith::AddIOp>(sum))
    return "its terms are not simply added up";
  Operation *term =
      sum->getOperand(isa<BlockArgument>(sum->getOperand(0))).getDefiningOp();
  if (term && isa<CastOpInterface>(term) &&
      term->getOperand(0).getDefiningOp() &&
      multiplies(*term->getOperand(0).getDefiningOp()))
    return "each product may wrap, or is rounded, before it is added";
  return "its terms are not products of one factor from each operand";
}

std::optional<MatrixUnitMiss> MatrixUnitMiss::find(Operation *op,
                                                   StringRef target) {
  auto generic = dyn_cast<GenericOp>(op);
  if (!generic || generic.getNumResults() == 0 || !isReduction(op))
    return std::nullopt;
  if (std::optional<Contraction> contraction = Contraction::match(op)) {
    std::optional<std::string> reason = explain(*contraction, target);
    // A norm's sum of squares is no contraction.
    if (!reason || (contraction->lhs.value == contraction->rhs.value &&
                    !findOperands(generic)))
      return std::nullopt;
    return MatrixUnitMiss{
        describe(contraction->lhs, contraction->rhs, op->getResult(0)),
        *reason};
  }
  auto operands = findOperands(generic);
  if (!operands || isScheduledMatmul(op) ||
      llvm::none_of(*generic.getBody(), multiplies))
    return std::nullopt;
  return MatrixUnitMiss{
      describe({operands->first}, {operands->second}, op->getResult(0)),
      explainBody(generic).str()};
}
