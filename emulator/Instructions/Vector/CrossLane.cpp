//===- CrossLane.cpp - Moves between lanes --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Instructions/Vector/CrossLane.h"

#include "emulator/Instructions/InstructionSet.h"
#include "emulator/Instructions/Wave.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace qdq::emulator {

LaneMask Permutation::apply(const uint32_t *from, uint32_t *to, LaneMask exec,
                            unsigned numLanes) const {
  LaneMask readable = readsInactive ? ~LaneMask(0) : exec;
  LaneMask found = 0;
  for (unsigned lane = 0; lane < numLanes; ++lane) {
    unsigned source = sources[lane];
    bool isFound = source < numLanes && (readable >> source & 1);
    to[lane] = isFound ? from[source] : 0;
    found |= LaneMask(isFound) << lane;
  }
  return exec & enabled & (readsZero ? exec : found);
}

//===----------------------------------------------------------------------===//
// DPP
//===----------------------------------------------------------------------===//

namespace {
/// A DPP control: the source of a lane, given the control's value. A row is 16
/// lanes.
struct Control {
  StringLiteral name;
  /// The width of each element, if the value is a list.
  unsigned listBits;
  unsigned (*getSource)(unsigned lane, unsigned value);
};
} // namespace

constexpr unsigned kNowhere = Permutation::kNowhere;

static unsigned inRowOf(unsigned lane, unsigned position) {
  return position < 16 ? (lane & ~15U) + position : kNowhere;
}

#define SOURCE(EXPRESSION)                                                     \
  [](unsigned lane, unsigned n) -> unsigned { return EXPRESSION; }

static const Control kControls[] = {
    {"quad_perm", 2, SOURCE((lane & ~3U) + (n >> lane % 4 * 2 & 3))},
    {"dpp8", 3, SOURCE((lane & ~7U) + (n >> lane % 8 * 3 & 7))},
    {"row_shl", 0, SOURCE(inRowOf(lane, lane % 16 + n))},
    {"row_shr", 0, SOURCE(inRowOf(lane, lane % 16 - n))},
    {"row_ror", 0, SOURCE(inRowOf(lane, (lane - n) % 16))},
    {"row_mirror", 0, SOURCE(lane ^ 15)},
    {"row_half_mirror", 0, SOURCE(lane ^ 7)},
    {"row_xmask", 0, SOURCE(lane ^ n)},
    {"row_share", 0, SOURCE(inRowOf(lane, n))},
    {"row_newbcast", 0, SOURCE(inRowOf(lane, n))},
    {"row_bcast", 0, SOURCE(lane > n ? (lane & ~n) - 1 : kNowhere)},
    {"wave_shl", 0, SOURCE(lane + 1)},
    {"wave_shr", 0, SOURCE(lane == 0 ? kNowhere : lane - 1)},
    {"wave_rol", 0, SOURCE((lane + 1) % 64)},
    {"wave_ror", 0, SOURCE((lane - 1) % 64)},
};

#undef SOURCE

std::optional<Permutation> takeDPP(Statement &statement) {
  for (const Control &control : kControls) {
    unsigned value = 0;
    if (control.listBits != 0) {
      auto list = statement.takeList(control.name, control.listBits);
      if (!list)
        continue;
      value = *list;
    } else if (std::optional<StringRef> text = statement.take(control.name)) {
      text->getAsInteger(0, value);
    } else {
      continue;
    }

    Permutation permutation;
    unsigned rows = statement.takeInteger("row_mask").value_or(0xf);
    unsigned banks = statement.takeInteger("bank_mask").value_or(0xf);
    for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
      permutation.sources[lane] = control.getSource(lane, value);
      if (!(rows >> lane / 16 & banks >> lane % 16 / 4 & 1))
        permutation.enabled &= ~getLaneBit(lane);
    }
    permutation.readsInactive = statement.takeFlag("fi");
    permutation.readsZero =
        statement.takeFlag("bound_ctrl") || control.name == "dpp8";
    return permutation;
  }
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Instructions
//===----------------------------------------------------------------------===//

static void permute(Wave &wave, const Permutation &permutation, const Row &from,
                    unsigned to) {
  Row moved;
  LaneMask lanes =
      permutation.apply(from.lanes, moved.lanes, wave.getExec(), wave.numLanes);
  copyLanes(moved.lanes, lanes, wave.numLanes, wave.getVector(to).lanes);
}

static InstructionPtr decodeReadLane(Statement &statement, bool isFirst) {
  unsigned to = statement.getOperand(0).reg;
  unsigned from = statement.getVector(1);
  ScalarSource index;
  if (!isFirst)
    index = {statement.getOperand(2), Type::U32};
  return makeInstruction(InstructionClass::Vector, [=](Wave &wave) {
    // With no lane active, the count of zeros wraps to lane 0.
    unsigned lane = isFirst ? countr_zero(wave.getExec()) : wave.read(index);
    wave.scalars[to] = wave.getVector(from)[lane % wave.numLanes];
  });
}

static InstructionPtr decodeWriteLane(Statement &statement) {
  unsigned to = statement.getVector(0);
  ScalarSource value(statement.getOperand(1), Type::U32);
  ScalarSource index(statement.getOperand(2), Type::U32);
  return makeInstruction(InstructionClass::Vector, [=](Wave &wave) {
    wave.getVector(to)[wave.read(index) % wave.numLanes] = wave.read(value);
  });
}

/// `v_permlane16` picks within a lane's row, and `v_permlanex16` from the row
/// beside it.
static InstructionPtr decodeRowPermute(Statement &statement, bool crossesRows,
                                       bool isVariable) {
  unsigned to = statement.getVector(0), from = statement.getVector(1);
  unsigned selectors = isVariable ? statement.getVector(2) : 0;
  ScalarSource low, high;
  if (!isVariable) {
    low = {statement.getOperand(2), Type::U32};
    high = {statement.getOperand(3), Type::U32};
  }
  unsigned options = statement.takeList("op_sel").value_or(0);
  return makeInstruction(InstructionClass::Vector, [=](Wave &wave) {
    Permutation permutation;
    permutation.readsInactive = options & 1;
    permutation.readsZero = options & 2;
    uint64_t nibbles = Make_64(wave.read(high), wave.read(low));
    for (unsigned lane = 0; lane < wave.numLanes; ++lane) {
      unsigned position = isVariable ? wave.getVector(selectors)[lane]
                                     : nibbles >> lane % 16 * 4;
      permutation.sources[lane] =
          inRowOf(crossesRows ? lane ^ 16 : lane, position % 16);
    }
    permute(wave, permutation, wave.getVector(from), to);
  });
}

/// Swaps the odd groups of `size` lanes in one register with the even groups in
/// another.
static InstructionPtr decodeGroupSwap(Statement &statement, unsigned size) {
  unsigned first = statement.getVector(0), second = statement.getVector(1);
  Permutation toFirst;
  toFirst.readsInactive = statement.takeFlag("fi");
  toFirst.readsZero = statement.takeFlag("bound_ctrl");
  for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
    toFirst.sources[lane] = lane ^ size;
    if (!(lane & size))
      toFirst.enabled &= ~getLaneBit(lane);
  }
  Permutation toSecond = toFirst;
  toSecond.enabled = ~toFirst.enabled;
  return makeInstruction(InstructionClass::Vector, [=](Wave &wave) {
    Row oldFirst = wave.getVector(first);
    permute(wave, toFirst, wave.getVector(second), first);
    permute(wave, toSecond, oldFirst, second);
  });
}

/// LDS instructions that use its crossbar but not its memory.
template <typename Body>
static InstructionPtr makeCrossbarInstruction(unsigned result, Body body) {
  InstructionPtr instruction =
      makeInstruction(InstructionClass::LDS, [=](Wave &wave) {
        if (wave.issue(Counter::LDS, result, 1))
          body(wave);
      });
  instruction->isLoad = true;
  return instruction;
}

static InstructionPtr decodeSwizzle(Statement &statement) {
  unsigned pattern = statement.getImmediate();
  statement.take("offset");
  Permutation permutation;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane) {
    unsigned mask = pattern & 31, source;
    if (pattern >= 0xe000) {
      unsigned reversed = reverseBits<uint8_t>(lane % 32) >> 3;
      source = reversed >> popcount(mask) | (lane & mask);
    } else if (pattern >= 0xc000) {
      unsigned amount = pattern >> 5 & 31;
      unsigned rotated = pattern & 0x400 ? lane - amount : lane + amount;
      source = (lane & mask) | (rotated & ~mask);
    } else if (pattern & 0x8000) {
      source = (lane & ~3U) + (pattern >> lane % 4 * 2 & 3);
    } else {
      source = ((lane & mask) | pattern >> 5) ^ pattern >> 10;
    }
    permutation.sources[lane] = (lane & 32) | (source & 31);
  }
  unsigned to = statement.getVector(0), from = statement.getVector(1);
  return makeCrossbarInstruction(to, [=](Wave &wave) {
    permute(wave, permutation, wave.getVector(from), to);
  });
}

/// `ds_bpermute` pulls from the lane at an address; `ds_permute` pushes to it.
static InstructionPtr decodeAddressedPermute(Statement &statement, bool pulls,
                                             bool readsInactive) {
  unsigned to = statement.getVector(0), addresses = statement.getVector(1);
  unsigned from = statement.getVector(2);
  unsigned offset = statement.takeInteger("offset").value_or(0);
  // RDNA's crossbar spans 32 lanes, even in a wave of 64.
  unsigned span = statement.getProcessor().isCDNA() ? 64 : 32;
  return makeCrossbarInstruction(to, [=](Wave &wave) {
    Permutation permutation;
    permutation.readsInactive = readsInactive;
    fill(permutation.sources, kNowhere);
    for (unsigned lane : LanesOf{wave.getExec()}) {
      unsigned other = lane / span * span +
                       (wave.getVector(addresses)[lane] + offset) / 4 % span;
      permutation.sources[pulls ? lane : other] = pulls ? other : lane;
    }
    permute(wave, permutation, wave.getVector(from), to);
  });
}

/// Swaps the halves of a wave of 64, and does nothing in a wave of 32.
static InstructionPtr decodeHalfSwap(Statement &statement) {
  unsigned to = statement.getVector(0), from = statement.getVector(1);
  Permutation permutation;
  permutation.readsInactive = true;
  permutation.readsZero = false;
  for (unsigned lane = 0; lane < kMaxLanes; ++lane)
    permutation.sources[lane] = lane ^ 32;
  return makeInstruction(InstructionClass::Vector, [=](Wave &wave) {
    permute(wave, permutation, wave.getVector(from), to);
  });
}

InstructionPtr decodeCrossLane(Statement &statement) {
  StringRef name = statement.getName();
  if (name == "v_readlane_b32" || name == "v_readfirstlane_b32")
    return decodeReadLane(statement, name.contains("first"));
  if (name == "v_writelane_b32")
    return decodeWriteLane(statement);
  if (name == "v_permlane16_swap_b32" || name == "v_permlane32_swap_b32")
    return decodeGroupSwap(statement, name.contains("16") ? 16 : 32);
  if (name.starts_with("v_permlane16_") || name.starts_with("v_permlanex16_"))
    return decodeRowPermute(statement, name.contains('x'),
                            name.contains("_var_"));
  if (name == "v_permlane64_b32")
    return decodeHalfSwap(statement);
  if (name == "ds_swizzle_b32")
    return decodeSwizzle(statement);
  if (name == "ds_permute_b32" || name.starts_with("ds_bpermute_"))
    return decodeAddressedPermute(statement, name != "ds_permute_b32",
                                  name.contains("_fi_"));
  return nullptr;
}

} // namespace qdq::emulator
