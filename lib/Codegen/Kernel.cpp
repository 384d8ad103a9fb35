//===- Kernel.cpp - What every back end asks of a plan.kernel -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codegen/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace qdq;

LogicalResult qdq::verifyIsEmittable(plan::KernelOp kernel) {
  for (auto constant : kernel.getOps<arith::ConstantOp>())
    if (isa<ShapedType>(constant.getType()) &&
        !isa<SplatElementsAttr>(constant.getValue()))
      return constant.emitOpError("expected a splat in a kernel; other "
                                  "constants must be hoisted as weights");
  if (getNumElements(kernel.getRoot()) == 0 ||
      !isa_and_present<linalg::LinalgDialect, tensor::TensorDialect>(
          kernel.getRoot().getDefiningOp()
              ? kernel.getRoot().getDefiningOp()->getDialect()
              : nullptr) ||
      kernel.getRoot().getDefiningOp<tensor::EmptyOp>())
    return kernel.emitOpError("expected to compute at least one element");
  return verifyIsPlannable(kernel);
}

FailureOr<Matmul> qdq::getFusedMatmul(plan::KernelOp kernel,
                                      const Group &group) {
  std::optional<Matmul> matmul;
  if (group.getMatmul() && group.hasFusibleMatmul())
    matmul = Matmul::match(group.getMatmul()->value.getDefiningOp());
  if (!matmul)
    return kernel.emitOpError("expected one matmul with a '")
           << kScheduleAttrName << "', followed only by elementwise ops";
  return *matmul;
}

int64_t qdq::countUsefulMultiplyAdds(plan::KernelOp kernel) {
  for (Operation &op : kernel.front())
    if (std::optional<Matmul> matmul = Matmul::match(&op);
        matmul && isScheduledMatmul(&op))
      return matmul->batch * matmul->m * matmul->n * matmul->k;
  return 0;
}
