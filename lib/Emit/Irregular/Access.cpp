//===- Access.cpp - Reads and writes where the data says ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Emit/Irregular/Access.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace qdq::irregular {

Index assumeBelow(KernelBuilder &builder, Expr position, const Extent &extent) {
  Type type = builder.getIntegerType(builder.hasNarrowIndices() ? 32 : 64);
  return builder.addVariable(position.to(type), extent);
}

Index getVector(KernelBuilder &builder, Expr number, int64_t width,
                const Extent &length) {
  return assumeBelow(builder, number, length / width) * width +
         builder.getSpace().getLane(width);
}

Expr evaluate(KernelBuilder &builder, Evaluator &evaluator, Value tensor,
              ArrayRef<Index> at) {
  const Atom *lane = getLane(at);
  return {builder, builder.splat(evaluator.evaluate(tensor, at),
                                 lane ? lane->getWidth() : 1)};
}

Array::Array(KernelBuilder &builder, Value buffer, Value tensor)
    : Array(builder, buffer, getElementTypeOrSelf(tensor),
            getNumElements(tensor)) {}

Expr Array::load(const Index &position) const {
  if (Value whole = builder.load(buffer, elementType, position))
    return {builder, whole};
  const Atom *lane = position.getLane();
  int64_t half = lane->getWidth() / 2;
  Index own = builder.getSpace().getLane(half);
  Value low = load(position.substitute(lane, own));
  Value high = load(position.substitute(lane, own + half));
  return {builder, builder.concat({low, high})};
}

} // namespace qdq::irregular
