//===- PairProducts.cpp - Multiplies widened bytes as pairs of words ------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToCPU/Builder/CPUBuilder.h"
#include "Conversion/LinalgToCPU/Builder/Instructions.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace qdq {
#define GEN_PASS_DEF_PAIRPRODUCTSPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

static bool isWidenedByte(Value value) {
  if (auto broadcast = value.getDefiningOp<vector::BroadcastOp>())
    value = broadcast.getSource();
  Operation *op = value.getDefiningOp();
  return isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(op) &&
         getElementTypeOrSelf(op->getOperand(0)).getIntOrFloatBitWidth() <= 8;
}

/// sum + x * w -> dot(sum, x, w & 0xffff), for x and w that fit in 16 bits
///
/// The weights are on the right, where the mask can leave the loop.
static void pairProduct(arith::AddIOp op, const Cpu &cpu) {
  int64_t lanes = cpu.getLanes();
  auto product = op.getRhs().getDefiningOp<arith::MulIOp>();
  if (!product || !getElementTypeOrSelf(op.getType()).isInteger(32) ||
      getWidth(op) % lanes != 0 ||
      !llvm::all_of(product->getOperands(), isWidenedByte))
    return;

  KernelBuilder b(op.getLoc(), IntegerType::get(op.getContext(), 32));
  b.setInsertionPoint(op);
  Value mask =
      createScalarOrSplatConstant(b, b.getLoc(), op.getType(), UINT16_MAX);
  Value weights = arith::AndIOp::create(b, product.getRhs(), mask);
  SmallVector<Value> pieces;
  for (int64_t start = 0; start < getWidth(op); start += lanes) {
    Value sum = b.slice(op.getLhs(), start, lanes);
    Value lhs =
        b.bitcast(b.slice(product.getLhs(), start, lanes), b.getI16Type());
    Value rhs = b.bitcast(b.slice(weights, start, lanes), b.getI16Type());
    pieces.push_back(multiplyAddWords(b, cpu, lhs, rhs, sum));
  }
  op.replaceAllUsesWith(b.concat(pieces));
}

namespace {
struct PairProductsPass : qdq::impl::PairProductsPassBase<PairProductsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void PairProductsPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu)
    return signalPassFailure();
  if (cpu->wordDot)
    getOperation()->walk([&](arith::AddIOp op) { pairProduct(op, *cpu); });
}
