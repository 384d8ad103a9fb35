//===- LoadWatch.cpp - Sees how soon a wave awaits its loads --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Profile/LoadWatch.h"

namespace qdq::emulator {

void LoadWatch::markLoad(bool isScalar) {
  if (isScalar)
    lastScalarLoad = now;
  else if (!queue.empty())
    queue.back() = now;
}

/// Of the loads that one wait ends, the latest had the least work to hide it.
void LoadWatch::awaitVector(unsigned outstanding, AwaitTable &table) {
  std::optional<Moment> latest;
  for (; queue.size() > outstanding; queue.pop_front())
    if (queue.front())
      latest = queue.front();
  record(latest, table);
}

void LoadWatch::awaitScalar(AwaitTable &table) {
  record(std::exchange(lastScalarLoad, std::nullopt), table);
}

void LoadWatch::record(std::optional<Moment> load, AwaitTable &table) const {
  if (!load)
    return;
  Awaits &awaits = table[{now.slot, load->slot}];
  ++awaits.count;
  awaits.countWithNoMatrix += now.matrix == load->matrix;
  awaits.vectorInstructions += now.vector - load->vector;
}

} // namespace qdq::emulator
