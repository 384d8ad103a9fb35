//===- PrepareMatmuls.cpp - Fits matmuls to the matrix unit ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Picks.h"
#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"
#include "Conversion/LinalgToGPU/Matmul/SplitDepth.h"
#include "Conversion/LinalgToGPU/Matmul/SplitFloats.h"
#include "Conversion/LinalgToGPU/PackWeights.h"
#include "Conversion/LinalgToGPU/Schedules/RowStages.h"
#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"
#include "Dialect/Plan/Transforms/MatmulLegalizer.h"
#include "Dialect/Plan/Transforms/Programs/SharedWeights.h"
#include "QDQ/Conversion/LinalgToGPU/Passes.h"
#include "QDQ/Target/Costs.h"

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
  MatmulPreparer(const Matmul &matmul, const Chip &chip, bool int8Activations,
                 ConstantSizes &constants)
      : MatmulLegalizer(matmul, constants), chip(chip),
        fewRows(cantFail(lookUpCosts(chip.name)).fewRows),
        mayQuantize(int8Activations || allowsInt8Activations(matmul.op)) {}

private:
  Value multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) override;
  bool canSumInI64() const override { return true; }
  Value multiplySmallIntegers(MatmulOperand lhs, MatmulOperand rhs) override;
  Value multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) override;

  bool mayEndChain(const Matmul &matmul);
  Value multiplyInParts(const Matmul &matmul, int64_t parts);
  std::optional<ScaledWeights> matchInt8Weights(TensorBuilder &before,
                                                Value rhs);
  bool isDotProducts(const Matmul &matmul);
  Value stream(Matmul matmul);
  Value schedule(Matmul matmul);
  std::optional<MatmulOperand> matchMicroscaled(Value operand);

  const Chip &chip;
  int64_t fewRows;
  bool mayQuantize;
};

struct PrepareGPUMatmulsPass
    : qdq::impl::PrepareGPUMatmulsPassBase<PrepareGPUMatmulsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Whether `value` is computed, element by element, from a tensor that is also
/// reduced, as the result of a softmax is.
static bool isNormalized(Value value) {
  constexpr size_t kMaxTensors = 32;
  SetVector<Value> tensors;
  tensors.insert(value);
  for (size_t i = 0; i < std::min(tensors.size(), kMaxTensors); ++i) {
    Operation *op = tensors[i].getDefiningOp();
    if (!op || isReduction(op))
      continue;
    for (Value source : getSources(op)) {
      if (getNumElements(source) != getNumElements(value))
        continue;
      if (llvm::any_of(source.getUsers(), [](Operation *user) {
            return isReduction(user) && !Contraction::match(user);
          }))
        return true;
      tensors.insert(source);
    }
  }
  return false;
}

/// The tilings of the variants that `matmul` would get.
static SmallVector<TileLayout> listTilings(const Chip &chip,
                                           const Matmul &matmul) {
  SmallVector<TileLayout> tilings;
  for (const Variant &variant : Variant::list(TileLayout::select(chip, matmul)))
    if (auto tiled = dyn_cast<plan::TiledAttr>(variant.schedule))
      tilings.push_back(*TileLayout::get(matmul.op, tiled, chip, matmul));
  return tilings;
}

/// Attention's second matmul cannot be part of a chain once K is split. With
/// many keys and values, only many queries make a chain worthwhile.
bool MatmulPreparer::mayEndChain(const Matmul &matmul) {
  constexpr int64_t kFewKeys = 4096, kFewValues = 1 << 17;
  return !constants.isConstant(matmul.rhs.value) &&
         (matmul.k.estimate() <= kFewKeys ||
          (matmul.k * matmul.n).estimate() <= kFewValues ||
          (matmul.batch * divideCeil(matmul.m, kMinStripRows)).estimate() >=
              chip.computeUnits) &&
         isNormalized(matmul.lhs.value);
}

Value MatmulPreparer::multiplyOnUnit(MatmulOperand lhs, MatmulOperand rhs) {
  Type type = isa<FloatType>(lhs.getElementType()) ? Type(builder.getF32Type())
                                                   : getSumType();
  Matmul matmul = builder.matmul(lhs, rhs, type);
  bool staysWhole = isScheduledMatmul(original.op) || getPicks(original.op) ||
                    mayEndChain(matmul) ||
                    (constants.isConstant(rhs.value) && findSharedForm(matmul));
  // The cost model knows tiles of fixed sizes. Few rows by weights stay whole
  // if they can, since they may then compute the ops on either side.
  bool mayStream = constants.isConstant(rhs.value) &&
                   (mayQuantize || matmul.m.getMax() <= fewRows);
  bool isModelled = matmul.isStatic() && !mayStream;
  int64_t parts =
      !staysWhole && isModelled ? TileLayout::selectSplit(chip, matmul) : 1;
  if (!staysWhole && parts == 1)
    parts = splitLongDepth(chip, matmul);
  // Padding would hide the codes and their scales.
  if ((mayQuantize || lhs.scales) &&
      !isMultipleOf(matmul.k, parts * kPartAlignment))
    parts = 1;
  if (parts == 1)
    return schedule(matmul);
  Value sum = multiplyInParts(matmul, parts);
  matmul.op.erase();
  return sum;
}

/// A second kernel adds the parts up in a fixed order, so that the result is
/// the same on every run.
Value MatmulPreparer::multiplyInParts(const Matmul &matmul, int64_t parts) {
  Extent depth = roundUp(divideCeil(matmul.k, parts), kPartAlignment);
  auto split = [&](MatmulOperand operand) {
    for (Value *value : {&operand.value, &operand.scales}) {
      if (!*value)
        continue;
      Extents shape = getShape(*value);
      shape[2] = parts * depth;
      *value = builder.expand(builder.resize(*value, shape),
                              {{shape[0]}, {shape[1]}, {parts, depth}});
      *value =
          builder.collapse(builder.transpose(*value, {0, 2, 1, 3}), {2, 1, 1});
    }
    return operand;
  };
  Type type = matmul.getAccumulatorType();
  MatmulOperand lhs = split(matmul.lhs);
  Value partials =
      builder.expand(schedule(builder.matmul(lhs, split(matmul.rhs), type)),
                     {{matmul.batch, parts}, {matmul.m}, {matmul.n}});
  return builder
      .generic(partials, builder.zeros(getShape(matmul.getResult()), type),
               {builder.getProjection(4, {0, 3, 1, 2}),
                builder.getProjection(4, {0, 1, 2})},
               [&](ValueRange elements) {
                 return builder.addScalars(elements[1], elements[0]);
               })
      .getResult(0);
}

std::optional<ScaledWeights>
MatmulPreparer::matchInt8Weights(TensorBuilder &before, Value rhs) {
  if (!mayQuantize || !constants.isConstant(rhs))
    return std::nullopt;
  return splitScaledWeights(before, rhs, constants, kGpuBlockSizes);
}

/// Whether `matmul` has so few rows of f32 that no tile ever reads its weights.
bool MatmulPreparer::isDotProducts(const Matmul &matmul) {
  return matmul.lhs.getElementType().isF32() &&
         matmul.m.getMax() < kMinTiledRows && !isScheduledMatmul(original.op) &&
         constants.isConstant(matmul.rhs.value) && !findSharedForm(matmul);
}

/// Gives null if `matmul` is better off in tiles.
Value MatmulPreparer::stream(Matmul matmul) {
  TensorBuilder before(matmul.op);
  Value &rhs = matmul.rhs.value;
  if (std::optional<ScaledWeights> weights = matchInt8Weights(before, rhs)) {
    rhs = packWeights(before, *weights);
    matmul.op->setAttr(plan::kQuantizesLhsAttrName, builder.getUnitAttr());
  } else if (isDotProducts(matmul)) {
    constexpr int64_t kMaxDepth = 32;
    TileLayout fragment{&chip, findInstruction(chip, matmul)};
    fragment.tile = {kFragmentSize, kFragmentSize, 0};
    fragment.waves = {1, 1, 1};
    fragment.depth = std::min(kVectorBits / OperandSource(rhs).bits, kMaxDepth);
    rhs = packWeights(before, rhs, fragment, constants);
  } else {
    return {};
  }
  matmul.op->setOperand(1, rhs);
  matmul.op->setAttr(plan::kScheduleAttrName,
                     selectStreams(chip, matmul, Prologue(matmul), kNoLimit));
  return matmul.getResult();
}

Value MatmulPreparer::schedule(Matmul matmul) {
  if (Value streamed = stream(matmul))
    return streamed;
  auto wanted =
      original.op->getAttrOfType<plan::TiledAttr>(plan::kScheduleAttrName);
  Attribute schedule = wanted ? wanted : TileLayout::select(chip, matmul);
  SmallVector<TileLayout> tilings;
  for (const Variant &variant : Variant::list(schedule)) {
    FailureOr<TileLayout> tiling = TileLayout::get(
        original.op, cast<plan::TiledAttr>(variant.schedule), chip, matmul);
    if (failed(tiling)) {
      hasFailed = true;
      return matmul.getResult();
    }
    tilings.push_back(*tiling);
  }

  if (wanted)
    schedule = tilings.front().getAttr(builder.getContext(), /*isGiven=*/true);
  matmul.op->setAttr(plan::kScheduleAttrName, schedule);
  if (constants.isConstant(matmul.rhs.value)) {
    if (std::optional<Matmul> shared = findSharedForm(matmul);
        shared && !wanted)
      tilings = listTilings(chip, *shared);
    TensorBuilder before(matmul.op);
    matmul.op->setOperand(
        1, packWeights(before, matmul.rhs.value, tilings, constants));
  }
  return matmul.getResult();
}

/// Takes apart an operand that is dequantized from fp8 or fp4 by a power of
/// two.
std::optional<MatmulOperand> MatmulPreparer::matchMicroscaled(Value operand) {
  auto isDequantized = [](Value value) {
    auto op = value.getDefiningOp<linalg::GenericOp>();
    if (!op || op.getNumDpsInputs() != 2 || op.getNumResults() != 1)
      return false;
    ValueRange elements = op.getRegionInputArgs();
    return isScaledCode(op.getBody()->getTerminator()->getOperand(0),
                        elements[0], elements[1]) &&
           plan::getStorageBits(elements[0].getType()) <= 8 &&
           isa<Float8E8M0FNUType>(elements[1].getType());
  };
  if (!isDequantized(skipViews(operand, Indices(3)).first))
    return std::nullopt;
  Value sunk = builder.sinkElementwise(
      operand,
      [](Value value) { return plan::getStorageBits(value.getType()) <= 8; },
      llvm::identity());
  if (!isDequantized(sunk))
    return std::nullopt;
  Operation *op = sunk.getDefiningOp();
  return MatmulOperand{op->getOperand(0), /*isUnsigned=*/false,
                       op->getOperand(1)};
}

/// Whether each run of `block` elements along K has one scale.
static bool hasBlocks(const MatmulOperand &operand, int64_t block) {
  IndexSpace space;
  Extents shape = getShape(operand.scales);
  Indices at = space.addVariables({shape[0], shape[1], shape[2] / block});
  at[2] = at[2] * block + space.getLane(block);
  return shape[2] % block == 0 &&
         !getLane(skipViews(operand.scales, at).second);
}

Value MatmulPreparer::multiplyFloats(MatmulOperand lhs, MatmulOperand rhs) {
  mayQuantize =
      !isScheduledMatmul(original.op) && matchInt8Weights(builder, rhs.value);
  if (mayQuantize) {
    lhs.value = builder.convert(lhs.value, builder.getF32Type());
    return multiplyOnUnit(lhs,
                          {builder.convert(rhs.value, builder.getF32Type())});
  }

  std::optional<MatmulOperand> left = matchMicroscaled(lhs.value);
  if (auto right = left ? matchMicroscaled(rhs.value) : std::nullopt) {
    const MatrixInstruction *scaled =
        findInstruction(chip, left->getElementType(), /*isScaled=*/true);
    if (scaled && left->getElementType() == right->getElementType() &&
        hasBlocks(*left, scaled->scaleBlock) &&
        hasBlocks(*right, scaled->scaleBlock))
      return multiplyOnUnit(*left, *right);
    // bf16 has the range of f32 and more digits than any code.
    lhs.value = builder.convert(lhs.value, builder.getBF16Type());
    rhs.value = builder.convert(rhs.value, builder.getBF16Type());
  }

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
    const MatrixInstruction *instruction = findInstruction(chip, type);
    if (!instruction || !holds(type, lhs) || !holds(type, rhs))
      continue;
    if (instruction->substitute && !isScheduledMatmul(original.op) &&
        (constants.isConstant(rhs.value)
             ? original.n.getMax()
             : std::min(original.m.getMax(), original.n.getMax())) <
            kMinTiledRows)
      return {};
    if (instruction->substitute && chip.hasMatrixUnit() &&
        !isScheduledMatmul(original.op) && !mayQuantize &&
        original.m.getMax() >= kMinTiledRows &&
        splitIntoBF16(builder, lhs.value, rhs.value, constants))
      return multiplyOnUnit(lhs, rhs);
    lhs.value = builder.convert(lhs.value, type);
    return multiplyOnUnit(lhs, {builder.convert(rhs.value, type)});
  }
  return {};
}

Value MatmulPreparer::multiplySmallIntegers(MatmulOperand lhs,
                                            MatmulOperand rhs) {
  mayQuantize = false;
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

  auto prepare = [&](const Matmul &matmul,
                     ConstantSizes &constants) -> FailureOr<Value> {
    Attribute given = matmul.op->getAttr(plan::kScheduleAttrName);
    if (given && !isa<plan::TiledAttr>(given))
      return matmul.op->emitOpError("expected a plan.tiled schedule, but got ")
             << given;
    return MatmulPreparer(matmul, *target, int8Activations, constants)
        .run(target->name);
  };
  if (failed(replaceMatmuls(getOperation(), prepare)))
    signalPassFailure();
}
