//===- TimeModel.cpp - The time of a launch, as fitted to cards -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Conversion/LinalgToGPU/Matmul/TimeModel.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

using namespace qdq;

namespace {
/// What one compute unit gets through in a microsecond.
struct Rates {
  llvm::StringLiteral chip;
  double launches, cycles, loadedBytes, memoryBytes, trips, results;
};
} // namespace

constexpr Rates kRates[] = {
#include "Conversion/LinalgToGPU/Matmul/Rates.inc"
};

TimeEstimate::TimeEstimate(const Chip &chip, const UnitWork &work)
    : isOnVectorUnit(work.isOnVectorUnit) {
  const Rates *rates = llvm::find_if(
      kRates, [&](const Rates &row) { return row.chip == chip.timedChip; });
  assert(rates != std::end(kRates) && "every family needs its rates");
  launch = 1 / rates->launches;
  matrix = work.matrixCycles / rates->cycles;
  // The timings do not say what else their kernels executed, so these two take
  // the matrix unit's clock.
  others = work.otherCycles / rates->cycles;
  lds = work.ldsCycles / rates->cycles;
  unit = work.loadedBytes / rates->loadedBytes;
  memory = work.memoryBytes / rates->memoryBytes;
  latency = work.trips / rates->trips;
  epilogue = work.results / rates->results;
}

std::array<TimeEstimate::Term, 7> TimeEstimate::getTerms() const {
  return {
      {{"Matrix",
        isOnVectorUnit ? "multiply-adds on the vector unit" : "the matrix unit",
        matrix},
       {"Others", "other instructions", others},
       {"LDS", "LDS", lds},
       {"Unit", "the loads of one compute unit", unit},
       {"Memory", "memory bandwidth", memory},
       {"Latency", "the latency of loads", latency},
       {"Epilogue", "writing the results", epilogue}}};
}

double TimeEstimate::getBusyTime() const {
  double beside = isOnVectorUnit ? 0 : others, cubes = 0;
  for (double time :
       {matrix + (others - beside), beside, lds, unit, memory, latency})
    cubes += time * time * time;
  return std::cbrt(cubes) + epilogue;
}

std::string qdq::describeBorrowedRates(const Chip &chip) {
  if (chip.name == chip.timedChip)
    return {};
  return (" (by the rates of " + chip.timedChip + ")").str();
}
