//===- ShapeTensors.cpp - Evaluates shape arithmetic over symbols ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Import/Values/ShapeTensors.h"

#include "QDQ/Dialect/QDQ/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;

namespace qdq::importer {

/// Of a tensor, and of a loop nest. Pads for the highest rank have 64.
constexpr int64_t kMaxElements = 256, kMaxPoints = 4096;
/// Of a tensor of floats that holds data.
constexpr int64_t kMaxScales = 16;
/// Each node's results are evaluated at once, so only its own ops count.
constexpr int kMaxDepth = 64;

static ArrayRef<int64_t> getStaticShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

static int64_t getPosition(ArrayRef<int64_t> indices, ArrayRef<int64_t> shape) {
  return linearize(indices, computeStrides(shape));
}

/// Calls `visit` with each index of `shape` in order, until it gives false.
static bool forEachIndex(ArrayRef<int64_t> shape,
                         function_ref<bool(Numbers)> visit) {
  return llvm::all_of(
      llvm::seq(ShapedType::getNumElements(shape)), [&](int64_t position) {
        return visit(delinearize(position, computeStrides(shape)));
      });
}

static TypedAttr getElementAttr(Type type, const Tensor &tensor,
                                int64_t position) {
  APInt bits(type.isIndex() ? 64 : type.getIntOrFloatBitWidth(),
             tensor.getBits(position), /*isSigned=*/false,
             /*implicitTrunc=*/true);
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(real.getFloatSemantics(), bits));
  return IntegerAttr::get(type, bits);
}

std::optional<SymbolicScalar>
ShapeTensors::orDatum(std::optional<Element> element) const {
  return !element && lookUpData ? Element{{}, 0, 1, Datum()} : element;
}

/// Ties the data that `tensor` is the first to hold to its positions.
void ShapeTensors::nameData(Value tensor, std::optional<Elements> &elements) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (type && (!type.hasStaticShape() || type.getNumElements() > kMaxElements))
    return;
  if (!elements)
    elements.emplace(type ? type.getNumElements() : 1, *orDatum({}));
  for (auto [position, element] : llvm::enumerate(*elements)) {
    if (!type || !element.datum || element.datum->first)
      continue;
    Datum datum(builder.alike.getLeader(tensor), position);
    std::optional<Extent> size = lookUpData(datum);
    element = size ? Element{{}, *size} : Element{{}, 0, 1, datum};
  }
}

std::optional<SymbolicScalar> ShapeTensors::read(Value tensor,
                                                 ArrayRef<int64_t> indices) {
  std::optional<Elements> elements = evaluate(tensor);
  ArrayRef<int64_t> shape = getStaticShape(tensor);
  if (!elements ||
      !llvm::all_of_zip(indices, shape, [](int64_t index, int64_t size) {
        return 0 <= index && index < size;
      }))
    return std::nullopt;
  return (*elements)[getPosition(indices, shape)];
}

/// Computes an op whose operands are scalars, but for the tensor that an
/// extract reads.
std::optional<SymbolicScalar> ShapeTensors::computeScalar(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return Element{constant.getValue()};
  auto extract = dyn_cast<tensor::ExtractOp>(op);
  Elements operands;
  for (Value operand : op->getOperands().drop_front(extract ? 1 : 0)) {
    std::optional<Elements> elements =
        isa<TensorType>(operand.getType()) ? std::nullopt : evaluate(operand);
    if (!elements)
      return std::nullopt;
    operands.push_back(elements->front());
  }
  if (!extract)
    return evaluateScalarOp(op, operands);
  Numbers indices;
  for (const Element &index : operands)
    indices.push_back(
        index.constant ? cast<IntegerAttr>(index.constant).getInt() : -1);
  return read(extract.getTensor(), indices);
}

std::optional<ShapeTensors::Elements>
ShapeTensors::interpret(Operation *generic) {
  auto op = cast<linalg::GenericOp>(generic);
  if (op.hasDynamicShape() || op->getNumResults() != 1)
    return std::nullopt;
  Numbers bounds = op.getStaticLoopRanges();
  if (!isAtMost(multiplySizes(toExtents(bounds)), kMaxPoints))
    return std::nullopt;
  OpOperand *init = op.getDpsInitOperand(0);
  ArrayRef<int64_t> shape = getStaticShape(init->get());
  std::optional<Elements> result =
      op.getNumReductionLoops() > 0
          ? evaluate(init->get())
          : Elements(ShapedType::getNumElements(shape));

  auto step = [&](ArrayRef<int64_t> point) {
    for (OpOperand *input : op.getDpsInputOperands()) {
      std::optional<Element> element = orDatum(
          read(input->get(), op.getMatchingIndexingMap(input).compose(point)));
      if (!element)
        return false;
      known[op.getMatchingBlockArgument(input)] = {Elements{*element}};
    }
    Element &output = (*result)[getPosition(
        op.getMatchingIndexingMap(init).compose(point), shape)];
    known[op.getMatchingBlockArgument(init)] = {Elements{output}};
    for (Operation &nested : op.getBody()->without_terminator()) {
      auto index = dyn_cast<linalg::IndexOp>(nested);
      std::optional<Element> element =
          index ? Element{builder.getIndexAttr(point[index.getDim()])}
                : orDatum(computeScalar(&nested));
      if (!element || nested.getNumResults() != 1)
        return false;
      known[nested.getResult(0)] = {Elements{*element}};
    }
    std::optional<Elements> yielded =
        evaluate(op.getBody()->getTerminator()->getOperand(0));
    if (yielded)
      output = yielded->front();
    return yielded.has_value();
  };
  return result && forEachIndex(bounds, step) ? result : std::nullopt;
}

std::optional<ShapeTensors::Elements> ShapeTensors::compute(OpResult result) {
  Operation *op = result.getOwner();
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (std::optional<Extent> size = builder.sizes.lookUp(result))
    return Elements{size->isNumber()
                        ? Element{builder.getI64IntegerAttr(size->getNumber())}
                        : Element{{}, *size}};
  if (isa<RegionBranchOpInterface>(op))
    return std::nullopt;
  if (!type) {
    std::optional<Element> element = computeScalar(op);
    return element ? std::optional(Elements{*element}) : std::nullopt;
  }
  if (!type.hasStaticShape() || type.getNumElements() > kMaxElements)
    return std::nullopt;
  if (type.getNumElements() == 0)
    return Elements();

  Elements elements;
  if (std::optional<Tensor> constant = tryEvaluateConstant(result)) {
    for (int64_t position : llvm::seq(type.getNumElements()))
      elements.push_back(
          {getElementAttr(type.getElementType(), *constant, position)});
    return elements;
  }
  // To follow a small model's activations would only take time.
  if (lookUpData && isa<FloatType>(type.getElementType()) &&
      type.getNumElements() > kMaxScales)
    return std::nullopt;
  if (isa<linalg::GenericOp>(op))
    return interpret(op);
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
    return evaluate(op->getOperand(0));

  auto getElement = [&](Numbers indices) -> std::optional<Element> {
    if (isa<tensor::FromElementsOp, linalg::FillOp>(op)) {
      std::optional<Elements> scalar = evaluate(
          op->getOperand(isa<linalg::FillOp>(op) ? 0 : elements.size()));
      return scalar ? std::optional(scalar->front()) : std::nullopt;
    }
    if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op);
        slice && slice.getOffsets().empty()) {
      for (auto [index, offset, stride] : llvm::zip_equal(
               indices, slice.getStaticOffsets(), slice.getStaticStrides()))
        index = offset + index * stride;
      return read(slice.getSource(), indices);
    }
    if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
      for (Value input : concat.getInputs()) {
        int64_t size = getStaticShape(input)[concat.getDim()];
        if (ShapedType::isDynamic(size) || indices[concat.getDim()] < size)
          return read(input, indices);
        indices[concat.getDim()] -= size;
      }
    }
    return std::nullopt;
  };
  bool isKnown = forEachIndex(type.getShape(), [&](Numbers indices) {
    std::optional<Element> element = orDatum(getElement(std::move(indices)));
    if (element)
      elements.push_back(*element);
    return element.has_value();
  });
  return isKnown ? std::optional(elements) : std::nullopt;
}

std::optional<ShapeTensors::Elements> ShapeTensors::evaluate(Value value) {
  if (auto found = known.find(value);
      found != known.end() && builder.symbols.isInRegion(found->second.region))
    return found->second.elements;
  auto result = dyn_cast<OpResult>(value);
  std::optional<Elements> elements;
  if (result && depth < kMaxDepth) {
    ++depth;
    elements = compute(result);
    --depth;
  } else if (!lookUpData) {
    return std::nullopt;
  }
  if (lookUpData)
    nameData(value, elements);
  known[value] = {elements, builder.symbols.getRegion()};
  return elements;
}

std::optional<ShapeTensors::Elements> ShapeTensors::trace(Term term,
                                                          DataLookup lookUp) {
  // What is known changes with each read, so no answer is kept.
  ShapeTensors tracer(term.getBuilder());
  tracer.lookUpData = lookUp;
  return tracer.evaluate(term.getValue());
}

std::optional<Shape> ShapeTensors::getExtents(Term term) {
  if (builder.symbols.empty() || builder.hasFailed())
    return std::nullopt;
  std::optional<Elements> elements = evaluate(term.getValue());
  if (!elements)
    return std::nullopt;
  Shape extents;
  for (const Element &element : *elements) {
    std::optional<Extent> extent = element.toExtent();
    if (!extent)
      return std::nullopt;
    extents.push_back(builder.symbols.simplify(*extent));
  }
  return extents;
}

Term ShapeTensors::simplify(Term term) {
  Value value = term.getValue();
  if (builder.symbols.empty() || !term.isTensor() || constants.contains(value))
    return term;
  std::optional<Elements> elements = evaluate(value);
  if (!elements || elements->empty())
    return term;
  auto type = cast<RankedTensorType>(value.getType());
  if (llvm::all_of(*elements,
                   [](const Element &e) { return bool(e.constant); })) {
    auto values = llvm::map_to_vector(
        *elements, [](const Element &e) -> Attribute { return e.constant; });
    return {builder,
            arith::ConstantOp::create(builder,
                                      DenseElementsAttr::get(type, values)),
            term.getType()};
  }
  if (term.isFloat() || getBitWidth(term.getType()) < 32)
    return term;
  return builder.extents(term.getType(), *getExtents(term), type.getShape());
}

} // namespace qdq::importer
