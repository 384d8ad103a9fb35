//===- Cpu.cpp - The instruction sets of the CPU back end -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Target/Cpu.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace llvm;
using namespace qdq;

using Sum = DotInstruction::Sum;

// LLVM gives the AVX-VNNI forms the names of the AVX-512 ones.
static constexpr DotInstruction kVpdpbusd512 = {"avx512.vpdpbusd.512",
                                                Sum::Accumulated};
static constexpr DotInstruction kVpdpwssd512 = {"avx512.vpdpwssd.512",
                                                Sum::Accumulated};
static constexpr DotInstruction kVpdpbusd256 = {"avx512.vpdpbusd.256",
                                                Sum::Accumulated};
static constexpr DotInstruction kVpdpwssd256 = {"avx512.vpdpwssd.256",
                                                Sum::Accumulated};
static constexpr DotInstruction kVpmaddubsw512 = {"avx512.pmaddubs.w.512",
                                                  Sum::SaturatedPairs};
static constexpr DotInstruction kVpmaddwd512 = {"avx512.pmaddw.d.512",
                                                Sum::Pairs};
static constexpr DotInstruction kVpmaddubsw256 = {"avx2.pmadd.ub.sw",
                                                  Sum::SaturatedPairs};
static constexpr DotInstruction kVpmaddwd256 = {"avx2.pmadd.wd", Sum::Pairs};

static constexpr Cpu kCpus[] = {
    {"cpu:avx512vnni",
     "avx2,bmi2,f16c,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni", 64, 32,
     &kVpdpbusd512, &kVpdpwssd512},
    {"cpu:avxvnni", "avx2,bmi2,f16c,fma,avxvnni", 32, 16, &kVpdpbusd256,
     &kVpdpwssd256},
    {"cpu:avx512bw", "avx2,bmi2,f16c,fma,avx512f,avx512bw,avx512dq,avx512vl",
     64, 32, &kVpmaddubsw512, &kVpmaddwd512},
    {"cpu:avx2", "avx2,bmi2,f16c,fma", 32, 16, &kVpmaddubsw256, &kVpmaddwd256,
     /*hasSpareAdders=*/true},
    {"cpu:portable", "", 16, 16, nullptr, nullptr},
};

std::vector<std::string> Cpu::getRequirements() const {
  std::vector<std::string> requirements = {getHostArchitecture().str()};
  if (!features.empty())
    for (StringRef feature : split(features, ','))
      requirements.push_back(feature.str());
  return requirements;
}

ArrayRef<Cpu> qdq::getCpus() {
  ArrayRef<Cpu> all = kCpus;
  return getHostArchitecture() == "x86_64" ? all : all.take_back();
}

Expected<const Cpu &> qdq::lookUpCpu(StringRef target) {
  SmallVector<StringRef> names;
  for (const Cpu &cpu : getCpus()) {
    if (target == "cpu" ? !errorToBool(checkHost(cpu.getRequirements()))
                        : target == cpu.name)
      return cpu;
    names.push_back(cpu.name);
  }
  return makeError("unknown CPU target '{0}'; expected one of cpu, {1}", target,
                   join(names, ", "));
}
