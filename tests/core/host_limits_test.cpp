#include "core/host_limits.hpp"

#include <gtest/gtest.h>
#include <sched.h>

#include <fstream>

#include "support/files.hpp"

namespace imgcache::detail {
namespace {

class HostLimitsTest : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    std::ofstream(root_ / name) << text;
  }
  CgroupLimits limits() const { return cgroup_limits(root_.path()); }

 private:
  test::TemporaryFolder root_;
};

TEST_F(HostLimitsTest, TheTightestGroupAboveTheProcessHolds) {
  write("proc/self/cgroup", "0::/slurm/job_7/step_0\n");
  write(
      "proc/self/mountinfo",
      "22 1 0:20 / /proc rw - proc proc rw\n30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n");
  EXPECT_FALSE(limits().memory_bytes || limits().cores);
  write("sys/fs/cgroup/slurm/memory.max", "9000000000\n");
  write("sys/fs/cgroup/slurm/job_7/memory.max", "4000000000\n");
  write("sys/fs/cgroup/slurm/job_7/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/slurm/job_7/step_0/memory.max", "max\n");
  write("sys/fs/cgroup/slurm/job_7/step_0/cpu.max", "max 100000\n");
  write("sys/fs/cgroup/slurm/job_8/memory.max", "1000\n");
  EXPECT_EQ(limits().memory_bytes, 4000000000);
  EXPECT_EQ(limits().cores, 2.5);
}

TEST_F(HostLimitsTest, AContainerOfVersion1SeesItsGroupAsTheTop) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n0::/\n");
  write("proc/self/mountinfo",
        "30 22 0:25 /other /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
        "31 22 0:26 /docker/abc /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu,cpuacct\n"
        "32 22 0:27 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(limits().memory_bytes, 536870912);
  EXPECT_FALSE(limits().cores);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(limits().cores, 3);
}

TEST_F(HostLimitsTest, ThreadsFollowTheAffinity) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(usable_cores(), 1);
  sched_setaffinity(0, sizeof before, &before);
}

}  // namespace
}  // namespace imgcache::detail
