//===- Band.cpp - The keys that a spelled-out mask hides ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Attention/Band.h"

#include "QDQ/Dialect/Plan/Plan.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace qdq;
using Kind = ScoreStep::Kind;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();
/// Exporters hide a key with the lowest number of its type, and this is f16's.
constexpr double kHidingPenalty = -65504;

namespace {
/// The last step of the scores, where it adds `entries` to those `under` it, or
/// selects by them.
struct Mask {
  static std::optional<Mask> match(const ScoreStep *scores);

  /// What an entry adds to a score, or for a select what it puts there, or 0.
  double getPenalty(double entry) const {
    return !filler ? entry : (entry != 0) == keepsWhere ? 0 : *filler;
  }
  /// A finite penalty is sure to hide only beside scores that have no other.
  bool hides(double entry) const {
    return getPenalty(entry) <=
           (under->getScale() ? kHidingPenalty : kMinusInfinity);
  }

  const ScoreStep *entries, *under;
  std::optional<double> filler = {};
  bool keepsWhere = true;
};

/// What is known of a scalar for all keys on one side of a diagonal: a number,
/// which a boolean is too, or an integer in terms of the positions.
struct Known {
  std::optional<double> number = {};
  std::optional<Index> integer = {};
};

/// Evaluates steps, and the tensors that they read, with an index in the place
/// of the key.
class SideEvaluator {
public:
  SideEvaluator(const Index &key, const Index &replacement)
      : key(getVariable(key)), replacement(replacement) {}
  Known evaluate(const ScoreStep *step);

private:
  Known evaluate(Value value, ArrayRef<Index> at);
  Known evaluateInBody(Value scalar, linalg::GenericOp op,
                       ArrayRef<Index> loops);

  const Atom *key;
  Index replacement;
  /// A mask may be computed by any graph.
  int budget = 512;
};
} // namespace

std::optional<Mask> Mask::match(const ScoreStep *scores) {
  if (scores->is<arith::AddFOp>()) {
    unsigned side = scores->operands[0]->skipCasts()->kind == Kind::Input;
    const ScoreStep *entries = scores->operands[1 - side];
    return Mask{entries->is<arith::ExtFOp>() ? entries->operands[0] : entries,
                scores->operands[side]};
  }
  if (!scores->is<arith::SelectOp>())
    return std::nullopt;
  bool keepsWhere = !scores->operands[1]->getConstant();
  std::optional<double> filler =
      scores->operands[keepsWhere ? 2 : 1]->getConstant();
  if (!filler || !(*filler < 0))
    return std::nullopt;
  return Mask{scores->operands[0], scores->operands[keepsWhere ? 1 : 2], filler,
              keepsWhere};
}

//===----------------------------------------------------------------------===//
// Constant masks
//===----------------------------------------------------------------------===//

static std::optional<Band> findConstantBand(const ScoreStep *scores,
                                            const Mask &mask,
                                            ArrayRef<Index> loops) {
  Extent rows = loops[1].getMax() + 1, columns = loops[2].getMax() + 1;
  Value tensor = mask.entries->tensor;
  if (mask.entries->kind != Kind::Input || !tensor || !rows.isNumber() ||
      !columns.isNumber() ||
      linearize(mask.entries->at, getShape(tensor)) !=
          loops[1] * columns + loops[2])
    return std::nullopt;
  std::optional<Tensor> entries = tryEvaluateConstant(tensor);
  if (!entries)
    return std::nullopt;

  int64_t queries = rows.getNumber(), keys = columns.getNumber(), behind = 0,
          ahead = 0;
  for (int64_t query : llvm::seq(queries)) {
    bool seesAny = false;
    for (int64_t key : llvm::seq(keys)) {
      double entry = entries->getDouble(query * keys + key);
      if (mask.hides(entry))
        continue;
      seesAny |= mask.getPenalty(entry) > kHidingPenalty / 2;
      behind = std::max(behind, query - key);
      ahead = std::max(ahead, key - query);
    }
    if (!seesAny)
      return std::nullopt;
  }

  Band band{mask.under->skipCasts()};
  if (behind < queries - 1)
    band.behind = behind;
  if (ahead < keys - 1)
    band.ahead = ahead;
  for (int64_t query : llvm::seq(queries))
    for (int64_t key = std::max<int64_t>(query - behind, 0);
         key < std::min(query + ahead + 1, keys); ++key)
      if (mask.getPenalty(entries->getDouble(query * keys + key)) != 0)
        band.scores = scores;
  return band;
}

//===----------------------------------------------------------------------===//
// Masks that compare positions
//===----------------------------------------------------------------------===//

static Known compare(arith::CmpIPredicate predicate, const Index &lhs,
                     const Index &rhs) {
  using Predicate = arith::CmpIPredicate;
  if (!llvm::is_contained(
          {Predicate::slt, Predicate::sle, Predicate::sgt, Predicate::sge},
          predicate))
    return {};
  // It holds where this is not negative.
  Index margin = predicate == Predicate::slt || predicate == Predicate::sle
                     ? rhs - lhs
                     : lhs - rhs;
  margin = margin -
           int64_t(predicate == Predicate::slt || predicate == Predicate::sgt);
  if (isNonNegative(margin.getMin()))
    return {1};
  return isLess(margin.getMax(), 0) ? Known{0} : Known{};
}

static Known apply(Operation *op, ArrayRef<Known> operands) {
  Value result = op->getResult(0);
  bool isBoolean = result.getType().isInteger(1);
  // Narrower integers could wrap.
  bool isWide = result.getType().isIndex() || result.getType().isInteger(64);
  auto has = [&](double number) {
    return llvm::any_of(operands,
                        [&](const Known &own) { return own.number == number; });
  };
  bool areNumbers =
      llvm::all_of(operands, [](const Known &own) { return own.number; });
  bool areIntegers =
      llvm::all_of(operands, [](const Known &own) { return own.integer; });
  auto getNumber = [&](unsigned i) { return *operands[i].number; };
  auto getInteger = [&](unsigned i) { return *operands[i].integer; };

  if (isa<arith::SelectOp>(op))
    return operands[0].number ? operands[getNumber(0) != 0 ? 1 : 2]
           : operands[1].number == operands[2].number
               ? Known{operands[1].number}
               : Known{};
  if (auto test = dyn_cast<arith::CmpIOp>(op); test && areIntegers)
    return compare(test.getPredicate(), getInteger(0), getInteger(1));
  if (isBoolean && isa<arith::AndIOp>(op) && (has(0) || areNumbers))
    return {!has(0)};
  if (isBoolean && isa<arith::OrIOp>(op) && (has(1) || areNumbers))
    return {has(1)};
  if (isBoolean && isa<arith::XOrIOp>(op) && areNumbers)
    return {getNumber(0) != getNumber(1)};
  if (isa<arith::AddFOp>(op) && has(kMinusInfinity))
    return {kMinusInfinity};
  if (isa<arith::ExtFOp>(op) ||
      (isa<arith::TruncFOp>(op) && (has(0) || has(kMinusInfinity)) &&
       result.getType().getIntOrFloatBitWidth() >= 16))
    return operands[0];
  if (!isWide || !areIntegers)
    return {};
  if (isa<arith::IndexCastOp>(op))
    return operands[0];
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return {{},
            getInteger(0) + getInteger(1) * (isa<arith::AddIOp>(op) ? 1 : -1)};
  if (isa<arith::MulIOp>(op) && getInteger(1) == 1)
    return operands[0];
  return {};
}

static Known getConstant(Value value) {
  if (APFloat real(0.0); matchPattern(value, m_ConstantFloat(&real)))
    return {real.convertToDouble()};
  if (APInt integer; matchPattern(value, m_ConstantInt(&integer))) {
    if (integer.getBitWidth() == 1)
      return {integer.isOne()};
    return integer.isSignedIntN(32) ? Known{{}, integer.getSExtValue()}
                                    : Known{};
  }
  auto size = value.getDefiningOp<plan::SizeOp>();
  return size ? Known{{}, size.getValue()} : Known{};
}

Known SideEvaluator::evaluateInBody(Value scalar, linalg::GenericOp op,
                                    ArrayRef<Index> loops) {
  Operation *own = scalar.getDefiningOp();
  if (--budget < 0)
    return {};
  if (!own) {
    OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(scalar));
    return evaluate(operand->get(),
                    applyMap(op.getMatchingIndexingMap(operand), loops));
  }
  if (auto index = dyn_cast<linalg::IndexOp>(own))
    return {{}, loops[index.getDim()]};
  if (own->getNumOperands() == 0)
    return getConstant(scalar);
  if (!isa<arith::ArithDialect>(own->getDialect()))
    return {};
  return apply(own, llvm::map_to_vector(own->getOperands(), [&](Value operand) {
                 return operand.getParentBlock() == own->getBlock() ||
                                operand.getDefiningOp()
                            ? evaluateInBody(operand, op, loops)
                            : Known{};
               }));
}

Known SideEvaluator::evaluate(Value value, ArrayRef<Index> at) {
  Operation *op = value.getDefiningOp();
  if (!op || --budget < 0 || isa<tensor::PadOp>(op))
    return {};
  if (!isa<ShapedType>(value.getType()))
    return evaluateInBody(value, nullptr, {});
  if (isView(op))
    return evaluate(op->getOperand(0), getSourceIndices(op, at));
  if (auto fill = dyn_cast<linalg::FillOp>(op))
    return evaluate(fill.value(), {});
  auto generic = dyn_cast<linalg::GenericOp>(op);
  if (!generic || isReduction(op))
    return getConstant(value);
  auto result = cast<OpResult>(value);
  Value yielded =
      generic.getBody()->getTerminator()->getOperand(result.getResultNumber());
  return evaluateInBody(yielded, generic, getLoopIndices(result, at));
}

Known SideEvaluator::evaluate(const ScoreStep *step) {
  if (--budget < 0 || step->kind == Kind::Product)
    return {};
  Indices at = llvm::map_to_vector<4>(step->at, [&](const Index &index) {
    return index.substitute(key, replacement);
  });
  if (step->kind == Kind::Input)
    return step->tensor ? evaluate(step->tensor, at) : Known{{}, at.front()};
  if (step->operands.empty())
    return getConstant(step->op->getResult(0));
  return apply(step->op,
               llvm::map_to_vector(step->operands, [&](const ScoreStep *own) {
                 return evaluate(own);
               }));
}

/// Whether the mask is causal, with the first query at position `start`.
static std::optional<Band> findCausalBand(const ScoreStep *scores,
                                          std::optional<Mask> mask,
                                          ArrayRef<Index> loops,
                                          const Extent &start) {
  const Index &key = loops[2];
  Index distance = getVariable(key)->space->addVariable(key.getMax() + 1);
  SideEvaluator after(key, loops[1] + start + 1 + distance);
  Band band{scores, /*behind=*/std::nullopt, /*ahead=*/0, start};
  if (mask && isNonNegative(start)) {
    std::optional<double> hidden = after.evaluate(mask->entries).number;
    std::optional<double> seen = SideEvaluator(key, loops[1] + start - distance)
                                     .evaluate(mask->entries)
                                     .number;
    if (hidden && seen && mask->hides(*hidden) &&
        mask->getPenalty(*seen) == 0) {
      band.scores = mask->under->skipCasts();
      return band;
    }
  }
  return after.evaluate(scores).number == kMinusInfinity ? std::optional(band)
                                                         : std::nullopt;
}

Band qdq::findBand(const ScoreStep *scores, ArrayRef<Index> loops) {
  std::optional<Mask> mask = Mask::match(scores);
  if (std::optional<Band> band =
          mask ? findConstantBand(scores, *mask, loops) : std::nullopt)
    return *band;
  // The queries stand at the front of the keys, or at their end.
  for (const Extent &start : {Extent(0), loops[2].getMax() - loops[1].getMax()})
    if (std::optional<Band> band = findCausalBand(scores, mask, loops, start))
      return *band;
  return {scores};
}
