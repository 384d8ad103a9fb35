//===- CostModel.h - Ranks the tilings of a matmul ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H

#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"
#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"
#include "Conversion/LinalgToGPU/Matmul/TimeModel.h"

namespace qdq {

/// The sizes for which a tiling is tuned.
struct MatmulSizes {
  MatmulSizes() = default;
  explicit MatmulSizes(const Matmul &matmul, const Scenario &scenario = {})
      : batch(scenario[matmul.batch]), m(scenario[matmul.m]),
        n(scenario[matmul.n]), k(scenario[matmul.k]) {}

  int64_t batch = 1, m = 1, n = 1, k = 1;
};

/// The sizes of a tile that `waves` can share, without those that need as many
/// tiles to cover `size` as a smaller one does.
llvm::SmallVector<int64_t> getTileSizes(int64_t size, int64_t waves);

/// What a launch adds to a run, in the microseconds of a cost. Between 3 and 4
/// is published for a node of a HIP graph. The fitted times of a launch will
/// not do, since some include the host's wait for the result.
constexpr double kLaunchCost = 3.5;

/// Finds the tilings of a matmul that `TimeEstimate` takes to be fastest.
class CostModel {
public:
  CostModel(const Chip &chip, const Matmul &matmul);
  /// Takes the matmul to have these sizes from now on.
  void setSizes(const MatmulSizes &next) { sizes = next; }

  int64_t getWorkgroups(int64_t tileM, int64_t tileN) const;

  struct Estimate {
    TileLayout tiling;
    TimeEstimate time;
    /// The time after the launch, and a charge for the work that it hides.
    /// Infinity if the tiling does not fit the chip.
    double cost;
    /// Of all waves together.
    double instructions;
  };
  Estimate estimate(const TileLayout &tiling) const;
  /// Of a second kernel and its launch, where each batch is a part of K.
  double getCostToAddParts(int64_t parts) const;

  /// The cheapest way to go along K, for a tiling that is otherwise complete.
  /// Gives nothing if none both fits and `suits`.
  std::optional<Estimate>
  findBestDepth(TileLayout tiling,
                llvm::function_ref<bool(const TileLayout &)> suits = {}) const;
  /// Up to `count` tilings that cost less than `limit`, the cheapest first. No
  /// two have the same tile along M and N.
  llvm::SmallVector<Estimate, 2> rank(size_t count,
                                      double limit = INFINITY) const;
  /// The first of those, or else the smallest tiling.
  TileLayout findBest() const;

  /// The most that a lane may have. They must also fit the registers that have
  /// names.
  int64_t maxResults = 255;

private:
  /// The part of the work that follows from the tile alone, with no trips.
  UnitWork getLeastWork(int64_t tileM, int64_t tileN) const;
  std::optional<Estimate> findBestWaves(int64_t tileM, int64_t tileN) const;
  /// The accesses by which a lane loads `elements` of an operand.
  double getAccesses(const TileLayout &tiling, TileLayout::Axis axis,
                     int64_t elements) const;
  /// The elements of an operand that one lane loads in a trip.
  static int64_t getLoadedElements(const TileLayout &tiling,
                                   TileLayout::Axis axis);
  int64_t getFullDepth(const TileLayout &tiling) const;
  int64_t getRegisters(const TileLayout &tiling) const;

  const Chip &chip;
  const Matmul &matmul;
  const MatrixInstruction *instruction;
  OperandSource sources[2];
  MatmulSizes sizes;
};

/// The `count` tilings that should be fastest at the sizes of `scenario`, the
/// best first. No two have the same tile along M and N.
llvm::SmallVector<TileLayout> rankTilings(const Chip &chip,
                                          const Matmul &matmul,
                                          const Scenario &scenario,
                                          size_t count);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H
