// The programs that the tests here trace, deadlock and debug: subject SCENE [ARGUMENT]. They need a process of their
// own, with no test framework's signal handlers.
#include <sys/time.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <map>
#include <plait/io.hpp>
#include <plait/sync.hpp>
#include <thread>

#include "support/seccomp.hpp"

/// Where gdb stops. Not with `std::cin`: ThreadSanitizer holds back a signal that lands on a thread inside stdio.
extern "C" [[gnu::noinline]] void await_input() {
  char letter = 0;
  std::ignore = ::read(STDIN_FILENO, &letter, 1);
}

namespace {

using namespace std::chrono_literals;
using plait::task;

/// Longer than the runtime takes to find a deadlock.
constexpr auto long_while = 900ms;

std::string argument;
plait::event gate;

task<> named(std::string name, task<> work) {
  plait::this_task::set_name(name);
  co_await std::move(work);
}

task<> lock_both(plait::mutex& first, plait::mutex& second, plait::barrier& halfway) {
  const auto one = co_await first.lock();
  co_await halfway.arrive_and_wait();
  const auto other = co_await second.lock();
}

task<> crossed_locks() {
  plait::mutex a;
  plait::mutex b;
  plait::barrier halfway(2);
  co_await plait::scope([&](plait::task_group& group) {
    group.spawn(named("forward", lock_both(a, b, halfway)));
    group.spawn(named("backward", lock_both(b, a, halfway)));
  });
}

task<> stuck_after_io() {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  co_await plait::when_all(listener.accept(), plait::tcp_stream::connect(listener.local_address()));
  co_await plait::timeout(1h, plait::sleep(1ms));
  const plait::channel<int> silent(0);
  co_await plait::select(silent.recv(), gate.wait());
}

task<> stuck_behind_shield() { co_await plait::shield(gate.wait()); }

task<> stuck_and_swallowing() {
  try {
    co_await gate.wait();
  } catch (const plait::cancelled&) {
    co_return;
  }
}

task<> stuck_while_pinned() { co_await plait::pinned(gate.wait()); }

/// Without perf events, a task that computes beside a timer makes the runtime start one more thread of its own.
task<> stuck_under_seccomp() {
  std::atomic<bool> enough = false;
  const auto compute = [&] {
    while (!enough) {
    }
  };
  for (int i = 0; i < plait::this_runtime::stats().procs; ++i) plait::spawn(compute);
  for (int i = 0; i < 50; ++i) co_await plait::sleep(1ms);
  enough = true;
  co_await gate.wait();
}

task<> woken_by_thread() {
  std::thread([] {
    std::this_thread::sleep_for(long_while);
    gate.set();
  }).detach();
  co_await gate.wait();
}

task<> woken_by_timer() {
  plait::spawn([]() -> task<> {
    static_cast<void>(co_await plait::as_result(plait::timeout(long_while, gate.wait())));
    gate.set();
  });
  co_await gate.wait();
}

task<> woken_by_blocking_call() {
  plait::spawn([] {
    std::this_thread::sleep_for(long_while);
    gate.set();
  });
  co_await gate.wait();
}

void raise_alarm_later() {
  const itimerval when{.it_interval = {}, .it_value = {0, std::chrono::microseconds(long_while).count()}};
  setitimer(ITIMER_REAL, &when, nullptr);
}

task<> woken_by_signal_set() {
  plait::signal_set alarm{SIGALRM};
  raise_alarm_later();
  co_await alarm.wait();
}

task<> woken_by_handler() {
  std::ignore = std::signal(SIGALRM, [](int) { gate.set(); });
  raise_alarm_later();
  co_await gate.wait();
}

task<> woken_by_input() { co_await plait::select(gate.wait(), plait::wait_readable(STDIN_FILENO)); }

task<> endless_sleep() {
  std::ignore = std::signal(SIGALRM, SIG_DFL);
  raise_alarm_later();
  co_await plait::sleep(std::chrono::hours::max());
}

task<> odd_names() {
  for (const std::string& name : {std::string("</script><img src=x onerror=\"document.title='broken'\"><!--"),
                                  std::string("line\nbreak \x1b[31m \xc2\x9b \" \\ /* data */"),
                                  std::string("caf\xc3\xa9 \xff"), "x" + std::string(10'000, 'y')}) {
    const plait::trace_region region(name);
    co_await plait::spawn(named(name, plait::sleep(1ms)));
  }
}

task<> pass_on(plait::channel<int> from, plait::channel<int> to) {
  for (;;) {
    const std::optional<int> left = co_await from.recv();
    if (!left || *left == 0) break;
    co_await to.send(*left - 1);
  }
  to.close();
}

/// Keeps its thread until another task has run.
void outlast_another_task() {
  const auto other = plait::spawn(named("other", plait::yield()));
  while (!other.done()) {
  }
}

/// On one processor, each of these ends only by losing it.
task<> displaced() {
  co_await plait::spawn(named("caller", plait::blocking(outlast_another_task)));
  co_await plait::spawn([] {
    plait::this_task::set_name("spinner");
    while (plait::this_runtime::stats().preemptions == 0) outlast_another_task();
  });
}

/// A token goes round a ring of tasks, which sometimes move to another thread.
task<> ring() {
  // However slowly other threads wake, a second processor takes part.
  while (plait::this_runtime::stats().procs > 1 && plait::this_runtime::stats().steals == 0) outlast_another_task();
  std::vector<plait::channel<int>> links;
  std::generate_n(std::back_inserter(links), 8, [] { return plait::channel<int>(1); });
  co_await links[0].send(std::stoi(argument));
  co_await plait::scope([&](plait::task_group& group) {
    for (std::size_t i = 0; i < links.size(); ++i) group.spawn(named("link", pass_on(links[i], links[(i + 1) % 8])));
    for (int i = 0; i < 200; ++i) group.spawn(plait::blocking([] { std::this_thread::sleep_for(20us); }));
  });
}

std::size_t waiting_for(plait::wait_reason reason) {
  return plait::this_runtime::stats().waiting_tasks[static_cast<std::size_t>(reason)];
}

/// Tasks are in the middle of things as the trace starts, or as the flight recorder's window does.
task<> midway(bool in_flight) {
  plait::spawn(named("early sleeper", plait::sleep(1h)));
  plait::spawn(named("early waiter", plait::shield(plait::timeout(1h, gate.wait()))));
  while (waiting_for(plait::wait_reason::timer) == 0 || waiting_for(plait::wait_reason::event) == 0)
    co_await plait::sleep(1ms);
  if (in_flight) plait::start_flight_recorder(100ms);
  co_await plait::spawn(named("forgotten", plait::sleep(5ms)));
  if (!in_flight) plait::start_trace(argument);
  co_await plait::spawn([in_flight]() -> task<> {
    plait::this_task::set_name("late riser");
    co_await plait::sleep(in_flight ? 500ms : 20ms);
    if (in_flight) plait::save_flight_recording(argument);
  });
  plait::stop_trace();
  gate.set();
}

/// Names that repeat, a fork with a named branch, and named jobs. Each step waits until the one before it has parked.
task<> requests() {
  using plait::wait_reason;
  const auto until_waiting = [](wait_reason reason) -> task<> {
    while (waiting_for(reason) == 0) co_await plait::yield();
  };
  for (int i = 0; i < 2; ++i) plait::this_task::set_name("twice");

  plait::this_task::set_name("fan out");
  {
    const plait::trace_region region("all");
    const auto first = []() -> task<> {
      plait::this_task::set_name("branch");
      const plait::trace_region inner("first");
      co_await gate.wait();
    };
    const auto second = [&]() -> task<> {
      plait::pipe_ends silent = plait::make_pipe();
      co_await until_waiting(wait_reason::event);
      co_await plait::race(until_waiting(wait_reason::network), task<>(silent.reader.readable()));
      co_await plait::race(until_waiting(wait_reason::timer), task<>(plait::sleep(1h)));
      gate.set();
    };
    co_await plait::when_all(first, second);
  }

  plait::this_task::set_name("(done)");
  plait::thread_pool pool(1);
  for (int i = 0; i < 3; ++i) co_await pool.run([] { plait::this_task::set_name("job"); });
}

constexpr int inner_line = __LINE__ + 2;
task<> wait_at_gate() {
  co_await gate.wait();
  plait::this_task::set_name("(done)");
}
constexpr int outer_line = __LINE__ + 3;
task<> stuck_request() {
  plait::this_task::set_name("stuck");
  co_await plait::timeout(1h, wait_at_gate());
}

/// Prints the lines at which the request waits.
task<> slow_request(bool in_flight) {
  const auto spawned = plait::steady_clock::now();
  auto request = plait::spawn(stuck_request());
  while (waiting_for(plait::wait_reason::event) == 0) co_await plait::sleep(1ms);
  if (in_flight) plait::start_flight_recorder(1h);
  // Longer than it can have waited for anything else.
  co_await plait::sleep(plait::steady_clock::now() - spawned + 10ms);
  if (in_flight) plait::save_flight_recording(argument);
  gate.set();
  co_await request;
  std::cout << inner_line << ' ' << outer_line << '\n';
}

task<> until_input() {
  static const plait::task_local<std::string> request(plait::shown_as("request"));
  static const plait::task_local<int> attempt(plait::shown_as("attempt"));
  for (int i = 0; i < 3; ++i) plait::spawn(request.with("a\n", attempt.with(2, named("idler", stuck_after_io()))));
  auto stuck = plait::spawn(crossed_locks());
  plait::spawn([] {
    // Its own dump, once every other task waits, and the like ones have done so for about as long.
    while (plait::this_runtime::stats().active_tasks > 1 || waiting_for(plait::wait_reason::select) < 3 ||
           plait::this_runtime::dump().find("3 tasks \"idler\"") == std::string::npos)
      std::this_thread::sleep_for(1ms);
    std::cout << plait::this_runtime::dump() << '\n' << std::flush;
    await_input();
    gate.set();
  });
  co_await gate.wait();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, task<> (*)()> scenes{{"crossed-locks", crossed_locks},
                                                        {"stuck-after-io", stuck_after_io},
                                                        {"stuck-behind-shield", stuck_behind_shield},
                                                        {"stuck-and-swallowing", stuck_and_swallowing},
                                                        {"stuck-while-pinned", stuck_while_pinned},
                                                        {"stuck-while-threads-start", stuck_and_swallowing},
                                                        {"stuck-under-seccomp", stuck_under_seccomp},
                                                        {"woken-by-thread", woken_by_thread},
                                                        {"woken-by-timer", woken_by_timer},
                                                        {"woken-by-blocking-call", woken_by_blocking_call},
                                                        {"woken-by-signal-set", woken_by_signal_set},
                                                        {"woken-by-handler", woken_by_handler},
                                                        {"woken-by-input", woken_by_input},
                                                        {"endless-sleep", endless_sleep},
                                                        {"odd-names", odd_names},
                                                        {"displaced", displaced},
                                                        {"ring", ring},
                                                        {"started-midway", [] { return midway(false); }},
                                                        {"flight", [] { return midway(true); }},
                                                        {"requests", requests},
                                                        {"slow-request", [] { return slow_request(false); }},
                                                        {"stuck-request", [] { return slow_request(true); }},
                                                        {"until-input", until_input}};
  if (argc > 2) argument = argv[2];
  const std::string_view scene = argc > 1 ? argv[1] : "";
  plait::options settings;
  if (scene == "stuck-while-threads-start") settings.on_thread_start = [] { std::this_thread::sleep_for(long_while); };
  if (scene == "stuck-under-seccomp") plait::test::filter_this_thread();
  plait::run(settings, scenes.at(scene));
} catch (const std::exception& error) {
  std::cout << error.what() << '\n';
  return 1;
}
