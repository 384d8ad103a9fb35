//===- RaiseAttention.cpp - Finds attention that is spelled out -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Picks.h"
#include "Dialect/Plan/Transforms/Attention/Band.h"
#include "QDQ/Dialect/Plan/Passes.h"
#include "QDQ/Dialect/QDQ/Attention.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_RAISEATTENTIONPASS
#include "QDQ/Dialect/Plan/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using Kind = ScoreStep::Kind;

/// Bounds the search from each matmul.
constexpr size_t kMaxOpsBetween = 64;
constexpr int64_t kMaxGroupSize = 128;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {
struct Softmax {
  const ScoreStep *scores;
  bool zeroesNaN;
};

/// softmax(f(q k^T)) v -> attention(q, k, v) { f }
class Raiser {
public:
  Raiser(const Matmul &first, const Matmul &second, const ScoreTrace &trace)
      : first(first), second(second), trace(trace), builder(second.op) {}
  LogicalResult run(Softmax softmax);

private:
  bool collect(const ScoreStep *step);
  void createBody(AttentionOp op, const ScoreStep *scores,
                  const ScoreStep *scaled);

  const Matmul &first, &second;
  const ScoreTrace &trace;
  TensorBuilder builder;
  /// Those of the scores, each after its operands.
  SetVector<const ScoreStep *> steps;
  const ScoreStep *product = nullptr;
};

struct RaiseAttentionPass
    : qdq::impl::RaiseAttentionPassBase<RaiseAttentionPass> {
  void runOnOperation() override;
};
} // namespace

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// A matmul of floats that the user has left to the compiler.
static std::optional<Matmul> matchProduct(Operation *op) {
  std::optional<Matmul> matmul = Matmul::match(op);
  if (!matmul || matmul->lhs.scales || isScheduledMatmul(op) || getPicks(op) ||
      !matmul->getAccumulatorType().isF32())
    return std::nullopt;
  Type type = matmul->lhs.getElementType();
  return type == matmul->rhs.getElementType() &&
                 isa<Float16Type, BFloat16Type, Float32Type>(type)
             ? matmul
             : std::nullopt;
}

/// The one matmul that all uses of `first` lead to, by way of `between`.
static std::optional<Matmul> findSecond(const Matmul &first,
                                        SetVector<Operation *> &between) {
  SetVector<OpOperand *> ends;
  between.insert(first.op);
  for (size_t next = 0; next < between.size(); ++next) {
    for (OpOperand &use : between[next]->getUses()) {
      Operation *user = use.getOwner();
      if (Matmul::match(user))
        ends.insert(&use);
      else if (between.size() == kMaxOpsBetween || plan::isStored(user) ||
               !(isView(user) || isa<linalg::GenericOp>(user)))
        return std::nullopt;
      else
        between.insert(user);
    }
  }
  return ends.size() == 1 && ends[0]->getOperandNumber() == 0
             ? matchProduct(ends[0]->getOwner())
             : std::nullopt;
}

/// The number that `test` asks to be NaN, or null.
static const ScoreStep *matchIsNaN(const ScoreStep *test) {
  using Predicate = arith::CmpFPredicate;
  auto compares = [](const ScoreStep *step, Predicate predicate) {
    return step->is<arith::CmpFOp>() &&
           cast<arith::CmpFOp>(step->op).getPredicate() == predicate;
  };
  if (test->is<math::IsNaNOp>() ||
      ((compares(test, Predicate::UNO) || compares(test, Predicate::UNE)) &&
       test->operands[0] == test->operands[1]))
    return test->operands[0]->skipCasts();
  // !(x <= infinity)
  if (!test->is<arith::XOrIOp>() ||
      !matchPattern(test->op->getOperand(1), m_One()))
    return nullptr;
  const ScoreStep *bound = test->operands[0];
  return compares(bound, Predicate::OLE) &&
                 bound->operands[1]->getConstant() == kInfinity
             ? bound->operands[0]->skipCasts()
             : nullptr;
}

/// e / sum(e), where e is exp(x - max(x)). PyTorch's exporter adds
/// `select(isnan(p), 0, p)`.
static std::optional<Softmax> matchSoftmax(const ScoreStep *root) {
  auto getOperand = [](const ScoreStep *step, unsigned number) {
    return step->operands[number]->skipCasts();
  };
  const ScoreStep *weight = root->skipCasts();
  bool zeroesNaN = weight->is<arith::SelectOp>();
  if (zeroesNaN) {
    if (weight->operands[1]->getConstant() != 0.0 ||
        matchIsNaN(weight->operands[0]) != getOperand(weight, 2))
      return std::nullopt;
    weight = getOperand(weight, 2);
  }
  if (!weight->is<arith::DivFOp>())
    return std::nullopt;

  const ScoreStep *power = getOperand(weight, 0),
                  *total = getOperand(weight, 1);
  if (!power->is<math::ExpOp>() || !total->is<arith::AddFOp>(Kind::Reduction) ||
      getOperand(total, 0) != power ||
      !getOperand(power, 0)->is<arith::SubFOp>())
    return std::nullopt;
  const ScoreStep *difference = getOperand(power, 0);
  const ScoreStep *shift = getOperand(difference, 1);
  if ((!shift->is<arith::MaximumFOp>(Kind::Reduction) &&
       !shift->is<arith::MaxNumFOp>(Kind::Reduction)) ||
      getOperand(shift, 0) != getOperand(difference, 0))
    return std::nullopt;
  return Softmax{getOperand(difference, 0), zeroesNaN};
}

/// Whether `step` is elementwise in one element of the first matmul.
bool Raiser::collect(const ScoreStep *step) {
  if (steps.contains(step))
    return true;
  if (step->kind == Kind::Reduction ||
      (step->kind == Kind::Product && std::exchange(product, step)))
    return false;
  return llvm::all_of(step->operands,
                      [&](const ScoreStep *own) { return collect(own); }) &&
         steps.insert(step);
}

/// Whether the element `at` of `tensor` is the same for every `member`.
static bool isRepeated(Value tensor, ArrayRef<Index> at, const Atom *member,
                       int depth = 0) {
  constexpr int kMaxDepth = 16;
  if (llvm::none_of(at,
                    [&](const Index &own) { return own.dependsOn(member); }))
    return true;
  Operation *op = tensor.getDefiningOp();
  if (depth == kMaxDepth || isa_and_present<tensor::PadOp>(op))
    return false;
  if (isView(op))
    return isRepeated(op->getOperand(0), getSourceIndices(op, at), member,
                      depth + 1);
  auto generic = dyn_cast_if_present<linalg::GenericOp>(op);
  if (!generic || isReduction(op) || generic.hasIndexSemantics())
    return false;
  Indices loops = getLoopIndices(cast<OpResult>(tensor), at);
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    return !generic.payloadUsesValueFromOperand(&operand) ||
           isRepeated(operand.get(),
                      applyMap(generic.getMatchingIndexingMap(&operand), loops),
                      member, depth + 1);
  });
}

/// The most consecutive batches that have the same keys and values.
static int64_t findGroupSize(const Extent &batch, ValueRange operands) {
  for (int64_t size = kMaxGroupSize; size > 1; --size) {
    if (!isMultipleOf(batch, size))
      continue;
    IndexSpace space;
    Index group = space.addVariable(batch / size),
          member = space.addVariable(size);
    if (llvm::all_of(operands, [&](Value operand) {
          Indices at = space.addVariables(getShape(operand));
          at[0] = group * size + member;
          return isRepeated(operand, at, getVariable(member));
        }))
      return size;
  }
  return 1;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

static bool isInput(const ScoreStep *step) {
  return step->kind == Kind::Input && !step->getConstant();
}

void Raiser::createBody(AttentionOp op, const ScoreStep *scores,
                        const ScoreStep *scaled) {
  OpBuilder::InsertionGuard guard(builder);
  Type type = op.getScoreType();
  Block *body = builder.createBlock(&op.getBody(), {}, type, op.getLoc());
  DenseMap<const ScoreStep *, Value> values;
  auto getType = [](const ScoreStep *step) {
    return step->op       ? step->op->getResult(0).getType()
           : step->tensor ? getElementTypeOrSelf(step->tensor)
                          : Type();
  };
  values[scaled] = builder.convertScalar(body->getArgument(0), getType(scaled));
  for (const ScoreStep *step : steps) {
    if (values.contains(step))
      continue;
    if (isInput(step)) {
      values[step] = body->addArgument(
          getElementTypeOrSelf(op.getInputs()[body->getNumArguments() - 1]),
          op.getLoc());
    } else if (step->kind == Kind::Input) {
      values[step] = arith::ConstantOp::create(
          builder, builder.getFloatAttr(getType(step), *step->getConstant()));
    } else {
      IRMapping mapping;
      for (auto [operand, own] :
           llvm::zip_equal(step->op->getOperands(), step->operands))
        mapping.map(operand, values.at(own));
      values[step] = builder.clone(*step->op, mapping)->getResult(0);
    }
  }
  YieldOp::create(builder, builder.convertScalar(values.at(scores), type));
}

LogicalResult Raiser::run(Softmax softmax) {
  const ScoreStep *scores = softmax.scores;
  ArrayRef<Index> loops = trace.getLoops();
  if (!collect(scores) || !product)
    return failure();
  // Constant queries have gone to the right, as weights do.
  bool isSwapped = product->at != loops;
  Value query = isSwapped ? first.rhs.value : first.lhs.value;
  Value key = isSwapped ? first.lhs.value : first.rhs.value;
  if ((isSwapped && product->at != Indices{loops[0], loops[2], loops[1]}) ||
      first.batch != second.batch || getShape(query)[1] != second.m ||
      getShape(key)[1] != second.k)
    return failure();
  Band band = findBand(scores, loops);
  scores = band.scores;

  // The last step that is only a multiple of the product becomes the scale, if
  // the others reach the product through it alone.
  const ScoreStep *scaled = product;
  for (const ScoreStep *step : steps)
    if (llvm::is_contained(step->operands, scaled) && scaled != scores &&
        step->getScale() && llvm::count_if(steps, [&](const ScoreStep *user) {
                              return llvm::is_contained(user->operands, scaled);
                            }) == 1)
      scaled = step;
  steps.clear();
  steps.insert(scaled);
  collect(scores);

  SmallVector<Location> nodes = {first.op->getLoc(), second.op->getLoc()};
  for (const ScoreStep *step = trace.getRoot();
       step->op && !step->operands.empty(); step = step->operands.front())
    nodes.push_back(step->op->getLoc());
  builder.setLoc(builder.getFusedLoc(nodes));

  int64_t groupSize = findGroupSize(second.batch, {key, second.rhs.value});
  Extent batch = second.batch / groupSize;
  auto splitHeads = [&](Value tensor) {
    Extents shape = getShape(tensor);
    return builder.expand(tensor, {{batch, groupSize}, {shape[1]}, {shape[2]}});
  };
  auto takeKeyHeads = [&](Value tensor) {
    Extents shape = getShape(tensor);
    return builder.slice(splitHeads(tensor), {0, 0, 0, 0},
                         {batch, 1, shape[1], shape[2]});
  };
  SmallVector<Value> inputs;
  for (const ScoreStep *step : llvm::make_filter_range(steps, isInput))
    inputs.push_back(splitHeads(step->createView(builder)));
  query = splitHeads(query);
  key = takeKeyHeads(key);
  Value value = takeKeyHeads(builder.transpose(second.rhs.value, {0, 2, 1}));
  Value init = builder.empty({batch, groupSize, second.m, second.n},
                             second.rhs.getElementType());
  Value starts;
  if (band.start != 0) {
    Value start = getValueOrCreateCastToIndexLike(
        builder, builder.getLoc(), builder.getI64Type(),
        getValueOrCreateConstantIndexOp(
            builder, builder.getLoc(),
            plan::createSizes(builder, builder.getLoc(), band.start).front()));
    starts = linalg::FillOp::create(builder, start,
                                    builder.empty(batch, start.getType()))
                 .getResult(0);
  }
  auto op = AttentionOp::create(builder, init.getType(), query, key, value,
                                /*lengths=*/nullptr, starts,
                                /*sinks=*/nullptr, inputs, init,
                                APFloat(*scaled->getScale()),
                                /*behind=*/nullptr, /*ahead=*/nullptr,
                                /*allows_empty=*/false, softmax.zeroesNaN);
  op.setBehind(band.behind);
  op.setAhead(band.ahead);
  if (scores != scaled)
    createBody(op, scores, scaled);

  builder.setLoc(second.op->getLoc());
  second.getResult().replaceAllUsesWith(builder.convert(
      builder.collapse(op, {2, 1, 1}), second.getAccumulatorType()));
  return success();
}

static LogicalResult tryToRaise(Operation *op,
                                SetVector<Operation *> &between) {
  std::optional<Matmul> first = matchProduct(op);
  std::optional<Matmul> second =
      first ? findSecond(*first, between) : std::nullopt;
  if (!second || !first->k.isNumber() || !second->n.isNumber() ||
      second->k == 1 ||
      first->lhs.getElementType() != second->lhs.getElementType())
    return failure();
  ScoreTrace trace(*first, *second, between);
  std::optional<Softmax> softmax =
      trace.getRoot() ? matchSoftmax(trace.getRoot()) : std::nullopt;
  if (!softmax || failed(Raiser(*first, *second, trace).run(*softmax)))
    return failure();
  between.insert(second->op);
  return success();
}

void RaiseAttentionPass::runOnOperation() {
  if (failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();
  // The ops that attention replaces are erased last, consumers first.
  DenseSet<Operation *> replaced;
  Block &body = getOperation().front();
  for (Operation &op : body)
    if (SetVector<Operation *> between;
        !replaced.contains(&op) && succeeded(tryToRaise(&op, between)))
      replaced.insert_range(between);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
    if (replaced.contains(&op))
      op.erase();
}
