//===- OnlineResults.cpp - Writes what attention has summed ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/OnlineResults.h"

using namespace mlir;
using namespace qdq;
using Axis = OnlineLayout::Axis;
using Partial = OnlineSoftmax::Partial;
using State = OnlineTile::State;

namespace {
class ResultWriter {
public:
  using Visitor = function_ref<void(const Index &row, const Index &columns,
                                    const Partial &)>;

  ResultWriter(plan::KernelOp kernel, const OnlineTile &tile)
      : kernel(kernel), tile(tile), builder(tile.builder),
        attention(tile.attention), layout(tile.layout), softmax(tile.softmax) {}

  void forEachOwnVector(const State &state, int64_t maxWidth, Visitor visit);
  void conclude(function_ref<void(Visitor)> forEachVector);
  void mergeWaves(const State &state);

private:
  plan::KernelOp kernel;
  const OnlineTile &tile;
  GPUBuilder &builder;
  const Attention &attention;
  const OnlineLayout &layout;
  OnlineSoftmax &softmax;
};
} // namespace

/// Visits the lane's sums, with their places in the tile, for the rows that
/// exist.
void ResultWriter::forEachOwnVector(const State &state, int64_t maxWidth,
                                    Visitor visit) {
  int64_t perRun = layout.getValueWidth();
  int64_t length = perRun * layout.unit->getResultsPerLane();
  int64_t width =
      getDividingWidth(attention.columns, std::min(length, maxWidth));
  auto visitRow = [&](const Index &row, const OnlineTile::Row &own) {
    for (size_t first = 0; first < own.sums.size(); first += perRun) {
      for (int64_t offset = 0; offset < length; offset += width) {
        Value sums = builder.concat(llvm::map_to_vector(
            llvm::seq(offset, offset + width), [&](int64_t i) {
              return builder.slice(own.sums[first + i % perRun], i / perRun, 1);
            }));
        visit(row,
              tile.getFirst(Axis::Columns, first) + tile.getGroup() * length +
                  offset + builder.getSpace().getLane(width),
              {own.reference, own.total, sums});
      }
    }
  };
  for (size_t fragment : llvm::seq(state.size())) {
    Index row = tile.getOwnRow(fragment);
    builder.emitIf(*builder.isWithin(tile.firstRow + row, attention.rows),
                   [&] { visitRow(row, state[fragment]); });
  }
}

/// Writes the result or, for one of several splits, its records.
void ResultWriter::conclude(function_ref<void(Visitor)> forEachVector) {
  auto writeAll = [&](Visitor write) {
    forEachVector(
        [&](const Index &row, const Index &own, const Partial &partial) {
          int64_t width = getWidth(partial.sums),
                  vectors = attention.columns / width;
          Index vector = (tile.firstColumn + own) / width;
          if (isAtMost(vectors, vector.getMin()))
            return;
          builder.emitIf(*builder.isWithin(vector, vectors), [&] {
            write(builder.assumeBelow(tile.firstRow + row, attention.rows),
                  builder.assumeBelow(vector, vectors) * width +
                      builder.getSpace().getLane(width),
                  partial);
          });
        });
  };
  Extent splits = layout.schedule.getSplits();
  if (splits.getMin() == 1)
    builder.emitIf(*builder.isWithin(splits - 1, 1), [&] {
      writeAll(
          [&](const Index &row, const Index &columns, const Partial &partial) {
            auto [value, position] =
                softmax.finish(builder.getGroup(), row, columns, partial);
            builder.storeResult(value, position);
          });
    });
  if (splits.getMax() > 1)
    builder.emitIf(*builder.isWithin(Index(), splits - 1), [&] {
      writeAll(
          [&](const Index &row, const Index &columns, const Partial &partial) {
            softmax.store(builder.getResultBuffer(getWorkspaceNumber(kernel)),
                          softmax.locateRecord(row, tile.split, splits),
                          columns, partial, tile.share.busySplits);
          });
    });
}

/// The waves that share the keys leave their records in LDS. All threads then
/// merge those, in a fixed order.
void ResultWriter::mergeWaves(const State &state) {
  constexpr int64_t kMaxWidth = kVectorBits / 32;
  int64_t recordSize = Attention::getRecordSize(layout.getTile(Axis::Columns));
  int64_t waves = layout.getWaves(Axis::Keys);
  Value records =
      builder.allocateLDS(layout.getMergeBytes(), GPUBuilder::Reuse::AnySize);
  auto locate = [&](const Index &wave, const Index &row) {
    return (wave * layout.liveRows + row) * recordSize;
  };
  forEachOwnVector(
      state, kMaxWidth,
      [&](const Index &row, const Index &columns, const Partial &partial) {
        softmax.store(records, locate(tile.wave[Axis::Keys], row), columns,
                      partial);
      });
  builder.synchronize();

  int64_t width = getDividingWidth(attention.columns, kMaxWidth);
  int64_t vectors = layout.getTile(Axis::Columns) / width;
  int64_t threads = layout.getThreads();
  auto emitTrip = [&](const Index &trip, ValueRange) {
    Index number = trip * threads + builder.getThread().id,
          row = number / vectors;
    Index columns =
        number % vectors * width + builder.getSpace().getLane(width);
    Value exists = *builder.isWithin({row, tile.firstRow + row},
                                     {layout.liveRows, attention.rows});
    builder.emitIf(exists, [&] {
      Partial all = softmax.load(records, locate(0, row), columns);
      for (int64_t other : llvm::seq<int64_t>(1, waves))
        all = softmax.merge(all,
                            softmax.load(records, locate(other, row), columns));
      conclude([&](Visitor visit) { visit(row, columns, all); });
    });
    return SmallVector<Value>();
  };
  builder.emitLoop(llvm::divideCeil(layout.liveRows * vectors, threads), {},
                   emitTrip);
}

void qdq::writeOnlineResults(plan::KernelOp kernel, const OnlineTile &tile,
                             const State &state) {
  ResultWriter writer(kernel, tile);
  if (tile.layout.getWaves(Axis::Keys) > 1)
    return writer.mergeWaves(state);
  writer.conclude([&](ResultWriter::Visitor visit) {
    writer.forEachOwnVector(state, tile.layout.unitWidth, visit);
  });
}
