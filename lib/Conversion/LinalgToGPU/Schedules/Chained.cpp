//===- Chained.cpp - Takes a strip of rows through several stages ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Schedules/RowStages.h"
#include "Conversion/LinalgToGPU/Schedules/Rows.h"
#include "Conversion/LinalgToGPU/Schedules/Schedules.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

namespace {
/// A stage has a matmul and its tiling, or else rows.
struct ChainStage : Stage {
  Value getRoot() const { return group.getRoot(); }

  std::optional<Matmul> matmul;
  std::optional<TileLayout> tiling;
  std::optional<RowsEmitter> rows;
};

/// Emits each stage once and whole, but for those that are streamed. These are
/// emitted a block at a time, in each loop that goes along their rows.
class ChainEmitter {
public:
  ChainEmitter(plan::KernelOp kernel, const Strip &strip, GPUBuilder &builder);
  LogicalResult addStage(Value root);
  void emit();

private:
  void emitRows(ChainStage &stage);
  void emitMatmul(ChainStage &stage);
  void emitBlock(const ChainStage &reader, const Index &block, bool isInLoop);
  Value isOwnRowInStrip();
  void writeRows(ChainStage &stage, std::optional<RowsEmitter::Span> span);
  void emitTileAt(const ChainStage &stage, const Index &column,
                  bool isInMainLoop);
  /// Lets the later stages read what `stage` has written.
  void publish(const ChainStage &stage);

  plan::KernelOp kernel;
  const Strip &strip;
  GPUBuilder &builder;
  std::deque<ChainStage> stages;
  Index batch, firstRow, firstOwnRow;
  /// The threads that share a row, and which of the strip's rows that is.
  plan::RowsAttr rowsSchedule;
  Index ownRow;
};
} // namespace

ChainEmitter::ChainEmitter(plan::KernelOp kernel, const Strip &strip,
                           GPUBuilder &builder)
    : kernel(kernel), strip(strip), builder(builder) {
  const GPUBuilder::Thread &thread = builder.getThread();
  Extent strips = divideCeil(strip.chain.rows, strip.rows);
  batch = thread.workgroup / strips;
  firstOwnRow = thread.workgroup % strips * strip.rows;
  // The last strip overlaps the one before, so that all its rows exist. With a
  // symbolic number of rows there may be no strip before, so it overhangs.
  firstRow = strip.chain.rows.isNumber()
                 ? builder.clamp(firstOwnRow, strip.chain.rows - strip.rows + 1)
                 : firstOwnRow;

  auto slots = int64_t(llvm::PowerOf2Ceil(strip.rows));
  rowsSchedule = plan::RowsAttr::get(builder.getContext(), /*width=*/4,
                                     strip.threads / slots, slots,
                                     /*repeats=*/1);
  ownRow = thread.id / rowsSchedule.getThreads();
}

LogicalResult ChainEmitter::addStage(Value root) {
  ChainStage &stage =
      stages.emplace_back(ChainStage{{analyzeStage(builder.getSpace(), root)}});
  if (root != kernel.getRoot())
    stage.memory = {builder.allocateLDS(strip.getLDSBytes(root)),
                    [this, root](const Index &position) {
                      return strip.locate(root, position);
                    }};
  if (!stage.group.getMatmul())
    return success();

  stage.matmul = getFusedMatmul(kernel, stage.group);
  if (!stage.matmul)
    return failure();
  auto schedule =
      stage.matmul->op->getAttrOfType<plan::TiledAttr>(plan::kScheduleAttrName);
  if (!schedule)
    return kernel.emitOpError("expected a tiled schedule for each matmul");
  stage.tiling = TileLayout::get(kernel, schedule, builder.getChip(),
                                 strip.getShare(root, *stage.matmul),
                                 /*isChained=*/true);
  if (!stage.tiling)
    return failure();
  if (!strip.isSuitedBy(root, *stage.matmul, *stage.tiling))
    return kernel.emitOpError(
               "expected each matmul's tile to have the threads, "
               "the rows and any columns of ")
           << kernel.getScheduleAttr() << ", but got " << schedule;
  return success();
}

void ChainEmitter::publish(const ChainStage &stage) {
  builder.getEvaluator().bindBuffer(stage.getRoot(), stage.memory);
  builder.synchronize();
}

Value ChainEmitter::isOwnRowInStrip() {
  if (strip.chain.rows.isNumber())
    return *builder.isWithin(ownRow, strip.rows);
  return *builder.isWithin(firstRow + ownRow, strip.chain.rows);
}

void ChainEmitter::writeRows(ChainStage &stage,
                             std::optional<RowsEmitter::Span> span) {
  builder.emitIf(isOwnRowInStrip(), [&] { stage.rows->write(span); });
}

void ChainEmitter::emitTileAt(const ChainStage &stage, const Index &column,
                              bool isInMainLoop) {
  auto prepare = [&](const Index &trip, bool isInLoop) {
    emitBlock(stage, trip, isInLoop);
  };
  TilePosition position{batch, {firstRow, column}};
  position.rows = strip.rows;
  position.isInMainLoop =
      isInMainLoop && isAtMost(stage.matmul->k, stage.tiling->tile[Axis::K]);
  if (stage.getRoot() == kernel.getRoot()) {
    position.firstOwnRow = firstOwnRow;
    if (strip.columns != 0)
      position.prepareTrip = prepare;
  }
  builder.emitWithOwnLDS(
      [&] { emitTile(builder, *stage.matmul, *stage.tiling, position); });
}

/// Puts a block of each streamed stage before `reader` into LDS.
void ChainEmitter::emitBlock(const ChainStage &reader, const Index &block,
                             bool isInLoop) {
  // Some threads may still be reading the block before.
  builder.synchronize();
  for (ChainStage &stage : stages) {
    if (&stage == &reader)
      break;
    if (!strip.isStreamed(stage.getRoot()))
      continue;
    builder.setStage(stage);
    builder.getEvaluator().unbindBuffer(stage.getRoot());
    if (stage.matmul)
      emitTileAt(stage, block * strip.columns, isInLoop);
    else
      writeRows(stage, RowsEmitter::Span{block * strip.columns, strip.columns});
    publish(stage);
  }
  builder.setStage(reader);
}

void ChainEmitter::emitRows(ChainStage &stage) {
  stage.rows.emplace(
      builder, rowsSchedule,
      batch * strip.chain.rows +
          builder.clamp(firstRow + builder.clamp(ownRow, strip.rows),
                        strip.chain.rows));
  if (Value kept = strip.getKept(stage.getRoot())) {
    Value buffer = kept.getType() == stage.getRoot().getType()
                       ? stage.memory.buffer
                       : builder.allocateLDS(strip.getLDSBytes(kept));
    stage.rows->keep(kept, {buffer, [this, kept](const Index &position) {
                              return strip.locate(kept, position);
                            }});
  }
  if (strip.skipsOverhang())
    return builder.emitIf(isOwnRowInStrip(), [&] {
      stage.rows->reduce();
      stage.rows->write();
    });

  auto prepare = [&](const Index &block) {
    emitBlock(stage, block, /*isInLoop=*/true);
  };
  if (strip.columns == 0)
    stage.rows->reduce();
  else
    stage.rows->reduce(RowsEmitter::Blocks{strip.columns, prepare});
  if (!strip.isStreamed(stage.getRoot()))
    writeRows(stage, std::nullopt);
}

void ChainEmitter::emitMatmul(ChainStage &stage) {
  int64_t width = stage.tiling->tile[Axis::N];
  Extent tiles = divideCeil(stage.matmul->n, width);
  builder.emitUnlessZero(tiles, {}, [&] {
    return builder.emitLoop(tiles, {}, [&](const Index &tile, ValueRange) {
      emitTileAt(stage, tile * width, /*isInMainLoop=*/!isAtMost(tiles, 1));
      return SmallVector<Value>();
    });
  });
}

void ChainEmitter::emit() {
  for (ChainStage &stage : stages) {
    bool isStreamed = strip.isStreamed(stage.getRoot());
    builder.setStage(stage);
    RowsEmitter::emitUniformReductions(builder);
    if (!stage.matmul)
      emitRows(stage);
    else if (!isStreamed)
      emitMatmul(stage);
    if (!isStreamed && stage.memory.buffer)
      publish(stage);
  }
}

Extent qdq::countWorkgroups(const Group &group, plan::ChainedAttr schedule) {
  Extents shape = getShape(group.getMatmul()->value);
  return shape[0] * divideCeil(shape[1], schedule.getRows());
}

LogicalResult qdq::emitKernel(plan::KernelOp kernel, plan::ChainedAttr schedule,
                              GPUBuilder &builder) {
  std::optional<RowStages> chain = RowStages::analyze(kernel);
  if (!chain)
    return kernel.emitOpError("expected stages that lead to a matmul, each of "
                              "which needs only its own rows of the others");
  Strip strip(*chain, schedule, builder.getVariant());
  if (strip.columns != 0 &&
      (!chain->canStream ||
       isAtMost(chain->getRowLength(chain->stages.front()), strip.columns)))
    return kernel.emitOpError("expected rows that can be computed in several "
                              "blocks of ")
           << strip.columns << " columns";
  if (strip.getLDSBytes() > builder.getChip().ldsBytes)
    return kernel.emitOpError("expected a strip that fits ")
           << builder.getChip().ldsBytes << " bytes of LDS, but it needs "
           << strip.getLDSBytes();

  builder.launch(countWorkgroups(builder.getGroup(), schedule), strip.threads);
  ChainEmitter emitter(kernel, strip, builder);
  for (Value root : chain->stages)
    if (failed(emitter.addStage(root)))
      return failure();
  emitter.emit();
  return success();
}
