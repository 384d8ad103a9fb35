//===- PadChannels.cpp - Pads a convolution's channels to whole words -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Codegen/Matmul.h"
#include "Conversion/LinalgToCPU/CPUBuilder.h"
#include "QDQ/Conversion/LinalgToCPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace qdq {
#define GEN_PASS_DEF_PADCHANNELSPASS
#include "QDQ/Conversion/LinalgToCPU/Passes.h.inc"
} // namespace qdq

using namespace mlir;
using namespace qdq;

/// The loop over a convolution's input channels. A depthwise one has none.
static std::optional<unsigned> findChannelLoop(linalg::GenericOp op) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  if (maps[0].isProjectedPermutation(/*allowZeroInResults=*/true))
    std::swap(maps[0], maps[1]);
  if (maps[0].isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;

  SmallVector<int64_t> ranges = op.getStaticLoopRanges();
  std::optional<unsigned> channels;
  bool hasFilters = false;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    AffineExpr dim = getAffineDimExpr(loop, op.getContext());
    auto indexesOneDim = [&](AffineMap map) {
      return map.getResultPosition(dim) &&
             llvm::count_if(map.getResults(), [&](AffineExpr index) {
               return index.isFunctionOfDim(loop);
             }) == 1;
    };
    if (maps[2].isFunctionOfDim(loop))
      hasFilters |= ranges[loop] > 1 && !maps[0].isFunctionOfDim(loop);
    else if (indexesOneDim(maps[0]) && indexesOneDim(maps[1]) &&
             (!channels || ranges[loop] > 1))
      channels = loop;
  }
  return hasFilters ? channels : std::nullopt;
}

namespace {
struct PadChannelsPass : qdq::impl::PadChannelsPassBase<PadChannelsPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void PadChannelsPass::runOnOperation() {
  const Cpu *cpu = lookUpCpu(getOperation(), target);
  if (!cpu || failed(verifyIsPlannable(getOperation())))
    return signalPassFailure();

  int64_t multiple = cpu->dot == Cpu::Dot::Bytes ? 4 : 2;
  for (auto op : getOperation().getOps<linalg::GenericOp>()) {
    std::optional<Contraction> contraction = Contraction::match(op);
    if (!contraction || !contraction->getAccumulatorType().isInteger())
      continue;
    std::optional<unsigned> loop = findChannelLoop(op);
    if (!loop)
      continue;
    TensorBuilder builder(op);
    for (OpOperand *operand : op.getDpsInputOperands()) {
      SmallVector<int64_t> shape(getShape(operand->get()));
      int64_t &size =
          shape[*op.getMatchingIndexingMap(operand).getResultPosition(
              builder.getAffineDimExpr(*loop))];
      size = llvm::alignTo(size, multiple);
      operand->set(builder.resize(operand->get(), shape));
    }
  }
}
