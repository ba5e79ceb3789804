#include "scheduler/root_count.hpp"

namespace plait::detail {

std::pair<std::uint64_t, std::uint64_t> root_count::totals() const noexcept {
  // Endings are read first: every one that is counted then has its spawning counted too.
  std::uint64_t finished = finished_elsewhere_.load(std::memory_order_acquire);
  for (const processor* each : pool_.processors()) finished += each->roots_finished();
  std::uint64_t spawned = injected_.load(std::memory_order_relaxed);
  for (const processor* each : pool_.processors()) spawned += each->roots_spawned();
  return {spawned, finished};
}

bool root_count::all_finished() const noexcept {
  // In this order: a resident that is counted is then among the spawned, and not among the finished.
  const std::uint64_t finished = totals().second;
  const int residents = std::max(residents_.load(std::memory_order_acquire), 0);
  return totals().first == finished + static_cast<std::uint64_t>(residents);
}

bool root_count::wait_until_all_finished(nanos deadline) noexcept {
  waiters_.fetch_add(1, std::memory_order_seq_cst);
  bool finished = false;
  for (;;) {
    const std::uint32_t seen = finished_.read();
    full_fence();  // pairs with that of report_if_all_finished()
    finished = all_finished();
    if (finished || has_passed(deadline)) break;
    finished_.wait(seen, deadline);
  }
  waiters_.fetch_sub(1, std::memory_order_relaxed);
  return finished;
}

void root_count::report_if_all_finished() noexcept {
  full_fence();
  if (waiters_.load(std::memory_order_relaxed) != 0 && all_finished()) finished_.signal();
}

}  // namespace plait::detail
