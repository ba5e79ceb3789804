// Runs random mixes of the loads in short rounds, on runtimes of every shape. Steady load would hide a lost wake-up, so
// many rounds have a single load, and each ends with the runtime falling idle.
//
// PLAIT_SOAK_SECONDS is the length. PLAIT_SOAK_PAUSES, if set, has the process stopped and continued now and then.
#include <cstdlib>
#include <iostream>
#include <plait/io.hpp>

#include "loads.hpp"

namespace plait::test {
namespace {

using moment = steady_clock::time_point;

constexpr long memory_allowance = 48L << 20;
constexpr long memory_per_thread = 1L << 20;  // its stack and its caches
constexpr long most_extra_threads = 400;

const char* setting(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe): nothing sets any

task<> repeat(load work, commons& shared, moment end) {
  do {
    co_await work.step(shared);
    co_await checkpoint();
  } while (steady_clock::now() < end);
}

task<> pause_process() {
  const std::vector<std::string> command{"sh", "-c", "kill -STOP $PPID; sleep 0.02; kill -CONT $PPID"};
  auto child = process::start(command);
  expect((co_await child.wait()).success());
}

/// One runtime, from its start to a shutdown under load.
class stint {
 public:
  explicit stint(const options& shape) : procs_(static_cast<int>(shape.procs)), runtime_(std::in_place, shape) {
    shared_.preemption = shape.preemption;
  }

  void round() {
    const moment end = steady_clock::now() + up_to(100ms);
    start_loads(end);
    const bool resizing = below(4) == 0;
    const bool meddling = below(2) == 0;
    if (setting("PLAIT_SOAK_PAUSES") != nullptr && below(32) == 0) runtime_->block_on(pause_process());
    const bool watching = below(4) == 0;
    if (below(8) == 0) start_flight_recorder(1s, {.memory = 1 << 20});
    while ((resizing || meddling || watching) && steady_clock::now() < end) {
      std::this_thread::sleep_for(up_to(5ms));
      if (resizing) runtime_->set_procs(1 + below(2 * procs_));
      if (watching) expect(!runtime_->dump().empty());
      if (meddling) expect_eq(runtime_->block_on(give(7)), 7);
      if (meddling && below(16) == 0) started_[static_cast<std::size_t>(below(count_))].handle.cancel();
    }
    stop_trace();
    await_loads();
    runtime_->wait_idle();
    runtime_->set_procs(procs_);
    check_outcomes();
  }

  void shut_down() {
    start_loads(moment::max());
    std::this_thread::sleep_for(up_to(20ms));
    runtime_.reset();
    check_outcomes();
  }

 private:
  struct started_load {
    const char* name;
    join_handle<> handle;
  };

  void start_loads(moment end) {
    const std::span loads = all_loads();
    count_ = 1 + below(1 << below(5));
    for (int i = 0; i < count_; ++i) {
      const load work = loads[static_cast<std::size_t>(below(static_cast<int>(loads.size())))];
      started_.push_back({work.name, runtime_->spawn(repeat(work, shared_, end))});
    }
  }

  /// Looks from outside, because any call into the runtime might supply the wake-up that it lost.
  void await_loads() const {
    const auto done = [](const started_load& each) { return each.handle.done(); };
    if (eventually([&] { return std::ranges::all_of(started_, done); })) return;
    for (const started_load& each : started_) std::cerr << each.name << (done(each) ? " ended\n" : " HANGS\n");
    std::abort();
  }

  void check_outcomes() {
    for (started_load& each : std::exchange(started_, {})) {
      const ending end = ending_of_call([&] { each.handle.get(); });
      if (!end.returned && end.code != std::errc::operation_canceled) fail(each.name + (": " + end.what));
    }
    expect_eq(shared_.frames_unwound.load(), shared_.frames_made.load());
  }

  int procs_;
  int count_ = 0;
  commons shared_;
  std::optional<runtime> runtime_;
  std::vector<started_load> started_;
};

std::vector<options> shapes() {
  std::vector<options> all;
  for (const int procs : {1, 2, 8, 64}) {
    for (const poller_kind poller : {poller_kind::automatic, poller_kind::epoll})
      all.push_back({.procs = procs, .poller = poller});
  }
  all.push_back({.procs = 1, .preemption = false});
  all.push_back({.procs = 2, .preemption = false});
  return all;
}

std::string title_of(const options& shape) {
  return std::to_string(shape.procs) + (shape.poller == poller_kind::epoll ? "-epoll" : "-default") +
         (shape.preemption ? "" : "-cooperative");
}

void soak(const options& shape, std::chrono::duration<double> length) {
  static const long memory = memory_in_use();
  const long threads = thread_count();
  const long descriptors = descriptor_count();

  stint run(shape);
  long rounds = 0;
  long most_threads = 0;
  std::array<long, 2> most_memory{};  // in each half of the time
  for (long& most : most_memory) {
    const auto end = steady_clock::now() + length / 2;
    do {
      checked([&] { run.round(); });
      ++rounds;
      most_threads = std::max(most_threads, thread_count());
      most = std::max(most, memory_in_use());
    } while (steady_clock::now() < end);
    CHECK(most <= memory + memory_allowance + (most_threads * memory_per_thread));
  }
  checked([&] { run.shut_down(); });

  std::cout << title_of(shape) << ": " << rounds << " rounds; at most " << most_threads << " threads; "
            << (most_memory[0] >> 20) << " MiB, then " << (most_memory[1] >> 20) << " MiB\n"
            << std::flush;
  CHECK(most_threads <= threads + (2 * shape.procs) + most_extra_threads);
  CHECK(eventually([&] { return thread_count() == threads; }));
  CHECK(descriptor_count() == descriptors);
}

TEST_CASE("mixed load neither hangs, loses data nor grows") {
  const char* given = setting("PLAIT_SOAK_SECONDS");
  const std::chrono::duration<double> length(given != nullptr ? std::stod(given) : 1.0);
  const std::vector<options> all = shapes();
  for (const options& shape : all) {
    DYNAMIC_SECTION(title_of(shape)) { soak(shape, length / all.size()); }
  }
}

}  // namespace
}  // namespace plait::test
