//===- Layers.cpp - Cuts a graph into parts that can be judged alone ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verify/Layers.h"

#include "QDQ/Dialect/QDQ/Sizes.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "QDQ/Pipelines/EntryFunction.h"
#include "Verify/Jumps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::verify;

//===----------------------------------------------------------------------===//
// Finding the layers
//===----------------------------------------------------------------------===//

bool verify::isChosenZeroPoint(Value value) {
  auto choice = value.getDefiningOp<ChooseParametersOp>();
  return choice && value == choice.getZeroPoint();
}

/// Whether `value` is an activation that a function could return.
static bool isObservable(Value value, ConstantExpressions &constants) {
  Operation *op = value.getDefiningOp();
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return op && op->getNumOperands() != 0 && !isa<tensor::EmptyOp>(op) && type &&
         getElementType(type.getElementType(), Signedness::Signed) &&
         !constants.contains(value);
}

/// Whether another node reads `value`, and not only as the start of its result.
static bool leavesItsNode(Value value) {
  return llvm::any_of(value.getUses(), [&](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return use.getOwner()->getLoc() != value.getLoc() &&
           !(user && user.isDpsInit(&use));
  });
}

/// Names the node of `value`, after the nodes that lead up to it in its layer.
static std::string describeLayer(Value value, const DenseSet<Value> &ends) {
  constexpr size_t kMaxNodes = 4;
  SetVector<Location> nodes;
  nodes.insert(value.getLoc());
  Operation *op = value.getDefiningOp();
  while (isa<NameLoc>(value.getLoc()) && nodes.size() < kMaxNodes &&
         !ends.contains(op->getOperand(0))) {
    op = op->getOperand(0).getDefiningOp();
    if (!op || op->getNumOperands() == 0 || isa<DequantizeOp>(op))
      break;
    nodes.insert(op->getLoc());
  }
  std::string names = describeLocation(
      FusedLoc::get(value.getContext(), llvm::to_vector(llvm::reverse(nodes))));
  if (!value.getDefiningOp<ChooseParametersOp>())
    return names;
  return (isChosenZeroPoint(value) ? "the zero point of " : "the scale of ") +
         names;
}

/// Follows each of `worklist` back through exact ops, to the inexact ones.
static SmallVector<Value> findDeciders(SetVector<Value> worklist,
                                       ConstantExpressions &constants) {
  SmallVector<Value> deciders;
  for (size_t next = 0; next < worklist.size(); ++next) {
    Value value = worklist[next];
    if (!isObservable(value, constants) ||
        !isa<FloatType>(getElementTypeOrSelf(value)))
      continue;
    if (Operation *op = value.getDefiningOp(); isInexact(op))
      deciders.push_back(value);
    else
      worklist.insert_range(op->getOperands());
  }
  return deciders;
}

LayeredGraph::LayeredGraph(func::FuncOp function, bool int8Activations)
    : function(function) {
  ConstantExpressions constants;
  DenseSet<Value> ends;
  SetVector<Value> roundedValues;
  DenseMap<Operation *, Int8Product> products;
  bool isQuantized = false;
  for (Operation &op : function.getOps()) {
    SmallVector<Value> results =
        llvm::filter_to_vector(ValueRange(op.getResults()), [&](Value result) {
          return isObservable(result, constants);
        });
    if (results.empty())
      continue;
    // Kernels store codes in any case, so returning those changes few of them.
    // The floats before a quantize are never stored, and stay unobserved.
    if (isa<QuantizeOp, ChooseParametersOp>(op)) {
      isQuantized = true;
      ends.insert_range(results);
      jumps.push_back(results.back());
      roundedValues.insert(op.getOperand(0));
    } else if (auto product =
                   Int8Product::match(&op, int8Activations, constants)) {
      isQuantized = true;
      ends.insert(results[0]);
      ends.insert(op.getOperand(product->operand));
      roundedValues.insert(op.getOperand(product->operand));
      products[&op] = std::move(*product);
    } else if (SmallVector<Value> inputs = getJumpInputs(&op);
               !inputs.empty()) {
      ends.insert_range(inputs);
      roundedValues.insert_range(inputs);
      jumps.append(results);
    }
  }
  // With the device's sizes, the reference can go on from the device's layers.
  for (Operation *read : findSizeReads(function.front()))
    if (Value cell = findCell(read->getResult(0)))
      ends.insert(cell);
  deciders = findDeciders(std::move(roundedValues), constants);

  for (Operation &op : function.getOps()) {
    for (Value value : op.getResults()) {
      bool endsLayer =
          ends.contains(value) || (!isQuantized && leavesItsNode(value));
      if (!endsLayer || isa<DequantizeOp>(op) ||
          !isObservable(value, constants))
        continue;
      ends.insert(value);
      Layer &layer = layers.emplace_back();
      layer.value = value;
      layer.name = describeLayer(value, ends);
      if (auto product = products.find(&op); product != products.end())
        layer.product = product->second;
    }
  }
}

//===----------------------------------------------------------------------===//
// Copies of the graph
//===----------------------------------------------------------------------===//

static DictionaryAttr getPortAttributes(Value value) {
  Builder builder(value.getContext());
  std::optional<Signedness> signedness;
  if (auto quantize = value.getDefiningOp<QuantizeOp>())
    signedness = quantize.getSignedness();
  else if (isChosenZeroPoint(value))
    signedness = value.getDefiningOp<ChooseParametersOp>().getSignedness();
  if (!signedness)
    return builder.getDictionaryAttr({});
  return builder.getDictionaryAttr(builder.getNamedAttr(
      QDQDialect::signednessAttrName,
      builder.getStringAttr(stringifySignedness(*signedness))));
}

namespace {
/// A copy of a function's module, to which ports can be added.
class Copy {
public:
  explicit Copy(func::FuncOp original)
      : module(cast<ModuleOp>(original->getParentOp()->clone(mapping))),
        function(cast<func::FuncOp>(mapping.lookup(original.getOperation()))) {}

  Value lookUp(Value original) const { return mapping.lookup(original); }

  Value addArgument(Type type, DictionaryAttr attributes = {}) {
    (void)function.insertArgument(function.getNumArguments(), type, attributes,
                                  function.getLoc());
    return function.getArguments().back();
  }
  void addResult(Value value) {
    cast<func::ReturnOp>(function.front().getTerminator())
        .getOperandsMutable()
        .append(value);
    (void)function.insertResult(function.getNumResults(), value.getType(),
                                getPortAttributes(value));
  }

  /// Makes each product quantize its activations as the device is taken to.
  void quantizeActivations(ArrayRef<Layer> layers) {
    for (const Layer &layer : layers)
      if (layer.product && layer.blockSize)
        layer.product->quantizeActivations(lookUp(layer.value).getDefiningOp(),
                                           *layer.blockSize);
  }

  OwningOpRef<ModuleOp> take() { return std::move(module); }

private:
  IRMapping mapping;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};
} // namespace

OwningOpRef<ModuleOp> LayeredGraph::observeLayers() const {
  Copy copy(function);
  for (const Layer &layer : layers)
    copy.addResult(copy.lookUp(layer.value));
  return copy.take();
}

static Value dequantizeAs(QuantizeOp quantize, Value codes) {
  OpBuilder builder(quantize->getNextNode());
  return DequantizeOp::create(builder, quantize.getLoc(), builder.getF32Type(),
                              codes, quantize.getParameters());
}

OwningOpRef<ModuleOp> LayeredGraph::observeReals() const {
  Copy copy(function);
  for (const Layer &layer : layers) {
    Value value = copy.lookUp(layer.value);
    auto quantize = value.getDefiningOp<QuantizeOp>();
    copy.addResult(quantize ? dequantizeAs(quantize, value) : value);
  }
  return copy.take();
}

OwningOpRef<ModuleOp> LayeredGraph::observeJumps() const {
  Copy copy(function);
  for (Value jump : jumps)
    copy.addResult(copy.lookUp(jump));
  return copy.take();
}

OwningOpRef<ModuleOp>
LayeredGraph::isolateLayers(ArrayRef<Tensor> observed) const {
  Copy copy(function);
  for (Value jump : jumps)
    copy.addResult(copy.lookUp(jump));
  SmallVector<Value> arguments;
  for (auto [layer, tensor] : llvm::zip_equal(layers, observed)) {
    Value own = copy.lookUp(layer.value);
    Value given = copy.addArgument(
        cast<ShapedType>(own.getType()).clone(tensor.getShape()),
        getPortAttributes(own));
    if (given.getType() != own.getType()) {
      OpBuilder builder(own.getDefiningOp());
      given =
          tensor::CastOp::create(builder, own.getLoc(), own.getType(), given);
    }
    arguments.push_back(given);
    own.replaceAllUsesWith(given);
  }
  copy.quantizeActivations(layers);

  for (auto [layer, given] : llvm::zip_equal(layers, arguments)) {
    Value own = copy.lookUp(layer.value);
    copy.addResult(own);
    auto quantize = own.getDefiningOp<QuantizeOp>();
    if (quantize || isChosenZeroPoint(own))
      copy.addResult(own.getDefiningOp()->getOperand(0));
    if (quantize)
      for (Value codes : {given, own})
        copy.addResult(dequantizeAs(quantize, codes));
  }
  return copy.take();
}

/// Within a generic of `rank` loops, the element `x` moved by one of `shifts`.
static Value shiftElement(ImplicitLocOpBuilder &builder, Value x, int64_t rank,
                          Value shifts, int64_t seed) {
  auto getIndex = [&](int64_t number) -> Value {
    return arith::ConstantIndexOp::create(builder, number);
  };
  Value place = getIndex(seed);
  for (int64_t loop : llvm::seq(rank))
    place = arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, place, getIndex(8191)),
        linalg::IndexOp::create(builder, loop));
  place = arith::RemUIOp::create(builder, place,
                                 getIndex(LayeredGraph::kNumShifts));
  Value shift = tensor::ExtractOp::create(builder, shifts, place);

  auto convert = [&](Value value, Type type) {
    return convertScalarToDtype(builder, builder.getLoc(), value, type,
                                /*isUnsignedCast=*/false);
  };
  // As x * (1 + sign(x) * shift), which keeps an infinite x.
  Value wide = convert(x, builder.getF64Type());
  Value one = arith::ConstantOp::create(builder, builder.getF64FloatAttr(1));
  Value sign = math::CopySignOp::create(builder, one, wide);
  Value factor = arith::AddFOp::create(
      builder, one, arith::MulFOp::create(builder, sign, shift));
  return convert(arith::MulFOp::create(builder, wide, factor), x.getType());
}

OwningOpRef<ModuleOp> LayeredGraph::shiftDeciders() const {
  MLIRContext *context = function->getContext();
  context->loadDialect<linalg::LinalgDialect, math::MathDialect>();
  Copy copy(function);
  copy.quantizeActivations(layers);
  Value shifts = copy.addArgument(
      RankedTensorType::get(kNumShifts, Float64Type::get(context)));
  for (size_t number : llvm::seq(deciders.size())) {
    Value value = copy.lookUp(deciders[number]);
    OpBuilder builder(value.getDefiningOp()->getNextNode());
    int64_t rank = cast<ShapedType>(value.getType()).getRank();
    SmallVector<utils::IteratorType> iterators(rank,
                                               utils::IteratorType::parallel);
    auto shifted = linalg::GenericOp::create(
        builder, value.getLoc(), value.getType(), ValueRange(), value,
        builder.getMultiDimIdentityMap(rank), iterators,
        [&](OpBuilder &nested, Location loc, ValueRange x) {
          ImplicitLocOpBuilder inner(loc, nested);
          linalg::YieldOp::create(
              inner, shiftElement(inner, x[0], rank, shifts, number));
        });
    value.replaceAllUsesExcept(shifted.getResult(0), shifted);
  }
  return copy.take();
}
