//===- Chip.cpp - The AMD chips that QDQ compiles for ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Chip.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace qdq;

namespace {
using Type = ElementType;

// Layouts and cycles are those of AMD's Matrix Instruction Calculator. It does
// not cover CDNA4, whose cycles follow from the peak rates that AMD states.
constexpr MatrixUnit kCDNA = {MatrixUnit::Kind::MFMA, 64, 4, false, false};
constexpr MatrixUnit kRDNA3 = {MatrixUnit::Kind::WMMA, 32, 1, true, true};
constexpr MatrixUnit kRDNA4 = {MatrixUnit::Kind::WMMA, 32, 2, false, true};
constexpr MatrixUnit kVector = {MatrixUnit::Kind::Vector, 32, 1, false, false};
// A fragment takes 8 instructions of 32 lanes, each of which takes a cycle.
constexpr MatrixInstruction kF32ByFMA = {Type::F32, 1, 8, 0, &kVector};

constexpr MatrixInstruction kCDNA1Instructions[] = {
    {Type::I8, 16, 32},
    {Type::F16, 16, 32},
    {Type::BF16, 8, 32},
    {Type::F32, 4, 32},
};
constexpr MatrixInstruction kCDNA2Instructions[] = {
    {Type::I8, 16, 32},
    {Type::F16, 16, 32},
    {Type::BF16, 16, 32},
    {Type::F32, 4, 32},
};
constexpr MatrixInstruction kCDNA3Instructions[] = {
    {Type::I8, 32, 16},  {Type::F8E4M3FNUZ, 32, 16}, {Type::F8E5M2FNUZ, 32, 16},
    {Type::F16, 16, 16}, {Type::BF16, 16, 16},       {Type::F32, 4, 32},
};
constexpr MatrixInstruction kCDNA4Instructions[] = {
    {Type::I8, 64, 16},
    // The f8f6f4 instruction with no scales, at twice the rate of 16x16x32.
    {Type::F8E4M3FN, 128, 32},
    {Type::F8E5M2, 128, 32},
    {Type::F16, 32, 16},
    {Type::BF16, 32, 16},
    {Type::F32, 4, 32},
    {Type::F4E2M1FN, 128, 16, 32},
    {Type::F8E4M3FN, 128, 32, 32},
    {Type::F8E5M2, 128, 32, 32},
};
// RDNA2 has no dot product of signed by unsigned, and none of bf16.
constexpr MatrixInstruction kRDNA2Instructions[] = {
    {Type::I4, 8, 8, 0, &kVector},
    {Type::I8, 4, 8, 0, &kVector},
    {Type::F16, 2, 8, 0, &kVector},
    kF32ByFMA,
};
constexpr MatrixInstruction kRDNA3Instructions[] = {
    {Type::I4, 16, 16},   {Type::I8, 16, 32}, {Type::F16, 16, 32},
    {Type::BF16, 16, 32}, kF32ByFMA,
};
constexpr MatrixInstruction kRDNA4Instructions[] = {
    {Type::I4, 32, 8},
    {Type::I8, 16, 8},
    {Type::F8E4M3FN, 16, 8},
    {Type::F8E5M2, 16, 8},
    {Type::F16, 16, 16},
    {Type::BF16, 16, 16},
    kF32ByFMA,
};

// clang-format off
constexpr Chip kChips[] = {
  //                                         CUs dies SIMDs  registers     LDS  banks
  {"gfx908",  kCDNA,   kCDNA1Instructions,   120,   1,    4,  512, 512,  65536,   128, true,  "gfx942", false, true},
  {"gfx90a",  kCDNA,   kCDNA2Instructions,   110,   1,    4,  512, 512,  65536,   128, true,  "gfx942"},
  {"gfx942",  kCDNA,   kCDNA3Instructions,   304,   8,    4,  512, 512,  65536,   128, true,  "gfx942"},
  {"gfx950",  kCDNA,   kCDNA4Instructions,   256,   8,    4,  512, 512, 163840,   256, true,  "gfx950", true},
  {"gfx1030", kVector, kRDNA2Instructions,    80,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1031", kVector, kRDNA2Instructions,    40,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1032", kVector, kRDNA2Instructions,    32,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1033", kVector, kRDNA2Instructions,     8,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1034", kVector, kRDNA2Instructions,    16,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1035", kVector, kRDNA2Instructions,    12,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1036", kVector, kRDNA2Instructions,     2,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1100", kRDNA3,  kRDNA3Instructions,    96,   1,    2, 1536, 256,  65536,   128, false, "gfx1101"},
  {"gfx1101", kRDNA3,  kRDNA3Instructions,    60,   1,    2, 1536, 256,  65536,   128, false, "gfx1101"},
  {"gfx1102", kRDNA3,  kRDNA3Instructions,    32,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1103", kRDNA3,  kRDNA3Instructions,    12,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1150", kRDNA3,  kRDNA3Instructions,    16,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1151", kRDNA3,  kRDNA3Instructions,    40,   1,    2, 1536, 256,  65536,   128, false, "gfx1101"},
  {"gfx1152", kRDNA3,  kRDNA3Instructions,     8,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1153", kRDNA3,  kRDNA3Instructions,     4,   1,    2, 1024, 256,  65536,   128, false, "gfx1101"},
  {"gfx1200", kRDNA4,  kRDNA4Instructions,    32,   1,    2, 1536, 256,  65536,   128, false, "gfx1201"},
  {"gfx1201", kRDNA4,  kRDNA4Instructions,    64,   1,    2, 1536, 256,  65536,   128, false, "gfx1201"},
};
// clang-format on
} // namespace

/// The parts of a target id after the chip's name.
static SmallVector<StringRef> getSettings(StringRef targetId) {
  SmallVector<StringRef> parts;
  targetId.split(parts, ':');
  parts.erase(parts.begin());
  return parts;
}

ArrayRef<Chip> qdq::getChips() { return kChips; }

Expected<const Chip &> qdq::lookUpChip(StringRef targetId) {
  StringRef name = targetId.split(':').first;
  const Chip *chip =
      find_if(kChips, [&](const Chip &chip) { return chip.name == name; });
  if (chip == std::end(kChips))
    return makeError(
        "unknown chip '{0}'; expected one of {1}", name,
        join(map_range(kChips,
                       [](const Chip &chip) -> StringRef { return chip.name; }),
             ", "));

  SmallVector<StringRef> seen;
  for (StringRef setting : getSettings(targetId)) {
    if (!chip->hasTargetFeatures)
      return makeError("{0} has no settings, but got '{1}'", name, setting);
    if (!is_contained({"sramecc+", "sramecc-", "xnack+", "xnack-"}, setting))
      return makeError("expected sramecc or xnack followed by + or - in target "
                       "'{0}', but got '{1}'",
                       targetId, setting);
    if (is_contained(seen, setting.drop_back()))
      return makeError("target '{0}' sets {1} twice", targetId,
                       setting.drop_back());
    seen.push_back(setting.drop_back());
  }
  return *chip;
}

std::string qdq::getTargetFeatures(StringRef targetId) {
  SmallVector<std::string> features;
  for (StringRef setting : getSettings(targetId))
    features.push_back((setting.take_back() + setting.drop_back()).str());
  return join(features, ",");
}
