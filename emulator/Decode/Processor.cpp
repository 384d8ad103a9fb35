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
    {"gfx90a", EF_AMDGPU_MACH_AMDGCN_GFX90A, Generation::CDNA2, 64 * kKiB, 512,
     8, 110, 512, 8.6},
    {"gfx942", EF_AMDGPU_MACH_AMDGCN_GFX942, Generation::CDNA3, 64 * kKiB, 512,
     8, 304, 1024, 8.3},
    {"gfx950", EF_AMDGPU_MACH_AMDGCN_GFX950, Generation::CDNA4, 160 * kKiB, 512,
     8, 256, 2048, 13.1},
    {"gfx1100", EF_AMDGPU_MACH_AMDGCN_GFX1100, Generation::RDNA3, 64 * kKiB,
     1536, 16, 96, 256, 4.0},
    {"gfx1101", EF_AMDGPU_MACH_AMDGCN_GFX1101, Generation::RDNA3, 64 * kKiB,
     1536, 16, 60, 256, 4.3},
    {"gfx1102", EF_AMDGPU_MACH_AMDGCN_GFX1102, Generation::RDNA3, 64 * kKiB,
     1024, 16, 32, 256, 3.4},
    {"gfx1150", EF_AMDGPU_MACH_AMDGCN_GFX1150, Generation::RDNA3, 64 * kKiB,
     1024, 16, 16, 256, 2.6},
    {"gfx1151", EF_AMDGPU_MACH_AMDGCN_GFX1151, Generation::RDNA3, 64 * kKiB,
     1536, 16, 40, 256, 2.2},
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
