//===- NarrowFloats.cpp - Stores tensors in half precision ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Precision/NarrowFloats.h"

#include "Transforms/Matchers.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Precision/CarriedValues.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/Readers.h"
#include "Transforms/Precision/Rescaler.h"

#include "mlir/Pass/PassManager.h"

namespace qdq {
#define GEN_PASS_DEF_NARROWFLOATSPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

using Origin = RealRange::Origin;

/// The exponent with which f16 should hold a tensor that now has `current`. It
/// prefers one that takes no multiplication, and then none at all.
static std::optional<int> chooseExponent(const RealRange &range, int current) {
  std::optional<Exponents> exponents = findExponents(range);
  if (!exponents) {
    // No quantizer vouches for these values, so they are as safe in f16 as
    // those of any model that is written in it.
    if (range.origin != Origin::Codes && isOrdinary(range))
      return 0;
    return std::nullopt;
  }
  for (int exponent : {current, 0})
    if (exponents->contains(exponent))
      return exponent;
  return exponents->least;
}

static StringRef explainRange(const RealRange &range) {
  if (range.origin != Origin::Codes)
    return "constants take its values outside f16's range";
  if (std::isinf(range.getMagnitude()))
    return "no bound on its values is known";
  return "a scaling that fits its greatest values would make the others "
         "underflow";
}

namespace {
class Narrower final : public Rescaler {
public:
  Narrower(MLIRContext *context, FloatType precision,
           const RangeAnalysis &ranges, std::vector<WideTensor> *kept)
      : Rescaler(ranges, kept), narrowsAll(precision),
        half(precision ? precision : Float16Type::get(context)) {}

private:
  bool mustWiden(Operation *op) override;
  Format chooseFormat(Value original, Format current) override;
  Format chooseFactorFormat(OpOperand &factor, Format current) override;

  bool isCandidate(Value original) const {
    return narrowsAll || getElementTypeOrSelf(original).isF16();
  }
  bool fits(Value original) const {
    return half.isBF16() || chooseExponent(ranges.get(original), 0);
  }
  Format narrow(Value original, Format current);
  bool takesHalves(Operation *contraction);
  bool followsReduction(Value original) const;
  bool isStored(Value original);

  bool narrowsAll;
  Type half;
  DenseMap<Operation *, bool> contractions;
  /// The tensors that follow a reduction, and were not narrowed because a later
  /// op can still join its kernel, as a bias and a relu join a matmul's.
  DenseSet<Value> epilogues;
};
} // namespace

bool Narrower::mustWiden(Operation *op) {
  auto misfits = [&](Value value) {
    RealRange range = ranges.get(value);
    // Within a body, a small term beside a large one loses nothing.
    return chooseExponent(range, 0) != 0 &&
           (value.getDefiningOp() == op || mayOverflowHalf(range));
  };
  return half.isBF16() ? !!findHalfValue(op) : !!findHalfValue(op, misfits);
}

Format Narrower::narrow(Value original, Format current) {
  if (current.type == half)
    return current;
  if (half.isBF16())
    return {half};
  RealRange range = ranges.get(original);
  if (std::optional<int> exponent = chooseExponent(range, current.exponent))
    return {half, *exponent};
  explain(original, explainRange(range));
  return current;
}

/// Whether a contraction is to have both factors in half precision. One on
/// codes is better as it is, and one on indices, such as positions, needs its
/// digits.
bool Narrower::takesHalves(Operation *contraction) {
  auto [entry, isNew] = contractions.try_emplace(contraction, false);
  if (!isNew || ranges.get(contraction->getResult(0)).origin < Origin::Data ||
      contractsCodes(contraction))
    return entry->second;
  entry->second = true;
  for (OpOperand *factor : getMatrixFactors(contraction)) {
    Value original = factor->get();
    bool isHalf = getElementTypeOrSelf(original) == half;
    if (isCandidate(original) && !isHalf && !fits(original))
      explain(original, explainRange(ranges.get(original)));
    entry->second &= isCandidate(original) && (isHalf || fits(original));
  }
  return entry->second;
}

Format Narrower::chooseFactorFormat(OpOperand &factor, Format current) {
  return takesHalves(factor.getOwner()) ? narrow(factor.get(), current)
                                        : current;
}

bool Narrower::followsReduction(Value original) const {
  SetVector<Value> sources;
  sources.insert(original);
  for (size_t next = 0; next < sources.size() && next < kSearchLimit; ++next) {
    Operation *op = sources[next].getDefiningOp();
    auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
    if (next > 0 && generic && !epilogues.contains(sources[next]))
      continue;
    if (generic &&
        (generic.getNumReductionLoops() != 0 || ranges.normalizes(op)))
      return true;
    if (generic)
      sources.insert_range(generic.getInputs());
    else if (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
                 op))
      sources.insert(op->getOperand(0));
  }
  return false;
}

/// Rounding a tensor that stays in registers would cost digits and gain
/// nothing.
bool Narrower::isStored(Value original) {
  Readers readers(original, ranges);
  if (readers.needsWrittenType)
    return false;
  if (!readers.needsLowDigits.empty()) {
    if (isCandidate(original) && ranges.get(original).origin >= Origin::Data &&
        getElementTypeOrSelf(lookUp(original).value) != half)
      explain(original, readers.needsLowDigits);
    return false;
  }
  if (llvm::any_of(readers.contractions,
                   [&](Operation *op) { return takesHalves(op); }))
    return true;

  Operation *op = original.getDefiningOp();
  auto type = cast<ShapedType>(original.getType());
  constexpr int64_t kLargeTable = 1 << 16;
  if (isa<arith::ConstantOp>(op))
    return readers.isGathered && !readers.isBroadcast &&
           type.getNumElements() >= kLargeTable;
  if (isa<DequantizeOp>(op) || ranges.get(original).origin < Origin::Data ||
      readers.isBroadcast || (readers.isNormalized && centersRows(op, ranges)))
    return false;
  // A contraction on codes must still find them.
  if (llvm::any_of(readers.contractions, contractsCodes))
    return false;
  if (readers.all.size() > 1 || !readers.contractions.empty() ||
      readers.isGathered)
    return true;
  if (!followsReduction(original))
    return false;
  if (readers.isReduced || readers.isJoined)
    return true;
  epilogues.insert(original);
  return false;
}

Format Narrower::chooseFormat(Value original, Format current) {
  Type written = getElementTypeOrSelf(original);
  if (!isCandidate(original) && !written.isF32())
    return {written};
  // An accumulator that is cast to f16 is an epilogue, though no candidate.
  bool stores = isStored(original);
  return stores && isCandidate(original) ? narrow(original, current) : current;
}

FailureOr<FloatType> transforms::parsePrecision(MLIRContext *context,
                                                StringRef name) {
  if (name == "f16")
    return FloatType(Float16Type::get(context));
  if (name == "bf16")
    return FloatType(BFloat16Type::get(context));
  return emitError(UnknownLoc::get(context))
         << "expected a precision of f16 or bf16, but got '" << name << "'";
}

void transforms::addNarrowingPrerequisites(OpPassManager &passes) {
  passes.addPass(createCheckSlicesPass());
  passes.addPass(createNormalizePass());
}

LogicalResult transforms::narrowFloats(Operation *root, FloatType precision,
                                       const Calibrations &calibrations,
                                       std::vector<WideTensor> *kept) {
  RangeAnalysis ranges = analyzeAndWidenCarried(root, calibrations);
  Narrower(root->getContext(), precision, ranges, kept).rewrite(root);
  return removeDeadOps(root);
}

namespace {
struct NarrowFloatsPass final
    : qdq::impl::NarrowFloatsPassBase<NarrowFloatsPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    OpPassManager passes;
    addNarrowingPrerequisites(passes);
    passes.getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager passes(getOperation()->getName());
    addNarrowingPrerequisites(passes);
    FailureOr<FloatType> type = parsePrecision(&getContext(), precision);
    if (failed(type) || failed(runPipeline(passes, getOperation())) ||
        failed(narrowFloats(getOperation(), *type, Calibrations(), kept)))
      signalPassFailure();
  }

  std::vector<WideTensor> *kept = nullptr;
};
} // namespace

std::unique_ptr<Pass>
qdq::createNarrowFloatsPass(std::vector<WideTensor> &kept) {
  auto pass = std::make_unique<NarrowFloatsPass>();
  pass->kept = &kept;
  return pass;
}
