//===- Processor.cpp - The chips that the emulator knows ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "emulator/Decode/Processor.h"

#include "Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/ELF.h"

using namespace llvm;
using namespace llvm::ELF;
using namespace qdq::emulator;

constexpr unsigned kKiB = 1024;

static constexpr Processor kProcessors[] = {
    {"gfx908", EF_AMDGPU_MACH_AMDGCN_GFX908, Generation::CDNA1, 64 * kKiB, 256,
     10, 120, 512, 6.8},
    {"gfx90a", EF_AMDGPU_MACH_AMDGCN_GFX90A, Generation::CDNA2, 64 * kKiB, 512,
     8, 110, 512, 8.6},
    {"gfx942", EF_AMDGPU_MACH_AMDGCN_GFX942, Generation::CDNA3, 64 * kKiB, 512,
     8, 304, 1024, 8.3},
    {"gfx950", EF_AMDGPU_MACH_AMDGCN_GFX950, Generation::CDNA4, 160 * kKiB, 512,
     8, 256, 2048, 13.1},
    {"gfx1030", EF_AMDGPU_MACH_AMDGCN_GFX1030, Generation::RDNA2, 64 * kKiB,
     1024, 16, 80, 128, 3.1},
    {"gfx1031", EF_AMDGPU_MACH_AMDGCN_GFX1031, Generation::RDNA2, 64 * kKiB,
     1024, 16, 40, 128, 4.2},
    {"gfx1032", EF_AMDGPU_MACH_AMDGCN_GFX1032, Generation::RDNA2, 64 * kKiB,
     1024, 16, 32, 128, 3.3},
    {"gfx1033", EF_AMDGPU_MACH_AMDGCN_GFX1033, Generation::RDNA2, 64 * kKiB,
     1024, 16, 8, 128, 8.0},
    {"gfx1034", EF_AMDGPU_MACH_AMDGCN_GFX1034, Generation::RDNA2, 64 * kKiB,
     1024, 16, 16, 128, 3.2},
    {"gfx1035", EF_AMDGPU_MACH_AMDGCN_GFX1035, Generation::RDNA2, 64 * kKiB,
     1024, 16, 12, 128, 3.6},
    {"gfx1036", EF_AMDGPU_MACH_AMDGCN_GFX1036, Generation::RDNA2, 64 * kKiB,
     1024, 16, 2, 128, 18.9},
    {"gfx1100", EF_AMDGPU_MACH_AMDGCN_GFX1100, Generation::RDNA3, 64 * kKiB,
     1536, 16, 96, 256, 4.0},
    {"gfx1101", EF_AMDGPU_MACH_AMDGCN_GFX1101, Generation::RDNA3, 64 * kKiB,
     1536, 16, 60, 256, 4.3},
    {"gfx1102", EF_AMDGPU_MACH_AMDGCN_GFX1102, Generation::RDNA3, 64 * kKiB,
     1024, 16, 32, 256, 3.4},
    {"gfx1103", EF_AMDGPU_MACH_AMDGCN_GFX1103, Generation::RDNA3, 64 * kKiB,
     1024, 16, 12, 256, 3.6},
    {"gfx1150", EF_AMDGPU_MACH_AMDGCN_GFX1150, Generation::RDNA3, 64 * kKiB,
     1024, 16, 16, 256, 2.6},
    {"gfx1151", EF_AMDGPU_MACH_AMDGCN_GFX1151, Generation::RDNA3, 64 * kKiB,
     1536, 16, 40, 256, 2.2},
    {"gfx1152", EF_AMDGPU_MACH_AMDGCN_GFX1152, Generation::RDNA3, 64 * kKiB,
     1024, 16, 8, 256, 5.3},
    {"gfx1153", EF_AMDGPU_MACH_AMDGCN_GFX1153, Generation::RDNA3, 64 * kKiB,
     1024, 16, 4, 256, 11.0},
    {"gfx1200", EF_AMDGPU_MACH_AMDGCN_GFX1200, Generation::RDNA4, 64 * kKiB,
     1536, 16, 32, 512, 3.2},
    {"gfx1201", EF_AMDGPU_MACH_AMDGCN_GFX1201, Generation::RDNA4, 64 * kKiB,
     1536, 16, 64, 512, 3.4},
};

Expected<const Processor &> Processor::lookup(StringRef target) {
  StringRef name = target.split(':').first;
  SmallVector<StringRef> names;
  for (const Processor &processor : kProcessors) {
    if (processor.name == name)
      return processor;
    names.push_back(processor.name);
  }
  return makeError("the emulator has no chip '{0}'; it has {1}", name,
                   join(names, ", "));
}

StringRef Processor::getName(unsigned elfMachine) {
  for (const Processor &processor : kProcessors)
    if (processor.elfMachine == elfMachine)
      return processor.name;
  return "another chip";
}
