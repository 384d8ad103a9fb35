//===- Scatter.cpp - Writes a kernel's root into a cache ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Scatter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;

Index qdq::locateRow(plan::ScatterOp scatter, KernelBuilder &builder,
                     Evaluator &evaluator, ArrayRef<Index> at) {
  unsigned axis = scatter.getAxis();
  Extent capacity = getShape(scatter)[axis];
  Extent lastStart = capacity - getShape(scatter.getRows())[axis];
  if (!scatter.getStarts())
    return at[axis] + lastStart;

  Value start = arith::IndexCastOp::create(
      builder, builder.getIndexType(),
      evaluator.evaluate(scatter.getStarts(), at[scatter.getBatchAxis()]));
  if (scatter.getWraps()) {
    start = arith::RemUIOp::create(builder, start,
                                   builder.materializeIndex(capacity));
    return (at[axis] + builder.addVariable(start, capacity)) % capacity;
  }
  start = arith::MinUIOp::create(builder, start,
                                 builder.materializeIndex(lastStart));
  return at[axis] + builder.addVariable(start, lastStart + 1);
}

void qdq::storeScattered(plan::ScatterOp scatter, KernelBuilder &builder,
                         Evaluator &evaluator, Value buffer, Value value,
                         const Index &position) {
  Extents shape = getShape(scatter.getRows());
  Indices at = delinearize(position, shape);
  // A schedule may overhang its root, which here would spoil other rows.
  std::optional<Value> isInside = builder.isWithin(position, getProduct(shape));
  if (isInside &&
      !(scatter.getStarts() && at[scatter.getBatchAxis()].getLane()))
    return builder.emitIf(*isInside, [&] {
      at[scatter.getAxis()] = locateRow(scatter, builder, evaluator, at);
      builder.store(buffer, value, linearize(at, getShape(scatter)));
    });

  const Atom *lane = position.getLane();
  int64_t half = lane->getWidth() / 2;
  value = builder.splat(value, lane->getWidth());
  for (int64_t offset : {int64_t(0), half})
    storeScattered(
        scatter, builder, evaluator, buffer, builder.slice(value, offset, half),
        position.substitute(lane, builder.getSpace().getLane(half) + offset));
}
