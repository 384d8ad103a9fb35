//===- Cores.cpp - How many cores the process may use ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Cores.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace qdq;
using namespace llvm;

constexpr unsigned kNoQuota = UINT_MAX;

/// Empty if there is no such file. Those of /proc and /sys have no true size.
static std::string readText(const Twine &path) {
  auto buffer = MemoryBuffer::getFileAsStream(path);
  return buffer ? (*buffer)->getBuffer().trim().str() : "";
}

/// Version 2 has "QUOTA PERIOD" in one file, and `max` for no quota. Version 1
/// has a file for each, and -1.
static unsigned readQuota(const Twine &group, bool isVersion2) {
  std::string text = isVersion2 ? readText(group + "/cpu.max")
                                : readText(group + "/cpu.cfs_quota_us") + " " +
                                      readText(group + "/cpu.cfs_period_us");
  auto [quotaText, periodText] = StringRef(text).split(' ');
  uint64_t quota, period;
  if (!to_integer(quotaText, quota, 10) ||
      !to_integer(periodText, period, 10) || period == 0)
    return kNoQuota;
  return std::clamp<uint64_t>(divideCeil(quota, period), 1, kNoQuota);
}

static bool hasCpu(StringRef controllers) {
  return is_contained(split(controllers, ','), "cpu");
}

/// Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH", where version 2
/// lists no controllers.
static std::optional<StringRef> findGroup(StringRef groups, bool isVersion2) {
  for (StringRef line : split(groups, '\n')) {
    auto [controllers, path] = line.split(':').second.split(':');
    if (isVersion2 ? controllers.empty() : hasCpu(controllers))
      return path;
  }
  return std::nullopt;
}

std::optional<unsigned> runtime::getCpuQuota(StringRef root) {
  std::string groups = readText(root + "/proc/self/cgroup");
  std::string mounts = readText(root + "/proc/self/mountinfo");
  unsigned least = kNoQuota;
  for (StringRef line : split(mounts, '\n')) {
    // "ID PARENT DEVICE SUBTREE MOUNT_POINT ... - TYPE SOURCE OPTIONS"
    auto [before, after] = line.split(" - ");
    SmallVector<StringRef> mount(split(before, ' ')), system(split(after, ' '));
    if (mount.size() < 5 || system.size() < 3)
      continue;
    bool isVersion2 = system[0] == "cgroup2";
    if (!isVersion2 && !(system[0] == "cgroup" && hasCpu(system[2])))
      continue;
    // A container may mount just its own subtree of the groups.
    std::optional<StringRef> group = findGroup(groups, isVersion2);
    if (!group || !group->consume_front(mount[3].rtrim('/')))
      continue;

    // The quota of each enclosing group holds too.
    for (StringRef path = *group;; path = path.take_front(path.rfind('/'))) {
      least = std::min(least, readQuota(root + mount[4] + path, isVersion2));
      if (!path.contains('/'))
        break;
    }
  }
  return least == kNoQuota ? std::nullopt : std::optional(least);
}

unsigned runtime::limitToCpuQuota(unsigned cores) {
  return std::min(cores, getCpuQuota().value_or(cores));
}
