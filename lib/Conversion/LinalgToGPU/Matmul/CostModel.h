//===- CostModel.h - Ranks the tilings of a matmul ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H

#include "Conversion/LinalgToGPU/Matmul/OperandSource.h"
#include "Conversion/LinalgToGPU/Matmul/TileLayout.h"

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

/// Keeps the cheapest of the tilings that it is shown.
class CostModel {
public:
  CostModel(const Chip &chip, const Matmul &matmul);
  /// Forgets those tilings, and takes the matmul to have the `next` sizes.
  void start(const MatmulSizes &next);

  int64_t getWorkgroups(int64_t tileM, int64_t tileN) const;
  /// One for every compute unit if each would be worth starting. Otherwise as
  /// many as have four times that work, since a small matmul gains little from
  /// more.
  int64_t getWantedWorkgroups() const;
  struct Estimate {
    /// Infinity if the tiling does not fit the chip.
    double cost;
    /// Of all waves together.
    double instructions;
  };
  Estimate estimate(const TileLayout &tiling) const;
  /// Of a second kernel, where each batch is a part of K.
  double getCostToAddParts() const;

  /// Tries each depth of a tiling that is otherwise complete.
  void consider(TileLayout tiling,
                llvm::function_ref<bool(const TileLayout &)> suits = {});
  /// Tries every tiling with at least `minWorkgroups`.
  void search(int64_t minWorkgroups);
  /// Searches those with the workgroups that are wanted.
  TileLayout findBest();

  std::optional<TileLayout> best;
  double bestCost;
  /// The most that a lane may have. They must also fit the registers that have
  /// names.
  int64_t maxResults = 255;

private:
  /// The accesses by which a lane loads `elements` of an operand.
  double getAccesses(const TileLayout &tiling, TileLayout::Axis axis,
                     int64_t elements) const;
  /// The elements of an operand that one lane loads in a trip.
  static int64_t getLoadedElements(const TileLayout &tiling,
                                   TileLayout::Axis axis);
  int64_t getRegisters(const TileLayout &tiling) const;

  const Chip &chip;
  const Matmul &matmul;
  OperandSource sources[2];
  MatmulSizes sizes;
  double trafficWeight;
};

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_COSTMODEL_H
