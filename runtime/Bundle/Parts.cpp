//===- Parts.cpp - A bundle for several targets ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Bundle.h"

#include "QDQ/Runtime/Gpus.h"
#include "QDQ/Support/Host.h"
#include "Support/Error.h"
#include "runtime/Bundle/PlanJson.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

using namespace qdq;
using namespace llvm;

/// Lays `blobs` end to end, and equal ones on each other. Each starts on a
/// page, so that it is as well aligned as a file of its own.
static Expected<Blob> concatenate(ArrayRef<Blob> blobs,
                                  SmallVectorImpl<uint64_t> &offsets) {
  constexpr uint64_t kPageSize = 4096;
  uint64_t end = 0;
  for (auto [index, blob] : enumerate(blobs)) {
    size_t first = 0;
    while (first < index && blobs[first].getBytes() != blob.getBytes())
      ++first;
    offsets.push_back(first < index ? offsets[first] : alignTo(end, kPageSize));
    end = std::max(end, offsets.back() + blob.size());
  }
  MutableArrayRef<uint8_t> bytes;
  Expected<Blob> joined = Blob::allocate(end, bytes);
  if (joined)
    for (auto [blob, offset] : zip_equal(blobs, offsets))
      copy(blob.getBytes(), bytes.begin() + offset);
  return joined;
}

Expected<Bundle> Bundle::join(ArrayRef<Bundle> bundles) {
  if (bundles.size() == 1)
    return bundles.front();
  Bundle joined;
  SmallVector<uint64_t> codeOffsets, weightsOffsets;
  if (Error error =
          concatenate(map_to_vector(bundles, std::mem_fn(&Bundle::code)),
                      codeOffsets)
              .moveInto(joined.code))
    return error;
  if (Error error =
          concatenate(map_to_vector(bundles, std::mem_fn(&Bundle::weights)),
                      weightsOffsets)
              .moveInto(joined.weights))
    return error;

  for (auto [index, bundle] : enumerate(bundles)) {
    joined.parts.push_back({bundle.target, bundle.cpuFeatures, /*plan=*/"",
                            codeOffsets[index], weightsOffsets[index]});
    raw_string_ostream plan(joined.parts.back().plan);
    printPlan(bundle, plan);
  }
  joined.target =
      llvm::join(map_range(bundles, std::mem_fn(&Bundle::target)), ",");
  return joined;
}

/// How well `part` suits `wanted`, or 0 if not at all. Of two instruction sets
/// that a CPU runs, the one with more features is the later and faster one.
static size_t rate(const BundlePart &part, StringRef wanted) {
  if (isCpuTarget(wanted) != isCpuTarget(part.target))
    return 0;
  if (wanted == "cpu")
    return errorToBool(checkHost(part.cpuFeatures))
               ? 0
               : 1 + part.cpuFeatures.size();
  if (isCpuTarget(wanted))
    return part.target == wanted;
  // The emulator runs a chip's code whatever its settings.
  Gpu gpu{/*index=*/0, /*name=*/"", wanted.str()};
  return size_t(gpu.runs(part.target)) +
         size_t(StringRef(part.target).split(':').first == gpu.getChip());
}

static Expected<Blob> cut(const Blob &whole, uint64_t offset,
                          const FileRecord &record) {
  if (!record.size || offset > whole.size() ||
      *record.size > whole.size() - offset)
    return makeError("expected a size and an offset within the file");
  Blob blob = whole.slice(offset, *record.size);
  if (record.hash && *record.hash != getHash(blob))
    return makeError("the file is damaged: it does not match the plan's hash");
  return blob;
}

static Expected<Bundle> extract(const Bundle &whole, const BundlePart &part) {
  FileRecords files;
  Expected<Bundle> bundle = parsePlan(part.plan, files);
  if (!bundle)
    return bundle;
  if (!bundle->parts.empty())
    return makeError("expected a plan for one target");
  if (Error error = whole.weights.checkUnchanged())
    return error;
  if (Error error =
          cut(whole.code, part.codeOffset, files.code).moveInto(bundle->code))
    return addContext("its code", std::move(error));
  if (Error error = cut(whole.weights, part.weightsOffset, files.weights)
                        .moveInto(bundle->weights))
    return addContext("its weights", std::move(error));
  // A copy, since ELF must be aligned.
  bundle->code = bundle->code.getBytes().vec();
  if (Error error = bundle->verify())
    return error;
  return bundle;
}

Expected<Bundle> Bundle::select(StringRef wanted) const {
  if (parts.empty())
    return *this;
  auto best = max_element(parts, [&](const auto &lhs, const auto &rhs) {
    return rate(lhs, wanted) < rate(rhs, wanted);
  });
  if (rate(*best, wanted) == 0)
    return makeError("the bundle was built for {0}, not for {1}", target,
                     wanted == "cpu" ? "this CPU" : wanted);
  Expected<Bundle> bundle = extract(*this, *best);
  if (!bundle)
    return addContext("the bundle's part for " + best->target,
                      bundle.takeError());
  return bundle;
}
