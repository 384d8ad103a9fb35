//===- Picks.cpp - Matmuls that choose their weights ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis/Picks.h"

#include "Analysis/OpSemantics.h"
#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;

static tensor::ExtractOp getYieldedExtract(linalg::GenericOp op) {
  return op.getBody()
      ->getTerminator()
      ->getOperand(0)
      .getDefiningOp<tensor::ExtractOp>();
}

std::optional<Gather> Gather::match(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op.getNumResults() != 1 ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      op.isInitTensor(op.getDpsInitOperand(0)))
    return std::nullopt;
  tensor::ExtractOp extract = getYieldedExtract(op);
  if (!extract || extract->getBlock() != op.getBody() ||
      !extract->hasOneUse() || extract.getIndices().empty() ||
      extract.getIndices().size() > op.getNumLoops())
    return std::nullopt;

  ValueRange inEntry = extract.getIndices().drop_front();
  unsigned indexRank = op.getNumLoops() - inEntry.size();
  for (auto [dim, index] : llvm::enumerate(inEntry)) {
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    if (!loop || loop.getDim() != indexRank + dim ||
        getShape(tensor)[indexRank + dim] !=
            getShape(extract.getTensor())[dim + 1])
      return std::nullopt;
  }
  // The choice of an entry may not depend on the place within it.
  for (auto loop : op.getOps<linalg::IndexOp>())
    if (loop.getDim() >= indexRank &&
        !(loop->hasOneUse() && llvm::is_contained(inEntry, loop.getResult())))
      return std::nullopt;
  for (OpOperand *input : op.getDpsInputOperands())
    for (unsigned loop : llvm::seq(indexRank, op.getNumLoops()))
      if (op.getMatchingIndexingMap(input).isFunctionOfDim(loop))
        return std::nullopt;
  return Gather{op, extract.getTensor(), indexRank};
}

Value Gather::getIndex() const {
  return getYieldedExtract(op).getIndices().front();
}

/// The picks of a gather of matrices, in the form that `--plan-form-matmuls`
/// gives it.
static Value findPicks(Value tensor) {
  std::optional<Gather> gather = Gather::match(tensor);
  if (!gather || gather->indexRank != 1 || getShape(tensor).size() != 3)
    return {};
  linalg::GenericOp op = gather->op;
  auto cast = gather->getIndex().getDefiningOp<arith::IndexCastUIOp>();
  bool readsPick = cast && op.getNumDpsInputs() == 1 &&
                   cast.getIn() == op.getBody()->getArgument(0) &&
                   cast.getIn().getType().isInteger(32) &&
                   op.getIndexingMapsArray().front().getResults() ==
                       ArrayRef(getAffineDimExpr(0, op.getContext()));
  return readsPick ? op.getOperand(0) : Value();
}

Value qdq::getPicks(Operation *matmul) {
  return findPicks(matmul->getOperand(1));
}

bool qdq::picksMatrices(Operation *op) {
  return isa<linalg::GenericOp>(op) && op->getNumResults() == 1 &&
         findPicks(op->getResult(0)) &&
         llvm::any_of(op->getUsers(), [](Operation *user) {
           return user->hasAttr(plan::kScheduleAttrName);
         });
}
