//===- Costs.cpp - What passes for every target ask of one ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Costs.h"

#include "QDQ/Target/Chip.h"
#include "QDQ/Target/Cpu.h"

using namespace llvm;
using namespace qdq;

static TargetCosts getGpuCosts() {
  TargetCosts costs;
  costs.minTileRows = kFragmentSize;
  // The widest load of one lane.
  costs.accessBits = 128;
  costs.fewRows = kFragmentSize / 2;
  // A compute unit takes about two launches' time for this.
  costs.maxLoneBytes = 1 << 18;
  return costs;
}

static TargetCosts getCpuCosts(const Cpu &cpu) {
  TargetCosts costs;
  // Vectors lie along N, and each 32-bit lane takes its own run of K.
  costs.readsRhsAlongK = false;
  // Without an instruction for bytes, the rows are widened in a copy, which
  // joins runs of any length.
  costs.accessBits = cpu.accumulatesBytes() ? 32 : 0;
  return costs;
}

Expected<TargetCosts> qdq::lookUpCosts(StringRef target) {
  if (target.empty())
    return TargetCosts();
  bool isCpu = isCpuTarget(target);
  if (Error error = isCpu ? lookUpCpu(target).takeError()
                          : lookUpChip(target).takeError())
    return error;
  return isCpu ? getCpuCosts(cantFail(lookUpCpu(target))) : getGpuCosts();
}
