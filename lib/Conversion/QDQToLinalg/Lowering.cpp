//===- Lowering.cpp - What the lowerings of the ops share -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/QDQToLinalg/Lowering.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::lowering;

ResultRange lowering::createGeneric(OpBuilder &builder, Location loc,
                                    ArrayRef<MappedTensor> inputs,
                                    ArrayRef<MappedTensor> outputs,
                                    BodyBuilder body) {
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const MappedTensor &access :
       llvm::concat<const MappedTensor>(inputs, outputs)) {
    tensors.push_back(access.tensor);
    maps.push_back(access.map);
  }
  maps = compressUnusedDims(maps);
  AffineMap outputMap = maps[inputs.size()];
  SmallVector<utils::IteratorType> iterators;
  for (unsigned loop : llvm::seq(outputMap.getNumDims()))
    iterators.push_back(outputMap.isFunctionOfDim(loop)
                            ? utils::IteratorType::parallel
                            : utils::IteratorType::reduction);

  ValueRange inits = ValueRange(tensors).take_back(outputs.size());
  return linalg::GenericOp::create(
             builder, loc, TypeRange(inits),
             ValueRange(tensors).take_front(inputs.size()), inits, maps,
             iterators,
             [&](OpBuilder &inner, Location, ValueRange elements) {
               linalg::YieldOp::create(inner, loc, body(inner, elements));
             })
      .getResults();
}

static Value createZero(OpBuilder &builder, Location loc, Type type) {
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

Value lowering::createZeros(OpBuilder &builder, Location loc,
                            ArrayRef<OpFoldResult> sizes, Type elementType) {
  Value zero = createZero(builder, loc, elementType);
  Value empty = tensor::EmptyOp::create(builder, loc, sizes, elementType);
  return linalg::FillOp::create(builder, loc, zero, empty).getResult(0);
}

Value lowering::createSize(OpBuilder &builder, Location loc,
                           const Dimension &dimension) {
  return getValueOrCreateConstantIndexOp(
      builder, loc,
      tensor::getMixedSize(builder, loc, dimension.tensor, dimension.index));
}

void lowering::createAssert(OpBuilder &builder, Operation *op, Value condition,
                            const Twine &expectation, StringRef label) {
  std::string message;
  llvm::raw_string_ostream os(message);
  os << op->getLoc() << ": error: '" << op->getName() << "' op " << expectation
     << " [" << label << "]";
  cf::AssertOp::create(builder, op->getLoc(), condition, message);
}

Value lowering::createCeilDiv(OpBuilder &builder, Location loc, Value size,
                              int64_t divisor) {
  if (divisor == 1)
    return size;
  // Unlike ceildivui, these lower with no expansion pass. Neither term reaches
  // 2^63, so the sum does not wrap.
  Value padded = builder.createOrFold<arith::AddIOp>(
      loc, size, arith::ConstantIndexOp::create(builder, loc, divisor - 1));
  return builder.createOrFold<arith::DivUIOp>(
      loc, padded, arith::ConstantIndexOp::create(builder, loc, divisor));
}

void lowering::assertSizes(OpBuilder &builder, Operation *op,
                           ArrayRef<SizeRule> rules) {
  Location loc = op->getLoc();
  for (const SizeRule &rule : rules) {
    if (rule.isStatic())
      continue;
    Value expected = createCeilDiv(
        builder, loc, createSize(builder, loc, rule.reference), rule.blockSize);
    Value holds =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq,
                              createSize(builder, loc, rule.found), expected);
    createAssert(builder, op, holds, rule.str(), rule.label);
  }
}

Value lowering::padEnd(OpBuilder &builder, Location loc, Value tensor,
                       int64_t axis, OpFoldResult count) {
  if (isZeroInteger(count))
    return tensor;
  SmallVector<OpFoldResult> low(getType(tensor).getRank(),
                                builder.getIndexAttr(0));
  SmallVector<OpFoldResult> high = low;
  high[axis] = count;
  return tensor::PadOp::create(
      builder, loc, Type(), tensor, low, high,
      createZero(builder, loc, getType(tensor).getElementType()));
}

Value lowering::takeFront(OpBuilder &builder, Location loc, Value tensor,
                          int64_t axis, OpFoldResult size) {
  if (isConstantIntValue(size, getType(tensor).getDimSize(axis)))
    return tensor;
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(builder, loc, tensor);
  sizes[axis] = size;
  // No offset is within an empty tensor, not even that of an empty slice.
  if (llvm::is_contained(getType(tensor).getShape(), 0))
    return tensor::EmptyOp::create(builder, loc, sizes,
                                   getType(tensor).getElementType());
  SmallVector<OpFoldResult> zeros(sizes.size(), builder.getIndexAttr(0));
  SmallVector<OpFoldResult> ones(sizes.size(), builder.getIndexAttr(1));
  return tensor::ExtractSliceOp::create(builder, loc, tensor, zeros, sizes,
                                        ones);
}

Value lowering::castTo(OpBuilder &builder, Location loc, Value tensor,
                       Type type) {
  if (tensor.getType() == type)
    return tensor;
  return tensor::CastOp::create(builder, loc, type, tensor);
}
