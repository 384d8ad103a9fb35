//===- TimeModel.h - The time of a launch, as fitted to cards -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_CONVERSION_LINALGTOGPU_MATMUL_TIMEMODEL_H
#define QDQ_CONVERSION_LINALGTOGPU_MATMUL_TIMEMODEL_H

#include "QDQ/Target/Chip.h"

namespace qdq {

/// What a launch asks of its busiest compute unit.
struct UnitWork {
  /// On one SIMD, for matrix instructions and for all others.
  double matrixCycles = 0, otherCycles = 0;
  double ldsCycles = 0;
  /// What its workgroups load from global memory.
  double loadedBytes = 0;
  /// Its share of the launch's distinct bytes.
  double memoryBytes = 0;
  /// The trips along K that follow each other, each awaiting its loads.
  double trips = 0;
  double results = 0;
  /// Whether the vector unit does the matrix instructions' work. That then
  /// takes turns with the other instructions, and hides none of them.
  bool isOnVectorUnit = false;
};

/// The microseconds that each kind of work would take by itself.
///
/// The rates are fitted to other people's kernels, by
/// benchmarks/fit_cost_model.py. They rank schedules well, and are no measure
/// of how long ours take.
struct TimeEstimate {
  TimeEstimate(const Chip &chip, const UnitWork &work);

  struct Term {
    /// As in `Matrix`, and in `the matrix unit`.
    llvm::StringRef name, cause;
    double time;
  };
  /// All but the launch, of which all but the last overlap.
  std::array<Term, 7> getTerms() const;
  /// The time after the launch. Terms that overlap add up as the cube root of
  /// their cubes, so 2 and 1 take 2.08, and 2 and 2 take 2.52.
  double getBusyTime() const;

  double launch, matrix, others, lds, unit, memory, latency, epilogue;
  bool isOnVectorUnit;
};

/// The end of a reason that rests on estimates. It names the chip whose rates
/// they use, and is empty if that is `chip` itself.
std::string describeBorrowedRates(const Chip &chip);

} // namespace qdq

#endif // QDQ_CONVERSION_LINALGTOGPU_MATMUL_TIMEMODEL_H
