//===- Addressing.cpp - Where vector memory instructions point ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Memory/Addressing.h"

using namespace llvm;

namespace qdq::emulator {

static constexpr Row kZeros = {};

Addressing::Addressing(Statement &statement, Encoding encoding,
                       unsigned vectorIndex, unsigned scalarIndex)
    : encoding(encoding), offset(statement.takeInteger("offset").value_or(0)),
      vector(statement.getOperand(vectorIndex)) {
  if (encoding == Encoding::Buffer) {
    descriptor = statement.getOperand(scalarIndex++).reg;
    hasIndex = statement.takeFlag("idxen");
    hasOffset = statement.takeFlag("offen");
  }
  if (encoding != Encoding::Flat && encoding != Encoding::LDS)
    scalar = {statement.getOperand(scalarIndex), Type::U32};
}

// See "Buffer Addressing" and "Range Checking" in the ISA manuals.
Spaces Addressing::resolveBuffer(Wave &wave, LaneMask lanes, uint32_t extra,
                                 MemoryAccess &access) const {
  const uint32_t *words = &wave.scalars[descriptor];
  uint64_t base = Make_64(words[1] & 0xffff, words[0]) + wave.read(scalar);
  uint32_t stride = words[1] >> 16 & 0x3fff, numRecords = words[2];
  Generation generation = wave.processor.generation;
  bool isSwizzled = words[1] >> (generation < Generation::RDNA3 ? 31 : 30);
  bool addsLane = words[3] >> 23 & 1;
  const Row &indices = hasIndex ? wave.getVector(vector.reg) : kZeros;
  const Row &offsets =
      hasOffset ? wave.getVector(vector.reg + hasIndex) : kZeros;

  Spaces spaces;
  // The scalar offsets of scratch count the whole wave.
  if (addsLane && wave.processor.hasScratchBuffer()) {
    for (unsigned lane : LanesOf{lanes})
      access.addresses[lane] =
          uint32_t(base / wave.numLanes + offsets[lane] + offset + extra);
    spaces.scratch = lanes;
    return spaces;
  }
  if (isSwizzled || addsLane) {
    wave.fail("unsupported buffer descriptor: swizzling is not implemented");
    return spaces;
  }
  if (generation == Generation::RDNA2 && !(words[3] >> 24 & 1)) {
    wave.fail("RDNA2 needs RESOURCE_LEVEL to be 1 in a buffer descriptor");
    return spaces;
  }

  enum RangeCheck { kIndexAndOffset, kIndex, kNone, kBytes };
  RangeCheck check = !wave.processor.isCDNA()  ? RangeCheck(words[3] >> 28 & 3)
                     : hasIndex && stride != 0 ? kIndex
                                               : kBytes;
  uint64_t limit = check == kBytes            ? numRecords
                   : check == kIndexAndOffset ? stride
                                              : UINT64_MAX;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t start = uint32_t(offsets[lane] + offset + extra);
    access.addresses[lane] = base + uint64_t(indices[lane]) * stride + start;
    if (check != kBytes && (check == kNone ? 0 : indices[lane]) >= numRecords)
      continue;
    if (start + access.size <= limit)
      spaces.global |= getLaneBit(lane);
    else if (access.size > 4 && start + 4 <= limit)
      spaces.partial |= getLaneBit(lane);
  }
  return spaces;
}

Spaces Addressing::resolve(Wave &wave, LaneMask lanes, uint32_t extra,
                           MemoryAccess &access) const {
  if (encoding == Encoding::Buffer)
    return resolveBuffer(wave, lanes, extra, access);

  const Row &low = vector.isVector() ? wave.getVector(vector.reg) : kZeros;
  const Row &high =
      vector.numRegisters == 2 ? wave.getVector(vector.reg + 1) : kZeros;
  uint64_t base = wave.read(scalar) + offset + extra;
  bool wraps = encoding == Encoding::LDS || encoding == Encoding::Scratch;
  uint64_t mask = wraps ? UINT32_MAX : UINT64_MAX;
  vectorize([&, base, mask]() QDQ_INLINE {
    forEachLane(wave.numLanes, [&](size_t i) {
      access.addresses[i] = (base + Make_64(high[i], low[i])) & mask;
    });
  });

  Spaces spaces;
  (encoding == Encoding::LDS       ? spaces.lds
   : encoding == Encoding::Scratch ? spaces.scratch
                                   : spaces.global) = lanes;
  if (encoding != Encoding::Flat)
    return spaces;
  for (unsigned lane : LanesOf{lanes}) {
    uint64_t &address = access.addresses[lane];
    uint64_t aperture = address - Lo_32(address);
    if (aperture != kSharedAperture && aperture != kPrivateAperture)
      continue;
    address -= aperture;
    spaces.global &= ~getLaneBit(lane);
    (aperture == kSharedAperture ? spaces.lds : spaces.scratch) |=
        getLaneBit(lane);
  }
  return spaces;
}

} // namespace qdq::emulator
