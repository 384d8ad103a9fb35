//===- Explain.cpp - What the rewrites did, and what they left ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Transforms/Explain.h"

#include "Transforms/Conditions.h"
#include "Transforms/Grid/QuantizedView.h"
#include "Transforms/PassDetail.h"
#include "Transforms/Wording.h"

#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Attention.h"
#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Sizes.h"

#include "mlir/IR/Remarks.h"

#include <map>

namespace qdq {
#define GEN_PASS_DEF_EXPLAINPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

SmallVector<Location> qdq::getNodes(Location location) {
  llvm::SmallSetVector<Location, 4> nodes;
  location->walk([&](Location part) {
    if (!isa<NameLoc, FileLineColLoc>(part))
      return WalkResult::advance();
    nodes.insert(part);
    return WalkResult::skip();
  });
  return llvm::to_vector(nodes);
}

void qdq::forEachComputation(Operation *root,
                             function_ref<void(Operation *)> visit) {
  root->walk([&](Operation *op) {
    if (op->getNumResults() > 0 && isa<TensorType>(op->getResultTypes()[0]) &&
        !isa<arith::ConstantOp, tensor::EmptyOp, RegionBranchOpInterface>(op))
      visit(op);
  });
}

//===----------------------------------------------------------------------===//
// Precision
//===----------------------------------------------------------------------===//

static std::string
describeElements(Value tensor, Signedness signedness = Signedness::Signed) {
  return getTypeName(getElementTypeOrSelf(tensor), signedness);
}

/// The codes that `tensor` is dequantized from, or else its own elements.
static std::string describeFactor(Value tensor) {
  DequantizeOp source = findDequantize(tensor);
  if (!source)
    return describeElements(tensor);
  return llvm::formatv(
      "{0} (from {1})", describeElements(tensor),
      describeElements(source.getInput(), source.getSignedness()));
}

/// `op`, if it is a float contraction. A norm's sum of squares is not one.
static std::optional<Reduction> matchContraction(Operation *op) {
  std::optional<Reduction> reduction = matchReduction(op);
  if (!reduction)
    return std::nullopt;
  SmallVector<OpOperand *, 2> factors = getFactors(*reduction);
  return factors.size() == 2 && factors[0] != factors[1] ? reduction
                                                         : std::nullopt;
}

/// The operands of `op`, as in `u8 x i8`, if it is a generic that sums products
/// of integers; and the bits of the wider one.
static std::optional<std::pair<std::string, unsigned>>
matchIntegerContraction(Operation *op) {
  std::optional<Reduction> sum = matchReduction(op);
  auto product = sum ? sum->term.getDefiningOp<arith::MulIOp>() : nullptr;
  if (!product || !isa<arith::AddIOp>(sum->combiner) ||
      product.getType().isIndex() || product.getLhs() == product.getRhs())
    return std::nullopt;
  SmallVector<std::string, 2> types;
  unsigned bits = 0;
  for (Value factor : product->getOperands()) {
    bool isUnsigned = factor.getDefiningOp<arith::ExtUIOp>();
    if (isUnsigned || factor.getDefiningOp<arith::ExtSIOp>())
      factor = factor.getDefiningOp()->getOperand(0);
    if (!getInputOf(sum->op, factor))
      return std::nullopt;
    types.push_back(describeElements(factor, isUnsigned ? Signedness::Unsigned
                                                        : Signedness::Signed));
    bits = std::max(bits, factor.getType().getIntOrFloatBitWidth());
  }
  return std::pair(llvm::join(types, " x "), bits);
}

/// The first float type in the body of `op`, if it is a generic that has one.
static Type findFloatInBody(Operation *op) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    for (Operation &nested : generic.getBody()->without_terminator())
      for (Type type : nested.getResultTypes())
        if (isa<FloatType>(type))
          return type;
  return {};
}

/// Whether `op` compares the elements of its first operand, and gives only
/// positions.
static bool ranks(Operation *op) {
  return isa<irregular::SuppressOp, irregular::TopKOp>(op);
}

static std::string describePrecision(Operation *op) {
  Value result = ranks(op) ? op->getOperand(0) : op->getResult(0);
  if (auto contract = dyn_cast<ContractOp>(op))
    return llvm::formatv(
        "{0} x {1} -> {2}",
        describeElements(contract.getLhs(), contract.getLhsSignedness()),
        describeElements(contract.getRhs(), contract.getRhsSignedness()),
        describeElements(result));
  if (std::optional<Reduction> contraction = matchContraction(op)) {
    SmallVector<OpOperand *, 2> factors = getFactors(*contraction);
    return llvm::formatv("{0} x {1} -> {2}", describeFactor(factors[0]->get()),
                         describeFactor(factors[1]->get()),
                         describeElements(result));
  }
  if (auto attention = dyn_cast<AttentionOp>(op))
    return llvm::formatv("{0} x {1} -> {2}",
                         describeFactor(attention.getQuery()),
                         describeFactor(attention.getKey()),
                         getTypeName(attention.getScoreType()));
  if (auto integers = matchIntegerContraction(op))
    return integers->first + " -> " + describeElements(result);
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return describeElements(quantize.getInput()) + " -> " +
           describeElements(result, quantize.getSignedness());
  if (auto dequantize = dyn_cast<DequantizeOp>(op))
    return describeElements(dequantize.getInput(), dequantize.getSignedness()) +
           " -> " + describeElements(result);

  // A generic from integers to integers may still compute in floats.
  Type stored = getElementTypeOrSelf(result);
  if (Type real = findFloatInBody(op); real && stored.isInteger())
    return llvm::formatv("{0} -> {1}-bit integers", getTypeName(real),
                         stored.getIntOrFloatBitWidth());
  // Movement keeps the bits whatever their signedness.
  if (stored.isInteger() && !stored.isInteger(1))
    return llvm::formatv("{0}-bit integers", stored.getIntOrFloatBitWidth());
  return getTypeName(stored);
}

static bool isQuantized(OpOperand *factor) {
  return findDequantize(factor->get()) ||
         !errorToBool(
             QuantizedView::find(factor->get(), QuantizedView::Fit::Loose)
                 .takeError());
}

/// Weights are constants, or else the function takes their codes.
static bool holdsQuantizedWeights(OpOperand *factor,
                                  ConstantExpressions &constants) {
  DequantizeOp source = findDequantize(factor->get());
  return source &&
         (constants.contains(source) || isa<BlockArgument>(source.getInput()));
}

static Arithmetic classify(Operation *op, ConstantExpressions &constants) {
  if (isa<ContractOp>(op))
    return Arithmetic::Codes;
  if (auto integers = matchIntegerContraction(op))
    return integers->second <= 16 ? Arithmetic::Codes : Arithmetic::Integer;
  Type type =
      getElementTypeOrSelf(ranks(op) ? op->getOperand(0) : op->getResult(0));
  if (std::optional<Reduction> contraction = matchContraction(op)) {
    SmallVector<OpOperand *, 2> factors = getFactors(*contraction);
    if (llvm::all_of(factors, isQuantized))
      return Arithmetic::Dequantized;
    if (holdsQuantizedWeights(factors[0], constants) ||
        holdsQuantizedWeights(factors[1], constants))
      return Arithmetic::QuantizedWeights;
    type = getElementTypeOrSelf(factors[0]->get());
  } else if (auto quantize = dyn_cast<QuantizeOp>(op)) {
    type = getElementTypeOrSelf(quantize.getInput());
  } else if (Type real = findFloatInBody(op); real && type.isInteger()) {
    type = real;
  }
  unsigned bits = type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
  if (isa<FloatType>(type) && bits > 8)
    return bits > 16 ? Arithmetic::Float : Arithmetic::HalfFloat;
  return bits > 1 && bits <= 16 ? Arithmetic::Codes : Arithmetic::Integer;
}

StringRef qdq::getName(Arithmetic arithmetic) {
  static constexpr StringLiteral kNames[kNumArithmetics] = {
      "codes",  "quantized-weights", "dequantized", "half-float", "float",
      "integer"};
  return kNames[unsigned(arithmetic)];
}

llvm::MapVector<Location, NodePrecision> qdq::describeNodes(Operation *root) {
  // A node's precision is that of its costliest op: a contraction or a sort,
  // else a reduction, a scan or a scatter, else other arithmetic. Of two alike,
  // the later counts.
  auto weigh = [](Operation *op) {
    if (isa<AttentionOp, ContractOp>(op) || matchContraction(op) ||
        matchIntegerContraction(op) || ranks(op))
      return 3;
    if (matchReduction(op) || irregular::isIrregular(op))
      return 2;
    return Movement::match(op) || isa<linalg::FillOp>(op) ? 0 : 1;
  };
  llvm::MapVector<Location, NodePrecision> precisions;
  ConstantExpressions constants;
  DenseMap<Location, int> weights;
  forEachComputation(root, [&](Operation *op) {
    int weight = weigh(op);
    for (Location node : getNodes(op->getLoc())) {
      if (weight < weights[node])
        continue;
      weights[node] = weight;
      precisions[node] = {describePrecision(op), classify(op, constants)};
    }
  });
  return precisions;
}

//===----------------------------------------------------------------------===//
// Reasons
//===----------------------------------------------------------------------===//

namespace {
class Explainer {
public:
  explicit Explainer(function_ref<std::string(StringRef)> nameNode)
      : nameNode(nameNode) {}

  void visit(Operation *op);
  std::vector<Explanation> finish();

private:
  std::string describe(Operation *op) const;
  std::string explainQuantize(QuantizeOp op);
  std::string explainUse(Operation *user);

  Explanation &add(Explanation::Kind kind, Operation *op);
  void addContraction(Operation *op, std::optional<Reduction> inFloat);
  void addAttention(AttentionOp op);
  void addConversion(Operation *op);
  SizeAnalysis &getSizes(Operation *op);

  /// The quantizes or dequantizes that one explanation stands for.
  struct Pieces {
    size_t explanation;
    SmallVector<Operation *, 1> ops = {};
  };
  void explainPieces(const Pieces &pieces);

  function_ref<std::string(StringRef)> nameNode;
  std::vector<Explanation> explanations;
  /// By location, by kind and precision, and by whether they are of weights.
  std::map<std::tuple<const void *, std::string, bool>, Pieces> conversions;
  /// The dequantizes that float contractions read.
  DenseSet<Operation *> factors;
  /// Spares a concat of many tensors from being checked once for each.
  DenseMap<Operation *, std::string> useReasons;
  DenseMap<Operation *, std::unique_ptr<SizeAnalysis>> sizesByParent;
  ConstantExpressions constants;
};
} // namespace

/// `statement`, and the obstacle if there is one.
static std::string because(const Twine &statement, llvm::Error obstacle) {
  if (!obstacle)
    return statement.str();
  return (statement + ": " + llvm::toString(std::move(obstacle))).str();
}

/// The node that `op` comes from, or else the op's own name.
std::string Explainer::describe(Operation *op) const {
  auto node = op->getLoc()->findInstanceOf<NameLoc>();
  if (!node)
    return llvm::formatv("a {0}", op->getName());
  return nameNode ? nameNode(node.getName()) : "'" + node.getName().str() + "'";
}

std::string Explainer::explainQuantize(QuantizeOp op) {
  Value input = op.getInput();
  if (op.getScale().getDefiningOp<ChooseParametersOp>())
    return "its scale is chosen at run time, from the whole float tensor";
  Operation *producer = input.getDefiningOp();
  if (isa<RegionBranchOpInterface>(
          producer ? producer : input.getParentBlock()->getParentOp()))
    return "a branch or a loop gives it as a float";
  if (!producer)
    return "the graph's input is a float";
  if (Movement::match(producer))
    return because("it cannot move above " + describe(producer),
                   checkHoisting(op));
  if (op.getBlockSize())
    return "its parameters are blocked";
  if (auto dequantize = dyn_cast<DequantizeOp>(producer);
      dequantize && dequantize.getBlockSize())
    return "the parameters of the dequantize before it are blocked";
  if (followsAccumulator(input))
    return describe(producer) + " also reads floats, or they have another use";
  return describe(producer) + " computes in float";
}

std::string Explainer::explainUse(Operation *user) {
  if (isa<RegionBranchOpInterface>(user) ||
      (user->hasTrait<OpTrait::IsTerminator>() &&
       isa<RegionBranchOpInterface>(user->getParentOp())))
    return "a branch or a loop passes it on as a float";
  if (user->hasTrait<OpTrait::ReturnLike>())
    return "the graph's output is a float";
  if (auto extract = dyn_cast<tensor::ExtractOp>(user))
    if (auto gather = dyn_cast<linalg::GenericOp>(extract->getParentOp()))
      user = gather;
  if (Movement::match(user))
    return because("it cannot move below " + describe(user),
                   checkSinking(user));
  std::string statement = describe(user) + " computes in float";
  std::optional<Reduction> reduction = matchReduction(user);
  if (reduction && !getFactors(*reduction).empty())
    return because(statement, checkFusion(*reduction));
  return statement;
}

static std::string joinReasons(MutableArrayRef<std::string> reasons) {
  // The order of uses is an accident of the rewrites.
  llvm::sort(reasons);
  // A reason that the next one repeats, perhaps with more detail, adds nothing.
  SmallVector<StringRef> distinct;
  for (StringRef reason : reasons) {
    if (!distinct.empty() && reason.starts_with(distinct.back()))
      distinct.pop_back();
    distinct.push_back(reason);
  }
  return distinct.empty() ? "nothing uses it" : llvm::join(distinct, "; ");
}

/// Each loop has the size of a dimension that it alone indexes.
static Extents getLoopSizes(ArrayRef<AffineMap> maps, ValueRange operands,
                            SizeAnalysis &sizes) {
  Extents loops(maps.front().getNumDims(), 1);
  for (auto [map, operand] : llvm::zip_equal(maps, operands))
    for (auto [axis, index] : llvm::enumerate(map.getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()] = sizes.getSize(operand, axis);
  return loops;
}

Explanation &Explainer::add(Explanation::Kind kind, Operation *op) {
  return explanations.emplace_back(Explanation{
      kind, op->getLoc(), describePrecision(op), "", classify(op, constants)});
}

SizeAnalysis &Explainer::getSizes(Operation *op) {
  std::unique_ptr<SizeAnalysis> &sizes = sizesByParent[op->getParentOp()];
  if (!sizes)
    sizes = std::make_unique<SizeAnalysis>(op);
  return *sizes;
}

void Explainer::addContraction(Operation *op,
                               std::optional<Reduction> inFloat) {
  SizeAnalysis &sizes = getSizes(op);
  if (!inFloat) {
    Explanation &item = add(Explanation::Kind::CodedContraction, op);
    item.isRoutine = true;
    if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
      item.loopSizes = getLoopSizes(generic.getIndexingMapsArray(),
                                    op->getOperands(), sizes);
      return;
    }
    auto contract = cast<ContractOp>(op);
    item.loopSizes = getLoopSizes(
        llvm::to_vector(
            contract.getIndexingMaps().getAsValueRange<AffineMapAttr>()),
        {contract.getLhs(), contract.getRhs(), contract.getAccumulator()},
        sizes);
    return;
  }

  Explanation &item = add(Explanation::Kind::FloatContraction, op);
  item.isRoutine = item.arithmetic == Arithmetic::QuantizedWeights;
  item.loopSizes = getLoopSizes(inFloat->op.getIndexingMapsArray(),
                                op->getOperands(), sizes);
  SmallVector<OpOperand *, 2> operands = getFactors(*inFloat);
  for (OpOperand *operand : operands)
    if (DequantizeOp source = findDequantize(operand->get()))
      factors.insert(source);
  if (llvm::none_of(operands, isQuantized))
    item.reason = "neither operand is quantized";
  else if (llvm::Error obstacle = checkFusion(*inFloat))
    item.reason = llvm::toString(std::move(obstacle));
  else
    item.reason = "--qdq-fuse-contractions has not run";
}

/// It counts as its two products, over all the keys.
void Explainer::addAttention(AttentionOp op) {
  SizeAnalysis &sizes = getSizes(op);
  for (Value operand : {op.getKey(), op.getValue()}) {
    Explanation &item = add(Explanation::Kind::FloatContraction, op);
    item.reason = "attention multiplies floats";
    for (int64_t axis : {0, 1, 2})
      item.loopSizes.push_back(sizes.getSize(op.getQuery(), axis));
    item.loopSizes.append(
        {sizes.getSize(operand, 2), sizes.getSize(operand, 3)});
  }
}

void Explainer::addConversion(Operation *op) {
  const void *origin =
      getNodes(op->getLoc()).empty() ? op : op->getLoc().getAsOpaquePointer();
  auto [entry, isNew] = conversions.try_emplace(
      {origin, op->getName().getStringRef().str() + describePrecision(op),
       constants.contains(op->getResult(0))},
      Pieces{explanations.size()});
  if (isNew)
    add(isa<QuantizeOp>(op) ? Explanation::Kind::Quantize
                            : Explanation::Kind::Dequantize,
        op);
  entry->second.ops.push_back(op);
}

void Explainer::explainPieces(const Pieces &pieces) {
  Explanation &item = explanations[pieces.explanation];
  bool isOfWeights = constants.contains(pieces.ops.front()->getResult(0));
  item.isRoutine = isOfWeights || llvm::all_of(pieces.ops, [&](Operation *op) {
                     return factors.contains(op) && op->hasOneUse();
                   });
  if (isOfWeights && item.kind == Explanation::Kind::Quantize) {
    item.reason = "it quantizes weights, at compile time";
    return;
  }

  SmallVector<std::string> reasons;
  for (Operation *op : pieces.ops) {
    if (auto quantize = dyn_cast<QuantizeOp>(op)) {
      reasons.push_back(explainQuantize(quantize));
      continue;
    }
    for (Operation *user : op->getUsers()) {
      auto [entry, isNew] = useReasons.try_emplace(user);
      if (isNew)
        entry->second = explainUse(user);
      reasons.push_back(entry->second);
    }
  }
  item.reason = (isOfWeights ? "the weights stay quantized, and " : "") +
                joinReasons(reasons);
}

void Explainer::visit(Operation *op) {
  if (isa<QuantizeOp, DequantizeOp>(op))
    addConversion(op);
  else if (auto attention = dyn_cast<AttentionOp>(op))
    addAttention(attention);
  else if (std::optional<Reduction> inFloat = matchContraction(op);
           inFloat || isa<ContractOp>(op) || matchIntegerContraction(op))
    addContraction(op, inFloat);
}

std::vector<Explanation> Explainer::finish() {
  for (const Pieces &pieces : llvm::make_second_range(conversions))
    explainPieces(pieces);
  return std::move(explanations);
}

std::vector<Explanation>
qdq::explain(Operation *root, function_ref<std::string(StringRef)> nameNode) {
  Explainer explainer(nameNode);
  root->walk([&](Operation *op) { explainer.visit(op); });
  return explainer.finish();
}

StringRef qdq::getName(Explanation::Kind kind) {
  switch (kind) {
  case Explanation::Kind::CodedContraction:
    return "coded-contraction";
  case Explanation::Kind::FloatContraction:
    return "float-contraction";
  case Explanation::Kind::OffMatrixUnit:
    return "off-matrix-unit";
  case Explanation::Kind::Quantize:
    return "quantize";
  case Explanation::Kind::Dequantize:
    return "dequantize";
  case Explanation::Kind::WideTensor:
    return "f32";
  }
  llvm_unreachable("unknown kind of explanation");
}

namespace {
struct ExplainPass final : qdq::impl::ExplainPassBase<ExplainPass> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    if (!getContext().getRemarkEngine())
      return;
    for (const Explanation &item : explain(getOperation())) {
      auto options =
          remark::RemarkOpts::name(qdq::getName(item.kind)).category("qdq");
      auto precision = remark::metric("Precision", item.precision);
      if (item.reason.empty())
        remark::passed(item.location, options) << precision;
      else
        remark::missed(item.location, options)
            << precision << remark::reason("{0}", item.reason);
    }
    for (const auto &[node, precision] : describeNodes(getOperation()))
      remark::analysis(node, remark::RemarkOpts::name("node").category("qdq"))
          << remark::metric("Precision", precision.types);
  }
};
} // namespace
