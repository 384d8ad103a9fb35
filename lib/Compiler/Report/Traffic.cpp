//===- Traffic.cpp - The bytes that a kernel must move --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compiler/Report/Traffic.h"

#include "Analysis/OpSemantics.h"

using namespace mlir;
using namespace qdq;

/// In floating point, since typical sizes of many symbols may overflow.
static double estimateProduct(ArrayRef<Extent> sizes) {
  double product = 1;
  for (const Extent &size : sizes)
    product *= std::max<int64_t>(size.estimate(), 0);
  return product;
}

/// At most how many elements of each source `op` reads for `count` of its own.
static double countReads(Operation *op, double count) {
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return count * estimateProduct(ReducedLoops(generic).extents);
  bool readsOneEach = isView(op) || isa<tensor::ConcatOp, plan::DequantizeOp,
                                        plan::MaterializeOp, plan::StageOp>(op);
  return readsOneEach ? count : INFINITY;
}

double qdq::estimateTraffic(plan::KernelOp kernel) {
  DenseMap<Value, double> reads;
  auto countNeeded = [&](Value value) {
    return std::min(reads.lookup(value), estimateProduct(getShape(value)));
  };
  for (Operation &op : llvm::reverse(kernel.front())) {
    double count = 0;
    for (Value result : op.getResults())
      count = std::max(count, countNeeded(result));
    for (Value source : getSources(&op))
      reads[source] += countReads(&op, count);
  }

  double bits = 0;
  for (Value value :
       llvm::concat<Value>(ValueRange(kernel.getArguments()),
                           kernel.front().getTerminator()->getOperands()))
    bits += countNeeded(value) * plan::getStorageBits(value.getType());
  return std::ceil(bits / 8);
}
