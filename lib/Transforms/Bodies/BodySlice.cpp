//===- BodySlice.cpp - What one scalar of a body needs --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Transforms/Bodies/BodySlice.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::transforms;
using linalg::GenericOp;

BodySlice::BodySlice(GenericOp op, Value scalar)
    : op(op), scalar(scalar), unusedLoops(op.getNumLoops(), true) {
  DenseSet<Value> needed = {scalar};
  auto isNeeded = [&](Value value) { return needed.contains(value); };
  for (Operation &inner : llvm::reverse(*op.getBody())) {
    if (llvm::none_of(inner.getResults(), isNeeded))
      continue;
    ops.push_back(&inner);
    inner.walk([&](Operation *nested) {
      needed.insert_range(nested->getOperands());
      if (auto index = dyn_cast<linalg::IndexOp>(nested))
        unusedLoops.reset(index.getDim());
    });
  }
  std::reverse(ops.begin(), ops.end());

  for (OpOperand &operand : op->getOpOperands()) {
    if (!isNeeded(op.getMatchingBlockArgument(&operand)))
      continue;
    operands.push_back(&operand);
    AffineMap map = op.getMatchingIndexingMap(&operand);
    unusedLoops &= getUnusedDimsBitVector(map);
    readsAccumulator |= op.isDpsInit(&operand) && !map.isPermutation();
  }
}

OpFoldResult transforms::createLoopSize(LocBuilder &builder, GenericOp op,
                                        unsigned loop) {
  Value operand;
  unsigned axis = 0;
  (void)cast<linalg::LinalgOp>(*op).mapIterationSpaceDimToOperandDim(
      loop, operand, axis);
  return createSize(builder, operand, axis);
}

Value BodySlice::repeat(LocBuilder &builder, ValueRange elements) const {
  IRMapping mapping;
  for (auto [operand, element] : llvm::zip_equal(operands, elements))
    mapping.map(GenericOp(op).getMatchingBlockArgument(operand), element);
  for (Operation *inner : ops)
    builder.clone(*inner, mapping)->walk([&](linalg::IndexOp index) {
      llvm::SmallBitVector skipped = unusedLoops;
      skipped.resize(index.getDim());
      index.setDim(index.getDim() - skipped.count());
    });
  return mapping.lookupOrDefault(scalar);
}

Value BodySlice::tabulate(LocBuilder &builder) const {
  SmallVector<OpFoldResult> shape;
  for (unsigned loop : llvm::seq(unusedLoops.size()))
    if (!unusedLoops[loop])
      shape.push_back(createLoopSize(builder, op, loop));
  auto inputs = llvm::map_to_vector(operands, [&](OpOperand *operand) {
    return MappedTensor{
        operand->get(),
        compressDims(GenericOp(op).getMatchingIndexingMap(operand),
                     unusedLoops)};
  });
  if (ops.empty() && inputs.size() == 1 && inputs[0].map.isIdentity())
    return inputs[0].tensor;

  Value empty = tensor::EmptyOp::create(builder, shape, scalar.getType());
  return createElementwise(builder, inputs, empty, [&](ValueRange elements) {
    return repeat(builder, elements);
  });
}
