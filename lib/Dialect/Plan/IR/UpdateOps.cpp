//===- UpdateOps.cpp - Ops that write into another tensor -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Dialect/Plan/Plan.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::plan;

std::optional<unsigned>
qdq::plan::getStateArgument(FunctionOpInterface function, unsigned result) {
  auto argument =
      function.getResultAttrOfType<IntegerAttr>(result, kStateAttrName);
  return argument ? std::optional<unsigned>(argument.getValue().getZExtValue())
                  : std::nullopt;
}

Value qdq::plan::getFirstTenant(Value tensor) {
  while (auto result = dyn_cast<OpResult>(tensor)) {
    Value previous;
    if (auto reuse = dyn_cast<ReuseOp>(result.getOwner()))
      previous = reuse.getCopy();
    else if (auto dispatch = dyn_cast<DispatchOp>(result.getOwner()))
      previous = dispatch.getDestinations()[result.getResultNumber()];
    // Any other destination is a placeholder, with no contents.
    if (!previous ||
        !isa_and_present<DispatchOp, ReuseOp>(previous.getDefiningOp()))
      break;
    tensor = previous;
  }
  return tensor;
}

LogicalResult ScatterOp::verify() {
  Extents rows = getExtents(getRows().getType()), whole = getExtents(getType());
  if (getAxis() >= whole.size() || getBatchAxis() >= whole.size())
    return emitOpError("expected axes below the rank ") << whole.size();
  rows[getAxis()] = whole[getAxis()];
  if (rows != whole)
    return emitOpError("expected rows that differ from the destination only "
                       "along the axis, but got ")
           << getRows().getType();
  if (getStarts() &&
      getExtents(getStarts().getType()) != Extents{whole[getBatchAxis()]})
    return emitOpError("expected ")
           << whole[getBatchAxis()].str() << " starts, but got "
           << getStarts().getType();
  if (getStorageBits(getType()) < 8)
    return emitOpError("expected elements of at least a byte, but got ")
           << getType();
  return success();
}

LogicalResult ReuseOp::verify() {
  if (!isa<BlockArgument>(getArgument()))
    return emitOpError("expected to reuse an argument of the function");
  if (size_t rank = getExtents(getType()).size(); getOuterAxis() >= rank)
    return emitOpError("expected outer_axis to be below the rank ")
           << rank << ", but got " << getOuterAxis();
  return success();
}
