//===- Gpus.cpp - The machine's AMD GPUs ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "QDQ/Runtime/Gpus.h"
#include "Support/Error.h"
#include "runtime/Devices/Hip/Library.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <cstring>

using namespace llvm;
using namespace qdq;

/// The runtime does not link the compiler. test/Runtime/hip-loading.test holds
/// this list to the compiler's.
static constexpr StringLiteral kSupportedChips[] = {
    "gfx908",  "gfx90a",  "gfx942",  "gfx950",  "gfx1030", "gfx1031",
    "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx1100",
    "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152",
    "gfx1153", "gfx1200", "gfx1201"};

/// Chips that only APUs have. HIP does not always say that those are
/// integrated.
static constexpr StringLiteral kIntegratedChips[] = {
    "gfx1033", "gfx1035", "gfx1036", "gfx1103",
    "gfx1150", "gfx1151", "gfx1152", "gfx1153"};

bool Gpu::isSupported() const {
  return is_contained(kSupportedChips, getChip());
}

bool Gpu::runs(StringRef bundleTarget) const {
  SmallVector<StringRef> offered(split(target, ':'));
  return any_of(split(bundleTarget, ','), [&](StringRef one) {
    return all_of(split(one, ':'),
                  [&](StringRef part) { return is_contained(offered, part); });
  });
}

static Expected<Gpu> readProperties(const hip::Library &hip, unsigned index) {
  alignas(std::max_align_t) char properties[hip::kPropertiesSize] = {};
  if (Error error = hip.call(hip.getProperties, properties, index))
    return make_error<NoGpuError>(toString(std::move(error)),
                                  /*isWorthANote=*/true);
  auto getText = [&](size_t offset) {
    const char *text = properties + offset;
    return std::string(text, strnlen(text, hip::kPropertyTextSize));
  };
  const hip::PropertiesLayout &layout = hip.propertiesLayout;
  Gpu gpu{index, getText(0), getText(layout.targetOffset)};
  int integrated;
  std::memcpy(&integrated, properties + layout.integratedOffset, sizeof(int));
  gpu.isIntegrated =
      integrated != 0 || is_contained(kIntegratedChips, gpu.getChip());
  return gpu;
}

Expected<std::vector<Gpu>> qdq::listGpus() {
  Expected<const hip::Library &> hip = hip::Library::get();
  if (!hip)
    return hip.takeError();

  int count = 0;
  hip::Status status = hip->hipGetDeviceCount.pointer(&count);
  if (Error error = hip->check("hipGetDeviceCount", status))
    return make_error<NoGpuError>(
        "HIP finds no AMD GPU: " + toString(std::move(error)),
        /*isWorthANote=*/status != hip::Status::NoDevice);
  if (count == 0)
    return make_error<NoGpuError>("HIP finds no AMD GPU",
                                  /*isWorthANote=*/false);

  std::vector<Gpu> gpus(count);
  for (auto [index, gpu] : enumerate(gpus))
    if (Error error = readProperties(*hip, index).moveInto(gpu))
      return error;
  return gpus;
}

/// For example, "hip:0 is gfx1036 (Radeon Graphics), hip:1 is gfx1100 (...)".
static std::string describe(ArrayRef<Gpu> gpus) {
  auto describeOne = [](const Gpu &gpu) {
    return formatv("hip:{0} is {1} ({2})", gpu.index, gpu.target, gpu.name)
        .str();
  };
  return join(map_range(gpus, describeOne), ", ");
}

Expected<Gpu> qdq::chooseGpu(std::optional<unsigned> index, StringRef target) {
  Expected<std::vector<Gpu>> gpus = listGpus();
  if (!gpus)
    return gpus.takeError();
  ArrayRef<Gpu> candidates = *gpus;
  if (index && *index >= candidates.size())
    return makeError("there is no GPU hip:{0}; {1}", *index,
                     describe(candidates));
  if (index)
    candidates = candidates.slice(*index, 1);

  // A desktop Ryzen's GPU has 2 compute units, and HIP may list it first.
  std::vector<Gpu> preferred = candidates;
  sort(preferred, [](const Gpu &lhs, const Gpu &rhs) {
    return std::pair(lhs.isIntegrated, lhs.index) <
           std::pair(rhs.isIntegrated, rhs.index);
  });
  for (const Gpu &gpu : preferred)
    if (target.empty() ? gpu.isSupported() : gpu.runs(target))
      return gpu;

  // Emulating a bundle beside a GPU that could run the model would only hide
  // the mistake, so this is no NoGpuError.
  for (const Gpu &gpu : preferred)
    if (gpu.isSupported())
      return makeError("the bundle was built for {0}, but the GPU is {1} "
                       "({2}); compile with --target={3}",
                       target, gpu.target, gpu.name, gpu.getChip());
  return make_error<NoGpuError>(
      formatv("{0}, which QDQ does not support; it supports {1}",
              describe(candidates), join(ArrayRef(kSupportedChips), ", "))
          .str(),
      /*isWorthANote=*/true);
}
