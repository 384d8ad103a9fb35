//===- Chained.cpp - Takes a strip of rows through several stages ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Chain.h"
#include "Conversion/LinalgToGPU/Schedules.h"

using namespace mlir;
using namespace qdq;
using Axis = Tiling::Axis;

namespace {
class ChainEmitter {
public:
  ChainEmitter(plan::KernelOp kernel, plan::ChainedAttr schedule,
               const Chain &chain, GPUBuilder &builder);
  LogicalResult emitStage(Value root);

private:
  LogicalResult emitMatmul(Value root);
  void emitRows();

  plan::KernelOp kernel;
  const Chain &chain;
  GPUBuilder &builder;
  int64_t threads;
  /// The rows of a strip.
  int64_t rows;
  GPUBuilder::Thread thread;
  Index batch, firstRow, firstOwnRow;
};
} // namespace

ChainEmitter::ChainEmitter(plan::KernelOp kernel, plan::ChainedAttr schedule,
                           const Chain &chain, GPUBuilder &builder)
    : kernel(kernel), chain(chain), builder(builder),
      threads(schedule.getThreads()),
      rows(std::min(schedule.getRows(), chain.rows)) {
  int64_t strips = llvm::divideCeilSigned(chain.rows, rows);
  thread = builder.launch(chain.batch * strips, threads);
  batch = thread.workgroup / strips;
  // The last strip overlaps the one before, so that all its rows exist.
  firstOwnRow = thread.workgroup % strips * rows;
  firstRow = builder.clamp(firstOwnRow, chain.rows - rows + 1);
}

LogicalResult ChainEmitter::emitMatmul(Value root) {
  FailureOr<Matmul> matmul = getFusedMatmul(kernel, builder.getGroup());
  if (failed(matmul))
    return failure();
  auto schedule = matmul->op->getAttrOfType<plan::TiledAttr>(kScheduleAttrName);
  if (!schedule)
    return kernel.emitOpError("expected a tiled schedule for each matmul");
  FailureOr<Tiling> tiling = Tiling::get(kernel, schedule, builder.getChip(),
                                         *matmul, /*isChained=*/true);
  if (failed(tiling))
    return failure();
  if (tiling->getThreads() != threads ||
      tiling->tile[Axis::M] != int64_t(llvm::alignTo(rows, kFragmentSize)))
    return kernel.emitOpError("expected each matmul's tile to have ")
           << threads << " threads and to cover " << rows << " rows, but got "
           << schedule;

  int64_t width = tiling->tile[Axis::N];
  int64_t tiles = llvm::divideCeilSigned(matmul->n, width);
  bool isMainLoop = tiles > 1 && matmul->k <= tiling->tile[Axis::K];
  builder.emitLoop(tiles, {}, [&](const Index &tile, ValueRange) {
    emitTile(builder, *matmul, *tiling,
             {thread,
              batch,
              {firstRow, tile * width},
              root == kernel.getRoot() ? firstOwnRow : 0,
              rows,
              isMainLoop});
    // The next tile will use the same LDS.
    if (tiles > 1 && tiling->getLDSBytes(/*trips=*/1) > 0)
      builder.synchronize();
    return SmallVector<Value>();
  });
  return success();
}

void ChainEmitter::emitRows() {
  int64_t slots = std::min<int64_t>(llvm::PowerOf2Ceil(rows), threads);
  auto schedule = plan::RowsAttr::get(builder.getContext(), /*width=*/4,
                                      threads / slots, slots, /*repeats=*/1);
  Index row = thread.id / schedule.getThreads();
  emitRow(builder, schedule, thread,
          batch * chain.rows + firstRow + builder.clamp(row, rows),
          *builder.isWithin(row, rows));
}

LogicalResult ChainEmitter::emitStage(Value root) {
  bool isLast = root == kernel.getRoot();
  Evaluator::Memory memory;
  if (!isLast) {
    int64_t length = chain.getRowLength(root), pitch = chain.getPitch(root);
    memory = {builder.allocateLDS(chain.getLDSBytes(root, rows)),
              [=, all = chain.rows, rows = rows](const Index &position) {
                return position / length % all % rows * pitch +
                       position % length;
              }};
  }
  builder.beginStage(root, memory);
  emitUniformReductions(builder, thread);
  if (!builder.getGroup().getMatmul())
    emitRows();
  else if (failed(emitMatmul(root)))
    return failure();

  if (!isLast) {
    builder.getEvaluator().bindBuffer(root, memory);
    builder.synchronize();
  }
  return success();
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::ChainedAttr schedule,
                              GPUBuilder &builder) {
  std::optional<Chain> chain = Chain::analyze(kernel);
  if (!chain)
    return kernel.emitOpError("expected stages that lead to a matmul, each of "
                              "which needs only its own rows of the others");
  int64_t bytes = chain->getLDSBytes(std::min(schedule.getRows(), chain->rows));
  if (bytes > builder.getChip().ldsBytes)
    return kernel.emitOpError("expected a strip that fits ")
           << builder.getChip().ldsBytes << " bytes of LDS, but it needs "
           << bytes;
  ChainEmitter emitter(kernel, schedule, *chain, builder);
  return success(llvm::all_of(chain->stages, [&](Value root) {
    return succeeded(emitter.emitStage(root));
  }));
}
