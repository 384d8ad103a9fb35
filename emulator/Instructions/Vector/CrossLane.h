//===- CrossLane.h - Moves between lanes ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef QDQ_EMULATOR_INSTRUCTIONS_VECTOR_CROSSLANE_H
#define QDQ_EMULATOR_INSTRUCTIONS_VECTOR_CROSSLANE_H

#include "emulator/Decode/Statement.h"

namespace qdq::emulator {

/// Says which lane each lane reads from.
struct Permutation {
  static constexpr uint8_t kNowhere = 0xff;

  /// Reads `from` into `to`, and returns the lanes that go on to be written.
  LaneMask apply(const uint32_t *from, uint32_t *to, LaneMask exec,
                 unsigned numLanes) const;

  uint8_t sources[kMaxLanes];
  LaneMask enabled = ~LaneMask(0);
  bool readsInactive = false;
  /// Whether a lane without a source reads zero, rather than sit out.
  bool readsZero = true;
};

/// Takes the DPP modifiers, if there are any.
std::optional<Permutation> takeDPP(Statement &statement);

} // namespace qdq::emulator

#endif // QDQ_EMULATOR_INSTRUCTIONS_VECTOR_CROSSLANE_H
