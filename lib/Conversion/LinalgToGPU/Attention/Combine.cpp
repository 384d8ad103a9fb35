//===- Combine.cpp - Merges the splits of attention -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/Launches.h"
#include "Conversion/LinalgToGPU/Builder/Prefetch.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"

#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace qdq;
using Partial = OnlineSoftmax::Partial;

OnlineSoftmax qdq::createSoftmax(GPUBuilder &builder,
                                 const Attention &attention,
                                 const Index &head) {
  // `math.exp2` would take five instructions, for the sake of subnormal
  // results.
  auto powerOfTwo = [&builder](Value exponents) {
    return builder.concat(llvm::map_to_vector(
        llvm::seq(getWidth(exponents)), [&](int64_t i) -> Value {
          return ROCDL::ROCDLExp2::create(builder, builder.getF32Type(),
                                          builder.slice(exponents, i, 1));
        }));
  };
  return {builder, builder.getEvaluator(), attention, head, powerOfTwo};
}

/// A workgroup takes one row. Its threads form parts, each of which merges some
/// of the splits, and the first part then merges them all.
void qdq::emitCombine(plan::KernelOp kernel, plan::OnlineAttr schedule,
                      GPUBuilder &builder) {
  constexpr int64_t kMaxParts = 8, kMaxVectors = 32;
  Attention attention = *Attention::find(kernel);
  Extent splits = schedule.getSplits();
  int64_t width = getDividingWidth(attention.columns, kVectorBits / 32);
  int64_t allVectors = attention.columns / width;
  int64_t vectors =
      std::min<int64_t>(llvm::PowerOf2Ceil(allVectors), kMaxVectors);
  int64_t parts =
      std::min<int64_t>(llvm::PowerOf2Ceil(splits.getMax()), kMaxParts);
  Extents grid = {attention.heads, attention.rows,
                  divideCeil(Extent(allVectors), vectors)};
  const GPUBuilder::Thread &thread =
      builder.launch(getProduct(grid), parts * vectors);
  RowsEmitter::emitUniformReductions(builder);

  Indices at = delinearize(thread.workgroup, grid);
  OnlineSoftmax softmax = createSoftmax(builder, attention, at[0]);
  Index part = thread.id / vectors,
        vector = at[2] * vectors + thread.id % vectors;
  Index lane = builder.getSpace().getLane(width);
  Index columns = builder.clamp(vector, allVectors) * width + lane;

  Value workspace = builder.getResultBuffer(getWorkspaceNumber(kernel));
  Index busy = softmax.loadBusySplits(
      workspace, softmax.locateRecord(at[1], 0, splits), splits);
  Index count = (busy + (parts - 1) - part) / parts;
  Partial none = softmax.getEmpty(width);
  Value hasAny = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                                       builder.materialize(part),
                                       builder.materialize(busy));
  SmallVector<Value> own = builder.emitWhere(
      hasAny, {none.reference, none.total, none.sums},
      [&]() -> SmallVector<Value> {
        Partial merged = softmax.mergeAll(
            count, divideCeil(splits, parts), width, [&](const Index &trip) {
              Index split = builder.assumeBelow(trip * parts + part, splits);
              Partial partial = softmax.load(
                  workspace, softmax.locateRecord(at[1], split, splits),
                  columns);
              markPrefetch(builder);
              return partial;
            });
        return {merged.reference, merged.total, merged.sums};
      });

  int64_t recordSize = Attention::getRecordSize(vectors * width);
  Value records =
      builder.allocateLDS(parts * recordSize * int64_t(sizeof(float)));
  Index ownColumns = thread.id % vectors * width + lane;
  softmax.store(records, part * recordSize, ownColumns,
                {own[0], own[1], own[2]});
  builder.synchronize();
  builder.emitIf(*builder.isWithin({part, vector}, {1, allVectors}), [&] {
    Partial all =
        softmax.mergeAll(parts, parts, width, [&](const Index &other) {
          return softmax.load(records, other * recordSize, ownColumns);
        });
    auto [value, position] =
        softmax.finish(builder.getGroup(), at[1], columns, all);
    builder.storeResult(value, position);
  });
}
