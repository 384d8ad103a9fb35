//===- CoresTest.cpp - Tests of the CPU quota -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "runtime/Devices/Cores.h"
#include "Support/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <gtest/gtest.h>

using namespace llvm;

namespace {
/// A folder that stands for the root of the file system.
class CpuQuota : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_FALSE(sys::fs::createUniqueDirectory("qdq-root", root));
  }
  void TearDown() override { EXPECT_FALSE(sys::fs::remove_directories(root)); }

  void put(StringRef path, StringRef contents) {
    ASSERT_FALSE(
        sys::fs::create_directories(root + sys::path::parent_path(path)));
    cantFail(qdq::writeFile(root + path, contents));
  }
  std::optional<unsigned> get() { return qdq::runtime::getCpuQuota(root); }

  SmallString<128> root;
};
} // namespace

TEST_F(CpuQuota, IsAbsentWithoutControlGroups) {
  EXPECT_EQ(get(), std::nullopt);
}

TEST_F(CpuQuota, IsTheLeastOfTheEnclosingGroupsInVersion2) {
  put("/proc/self/mountinfo",
      "21 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n"
      "30 21 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  put("/proc/self/cgroup", "0::/pods/web\n");
  put("/sys/fs/cgroup/pods/web/cpu.max", "max 100000\n");
  EXPECT_EQ(get(), std::nullopt);
  put("/sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(get(), 3u);
  put("/sys/fs/cgroup/pods/web/cpu.max", "10000 100000\n");
  EXPECT_EQ(get(), 1u);
}

TEST_F(CpuQuota, IsAtTheRootInAContainersOwnNamespace) {
  put("/proc/self/mountinfo",
      "30 21 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw\n");
  put("/proc/self/cgroup", "0::/\n");
  put("/sys/fs/cgroup/cpu.max", "400000 100000\n");
  EXPECT_EQ(get(), 4u);
}

TEST_F(CpuQuota, IsFoundInAMountedSubtreeOfVersion1) {
  put("/proc/self/mountinfo",
      "31 21 0:27 /docker/a /sys/fs/cgroup/cpuset ro - cgroup cgroup "
      "rw,cpuset\n"
      "32 21 0:28 /docker/a /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup "
      "rw,cpu,cpuacct\n");
  put("/proc/self/cgroup",
      "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n0::/docker/a\n");
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "50000\n");
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(get(), std::nullopt);
  put("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "100000\n");
  EXPECT_EQ(get(), 2u);
}
