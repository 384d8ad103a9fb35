//===- PrepareMatmuls.cpp - Fits matmuls to a CPU's vectors ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Matmul/IntegerCosts.h"
#include "Conversion/LinalgToCPU/PackWeights.h"
#include "Dialect/Plan/Transforms/MatmulLegalizer.h"
#include "Dialect/Plan/Transforms/Partition.h"
#include "Dialect/Plan/Transforms/Programs/SharedWeights.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace qdq {
#define GEN_PASS_DEF_PREPARECPUMATMULSPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

namespace {
class CPUMatmulPreparer final : public MatmulLegalizer {
public:
  CPUMatmulPreparer(const Matmul &matmul, const Cpu &cpu, bool int8Activations,
                    ConstantSizes &constants)
      : MatmulLegalizer(matmul, constants), cpu(cpu),
        int8Activations(int8Activations) {}

private:
  Value multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) override;
  bool canSumInI64() const override { return true; }
  Value multiplySmallIntegers(MatmulOperand lhs, MatmulOperand rhs) override;
  Value multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) override;
  bool mayQuantizeLhs(const ScaledWeights &weights) const;
  plan::BlockedAttr getWantedSchedule() const {
    return original.op->getAttrOfType<plan::BlockedAttr>(
        plan::kScheduleAttrName);
  }
  void settleAlgorithms(const RhsValues &values);
  /// Whether integers are multiplied as bytes, or else as words.
  bool takesBytes() const {
    if (algorithm == Algorithm::Direct)
      return cpu.accumulatesBytes() || sharedAlgorithm == Algorithm::Chained;
    return algorithm == Algorithm::Chained;
  }

  const Cpu &cpu;
  bool int8Activations;
  /// That of this product, and that for which its weights are laid out.
  Algorithm algorithm = Algorithm::Direct, sharedAlgorithm = Algorithm::Direct;
};

struct PrepareCPUMatmulsPass
    : qdq::impl::PrepareCPUMatmulsPassBase<PrepareCPUMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Makes `use` read a copy in memory.
static void storeOperand(OpOperand &use) {
  TensorBuilder builder(use.getOwner());
  use.set(plan::MaterializeOp::create(builder, use.get()));
}

/// Spares a depthwise convolution a test of the borders at each tap.
static void storePaddedOperands(const Contraction &contraction,
                                ConstantSizes &constants) {
  linalg::GenericOp op = contraction.op;
  int64_t reads = getProduct(getLoopExtents(op)).estimate();
  for (OpOperand *use : op.getDpsInputOperands()) {
    while (isView(use->get().getDefiningOp()) &&
           !use->get().getDefiningOp<tensor::PadOp>())
      use = &use->get().getDefiningOp()->getOpOperand(0);
    if (use->get().getDefiningOp<tensor::PadOp>() &&
        !constants.isConstant(use->get()) &&
        reads >= 2 * getNumElements(use->get()).estimate())
      storeOperand(*use);
  }
}

/// Has the left operand's source stored where the kernel could not read it in
/// place: if a window slides over its padding, or if it is an input that does
/// not lie along K. One copy costs less than staging each element of each
/// window.
static void storeSource(const Matmul &matmul) {
  IndexSpace space;
  Value lhs = matmul.lhs.value, reader;
  Indices at = space.addVariables(getShape(lhs));
  Value last = lhs;
  Origin origin = findOrigin(lhs, at, [&](Value value) {
    reader = std::exchange(last, value);
    return plan::isStored(value.getDefiningOp());
  });
  bool isPadded =
      origin.tensor.getDefiningOp<tensor::PadOp>() &&
      getNumElements(lhs).estimate() > getNumElements(origin.tensor).estimate();
  bool isAcross =
      isa<BlockArgument>(origin.tensor) && getGroupSize(matmul) > 1 &&
      !isAtMost(matmul.k, 1) &&
      origin.getPosition().getStep(getVariable(at[2])).estimate() > 1;
  if (origin.tensor != lhs && (isPadded || isAcross))
    storeOperand(reader.getDefiningOp()->getOpOperand(0));
}

bool CPUMatmulPreparer::mayQuantizeLhs(const ScaledWeights &weights) const {
  bool isFaster =
      cpu.accumulatesBytes() || (cpu.byteDot && weights.getBits() < 8);
  return isFaster && (int8Activations || allowsInt8Activations(original.op));
}

Value CPUMatmulPreparer::multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) {
  bool isFloat = isa<FloatType>(lhs.getElementType());
  if (!isFloat && !takesBytes())
    for (MatmulOperand *operand : {&lhs, &rhs})
      *operand = {builder.convert(operand->value, builder.getI16Type(),
                                  operand->isUnsigned)};
  Matmul matmul = builder.matmul(
      lhs, rhs, isFloat ? Type(builder.getF32Type()) : getSumType());
  storeSource(matmul);

  TensorBuilder before(matmul.op);
  bool isConstant = constants.isConstant(rhs.value);
  std::optional<ScaledWeights> weights;
  if (isConstant && isFloat)
    weights = splitScaledWeights(before, rhs.value, constants);
  if (weights && mayQuantizeLhs(*weights))
    matmul.op->setAttr(plan::kQuantizesLhsAttrName, builder.getUnitAttr());

  plan::BlockedAttr wanted = getWantedSchedule();
  FailureOr<TileSizes> blocking =
      wanted ? TileSizes::get(original.op, wanted, cpu, matmul, weights)
             : selectTileSizes(algorithm, cpu, matmul, weights);
  if (failed(blocking)) {
    hasFailed = true;
    return matmul.getResult();
  }

  matmul.op->setAttr(plan::kScheduleAttrName,
                     blocking->getAttr(builder.getContext()));
  TileSizes layout = *blocking;
  if (auto shared = isConstant && !wanted && algorithm != Algorithm::Winograd
                        ? findSharedForm(matmul)
                        : std::nullopt)
    layout = selectTileSizes(sharedAlgorithm, cpu, *shared, weights);
  int64_t columns = layout.getColumns();
  int64_t taps = layout.algorithm == Algorithm::Winograd
                     ? SlidingWindow::kTaps * SlidingWindow::kTaps
                     : 1;
  if (weights)
    matmul.op->setOperand(1, packWeights(before, *weights, columns));
  else if (isConstant)
    matmul.op->setOperand(1, packWeights(before, rhs.value, columns,
                                         layout.getStepDepth(matmul), taps,
                                         constants));
  return matmul.getResult();
}

Value CPUMatmulPreparer::multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) {
  for (MatmulOperand *operand : {&lhs, &rhs})
    operand->value = builder.convert(operand->value, builder.getF32Type());
  return multiplyOnUnit(lhs, rhs);
}

void CPUMatmulPreparer::settleAlgorithms(const RhsValues &values) {
  if (plan::BlockedAttr wanted = getWantedSchedule()) {
    FailureOr<Algorithm> named = getAlgorithm(original.op, wanted);
    hasFailed |= failed(named);
    algorithm = sharedAlgorithm = named.value_or(Algorithm::Direct);
    if (auto lack = findObstacle(algorithm, cpu, original, values)) {
      original.op->emitOpError("expected ")
          << *lack << " for the algorithm " << wanted.getAlgorithm();
      hasFailed = true;
    }
    return;
  }
  if (!getSumType().isInteger(32))
    return;
  algorithm = sharedAlgorithm = chooseAlgorithm(cpu, original, values);
  // Only the rows of a plain matmul can stand for those of its other uses.
  if (auto shared = values.isConstant && algorithm != Algorithm::Winograd
                        ? findSharedForm(original)
                        : std::nullopt)
    sharedAlgorithm = chooseAlgorithm(cpu, *shared, values);
}

Value CPUMatmulPreparer::multiplySmallIntegers(MatmulOperand lhs,
                                               MatmulOperand rhs) {
  RhsValues values(rhs, constants.isConstant(rhs.value), cpu);
  settleAlgorithms(values);
  if (hasFailed)
    return builder.zeros(getShape(original.getResult()), getSumType());
  bool isDirect =
      algorithm == Algorithm::Direct && sharedAlgorithm == Algorithm::Direct;
  if (isDirect && !cpu.accumulatesBytes())
    return multiplyOnUnit(lhs, rhs);

  for (MatmulOperand *operand : {&lhs, &rhs})
    operand->value = builder.convert(operand->value, builder.getI8Type(),
                                     operand->isUnsigned);
  // Shifting the left operand is corrected by sums of the right one, which are
  // constant for weights. So that one keeps its sign wherever it can.
  if (isDirect)
    return multiplyAs(lhs, rhs, !rhs.isUnsigned, rhs.isUnsigned);
  rhs.isUnsigned = !values.fitsSignedByte();
  return multiplyAs(lhs, rhs, /*lhsUnsigned=*/takesBytes(),
                    /*rhsUnsigned=*/false);
}

void PrepareCPUMatmulsPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  ConstantSizes constants;
  for (Operation &op : getOperation().getOps())
    if (std::optional<Contraction> contraction = Contraction::match(&op);
        contraction && !Matmul::match(&op))
      storePaddedOperands(*contraction, constants);

  auto prepare = [&](const Matmul &matmul,
                     ConstantSizes &constants) -> FailureOr<Value> {
    Attribute given = matmul.op->getAttr(plan::kScheduleAttrName);
    if (given && !isa<plan::BlockedAttr>(given))
      return matmul.op->emitOpError(
                 "expected a plan.blocked schedule for a CPU, but got ")
             << given;
    return CPUMatmulPreparer(matmul, *cpu, int8Activations, constants)
        .run(cpu->name);
  };
  if (failed(replaceMatmuls(getOperation(), prepare)))
    signalPassFailure();
}
