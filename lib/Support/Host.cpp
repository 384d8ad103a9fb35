//===- Host.cpp - What this machine can run -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Support/Host.h"

#include "Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace llvm;
using namespace qdq;

StringRef qdq::getHostArchitecture() {
  return Triple::getArchTypeName(Triple(sys::getProcessTriple()).getArch());
}

Error qdq::checkHost(ArrayRef<std::string> requirements) {
  // Asking a virtual CPU for its features traps to the hypervisor.
  static const StringMap<bool> kFeatures = sys::getHostCPUFeatures();
  SmallVector<StringRef> missing;
  for (StringRef name : requirements)
    if (name != getHostArchitecture() && !kFeatures.lookup(name))
      missing.push_back(name);
  if (missing.empty())
    return Error::success();
  return makeError("this CPU lacks {0}", join(missing, ", "));
}
