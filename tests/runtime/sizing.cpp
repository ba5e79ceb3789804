// CPU quotas, read from made-up cgroup trees.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>

#include "runtime/src/config/sizing.hpp"
#include "support/catch.hpp"

namespace plait::test {
namespace {

constexpr const char* version_2_mount = "30 24 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw\n";

class cgroup_tree {
 public:
  cgroup_tree(const std::string& mounts, const std::string& membership) {
    REQUIRE(::mkdtemp(root_.data()) != nullptr);
    write("/proc/self/mountinfo", "24 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
    write("/proc/self/cgroup", membership);
  }
  cgroup_tree(const cgroup_tree&) = delete;
  cgroup_tree& operator=(const cgroup_tree&) = delete;
  ~cgroup_tree() { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root_ + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
  void write_version_1(const std::string& folder, const std::string& quota) const {
    write(folder + "/cpu.cfs_quota_us", quota + "\n");
    write(folder + "/cpu.cfs_period_us", "100000\n");
  }

  detail::cgroup_quota reader() const { return detail::cgroup_quota(root_); }
  /// Zero for no limit.
  int cpus() const { return reader().cpus().value_or(0); }

 private:
  std::string root_ = std::filesystem::temp_directory_path() / "plait-cgroup-XXXXXX";
};

TEST_CASE("the default is the least of CPUs and quota, and a quota alone never gives fewer than 2") {
  CHECK(detail::procs_for(16, std::nullopt) == 16);
  CHECK(detail::procs_for(16, 4) == 4);
  CHECK(detail::procs_for(4, 16) == 4);
  CHECK(detail::procs_for(16, 1) == 2);
  CHECK(detail::procs_for(1, 1) == 1);
  CHECK(detail::procs_for(4096, std::nullopt) == 1024);
  CHECK(detail::procs_for(-1, std::nullopt) == 1);
}

TEST_CASE("a quota is rounded up, and a malformed one sets no limit") {
  const cgroup_tree tree(version_2_mount, "0::/\n");
  const auto cpus_for = [&](const char* text) {
    tree.write("/sys/fs/cgroup/cpu.max", text);
    return tree.cpus();
  };
  CHECK(tree.cpus() == 0);
  CHECK(cpus_for("300000 100000\n") == 3);
  CHECK(cpus_for("300001 100000\n") == 4);
  CHECK(cpus_for("1000 100000\n") == 1);
  CHECK(cpus_for("18446744073709551615 1\n") == 1024);
  for (const char* text : {"max 100000\n", "", "100000", "100000 0\n", "-5 100000\n", "lots\n"})
    CHECK(cpus_for(text) == 0);
}

TEST_CASE("the tightest quota among a cgroup and its ancestors holds") {
  const cgroup_tree tree(version_2_mount, "0::/pods/a:b/app\n");
  tree.write("/sys/fs/cgroup/pods/cpu.max", "800000 100000\n");
  tree.write("/sys/fs/cgroup/pods/a:b/cpu.max", "150000 50000\n");
  tree.write("/sys/fs/cgroup/pods/a:b/app/cpu.max", "max 100000\n");
  tree.write("/sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
  CHECK(tree.cpus() == 3);
}

TEST_CASE("version 1 is found among other controllers and beside version 2") {
  const cgroup_tree tree(
      "31 25 0:27 / /cg/unified rw - cgroup2 cgroup2 rw\n"
      "32 25 0:28 / /cg/cpuset rw - cgroup cgroup rw,cpuset\n"
      "33 25 0:29 / /cg/cpu,cpuacct rw shared:9 master:2 - cgroup cgroup rw,cpuacct,cpu\n",
      "5:cpuset:/decoy\n4:cpu,cpuacct:/slice/app\n0::/decoy\n");
  tree.write_version_1("/cg/cpuset/slice", "100000");
  tree.write_version_1("/cg/cpu,cpuacct/decoy", "100000");
  tree.write_version_1("/cg/cpu,cpuacct/slice/app", "-1");
  CHECK(tree.cpus() == 0);
  tree.write_version_1("/cg/cpu,cpuacct/slice", "450000");
  CHECK(tree.cpus() == 5);
}

TEST_CASE("a container sees its own cgroup at the mount point, whose name may hold a blank") {
  const cgroup_tree tree("33 25 0:29 /docker/abc /my\\040cg ro - cgroup cgroup rw,cpu\n", "4:cpu:/docker/abc\n");
  tree.write_version_1("/my cg", "300000");
  CHECK(tree.cpus() == 3);
  tree.write("/proc/self/cgroup", "4:cpu:/docker/abcdef\n");
  CHECK(tree.cpus() == 0);
}

TEST_CASE("a cgroup outside the visible tree, or no cgroups at all, sets no limit") {
  const cgroup_tree tree(version_2_mount, "0::/../elsewhere\n");
  tree.write("/sys/fs/cgroup/cpu.max", "100000 100000\n");
  CHECK(tree.cpus() == 0);
  CHECK(cgroup_tree("nonsense\n\n- cgroup2\n", "nonsense\n0\n").cpus() == 0);
  CHECK(!detail::cgroup_quota("/nonexistent").cpus());
}

TEST_CASE("a changed quota, and a move to another cgroup, are seen") {
  const cgroup_tree tree(version_2_mount, "0::/a\n");
  const detail::cgroup_quota reader = tree.reader();
  CHECK(!reader.cpus());
  tree.write("/sys/fs/cgroup/a/cpu.max", "400000 100000\n");
  CHECK(reader.cpus().value_or(0) == 4);
  tree.write("/sys/fs/cgroup/b/cpu.max", "600000 100000\n");
  tree.write("/proc/self/cgroup", "0::/b\n");
  CHECK(reader.cpus().value_or(0) == 6);
}

}  // namespace
}  // namespace plait::test
