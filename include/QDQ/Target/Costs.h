//===- Costs.h - What passes for every target ask of one ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_TARGET_COSTS_H
#define QDQ_TARGET_COSTS_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>

namespace qdq {

/// All that the passes which both back ends share know of a target. They steer
/// choices between programs that give the same results. Time is counted in
/// simple arithmetic operations.
struct TargetCosts {
  /// The operations that take as long as moving one byte from or to memory.
  double opsPerByte = 8;
  /// The recomputation, over a whole tensor, that saving a launch is worth.
  double opsPerLaunch = 1 << 17;

  /// The least and the most rows of an operand that a matmul's tile covers.
  double minTileRows = 16, maxTileRows = 128;
  /// Whether a matmul reads its right operand along K, as it does the left one.
  /// If not, it rearranges that operand itself, and any layout will do.
  bool readsRhsAlongK = true;

  /// Up to this many rows, a matmul can compute its own left operand, and its
  /// launch counts for more than what its activations move.
  int64_t fewRows = 0;
  /// The most bytes that one workgroup should move while the others are idle,
  /// or 0 if work needs no spreading for that.
  int64_t maxLoneBytes = 0;

  /// How many consecutive bits of K a matmul reads in one access, or 0 if it
  /// has no preference.
  int64_t accessBits = 0;
  /// The narrowest access that is not much slower for each bit.
  int64_t minAccessBits = 32;
};

/// Those of a chip's or a CPU's target id. An empty one gives the defaults.
llvm::Expected<TargetCosts> lookUpCosts(llvm::StringRef target);

} // namespace qdq

#endif // QDQ_TARGET_COSTS_H
