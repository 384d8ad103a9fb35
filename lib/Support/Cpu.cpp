//===- Cpu.cpp - The instruction sets of the CPU back end -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Cpu.h"

#include "Support/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace qdq;

static constexpr Cpu kCpus[] = {
    {"cpu:avx512vnni",
     "avx2,bmi2,f16c,fma,avx512f,avx512bw,avx512dq,avx512vl,avx512vnni", 64, 32,
     Cpu::Dot::Bytes},
    {"cpu:avxvnni", "avx2,bmi2,f16c,fma,avxvnni", 32, 16, Cpu::Dot::Bytes},
    {"cpu:avx2", "avx2,bmi2,f16c,fma", 32, 16, Cpu::Dot::Words},
    {"cpu:portable", "", 16, 16, Cpu::Dot::Portable},
};

static Triple::ArchType getHostArchitecture() {
  return Triple(sys::getProcessTriple()).getArch();
}

std::vector<std::string> Cpu::getRequirements() const {
  std::vector<std::string> requirements = {
      Triple::getArchTypeName(getHostArchitecture()).str()};
  if (!features.empty())
    for (StringRef feature : split(features, ','))
      requirements.push_back(feature.str());
  return requirements;
}

ArrayRef<Cpu> qdq::getCpus() {
  ArrayRef<Cpu> all = kCpus;
  return getHostArchitecture() == Triple::x86_64 ? all : all.take_back();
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

Error qdq::checkHost(ArrayRef<std::string> requirements) {
  // Asking a virtual CPU for its features traps to the hypervisor.
  static const StringMap<bool> kFeatures = sys::getHostCPUFeatures();
  SmallVector<StringRef> missing;
  for (StringRef name : requirements)
    if (name != Triple::getArchTypeName(getHostArchitecture()) &&
        !kFeatures.lookup(name))
      missing.push_back(name);
  if (missing.empty())
    return Error::success();
  return makeError("this CPU lacks {0}", join(missing, ", "));
}
