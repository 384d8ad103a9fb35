//===- BundleFuzzer.cpp - Fuzzes the reader of plan.json ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "runtime/Bundle/PlanJson.h"

using namespace llvm;
using namespace qdq;

static std::string print(const Bundle &bundle) {
  std::string text;
  raw_string_ostream os(text);
  printPlan(bundle, os);
  return text;
}

/// A plan that verifies must be safe to use, and must survive being written.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  FileRecords files;
  std::optional<Bundle> bundle = expectedToOptional(
      parsePlan({reinterpret_cast<const char *>(data), size}, files));
  if (!bundle)
    return 0;
  bundle->weights =
      std::vector<uint8_t>(files.weights.size.value_or(0) % 65536);
  if (errorToBool(bundle->verify()))
    return 0;

  std::string text = print(*bundle);
  Bundle reread = cantFail(parsePlan(text, files));
  reread.weights = bundle->weights;
  if (print(reread) != text)
    report_fatal_error("a plan changed on its way through a file");
  return 0;
}
