//===- Interfaces.cpp - Upstream's interfaces, on the qdq ops -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Interfaces/Interfaces.h"

#include "Interfaces/Models.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace qdq;
using namespace qdq::interfaces;

void qdq::registerInterfaces(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, QDQDialect *) {
    // The models create these ops in upstream's passes, which do not know.
    context->loadDialect<affine::AffineDialect, cf::ControlFlowDialect,
                         linalg::LinalgDialect, memref::MemRefDialect,
                         scf::SCFDialect>();
    for (auto attachFamily :
         {attachBufferization, attachIntegerRanges, attachShapes,
          attachSharding, attachAttentionTiling, attachCacheTiling,
          attachChooseParametersTiling, attachContractTiling,
          attachPackingTiling, attachQuantizationTiling})
      attachFamily(*context);
  });
}

FailureOr<Operation *> interfaces::addDestination(RewriterBase &rewriter,
                                                  Operation *op) {
  rewriter.setInsertionPoint(op);
  FailureOr<Value> destination =
      tensor::getOrCreateDestination(rewriter, op->getLoc(), op->getResult(0));
  if (failed(destination))
    return rewriter.notifyMatchFailure(op, "the shape is not reifiable");
  Operation *twin = createWithDestination(rewriter, op, *destination);
  rewriter.replaceOp(op, twin);
  return twin;
}

/// op(x) -> op_into(x, tensor.empty)
template <typename Op>
static LogicalResult addEmptyDestination(Op op, PatternRewriter &rewriter) {
  return addDestination(rewriter, op);
}

void qdq::populateAddDestinationPatterns(RewritePatternSet &patterns) {
  patterns.add(addEmptyDestination<QuantizeOp>);
  patterns.add(addEmptyDestination<DequantizeOp>);
  patterns.add(addEmptyDestination<PackOp>);
  patterns.add(addEmptyDestination<UnpackOp>);
}
