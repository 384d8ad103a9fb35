//===- PrepareMatmuls.cpp - Fits matmuls to the matrix unit ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codegen/MatmulLegalizer.h"
#include "Conversion/LinalgToGPU/PackWeights.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_PREPAREGPUMATMULSPASS
#include "QDQ/Conversion/LinalgToGPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
class MatmulPreparer final : public MatmulLegalizer {
public:
  MatmulPreparer(const Matmul &matmul, const Chip &chip,
                 ConstantSizes &constants)
      : MatmulLegalizer(matmul, constants), chip(chip) {}

private:
  Value multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) override;
  Value multiplySmallIntegers(MatmulOperand lhs, MatmulOperand rhs) override;
  Value multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) override;

  const Chip &chip;
};

struct PrepareGPUMatmulsPass
    : qdq::impl::PrepareGPUMatmulsPassBase<PrepareGPUMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

Value MatmulPreparer::multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) {
  Type type = isa<FloatType>(lhs.getElementType()) ? Type(builder.getF32Type())
                                                   : builder.getI32Type();
  Matmul matmul = Matmul::create(builder, lhs, rhs, type);
  auto wanted = original.op->getAttrOfType<plan::TiledAttr>(kScheduleAttrName);
  FailureOr<Tiling> tiling =
      wanted ? Tiling::get(original.op, wanted, chip, matmul)
             : Tiling::select(chip, matmul);
  if (failed(tiling)) {
    hasFailed = true;
    return matmul.getResult();
  }

  matmul.op->setAttr(kScheduleAttrName, tiling->getAttr(builder.getContext()));
  if (constants.isConstant(rhs.value)) {
    TensorBuilder before(matmul.op);
    matmul.op->setOperand(1,
                          packWeights(before, rhs.value, *tiling, constants));
  }
  return matmul.getResult();
}

Value MatmulPreparer::multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) {
  auto holds = [](Type wide, const MatmulOperand &operand) {
    auto type = cast<FloatType>(operand.getElementType());
    return type == wide ||
           (type.getWidth() < wide.getIntOrFloatBitWidth() &&
            APFloat::isRepresentableBy(
                type.getFloatSemantics(),
                cast<FloatType>(wide).getFloatSemantics())) ||
           (wide.isF16() && isa<Float8E5M2FNUZType>(type));
  };
  // The last case above reaches into f16's subnormals, but stays exact.
  for (Type type : {lhs.getElementType(), Type(builder.getF16Type()),
                    Type(builder.getBF16Type()), Type(builder.getF32Type())}) {
    if (!findInstruction(chip, type) || !holds(type, lhs) || !holds(type, rhs))
      continue;
    MatmulOperand left = {builder.convert(lhs.value, type)};
    return multiplyOnUnit(left, {builder.convert(rhs.value, type)});
  }
  return {};
}

Value MatmulPreparer::multiplySmallIntegers(MatmulOperand lhs,
                                            MatmulOperand rhs) {
  Type type = builder.getI4Type();
  if (std::max(lhs.getBits(), rhs.getBits()) > 4 ||
      !findInstruction(chip, type))
    type = builder.getI8Type();
  for (MatmulOperand *operand : {&lhs, &rhs})
    if (operand->getElementType() != type)
      *operand = {builder.convert(operand->value, type, operand->isUnsigned)};
  if (chip.matrixUnit.takesUnsigned)
    return multiplyOnUnit(lhs, rhs);
  return multiplyAs(lhs, rhs, /*lhsUnsigned=*/false, /*rhsUnsigned=*/false);
}

void PrepareGPUMatmulsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();

  auto prepare = [&](const Matmul &matmul, ConstantSizes &constants) {
    return MatmulPreparer(matmul, *target, constants).run(target->name);
  };
  if (failed(replaceMatmuls(getOperation(), prepare)))
    signalPassFailure();
}
