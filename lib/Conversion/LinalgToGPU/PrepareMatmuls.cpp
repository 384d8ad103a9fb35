//===- PrepareMatmuls.cpp - Fits matmuls to the matrix unit ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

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

/// The longest sum of products of two bytes that cannot overflow an i32.
constexpr int64_t kMaxExactDepth = INT32_MAX / (255 * 255);

static unsigned getBits(const MatmulOperand &operand) {
  return operand.getElementType().getIntOrFloatBitWidth();
}

namespace {
/// Rewrites a product into sums of products that the matrix unit takes. Every
/// step keeps every bit.
class MatmulPreparer {
public:
  MatmulPreparer(const Matmul &matmul, const Chip &chip,
                 ConstantSizes &constants)
      : original(matmul), chip(chip), constants(constants), builder(matmul.op) {
  }

  /// Gives the value to replace the matmul with, which is null to keep it.
  FailureOr<Value> run();

private:
  Value multiplyFloats(MatmulOperand lhs, MatmulOperand rhs);
  Value multiplyIntegers(MatmulOperand lhs, MatmulOperand rhs);
  Value multiplyBytes(MatmulOperand lhs, MatmulOperand rhs);
  Value multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs);
  Value flipSignBits(Value bytes);
  Value addScaledRowSums(Value product, MatmulOperand operand, unsigned dim);

  const Matmul &original;
  const Chip &chip;
  ConstantSizes &constants;
  TensorBuilder builder;
  bool hasFailed = false;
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

/// Gives `bytes - 128` as signed bytes, which is `bytes` with the top bit
/// flipped.
///
/// The flip goes under the views, and the tensor's other readers undo it. Its
/// producer thus stores it flipped, and no main loop pays for it.
Value MatmulPreparer::flipSignBits(Value bytes) {
  auto flip = [](TensorBuilder &builder, Value byte) -> Value {
    return builder.createOrFold<arith::XOrIOp>(
        byte, builder.getInteger(builder.getI8Type(), INT8_MIN));
  };
  auto flipAll = [&](TensorBuilder &builder, Value tensor) {
    return builder.map(tensor, builder.getI8Type(), [&](ValueRange elements) {
      return flip(builder, elements.front());
    });
  };

  Operation *op = bytes.getDefiningOp();
  if (!op || constants.isConstant(bytes))
    return flipAll(builder, bytes);
  if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    Value source = flipSignBits(pad.getSource());
    Value padding = pad.getConstantPaddingValue();
    if (padding.getParentRegion() == &pad.getRegion())
      padding = builder.clone(*padding.getDefiningOp())->getResult(0);
    padding = flip(builder, padding);
    return tensor::PadOp::create(builder, pad.getType(), source,
                                 pad.getMixedLowPad(), pad.getMixedHighPad(),
                                 padding);
  }
  if (isView(op))
    return builder.cloneView(op, flipSignBits(op->getOperand(0)));

  constexpr StringLiteral kUndoesFlip = "plan.undoes_flip";
  if (op->hasAttr(kUndoesFlip))
    return op->getOperand(0);
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(bytes.getUses()));
  TensorBuilder after(op);
  after.setInsertionPointAfter(op);
  Value flipped = flipAll(after, bytes);
  Value restored = flipAll(after, flipped);
  restored.getDefiningOp()->setAttr(kUndoesFlip, after.getUnitAttr());
  for (OpOperand *use : uses)
    use->set(restored);
  return flipped;
}

/// Adds 128 times the sums along K of the operand that varies along `dim`.
Value MatmulPreparer::addScaledRowSums(Value product, MatmulOperand operand,
                                       unsigned dim) {
  Type i32 = builder.getI32Type();
  AffineMap identity = builder.getMultiDimIdentityMap(3);
  Value zeros = builder.zeros(getShape(operand.value).drop_back(), i32);
  Value sums = builder
                   .generic(operand.value, zeros,
                            {identity, builder.getProjection(3, {0, 1})},
                            [&](ValueRange elements) {
                              return builder.addScalars(
                                  elements[1],
                                  builder.convertScalar(elements[0], i32,
                                                        operand.isUnsigned));
                            })
                   .getResult(0);
  sums = builder.map(sums, i32, [&](ValueRange elements) -> Value {
    return arith::MulIOp::create(builder, elements[0],
                                 builder.getInteger(i32, 128));
  });
  sums =
      builder.copy(sums, builder.getProjection(3, {0, dim}), getShape(product));
  return builder.map({product, sums}, i32, [&](ValueRange elements) {
    return builder.addScalars(elements[0], elements[1]);
  });
}

/// sum(a * b) = sum((a - 128) * b) + 128 * sum(b)
Value MatmulPreparer::multiplyBytes(MatmulOperand lhs, MatmulOperand rhs) {
  if (chip.matrixUnit.takesUnsigned || (!lhs.isUnsigned && !rhs.isUnsigned))
    return multiplyOnUnit(lhs, rhs);
  if (lhs.isUnsigned)
    return addScaledRowSums(multiplyBytes({flipSignBits(lhs.value)}, rhs), rhs,
                            /*dim=*/2);
  return addScaledRowSums(multiplyOnUnit(lhs, {flipSignBits(rhs.value)}), lhs,
                          /*dim=*/1);
}

Value MatmulPreparer::multiplyIntegers(MatmulOperand lhs, MatmulOperand rhs) {
  Type resultType = original.getAccumulatorType();
  Type i8 = builder.getI8Type();

  // a * b = 256 * (high(a) * b) + low(a) * b
  for (MatmulOperand *wide : {&lhs, &rhs}) {
    if (getBits(*wide) <= 8)
      continue;
    MatmulOperand whole = *wide;
    wide->value = builder.map(whole.value, i8, [&](ValueRange elements) {
      Value high = arith::ShRUIOp::create(
          builder, elements[0], builder.getInteger(whole.getElementType(), 8));
      return builder.convertScalar(high, i8);
    });
    Value high = multiplyIntegers(lhs, rhs);
    *wide = {builder.convert(whole.value, i8), /*isUnsigned=*/true};
    Value low = multiplyIntegers(lhs, rhs);
    return builder.map({high, low}, resultType, [&](ValueRange elements) {
      Value shifted = arith::ShLIOp::create(builder, elements[0],
                                            builder.getInteger(resultType, 8));
      return builder.addScalars(shifted, elements[1]);
    });
  }

  Type type = builder.getI4Type();
  if (std::max(getBits(lhs), getBits(rhs)) > 4 || !findInstruction(chip, type))
    type = i8;
  for (MatmulOperand *operand : {&lhs, &rhs})
    if (operand->getElementType() != type)
      *operand = {builder.convert(operand->value, type, operand->isUnsigned)};
  return builder.convert(multiplyBytes(lhs, rhs), resultType);
}

FailureOr<Value> MatmulPreparer::run() {
  Type type = original.getAccumulatorType();
  Value result;
  if (type.isF32())
    result = multiplyFloats(original.lhs, original.rhs);
  else if (std::max(getBits(original.lhs), getBits(original.rhs)) <= 16 &&
           (type.isInteger(32) ||
            (type.isInteger(64) && original.k <= kMaxExactDepth)))
    result = multiplyIntegers(original.lhs, original.rhs);

  if (!result && isScheduledMatmul(original.op))
    return original.op->emitOpError("has a schedule, but the matrix unit of ")
           << chip.name << " cannot compute it";
  return hasFailed ? FailureOr<Value>() : result;
}

void PrepareGPUMatmulsPass::runOnOperation() {
  const Chip *target = lookUpChip(getOperation(), chip);
  if (!target || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();

  ConstantSizes constants;
  SmallVector<Operation *> replaced;
  for (auto op : llvm::to_vector(getOperation().getOps<linalg::GenericOp>())) {
    std::optional<Matmul> matmul = Matmul::match(op);
    if (!matmul || constants.isConstant(matmul->getResult()) ||
        matmul->batch * matmul->m * matmul->n * matmul->k == 0 ||
        (matmul->m == 1 && matmul->n == 1 && matmul->batch > 1))
      continue;
    FailureOr<Value> result = MatmulPreparer(*matmul, *target, constants).run();
    if (failed(result))
      return signalPassFailure();
    if (!*result)
      continue;
    matmul->getResult().replaceAllUsesWith(*result);
    replaced.push_back(op);
  }
  for (Operation *op : replaced)
    op->erase();
}
