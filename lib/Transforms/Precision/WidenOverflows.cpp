//===- WidenOverflows.cpp - Computes in f32 what f16 cannot hold ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Matchers.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Precision/CarriedValues.h"
#include "Transforms/Precision/Half.h"
#include "Transforms/Precision/Readers.h"
#include "Transforms/Precision/Rescaler.h"

#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Transforms/RegionUtils.h"

namespace qdq {
#define GEN_PASS_DEF_WIDENOVERFLOWSPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// Whether f16 may overflow, or would hold even the greatest values with no
/// digits to spare.
static bool passesHalf(const RealRange &range) {
  double magnitude = range.getMagnitude();
  return mayOverflowHalf(range) || (magnitude > 0 && magnitude < 0x1p-10);
}

static bool hasWideCodes(DequantizeOp op) {
  return op.getStorageType().isInteger(16);
}

/// Whether the parameters of `op` alone show that its result may overflow.
/// Blocked weights have too many to look at in every compile.
static bool overflowsAlone(DequantizeOp op) {
  if (!op.getRealType().isF16() || op.getStorageType().isInteger(32) ||
      (op.getBlockSize() && !hasWideCodes(op)))
    return false;
  std::optional<RealRange> range = getCodedRange(op);
  return range && range->getMagnitude() > kLargestHalf;
}

/// The floats that `op` reads, as operands or in its regions.
static SmallVector<Value> getFloatsRead(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return llvm::filter_to_vector(used, [](Value value) {
    return isa<FloatType>(getElementTypeOrSelf(value));
  });
}

/// The op that gives `value`, as a result or to one of its regions.
static Operation *getOwner(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

/// Whether `op` sums codes, and only elementwise ops lie between it and a
/// quantize. In f32, all that still runs in one kernel.
static bool requantizesSums(Operation *op) {
  Operation *last = op;
  for (int step = 0; step < kSearchLimit && last->hasOneUse(); ++step) {
    last = *last->user_begin();
    if (!matchElementwise(last))
      return isa<QuantizeOp>(last) && contractsCodes(op);
  }
  return false;
}

namespace {
/// How a value descends from a dequantize. Of several, the last here counts.
///
/// A float model that quantizes one tensor to 8 bits, such as its cache, has
/// all its later layers behind that dequantize. Their worst cases pass any
/// type's range, but the codes have no part in that. So that descent ends at
/// the first contraction after a norm.
enum class Descent { None, Normalized, FromBytes, FromWideCodes, FromOverflow };

class Widener final : public Rescaler {
public:
  Widener(Operation *root, const RangeAnalysis &ranges,
          std::vector<WideTensor> *kept);

private:
  Descent findDescent(Operation *op) const;
  Value findRisk(Operation *op) const;
  void explainRisk(Value value);
  bool keepsDigits(Operation *op) const;
  bool mustWiden(Operation *op) override;
  Format chooseFormat(Value original, Format current) override;

  DenseMap<Operation *, Descent> descents;
  /// The ops whose floats reach a quantize.
  DenseSet<Operation *> quantized;
  bool wideCodesMayOverflow = false;
};
} // namespace

Descent Widener::findDescent(Operation *op) const {
  if (auto dequantize = dyn_cast<DequantizeOp>(op)) {
    if (overflowsAlone(dequantize))
      return Descent::FromOverflow;
    RealRange::Origin origin = ranges.get(dequantize).origin;
    if (hasWideCodes(dequantize) && origin != RealRange::Origin::Constants)
      return Descent::FromWideCodes;
    return origin == RealRange::Origin::Codes ? Descent::FromBytes
                                              : Descent::None;
  }
  Descent descent = Descent::None;
  // Such a scale sets no range.
  if (isa<ChooseParametersOp>(op))
    return descent;
  for (Value source : getFloatsRead(op))
    descent = std::max(descent, descents.lookup(getOwner(source)));
  if (isa<RegionBranchOpInterface>(op))
    op->walk([&](DequantizeOp nested) {
      descent = std::max(descent, findDescent(nested));
    });
  // With scales that are given at run time, nothing else starts a descent.
  if (descent == Descent::None && !getMatrixFactors(op).empty() &&
      requantizesSums(op))
    return Descent::FromBytes;
  if (descent == Descent::FromBytes && ranges.normalizes(op))
    return Descent::Normalized;
  if (descent == Descent::Normalized && !getMatrixFactors(op).empty())
    return Descent::None;
  return descent;
}

Widener::Widener(Operation *root, const RangeAnalysis &ranges,
                 std::vector<WideTensor> *kept)
    : Rescaler(ranges, kept) {
  SmallVector<Operation *> order;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumResults() == 0 ||
        isa<linalg::LinalgOp, AttentionOp>(op->getParentOp()))
      return;
    order.push_back(op);
    descents[op] = findDescent(op);
    // Control flow is taken to lead to one.
    if (isa<RegionBranchOpInterface>(op) ||
        quantized.contains(op->getParentOp()))
      quantized.insert(op);
  });
  for (Operation *op : llvm::reverse(order))
    if (isa<QuantizeOp>(op) || quantized.contains(op))
      for (Value source : getFloatsRead(op))
        quantized.insert(source.getDefiningOp());
  wideCodesMayOverflow = llvm::any_of(order, [&](Operation *op) {
    return descents.lookup(op) >= Descent::FromWideCodes && findRisk(op);
  });
}

/// A value of `op` that is written in f16, and may not fit.
Value Widener::findRisk(Operation *op) const {
  Descent descent = descents.lookup(op);
  if (descent != Descent::FromOverflow &&
      (descent == Descent::None || !quantized.contains(op)))
    return {};
  // Within a body, a small term beside a large one loses nothing.
  return findHalfValue(op, [&](Value value) {
    RealRange range = ranges.get(value);
    return value.getDefiningOp() == op ? passesHalf(range)
                                       : mayOverflowHalf(range);
  });
}

/// f16 has 5 bits fewer than 16-bit codes. A graph that leaves it in one place
/// need not round to it in the others, where only codes are stored. The factors
/// of a float contraction do, since f32 would slow that down.
bool Widener::keepsDigits(Operation *op) const {
  return wideCodesMayOverflow && quantized.contains(op) &&
         descents.lookup(op) >= Descent::FromWideCodes &&
         op->getNumResults() == 1 &&
         llvm::all_of(Readers(op->getResult(0), ranges).contractions,
                      contractsCodes);
}

void Widener::explainRisk(Value value) {
  explain(value, mayOverflowHalf(ranges.get(value))
                     ? "its values may pass f16's range"
                     : "its values are too small for f16");
}

bool Widener::mustWiden(Operation *op) {
  Value risk = findRisk(op);
  if (risk)
    explainRisk(risk);
  return risk || (findHalfValue(op) && keepsDigits(op));
}

Format Widener::chooseFormat(Value original, Format current) {
  Type written = getElementTypeOrSelf(original);
  if (!written.isF16() || !current.type.isF32())
    return {written};
  if (!passesHalf(ranges.get(original)))
    return keepsDigits(original.getDefiningOp()) ? current : Format{written};
  explainRisk(original);
  return current;
}

/// Spares most graphs the analysis, which reads their weights.
static bool mayNeedWidening(Operation *root) {
  bool hasHalf = false, hasQuantize = false;
  SmallVector<DequantizeOp> dequantizes;
  root->walk([&](Operation *op) {
    hasHalf |= llvm::any_of(op->getResultTypes(), [](Type type) {
      return getElementTypeOrSelf(type).isF16();
    });
    hasQuantize |= isa<QuantizeOp>(op);
    if (auto dequantize = dyn_cast<DequantizeOp>(op))
      dequantizes.push_back(dequantize);
  });
  return hasHalf && !dequantizes.empty() &&
         (hasQuantize || llvm::any_of(dequantizes, overflowsAlone));
}

namespace {
struct WidenOverflowsPass final
    : qdq::impl::WidenOverflowsPassBase<WidenOverflowsPass> {
  void runOnOperation() override {
    Operation *root = getOperation();
    if (!mayNeedWidening(root))
      return markAllAnalysesPreserved();
    RangeAnalysis ranges = analyzeAndWidenCarried(root);
    Widener widener(root, ranges, kept);
    widener.rewrite(root);
    if (widener.hasChanged() && failed(removeDeadOps(root)))
      signalPassFailure();
  }

  std::vector<WideTensor> *kept = nullptr;
};
} // namespace

std::unique_ptr<Pass>
qdq::createWidenOverflowsPass(std::vector<WideTensor> &kept) {
  auto pass = std::make_unique<WidenOverflowsPass>();
  pass->kept = &kept;
  return pass;
}
