// Follows a real cgroup's quota. scripts/soak runs this inside one, and names its folder in PLAIT_SOAK_CGROUP.
#include <sched.h>
#include <sys/syscall.h>

#include <cstring>
#include <fstream>

#include "runtime/common.hpp"

namespace {
std::atomic<int> pretended_cpus{0};
}

// A quota shows only on a machine with more CPUs than it allows, and more than two.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int sched_getaffinity(pid_t thread, std::size_t size, cpu_set_t* mask) noexcept {
  std::memset(mask, 0, size);
  for (int cpu = 0; cpu < pretended_cpus; ++cpu) CPU_SET_S(cpu, size, mask);
  return pretended_cpus != 0 || syscall(SYS_sched_getaffinity, thread, size, mask) > 0 ? 0 : -1;
}

namespace plait::test {
namespace {

TEST_CASE("a busy runtime follows a real quota as it changes", "[.][quota]") {
  const char* group = std::getenv("PLAIT_SOAK_CGROUP");  // NOLINT(concurrency-mt-unsafe): nothing sets any
  REQUIRE(group != nullptr);
  long period = 0;
  REQUIRE(std::ifstream(group + std::string("/cpu.cfs_period_us")) >> period);

  pretended_cpus = 16;
  on_runtime({}, [&](runtime& rt) {
    rt.spawn([]() -> task<> {
      for (;;) co_await sleep(1ms);
    });
    for (const auto& [tenths, procs] : {std::pair{35, 4}, {60, 6}, {5, 2}, {400, 16}}) {
      REQUIRE(std::ofstream(group + std::string("/cpu.cfs_quota_us")) << period * tenths / 10 << std::flush);
      CHECK(eventually([&rt, wanted = procs] { return rt.procs() == wanted; }));
    }
  });
  pretended_cpus = 0;
}

}  // namespace
}  // namespace plait::test
