// Runs random mixes of the loads in short rounds, on runtimes of every shape. Steady load would hide a lost wake-up, so
// many rounds have a single load, and each ends with the runtime falling idle.
//
// PLAIT_SOAK_SECONDS is the length. PLAIT_SOAK_PAUSES, if set, has the process stopped and continued now and then.
// PLAIT_SOAK_LOAD, if set, names the only load to run.
#include <malloc.h>

#include <cstdlib>
#include <iostream>
#include <plait/io.hpp>

#include "loads.hpp"
#include "support/preemption_clocks.hpp"

namespace plait::test {
namespace {

using moment = steady_clock::time_point;

constexpr long memory_allowance = 48L << 20;
constexpr long memory_per_thread = 1L << 20;  // its stack and its caches
constexpr long most_extra_threads = 400;
constexpr long heap_growth_at_rest = 1L << 20;
constexpr long threads_at_rest = service_threads + 3;  // a worker and two spares
constexpr auto shortest_with_rests = 15s;

const char* setting(const char* name) { return std::getenv(name); }  // NOLINT(concurrency-mt-unsafe): nothing sets any

std::vector<load> chosen_loads() {
  const char* only = setting("PLAIT_SOAK_LOAD");
  std::vector<load> chosen;
  std::ranges::copy_if(all_loads(), std::back_inserter(chosen),
                       [&](const load& each) { return only == nullptr || std::string_view(only) == each.name; });
  if (chosen.empty()) throw std::invalid_argument(std::string("PLAIT_SOAK_LOAD names no load: ") + only);
  return chosen;
}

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

long heap_in_use() {
  if (address_sanitizer || thread_sanitizer) return memory_in_use();
  const auto heap = ::mallinfo2();
  return static_cast<long>(heap.uordblks + heap.hblkhd);
}

struct footprint {
  long memory = memory_in_use();
  long heap = heap_in_use();
  long threads = thread_count();
  long descriptors = descriptor_count();
};

std::ostream& operator<<(std::ostream& out, const footprint& held) {
  return out << held.memory / 1024 << " KiB resident, " << held.heap / 1024 << " KiB of heap, " << held.threads
             << " threads, " << held.descriptors << " descriptors";
}

struct runtime_shape {
  options settings;
  bool filtered = false;  // by seccomp, so that the CPU timer is its clock
};

/// One runtime, from its start to a shutdown under load.
class stint {
 public:
  explicit stint(const runtime_shape& shape) : procs_(static_cast<int>(shape.settings.procs)) {
    shared_.preemption = shape.settings.preemption;
    // Asking for the clock makes the runtime choose it now, and on this thread.
    const auto start = [&] { return runtime_.emplace(shape.settings).stats().clock; };
    shape.filtered ? under_seccomp(start) : static_cast<void>(start());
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

  /// Each thread's caches, plait's and malloc's, go on filling for minutes, and would hide a leak. So this lets the
  /// threads retire, and gives what the runtime holds without them, which must be within the limits.
  footprint rest(long most_threads, long most_memory) {
    runtime_->set_procs(1);
    CHECK(eventually([&] {
      runtime_->block_on(give_later(1));
      return thread_count() <= most_threads && memory_in_use() <= most_memory;
    }));
    std::this_thread::sleep_for(1s);  // for the last of them to have its slabs trimmed
    const footprint held;
    runtime_->set_procs(procs_);
    return held;
  }

  bool uses_perf_events() const { return runtime_->stats().clock == preemption_clock::perf_event; }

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
    static const std::vector<load> loads = chosen_loads();
    count_ = 1 + below(1 << below(5));
    for (int i = 0; i < count_; ++i) {
      const load work = loads[static_cast<std::size_t>(below(static_cast<int>(loads.size())))];
      started_.push_back({work.name, runtime_->spawn(repeat(work, shared_, end))});
    }
  }

  /// Looks from outside, because any call into the runtime might supply the wake-up that it lost.
  void await_loads() {
    const auto done = [](const started_load& each) { return each.handle.done(); };
    if (eventually([&] { return std::ranges::all_of(started_, done); })) return;
    for (const started_load& each : started_) std::cerr << each.name << (done(each) ? " ended\n" : " HANGS\n");
    std::cerr << runtime_->dump();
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

std::vector<runtime_shape> shapes() {
  std::vector<runtime_shape> all;
  for (const int procs : {1, 2, 8, 64}) {
    for (const poller_kind poller : {poller_kind::automatic, poller_kind::epoll})
      all.push_back({{.procs = procs, .poller = poller}});
  }
  for (const int procs : {1, 2}) {
    all.push_back({{.procs = procs, .preemption = false}});
    all.push_back({.settings = {.procs = procs}, .filtered = true});
  }
  return all;
}

std::string title_of(const runtime_shape& shape) {
  return std::to_string(shape.settings.procs) + (shape.settings.poller == poller_kind::epoll ? "-epoll" : "-default") +
         (shape.settings.preemption ? "" : "-cooperative") + (shape.filtered ? "-seccomp" : "");
}

void soak(const runtime_shape& shape, std::chrono::duration<double> length) {
  static const footprint first;
  const footprint before;

  stint run(shape);
  const char* clock = run.uses_perf_events() ? "with" : "without";
  long rounds = 0;
  footprint peak;
  std::vector<footprint> rests;
  constexpr int parts = 3;
  const bool resting = length >= shortest_with_rests;
  const moment start = steady_clock::now();
  for (int part = 1; part <= parts; ++part) {
    const auto end = start + length * part / parts - (resting ? 3s : 0s);
    do {
      checked([&] { run.round(); });
      ++rounds;
      const footprint now;
      peak = {std::max(peak.memory, now.memory), std::max(peak.heap, now.heap), std::max(peak.threads, now.threads),
              std::max(peak.descriptors, now.descriptors)};
    } while (steady_clock::now() < end);
    if (resting) rests.push_back(run.rest(before.threads + threads_at_rest, first.memory + memory_allowance));
  }
  checked([&] { run.shut_down(); });

  std::cout << title_of(shape) << ": " << rounds << " rounds " << clock << " perf events; at most " << peak << '\n';
  for (const footprint& held : rests) {
    std::cout << "  at rest: " << held << '\n';
    CHECK(held.heap <= rests.front().heap + heap_growth_at_rest);
    CHECK(held.descriptors <= rests.front().descriptors + 2);  // a worker may have a ring
  }
  std::cout << std::flush;
  CHECK(peak.memory <= first.memory + memory_allowance + (peak.threads * memory_per_thread));
  CHECK(peak.threads <= before.threads + (2 * shape.settings.procs) + most_extra_threads);
  CHECK(eventually([&] { return thread_count() == before.threads; }));
  CHECK(descriptor_count() == before.descriptors);
}

TEST_CASE("mixed load neither hangs, loses data nor grows") {
  const char* given = setting("PLAIT_SOAK_SECONDS");
  const std::chrono::duration<double> length(given != nullptr ? std::stod(given) : 1.0);
  const std::vector<runtime_shape> all = shapes();
  for (const runtime_shape& shape : all) {
    DYNAMIC_SECTION(title_of(shape)) { soak(shape, length / all.size()); }
  }
}

}  // namespace
}  // namespace plait::test
