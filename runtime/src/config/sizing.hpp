// How many processors a runtime gets when nobody says: the least of the CPUs, the affinity mask and the cgroup's quota.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace plait::detail {

/// Reads the process's CPU quota from cgroups of either version. The mounts are looked up once, because their list can
/// be long; the process's own cgroup and the limits are read afresh each time.
///
/// A missing or malformed file sets no limit. Running out of descriptors or memory says nothing about the limit, and
/// throws.
class cgroup_quota {
 public:
  /// `root` is put before every path: empty for the real system.
  explicit cgroup_quota(std::string root);

  /// The tightest limit of the process's cgroup and its visible ancestors, in CPUs and rounded up.
  std::optional<int> cpus() const;

 private:
  struct mount {
    std::string subtree;  // the cgroup that appears at `point`
    std::string point;
    bool unified;  // version 2
  };

  std::string root_;
  std::vector<mount> mounts_;
};

/// The rule itself. A quota alone never gives fewer than 2: it limits the average, and allows bursts on several CPUs.
int procs_for(int usable_cpus, std::optional<int> quota) noexcept;

/// By the calling thread's affinity mask, which the threads that it creates inherit.
int count_usable_cpus() noexcept;

/// The rule applied to this process's quota now, from 1 to `max_procs`. It allocates, and reads a few small files.
int default_procs(int usable_cpus = count_usable_cpus()) noexcept;

}  // namespace plait::detail
