// The threads of a run, and the choice of which goes on.
#include <cxxabi.h>

#include "engine.hpp"
#include "relacy.hpp"

#include <cerrno>

namespace model {

bool running = false;

namespace {

constexpr unsigned most_steps = 400'000;

struct fiber {
  void (*body)(void*) = nullptr;
  void* argument = nullptr;
  const void* awaited = nullptr;  // null unless it is blocked
  bool ended = false;
  unsigned weight = 1;
  unsigned steps_until_stall = 0;  // zero for never
};

struct run_state {
  std::uint64_t random = 0;
  unsigned burst = 1;      // how many steps a thread takes in a row, on average
  unsigned staleness = 0;  // in sixteenths: how often a load that may take an older value does
  unsigned steps = 0;
  bool spinning = false;
  int started = 1;
  per_thread<fiber> fibers{};
};

void (*main_body)() = nullptr;
run_state run;
per_thread<std::uintptr_t> stack_tops{};

unsigned draw_weight() noexcept { return 1U << 3 * choose(3); }

/// Relacy's own random scheduler switches at every step, and so hardly ever holds one thread still while another goes
/// far. This one varies the length of the turns from run to run, and makes some threads much slower than others.
class uneven_scheduler : public rl::scheduler<uneven_scheduler, rl::scheduler_thread_info, most_threads> {
 public:
  struct task_t {};
  using scheduler::scheduler;

  rl::thread_id_t iteration_begin_impl() {
    begin_history(iter_);
    run = {.random = iter_ * 0xD1342543DE82EF95};
    run.burst = 1U << choose(7);
    run.staleness = std::array{1U, 4U, 8U, 14U}[choose(4)];
    return 0;
  }
  bool iteration_end_impl() const { return iter_ == params_.iteration_count; }

  rl::thread_id_t schedule_impl(rl::unpark_reason& reason, unsigned /*yield*/) {
    if (timed_thread_count_ > 0 && (running_threads_count == 0 || choose(8) == 0)) {
      const rl::thread_id_t late = timed_threads_[choose(static_cast<unsigned>(timed_thread_count_))]->index_;
      unpark_thread(late);
      run.fibers[static_cast<std::size_t>(late)].awaited = nullptr;
      reason = rl::unpark_reason_timeout;
      return late;
    }
    if (choose(4 + 64 / run.burst) == 0) run.fibers[this_thread()].weight = draw_weight();
    const bool evenly = std::exchange(run.spinning, false);
    rl::thread_id_t chosen = 0;
    unsigned total = 0;
    for (const rl::thread_id_t each : running_threads) {
      const unsigned weight = evenly ? 1 : run.fibers[static_cast<std::size_t>(each)].weight;
      total += weight;
      if (choose(total) < weight) chosen = each;
    }
    return chosen;
  }

  unsigned rand_impl(unsigned limit, rl::sched_type purpose) {
    if (purpose == rl::sched_type_atomic_load) return choose(16) < run.staleness ? 1 : 0;
    return choose(limit);
  }
  rl::iteration_t iteration_count_impl() const { return params_.iteration_count; }
  void get_state_impl(std::ostream& /*unused*/) {}
  void set_state_impl(std::istream& /*unused*/) {}
  void on_thread_block(rl::thread_id_t /*unused*/, bool /*unused*/) {}
};

void* live(void* given) {
  stack_tops[this_thread()] = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  fiber& self = run.fibers[this_thread()];
  self = *static_cast<fiber*>(given);
  self.body(self.argument);
  destroy_thread_locals();
  record("ends", nullptr, 0, nullptr);
  self.ended = true;
  release(&self);
  wake_all(&self);
  return nullptr;
}

struct suite : rl::test_suite<suite, 1> {
  static constexpr rl::thread_id_t dynamic_thread_count = most_threads - 1;

  void thread(unsigned /*index*/) {
    running = true;
    fiber first{.body = [](void* /*unused*/) { main_body(); }};
    live(&first);
  }
  void after() {
    running = false;
    with_monitor = false;
    reset_descriptors();
    reset_process();
    reset_memory();
  }
};

/// Keeps, across a switch, what the C and C++ libraries have once for each real thread.
class library_state {
 public:
  library_state() noexcept : exceptions_(std::exchange(exceptions(), {})) {}
  library_state(const library_state&) = delete;
  library_state& operator=(const library_state&) = delete;
  ~library_state() {
    exceptions() = exceptions_;
    errno = error_;
  }

 private:
  /// As in the Itanium C++ ABI.
  struct exception_globals {
    void* caught;
    unsigned uncaught;
  };
  static exception_globals& exceptions() noexcept {
    return *reinterpret_cast<exception_globals*>(abi::__cxa_get_globals());
  }

  int error_ = errno;
  exception_globals exceptions_;
};

void unblock(std::size_t thread) noexcept {
  run.fibers[thread].awaited = nullptr;
  rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(thread), false, {});
}

/// Relacy hands out its threads from the last to the second.
int thread_started_as(int order) noexcept { return most_threads - order; }

}  // namespace

void explore(void (*body)(), std::uint64_t first, std::uint64_t last) {
  main_body = body;
  std::ostream nowhere(nullptr);
  rl::test_params limits;
  limits.output_stream = limits.progress_stream = &nowhere;
  limits.initial_state = (rl::ostringstream() << first << ' ').str();
  limits.iteration_count = last;
  limits.execution_depth_limit = most_steps;
  const rl::test_result_e result = rl::run_test<suite, uneven_scheduler>(limits, nowhere, false);
  if (result != rl::test_result_success) fail(rl::test_result_str(result));
}

unsigned choose(unsigned limit) noexcept {
  std::uint64_t bits = run.random += 0x9E3779B97F4A7C15;  // SplitMix64
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<unsigned>((bits >> 32) * limit >> 32);
}

std::size_t this_thread() noexcept { return static_cast<std::size_t>(rl::ctx().current_thread()); }

bool has_other_threads() noexcept { return run.started > 1; }

bool is_on_a_stack(std::uintptr_t address) noexcept {
  constexpr std::size_t relacy_frames = 4096;
  return std::ranges::any_of(stack_tops,
                             [&](std::uintptr_t top) { return top - address < stack_size - relacy_frames; });
}

int start_thread(void (*body)(void*), void* argument) noexcept {
  if (run.started == most_threads) return -1;
  const int thread = thread_started_as(run.started++);
  fiber& added = run.fibers[static_cast<std::size_t>(thread)];
  added = {.body = body, .argument = argument, .weight = draw_weight()};
  rl::ctx().create_thread(live, &added);
  return thread;
}

void join_thread(int thread) noexcept {
  require(thread >= 0, "the model needs too many threads");
  const fiber& other = run.fibers[static_cast<std::size_t>(thread)];
  while (!other.ended) block(&other, false);
  acquire(&other);
}

void step() noexcept {
  require(++run.steps < most_steps, "LIVELOCK");
  if (unsigned& left = run.fibers[this_thread()].steps_until_stall; left != 0) {
    --left;
    for (unsigned naps = left == 0 ? 1U << choose(6) : 0; naps > 0; --naps) block(&left, true);
  }
  if (!run.spinning && choose(run.burst) != 0) return;
  const library_state kept;
  rl::ctx().sched();
}

void stall_soon() noexcept { run.fibers[this_thread()].steps_until_stall = 1 + choose(12); }

void stall_other_threads() noexcept {
  for (fiber& each : run.fibers) each.steps_until_stall = &each != &run.fibers[this_thread()] ? 1 : 0;
}

void relax() noexcept { run.spinning = choose(2) == 0; }

void dawdle() noexcept {
  for (unsigned left = 1U << choose(7); left > 0; --left) step();
}

bool block(const void* key, bool timed) noexcept {
  const library_state kept;
  record(timed ? "sleeps with a deadline on" : "sleeps on", key, 0, nullptr);
  run.fibers[this_thread()].awaited = key;
  return rl::ctx().park_current_thread(timed, false, false, {}) == rl::unpark_reason_normal;
}

bool is_blocked(std::size_t thread) noexcept { return run.fibers.at(thread).awaited != nullptr; }
bool has_ended(std::size_t thread) noexcept { return run.fibers.at(thread).ended; }

void wake_one(const void* key) noexcept {
  std::size_t chosen = 0;
  unsigned count = 0;
  for (std::size_t each = 0; each < most_threads; ++each) {
    if (run.fibers[each].awaited == key && choose(++count) == 0) chosen = each;
  }
  if (count > 0) unblock(chosen);
}

void wake_all(const void* key) noexcept {
  for (std::size_t each = 0; each < most_threads; ++each) {
    if (run.fibers[each].awaited == key) unblock(each);
  }
}

void latch::count_down() noexcept {
  step();
  release(this);
  if (--left_ == 0) wake_all(this);
}

void latch::wait() noexcept {
  while (!is_open()) block(this, false);
  acquire(this);
}

bool latch::is_open() const noexcept {
  step();
  return left_ <= 0;
}

}  // namespace model
