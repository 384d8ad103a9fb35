//===- FuseElementwise.cpp - Generics from integers to integers -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/Error.h"
#include "Transforms/Builders.h"
#include "Transforms/Matchers.h"
#include "Transforms/PassDetail.h"

#include "QDQ/Dialect/QDQ/Interpreter.h"
#include "QDQ/Dialect/QDQ/Scalars.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace qdq {
#define GEN_PASS_DEF_FUSEELEMENTWISEPASS
#include "QDQ/Transforms/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;

/// The tensors that a quantize or an elementwise generic reads.
static SmallVector<MappedTensor> getAccesses(Operation *op) {
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return {accessDirectly(quantize.getInput())};
  auto generic = cast<linalg::GenericOp>(op);
  return llvm::map_to_vector(
      generic.getDpsInputOperands(), [&](OpOperand *input) {
        return MappedTensor{input->get(),
                            generic.getMatchingIndexingMap(input)};
      });
}

namespace {
/// A quantize and the elementwise generics whose results only it needs.
class Group {
public:
  explicit Group(QuantizeOp root);

  /// Fails unless every tensor that the group reads in full is codes, an
  /// accumulator or a constant.
  llvm::Error checkClosed() const;

  Value build(PatternRewriter &rewriter);

private:
  /// A dequantize whose arithmetic the group takes in, if `tensor` is one.
  static DequantizeOp getInlinable(Value tensor);

  void addInput(MappedTensor access);
  void addParameters(QuantizationOpInterface op, AffineMap map);
  Value read(LocBuilder &builder, MappedTensor access);
  Value convert(LocBuilder &builder, QuantizationOpInterface op, Value input,
                AffineMap map);

  QuantizeOp root;
  /// Each member comes before those whose results it reads.
  SetVector<Operation *> members;
  /// What the members read from outside.
  SmallVector<MappedTensor> leaves;
  /// The element of each tensor that is read or computed, as `build` goes.
  llvm::MapVector<std::pair<Value, AffineMap>, Value> elements;
};
} // namespace

Group::Group(QuantizeOp root) : root(root) {
  DenseMap<Value, unsigned> uses;
  members.insert(root);
  for (unsigned i = 0; i < members.size(); ++i) {
    for (auto [tensor, map] : getAccesses(members[i])) {
      linalg::GenericOp producer = matchElementwise(tensor.getDefiningOp());
      Type type = getElementTypeOrSelf(tensor);
      // A gather reads tensors that are not its operands.
      if (producer && map.isIdentity() &&
          (isa<FloatType>(type) || type.isInteger(1)) &&
          producer.getBody()->getOps<tensor::ExtractOp>().empty() &&
          tensor.hasNUses(++uses[tensor]) && !isShallowConstant(tensor))
        members.insert(producer);
    }
  }
  // The IR is easier to read with the data before the biases and scales.
  for (bool broadcasts : {false, true})
    for (Operation *member : llvm::reverse(members))
      for (const MappedTensor &access : getAccesses(member))
        if (!members.contains(access.tensor.getDefiningOp()) &&
            isBroadcast(access.map) == broadcasts)
          leaves.push_back(access);
}

DequantizeOp Group::getInlinable(Value tensor) {
  auto op = tensor.getDefiningOp<DequantizeOp>();
  return op && !op.getBlockSize() ? op : nullptr;
}

llvm::Error Group::checkClosed() const {
  bool readsCodes = false;
  for (auto [tensor, map] : leaves) {
    if (!isa<RankedTensorType>(tensor.getType()))
      return makeError("an operand is not a tensor");
    if (isShallowConstant(tensor))
      continue;
    Type type = getElementTypeOrSelf(tensor);
    if (getInlinable(tensor) || isAccumulator(tensor) ||
        (type.isInteger() && !type.isInteger(1)))
      readsCodes = true;
    else if (isa<FloatType>(type) && !isBroadcast(map))
      return makeError("it reads a float tensor");
  }
  if (!readsCodes)
    return makeError("it reads no codes");
  return llvm::Error::success();
}

/// The map that reads the parameters of `op` where `map` reads its data.
static AffineMap getParameterMap(QuantizationOpInterface op, AffineMap map) {
  std::optional<int64_t> axis = op.getParameters().axis;
  return axis ? map.getSubMap(*axis) : map.getSubMap({});
}

void Group::addInput(MappedTensor access) {
  if (access.tensor && !getSplatConstant(access.tensor))
    elements.insert({{access.tensor, access.map}, Value()});
}

void Group::addParameters(QuantizationOpInterface op, AffineMap map) {
  addInput({op.getParameters().scale, getParameterMap(op, map)});
  addInput({op.getParameters().zeroPoint, getParameterMap(op, map)});
}

Value Group::convert(LocBuilder &builder, QuantizationOpInterface op,
                     Value input, AffineMap map) {
  Parameters parameters = op.getParameters();
  AffineMap parameterMap = getParameterMap(op, map);
  Value scale = read(builder, {parameters.scale, parameterMap});
  Value zeroPoint = read(builder, {parameters.zeroPoint, parameterMap});
  return scalar::createConversion(builder, op, input, scale, zeroPoint);
}

Value Group::read(LocBuilder &builder, MappedTensor access) {
  auto [tensor, map] = access;
  if (!tensor)
    return {};
  if (Value element = elements.lookup({tensor, map}))
    return element;
  if (TypedAttr splat = getSplatConstant(tensor))
    return arith::ConstantOp::create(builder, splat);
  DequantizeOp op = getInlinable(tensor);
  Value element =
      convert(builder, op, read(builder, {op.getInput(), map}), map);
  elements[{tensor, map}] = element;
  return element;
}

Value Group::build(PatternRewriter &rewriter) {
  SmallVector<Location> locations;
  for (Operation *member : llvm::reverse(members))
    locations.push_back(member->getLoc());
  for (const MappedTensor &leaf : leaves) {
    DequantizeOp op = getInlinable(leaf.tensor);
    addInput({op ? op.getInput() : leaf.tensor, leaf.map});
    if (op) {
      addParameters(op, leaf.map);
      locations.push_back(op.getLoc());
    }
  }
  AffineMap identity = accessDirectly(root).map;
  addParameters(root, identity);
  auto inputs = llvm::map_to_vector(elements, [](const auto &entry) {
    return MappedTensor{entry.first.first, entry.first.second};
  });

  // Asking a member for its sizes would keep it alive.
  Value model = root.getInput();
  if (linalg::GenericOp producer = matchElementwise(model.getDefiningOp()))
    model = producer.getOutputs()[0];
  else if (DequantizeOp producer = getInlinable(model))
    model = producer.getInput();

  LocBuilder builder(rewriter.getFusedLoc(locations), rewriter);
  Value empty = createEmptyLike(builder, model, root.getStorageType());
  return createElementwise(builder, inputs, empty, [&](ValueRange arguments) {
    for (auto [entry, argument] : llvm::zip_equal(elements, arguments))
      entry.second = argument;
    for (Operation *member :
         llvm::reverse(members.getArrayRef().drop_front())) {
      auto generic = cast<linalg::GenericOp>(member);
      IRMapping mapping;
      for (auto [index, access] : llvm::enumerate(getAccesses(member)))
        mapping.map(generic.getBody()->getArgument(index),
                    read(builder, access));
      for (Operation &op : generic.getBody()->without_terminator())
        builder.clone(op, mapping);
      elements[{generic.getResult(0), identity}] =
          mapping.lookupOrDefault(getYielded(generic));
    }
    return convert(builder, root, read(builder, {root.getInput(), identity}),
                   identity);
  });
}

namespace {
/// quantize(f(dequantize(a), dequantize(b), ...)) -> generic(a, b, ...)
///
/// Exact: the body holds the same operations. Each operand's parameters are
/// read through that operand's own map, so no axis is ever renumbered.
struct FuseClosedGroup final : OpRewritePattern<QuantizeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(QuantizeOp op,
                                PatternRewriter &rewriter) const override {
    if (op.getBlockSize())
      return rewriter.notifyMatchFailure(op, "no map describes blocks");
    Group group(op);
    if (llvm::Error error = group.checkClosed())
      return refuse(rewriter, op, std::move(error));
    rewriter.replaceOp(op, group.build(rewriter));
    return success();
  }
};

/// dequantize(constant vector) -> constant
///
/// Exact. A bias or a gain is read again for every row, so converting it once
/// saves work. Weights, which would grow by more than they save, stay codes.
struct FoldDequantizedVector final : OpRewritePattern<DequantizeOp> {
  using Base::Base;

  LogicalResult matchAndRewrite(DequantizeOp op,
                                PatternRewriter &rewriter) const override {
    if (llvm::count_if(getShape(op), [](int64_t size) { return size != 1; }) >
        1)
      return rewriter.notifyMatchFailure(op, "not a vector");
    auto broadcasts = [](OpOperand &use) {
      linalg::GenericOp user = matchElementwise(use.getOwner());
      return user && isBroadcast(user.getMatchingIndexingMap(&use));
    };
    if (!op.getStorageType().isInteger(32) &&
        !llvm::all_of(op->getUses(), broadcasts))
      return rewriter.notifyMatchFailure(op, "folding would widen weights");

    LocBuilder builder(op.getLoc(), rewriter);
    Value folded = foldIfSmallConstant(builder, op);
    if (folded == op)
      return rewriter.notifyMatchFailure(op, "not a small constant");
    rewriter.replaceOp(op, folded);
    return success();
  }
};

struct FuseElementwisePass final
    : qdq::impl::FuseElementwisePassBase<FuseElementwisePass> {
  void runOnOperation() override {
    if (failed(applyPatterns(getOperation(), populateFuseElementwisePatterns,
                             Order::TopDown)))
      signalPassFailure();
  }
};
} // namespace

void qdq::populateFuseElementwisePatterns(RewritePatternSet &patterns) {
  patterns.add<FoldDequantizedVector, FuseClosedGroup>(patterns.getContext());
}
