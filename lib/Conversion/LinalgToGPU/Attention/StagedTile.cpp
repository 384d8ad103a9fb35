//===- StagedTile.cpp - An operand of attention in LDS --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Attention/StagedTile.h"

using namespace mlir;
using namespace qdq;

constexpr int64_t kQuad = OnlineLayout::kSwizzledUnits;

StagedTile::StagedTile(GPUBuilder &builder, const OnlineLayout &layout,
                       int64_t rows, int64_t depth)
    : builder(builder), layout(layout), fragments(rows / kFragmentSize),
      units(depth / layout.unitWidth),
      buffer(builder.allocateLDS(layout.getBytes(rows * depth))) {}

Index StagedTile::locate(const Index &row, const Index &unit) {
  Index swizzled = row % kFragmentSize / kQuad * kQuad +
                   builder.exclusiveOr(row % kQuad, unit % kQuad, kQuad);
  return ((row / kFragmentSize * units + unit) * kFragmentSize + swizzled) *
             layout.unitWidth +
         builder.getSpace().getLane(layout.unitWidth);
}

Value StagedTile::load(Type type, const Index &row, const Index &depth) {
  return builder.load(buffer, type, locate(row, depth / layout.unitWidth));
}

/// Calls `visit` for each of a thread's accesses, with their position in
/// `shape` and the condition that they exist.
static void
shareAccesses(GPUBuilder &builder, ArrayRef<int64_t> shape,
              function_ref<void(ArrayRef<Index> at, Value exists)> visit) {
  int64_t count = llvm::product_of(shape);
  for (int64_t first = 0; first < count; first += builder.getNumThreads()) {
    Index number = builder.getThread().id + first;
    visit(delinearize(builder.clamp(number, count), toExtents(shape)),
          *builder.isWithin(number, count));
  }
}

/// Four neighbouring threads read 64 consecutive bytes. The next ones take the
/// rows 4, 8 and 12 further on, whose banks the swizzle cannot reach.
void StagedTile::fill(Reader read) {
  shareAccesses(builder, {fragments, kQuad, units / kQuad, kQuad, kQuad},
                [&](ArrayRef<Index> at, Value exists) {
                  Index row = at[0] * kFragmentSize + at[3] * kQuad + at[1];
                  Index unit = at[2] * kQuad + at[4];
                  Value value = read(
                      row, unit * layout.unitWidth +
                               builder.getSpace().getLane(layout.unitWidth));
                  builder.emitIf(exists, [&] {
                    builder.store(buffer, value, locate(row, unit));
                  });
                });
}

void StagedTile::fillTransposed(int64_t width, Reader read) {
  auto visit = [&](ArrayRef<Index> at, Value exists) {
    const Index &unit = at[0], &block = at[1], &row = at[2];
    Index rows = (block * kFragmentSize + layout.getResultOrder(row)) * width +
                 builder.getSpace().getLane(width);
    auto vectors =
        llvm::map_to_vector(llvm::seq(layout.unitWidth), [&](int64_t i) {
          return read(rows, unit * layout.unitWidth + i);
        });
    builder.emitIf(exists, [&] {
      for (int64_t i : llvm::seq(width))
        builder.store(
            buffer,
            builder.concat(llvm::map_to_vector(
                vectors,
                [&](Value vector) { return builder.slice(vector, i, 1); })),
            locate((block * width + i) * kFragmentSize + row, unit));
    });
  };
  shareAccesses(builder, {units, fragments / width, kFragmentSize}, visit);
}
