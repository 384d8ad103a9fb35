//===- EvaluateOp.cpp - Computes one op from its operands -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Interpreter/EvaluateOp.h"

#include "Dialect/QDQ/IR/SizeRules.h"
#include "Interpreter/ElementLoops.h"
#include "Interpreter/EvaluateIrregular.h"
#include "QDQ/Dialect/Irregular/Irregular.h"
#include "QDQ/Dialect/QDQ/Scalars.h"
#include "QDQ/Dialect/QDQ/Tensors.h"
#include "Support/Error.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interpreter;
using llvm::Error;
using llvm::Expected;

static ArrayRef<int64_t> getShape(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

static TensorSpec getSpec(Value value) {
  return {getElementType(value), llvm::to_vector(getShape(value))};
}

static unsigned getElementSize(Value value) {
  return llvm::divideCeil(getBitWidth(getElementType(value)), 8);
}

static Array allocate(Value value) {
  return Array::allocate(getElementSize(value), getShape(value));
}

static Array createSplat(uint64_t bits, Value value) {
  Array scalar = Array::allocate(getElementSize(value), {});
  std::memcpy(scalar.data, &bits, scalar.elementSize);
  return scalar.splat(getShape(value));
}

namespace {
/// A body that has no op of its own.
struct ScratchBody {
  explicit ScratchBody(Operation *op) : builder(op->getContext()), op(op) {
    builder.setInsertionPointToStart(&block);
  }
  /// An argument for the elements of `tensor`; null if that is null.
  Value addArgument(Value tensor) {
    return tensor
               ? block.addArgument(getElementTypeOrSelf(tensor), op->getLoc())
               : Value();
  }

  Block block;
  OpBuilder builder;
  Operation *op;
};

class OpEvaluator {
public:
  explicit OpEvaluator(Values &values) : values(values) {}

  Error visit(arith::ConstantOp op);
  Error visit(linalg::LinalgOp op);
  Error visitElementwise(Operation *op);

  Error visit(tensor::EmptyOp op) { return set(op, createSplat(0, op)); }
  Error visit(tensor::SplatOp op) {
    return set(op, get(op.getInput()).splat(getShape(op)));
  }
  Error visitReshape(Operation *op) {
    Value result = op->getResult(0);
    return set(result, get(op->getOperand(0)).reshape(getShape(result)));
  }
  Error visit(tensor::FromElementsOp op);
  Error visit(tensor::ExtractSliceOp op);
  Error visit(tensor::InsertSliceOp op);
  Error visit(tensor::PadOp op);
  Error visit(tensor::ConcatOp op);

  Error visit(QuantizationOpInterface op);
  Error visit(ChooseParametersOp op);
  Error visit(ContractOp op);
  Error visit(PackOp op);
  Error visit(UnpackOp op);

private:
  Array get(Value value) { return values.at(value); }
  Error set(Value value, Array array) {
    values[value] = std::move(array);
    return Error::success();
  }
  int64_t getIndex(OpFoldResult index) {
    if (auto value = dyn_cast<Value>(index))
      return get(value).getFirst();
    return *getConstantIntValue(index);
  }
  /// The part of `array` that a slice op names.
  Expected<Array> getSlice(Array array, OffsetSizeAndStrideOpInterface op);

  Values &values;
};
} // namespace

//===----------------------------------------------------------------------===//
// Constants and data movement
//===----------------------------------------------------------------------===//

Error OpEvaluator::visit(arith::ConstantOp op) {
  if (!isa<ShapedType>(op.getType()))
    return set(op, createSplat(getScalarBits(op.getValue()), op));

  ArrayRef<char> bytes;
  if (auto dense = dyn_cast<DenseElementsAttr>(op.getValue())) {
    if (dense.isSplat())
      return set(
          op, createSplat(getScalarBits(dense.getSplatValue<Attribute>()), op));
    if (dense.getElementType().isInteger(1)) {
      auto bits = dense.getValues<bool>();
      return set(op, Array::adopt({bits.begin(), bits.end()}, 1, getShape(op)));
    }
    bytes = dense.getRawData();
  } else {
    auto handle = cast<DenseResourceElementsAttr>(op.getValue()).getRawHandle();
    if (!handle.getBlob())
      return makeError("resource '{0}' has no data", handle.getKey());
    bytes = handle.getBlob()->getData();
    uint64_t expected = getSpec(op).getNumElements() * getElementSize(op);
    if (bytes.size() != expected)
      return makeError("expected resource '{0}' to have {1} bytes, but got {2}",
                       handle.getKey(), expected, bytes.size());
  }
  return set(op, Array::borrow(bytes.data(), getElementSize(op), getShape(op)));
}

Error OpEvaluator::visit(tensor::FromElementsOp op) {
  Array result = allocate(op);
  Array flat = result.reshape(result.getNumElements());
  for (auto [index, element] : llvm::enumerate(op.getElements()))
    flat.slice(0, index, 1).assign(get(element).splat(1));
  return set(op, result);
}

Expected<Array> OpEvaluator::getSlice(Array array,
                                      OffsetSizeAndStrideOpInterface op) {
  for (auto [dim, offset, size, stride] : llvm::enumerate(
           op.getMixedOffsets(), op.getMixedSizes(), op.getMixedStrides())) {
    int64_t first = getIndex(offset), count = getIndex(size);
    int64_t step = getIndex(stride), last;
    auto isInside = [limit = array.shape[dim]](int64_t index) {
      return index >= 0 && index < limit;
    };
    if (count != 0 && (count < 0 || llvm::MulOverflow(count - 1, step, last) ||
                       llvm::AddOverflow(last, first, last) ||
                       !isInside(first) || !isInside(last)))
      return makeError("expected a slice within the {0} indices of dimension "
                       "{1}, but got offset {2}, size {3} and stride {4}",
                       array.shape[dim], dim, first, count, step);
    array = array.slice(dim, first, count, step);
  }
  return array;
}

Error OpEvaluator::visit(tensor::ExtractSliceOp op) {
  Expected<Array> slice = getSlice(get(op.getSource()), op);
  if (!slice)
    return slice.takeError();
  return set(op, slice->reshape(getShape(op)));
}

Error OpEvaluator::visit(tensor::InsertSliceOp op) {
  Array result = get(op.getDest()).clone();
  Expected<Array> slice = getSlice(result, op);
  if (!slice)
    return slice.takeError();
  slice->assign(get(op.getSource()).reshape(slice->shape));
  return set(op, result);
}

Error OpEvaluator::visit(tensor::PadOp op) {
  Array source = get(op.getSource()), result = allocate(op);
  Array padding = get(op.getConstantPaddingValue());
  if (padding.getFirst() != 0)
    result.assign(padding.splat(result.shape));
  Array interior = result;
  for (auto [dim, low] : llvm::enumerate(op.getMixedLowPad())) {
    int64_t start = getIndex(low),
            added = result.shape[dim] - source.shape[dim];
    if (start < 0 || start > added)
      return makeError("expected no negative padding in dimension {0}, but got "
                       "{1} low of {2} in all",
                       dim, start, added);
    interior = interior.slice(dim, start, source.shape[dim]);
  }
  interior.assign(source);
  return set(op, result);
}

Error OpEvaluator::visit(tensor::ConcatOp op) {
  Array result = allocate(op);
  int64_t start = 0;
  for (Value input : op.getInputs()) {
    int64_t size = getShape(input)[op.getDim()];
    result.slice(op.getDim(), start, size).assign(get(input));
    start += size;
  }
  return set(op, result);
}

//===----------------------------------------------------------------------===//
// Upstream arithmetic
//===----------------------------------------------------------------------===//

Error OpEvaluator::visitElementwise(Operation *op) {
  ScratchBody body(op);
  Value result = op->getResult(0);
  ElementLoops nest(getShape(result), values);
  Operation *scalarOp = body.builder.clone(*op);
  scalarOp->getResult(0).setType(getElementTypeOrSelf(result));
  // A tensor.extract captures its tensor, as it does in any body.
  for (OpOperand &operand : scalarOp->getOpOperands()) {
    if (!isa<ShapedType>(operand.get().getType()) || isa<tensor::ExtractOp>(op))
      continue;
    nest.addInput(get(operand.get()));
    operand.set(body.addArgument(operand.get()));
  }
  values[result] = allocate(result);
  nest.addOutput(get(result));
  return nest.run(body.block, scalarOp->getResults());
}

/// Transposes, broadcasts and fills yield an input's element, and become views.
static bool isView(linalg::LinalgOp op, OpOperand &init, Value yielded) {
  auto argument = dyn_cast<BlockArgument>(yielded);
  return argument && argument.getOwner() == op.getBlock() &&
         op.getNumDpsInits() == 1 &&
         op.getMatchingIndexingMap(&init).isPermutation();
}

/// Whether the results depend on no more of `operand` than its shape.
static bool isIgnored(linalg::LinalgOp op, OpOperand &operand) {
  return !op.payloadUsesValueFromOperand(&operand) &&
         (op.isDpsInput(&operand) ||
          op.getMatchingIndexingMap(&operand).isPermutation());
}

Error OpEvaluator::visit(linalg::LinalgOp op) {
  ElementLoops nest(op.getStaticLoopRanges(), values);
  ValueRange yielded = op.getBlock()->getTerminator()->getOperands();
  if (OpOperand &init = *op.getDpsInitOperand(0);
      isView(op, init, yielded[0])) {
    OpOperand *source =
        op.getOpOperandsMatchingBBargs()[cast<BlockArgument>(yielded[0])
                                             .getArgNumber()];
    AffineMap map = op.getMatchingIndexingMap(source).compose(
        inversePermutation(op.getMatchingIndexingMap(&init)));
    Expected<Array> view =
        getView(get(source->get()), map, getShape(init.get()));
    return view ? set(op->getResult(0), *view) : view.takeError();
  }

  for (OpOperand &operand : op->getOpOperands()) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    Array array = isIgnored(op, operand) ? createSplat(0, operand.get())
                                         : get(operand.get());
    bool isInit = op.isDpsInit(&operand);
    if (isInit) {
      array = isIgnored(op, operand) ? allocate(operand.get()) : array.clone();
      values[op.getTiedOpResult(&operand)] = array;
    }
    Expected<Array> view = getView(array, map, nest.getLoops());
    if (!view)
      return view.takeError();
    nest.addInput(*view);
    if (isInit)
      nest.addOutput(*view);
  }
  return nest.run(*op.getBlock(), yielded);
}

//===----------------------------------------------------------------------===//
// The qdq ops
//===----------------------------------------------------------------------===//

Error OpEvaluator::visit(QuantizationOpInterface op) {
  Parameters parameters = op.getParameters();
  ScratchBody body(op);
  Value input = body.addArgument(op.getInput());
  Value scale = body.addArgument(parameters.scale);
  Value zeroPoint = body.addArgument(parameters.zeroPoint);
  Value output =
      scalar::createConversion(body.builder, op, input, scale, zeroPoint);
  Array source = get(op.getInput()), result = allocate(op->getResult(0));
  values[op->getResult(0)] = result;

  using Viewer = function_ref<Array(const Array &)>;
  auto convert = [&](Viewer viewData, Viewer viewParameter) {
    ElementLoops nest(viewData(source).shape, values);
    nest.addInput(viewData(source));
    nest.addInput(viewParameter(get(parameters.scale)));
    if (zeroPoint)
      nest.addInput(viewParameter(get(parameters.zeroPoint)));
    nest.addOutput(viewData(result));
    return nest.run(body.block, output);
  };
  if (!parameters.isBlocked())
    return convert([](const Array &data) { return data; },
                   [&](const Array &parameter) {
                     Array view = parameter.splat(source.shape);
                     if (parameters.axis)
                       view.strides[*parameters.axis] = parameter.strides[0];
                     return view;
                   });

  int64_t axis = *parameters.axis, blockSize = *parameters.blockSize;
  auto convertBlocks = [&](int64_t first, int64_t count, int64_t length) {
    if (count == 0 || length == 0)
      return Error(Error::success());
    return convert(
        [&](const Array &data) {
          return data.slice(axis, first * blockSize, count * length)
              .split(axis, length);
        },
        [&](const Array &parameter) {
          return parameter.slice(axis, first, count)
              .split(axis, 1)
              .slice(axis + 1, 0, length, /*step=*/0);
        });
  };
  int64_t wholeBlocks = source.shape[axis] / blockSize;
  if (Error error = convertBlocks(0, wholeBlocks, blockSize))
    return error;
  return convertBlocks(wholeBlocks, 1, source.shape[axis] % blockSize);
}

Error OpEvaluator::visit(ChooseParametersOp op) {
  Array input = get(op.getInput());
  ScratchBody update(op), choice(op);
  ElementLoops reduction(input.shape, values), conclusion({}, values);
  reduction.addInput(input);
  update.addArgument(op.getInput());
  for ([[maybe_unused]] StringRef end : {"low", "high"}) {
    Array bound = allocate(op.getScale());
    reduction.addInput(bound.splat(input.shape));
    reduction.addOutput(bound.splat(input.shape));
    update.addArgument(op.getScale());
    conclusion.addInput(bound);
    choice.addArgument(op.getScale());
  }
  for (Value result : op.getResults()) {
    values[result] = allocate(result);
    conclusion.addOutput(get(result));
  }

  Block::BlockArgListType elements = update.block.getArguments();
  if (Error error = reduction.run(
          update.block,
          scalar::createRangeUpdate(update.builder, op.getLoc(), elements[0],
                                    elements[1], elements[2])))
    return error;
  elements = choice.block.getArguments();
  return conclusion.run(
      choice.block,
      scalar::createParameters(choice.builder, op, elements[0], elements[1]));
}

Error OpEvaluator::visit(ContractOp op) {
  Location loc = op.getLoc();
  ScratchBody body(op);
  ElementLoops nest(llvm::map_to_vector(getLoopDimensions(op),
                                        std::mem_fn(&Dimension::getSize)),
                    values);
  // The verifier has checked that all maps stay in bounds.
  auto view = [&](Value tensor, AffineMap map) {
    return llvm::cantFail(getView(get(tensor), map, nest.getLoops()));
  };
  auto read = [&](Value tensor, AffineMap map, Signedness signedness) {
    nest.addInput(view(tensor, map));
    return scalar::createExtend(body.builder, loc, body.addArgument(tensor),
                                op.getType().getElementType(), signedness);
  };
  auto readFactor = [&](const Factor &factor) -> Value {
    Value code = read(factor.codes, factor.map, factor.signedness);
    if (!factor.zeroPoint)
      return code;
    return arith::SubIOp::create(
        body.builder, loc, code,
        read(factor.zeroPoint, factor.zeroPointMap, factor.signedness));
  };
  values[op] = get(op.getAccumulator()).clone();
  Value lhs = readFactor(op.getLhsFactor()),
        rhs = readFactor(op.getRhsFactor());
  Value sum = read(op, op.getAccumulatorMap(), Signedness::Signed);
  nest.addOutput(view(op, op.getAccumulatorMap()));
  return nest.run(body.block,
                  scalar::createMultiplyAdd(body.builder, loc, lhs, rhs, sum));
}

Error OpEvaluator::visit(PackOp op) {
  Tensor packed =
      Tensor::pack(getSpec(op.getInput()), get(op.getInput()).takeBytes());
  return set(op, Array::adopt(std::move(packed).takeBytes(), 1, getShape(op)));
}

Error OpEvaluator::visit(UnpackOp op) {
  Tensor packed(getSpec(op), get(op.getInput()).takeBytes());
  return set(op, Array::adopt(packed.unpack(), 1, getShape(op)));
}

//===----------------------------------------------------------------------===//
// Dispatch
//===----------------------------------------------------------------------===//

bool interpreter::canEvaluate(Operation *op) {
  if (!llvm::all_of(op->getOperandTypes(), isSupportedType) ||
      !llvm::all_of(op->getResultTypes(), isSupportedType))
    return false;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, FloatAttr, DenseElementsAttr,
               DenseResourceElementsAttr>(constant.getValue());
  if (auto linalgOp = dyn_cast<linalg::LinalgOp>(op))
    return op->getNumResults() > 0 &&
           linalgOp.getBlock()->getNumArguments() == op->getNumOperands() &&
           llvm::all_of(linalgOp.getIndexingMapsArray(), isLinear) &&
           llvm::all_of(linalgOp.getBlock()->without_terminator(),
                        [](Operation &inner) { return canRunInBody(&inner); });
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return pad.getConstantPaddingValue() != nullptr;
  if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op))
    return isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op) &&
           ShapedType::isStaticShape(slice.getStaticSizes());
  return isa<QuantizationOpInterface, ChooseParametersOp, ContractOp, PackOp,
             UnpackOp>(op) ||
         irregular::isIrregular(op) ||
         isa<tensor::EmptyOp, tensor::SplatOp, tensor::FromElementsOp,
             tensor::ConcatOp, tensor::CastOp, tensor::BitcastOp,
             tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op) ||
         (canRunInBody(op) && !isa<linalg::IndexOp>(op));
}

SmallVector<Value> interpreter::getDependencies(Operation *op) {
  SetVector<Value> dependencies;
  auto linalgOp = dyn_cast<linalg::LinalgOp>(op);
  for (OpOperand &operand : op->getOpOperands())
    if (!linalgOp || !isIgnored(linalgOp, operand))
      dependencies.insert(operand.get());
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    dependencies.insert(pad.getConstantPaddingValue());
  else
    getUsedValuesDefinedAbove(op->getRegions(), dependencies);
  return dependencies.takeVector();
}

Error interpreter::evaluate(Operation *op, Values &values) {
  for (Value result : op->getResults())
    if (Error error = getSpec(result).verify())
      return error;
  if (irregular::isIrregular(op)) {
    Array result = evaluateIrregular(op, values);
    values[op->getResult(0)] = std::move(result);
    return Error::success();
  }
  OpEvaluator evaluator(values);
  return llvm::TypeSwitch<Operation *, Error>(op)
      .Case<arith::ConstantOp, linalg::LinalgOp, tensor::EmptyOp,
            tensor::SplatOp, tensor::FromElementsOp, tensor::ExtractSliceOp,
            tensor::InsertSliceOp, tensor::PadOp, tensor::ConcatOp,
            QuantizationOpInterface, ChooseParametersOp, ContractOp, PackOp,
            UnpackOp>([&](auto typed) { return evaluator.visit(typed); })
      .Case<tensor::CastOp, tensor::BitcastOp, tensor::CollapseShapeOp,
            tensor::ExpandShapeOp>(
          [&](auto) { return evaluator.visitReshape(op); })
      .Default([&](auto) { return evaluator.visitElementwise(op); });
}
