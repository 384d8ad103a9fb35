//===- LighterSchedules.cpp - Tilings that need fewer registers -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/LighterSchedules.h"

#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"
#include "Conversion/LinalgToGPU/Streamed/SelectStream.h"

using namespace mlir;
using namespace qdq;
using Axis = TileLayout::Axis;

/// Shares the tile's results among twice the waves. Rows come first, since the
/// weights are packed for the columns that a wave has.
static std::optional<TileLayout> addWaves(TileLayout tiling) {
  constexpr int64_t kMaxThreads = 512;
  Axis axis = tiling.getFragments(Axis::M) % 2 == 0 ? Axis::M : Axis::N;
  if (tiling.getFragments(axis) % 2 != 0 ||
      2 * tiling.getThreads() > kMaxThreads)
    return std::nullopt;
  tiling.waves[axis] *= 2;
  return tiling;
}

/// Loads about half as much in a trip of the main loop.
static std::optional<TileLayout> shortenTrips(TileLayout tiling) {
  if (tiling.getSteps() == 1)
    return std::nullopt;
  int64_t steps = tiling.getSteps();
  tiling.tile[Axis::K] =
      tiling.tile[Axis::K] / steps * int64_t(llvm::PowerOf2Ceil(steps) / 2);
  return tiling;
}

SmallVector<Attribute> qdq::listLighterSchedules(plan::KernelOp kernel,
                                                 Attribute current,
                                                 const Chip &chip) {
  auto schedule = dyn_cast<plan::TiledAttr>(current);
  auto streamed = dyn_cast<plan::StreamedAttr>(current);
  if (!streamed && (!schedule || schedule.getGiven()))
    return {};
  IndexSpace space;
  FailureOr<Matmul> matmul =
      getFusedMatmul(kernel, analyzeKernel(space, kernel));
  if (failed(matmul))
    return {};
  if (streamed)
    return listLighterStreams(chip, *matmul,
                              Prologue(analyzeStage(space, matmul->lhs.value)),
                              streamed);

  SmallVector<Attribute> schedules;
  auto add = [&](std::optional<TileLayout> tiling) {
    if (tiling && tiling->suitsBanks() &&
        tiling->getLDSBytes(*matmul) <= chip.ldsBytes)
      schedules.push_back(tiling->getAttr(kernel.getContext()));
  };
  std::optional<TileLayout> tiling =
      TileLayout::get(kernel, schedule, chip, *matmul);
  while (tiling) {
    std::optional<TileLayout> shorter = shortenTrips(*tiling);
    add(shorter);
    add(addWaves(*tiling));
    tiling = shorter;
  }
  return schedules;
}
