//===- PickWeights.cpp - Builds matmuls with picks ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Dialect/Plan/Transforms/Matmuls/PickWeights.h"

#include "Analysis/OpSemantics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;

Value qdq::computePicks(TensorBuilder &builder, const Gather &gather) {
  linalg::GenericOp op = gather.op;
  SmallVector<AffineMap> maps;
  for (OpOperand *input : op.getDpsInputOperands())
    maps.push_back(AffineMap::get(gather.indexRank, 0,
                                  op.getMatchingIndexingMap(input).getResults(),
                                  builder.getContext()));
  maps.push_back(builder.getMultiDimIdentityMap(gather.indexRank));
  Extents shape = getShape(op.getResult(0));
  shape.truncate(gather.indexRank);

  Type i32 = builder.getI32Type();
  Value entry = op.getBody()->getTerminator()->getOperand(0);
  auto body = [&](ValueRange elements) -> Value {
    IRMapping mapping;
    mapping.map(op.getRegionInputArgs(), elements);
    for (Operation &scalar : op.getBody()->without_terminator()) {
      auto loop = dyn_cast<linalg::IndexOp>(scalar);
      if (&scalar != entry.getDefiningOp() &&
          (!loop || loop.getDim() < gather.indexRank))
        builder.clone(scalar, mapping);
    }
    return arith::IndexCastUIOp::create(
        builder, i32, mapping.lookupOrDefault(gather.getIndex()));
  };
  return builder
      .generic(op.getDpsInputs(), builder.empty(shape, i32), maps, body)
      .getResult(0);
}

static Value gatherMatrices(TensorBuilder &builder, Value table, Value picks) {
  Extents shape = getShape(table);
  shape.front() = getShape(picks).front();
  auto body = [&](ValueRange elements) -> Value {
    Value at[] = {arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                               elements.front()),
                  linalg::IndexOp::create(builder, 1),
                  linalg::IndexOp::create(builder, 2)};
    return tensor::ExtractOp::create(builder, table, at);
  };
  return builder
      .generic(
          picks, builder.empty(shape, getElementTypeOrSelf(table)),
          {builder.getProjection(3, {0}), builder.getMultiDimIdentityMap(3)},
          body)
      .getResult(0);
}

void qdq::pickWeights(Operation *matmul, Value picks) {
  TensorBuilder builder(matmul);
  // The right operand, and any scales of it.
  for (OpOperand *input : cast<linalg::GenericOp>(matmul).getDpsInputOperands())
    if (input->getOperandNumber() % 2 == 1)
      input->set(gatherMatrices(builder, input->get(), picks));
}
