//===- RhsBatch.cpp - Which matrix a batch multiplies by ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/RhsBatch.h"

#include "Analysis/Picks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;

Index qdq::readRhsBatch(KernelBuilder &builder, Evaluator &evaluator,
                        const Matmul &matmul, const Index &batch) {
  Value picks = getPicks(matmul.op);
  if (!picks)
    return batch;
  // The data chooses this index, so only a clamp can keep it in bounds.
  Extent count = getShape(matmul.rhs.value).front();
  Value pick = arith::IndexCastUIOp::create(builder, builder.getIndexType(),
                                            evaluator.evaluate(picks, batch));
  pick = arith::MinUIOp::create(builder, pick,
                                builder.materializeIndex(count - 1));
  return builder.addVariable(pick, count, /*isUniform=*/true);
}
