// The programs that test_profiles.py profiles: `subject SCENE FILE`.
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <plait/runtime.hpp>
#include <plait/sync.hpp>

#include <csignal>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <thread>

#include "diagnostics/profile/function_names.hpp"

using namespace std::chrono_literals;
using plait::task;

namespace {

std::chrono::nanoseconds own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

/// By CPU time, so that a busy machine takes as many samples.
[[gnu::noinline]] void burn(std::chrono::nanoseconds duration = 100ms) {
  for (const auto end = own_cpu_time() + duration; own_cpu_time() < end;) {
  }
}

[[gnu::always_inline]] inline void inlined() { burn(); }

void require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "failed: " << what << '\n';
  std::abort();
}

task<> shared(bool suspends) {
  if (suspends) co_await plait::yield();
  inlined();  // where the time goes
}

task<> middle(bool suspends) { co_await shared(suspends); }

task<> route(std::string name, bool suspends) {
  plait::this_task::set_name(name);
  co_await middle(suspends);  // where the route awaits
}

task<> child() { co_await shared(true); }

task<> parent() {
  plait::this_task::set_name("parent");
  co_await plait::scope([](plait::task_group& group) -> task<> {
    group.spawn(plait::timeout(1h, child()));
    co_return;
  });
}

task<> first_branch(plait::event& done) {
  plait::this_task::set_name("first branch");
  co_await done.wait();
}

task<> second_branch(plait::event& done) {
  co_await shared(true);
  done.set();
}

task<> forker() {
  plait::this_task::set_name("forker");
  plait::event done;
  co_await plait::when_all(first_branch(done), second_branch(done));
}

task<> descend(int depth) {  // NOLINT(misc-no-recursion)
  if (depth == 0) plait::this_task::set_name("deep");
  task<> rest = depth == 0 ? shared(true) : descend(depth - 1);
  co_await rest;
}

task<> compute_in_turn() {
  co_await plait::spawn(route("in place", false));
  co_await plait::spawn(route("resumed", true));
  co_await plait::spawn(route("line\nbreak \x1b[31m " + std::string(110, 'x') + "ééé", true));
  co_await plait::spawn(parent());
  co_await plait::spawn(forker());
  co_await plait::spawn(descend(200));
  co_await plait::spawn([] {
    plait::this_task::set_name("plain job");
    burn();
    std::cout << std::flush;  // or that would be a tail call
  });
}

/// False also on a kernel that does not tell.
bool lacks_timer() {
  std::ifstream timers("/proc/self/timers");
  const std::string own = "notify: signal/tid." + std::to_string(gettid());
  for (std::string line; std::getline(timers, line);) {
    if (line == own) return false;
  }
  return timers.is_open();
}

[[gnu::noinline]] void own_thread() {
  while (lacks_timer()) {
  }
  burn(300ms);
  std::cout << std::flush;  // or that would be a tail call
}

void compute(const std::string& /*path*/) { plait::run(compute_in_turn()); }

void compute_outside(const std::string& path) {
  plait::start_profile(path);
  std::thread(own_thread).join();
  const plait::profile_totals totals = plait::stop_profile();
  std::cout << totals.samples << ' ' << totals.dropped << '\n';
}

task<> await_event(plait::event& never) { co_await never.wait(); }

task<> named_waiter(std::string name, plait::event& never) {
  plait::this_task::set_name(name);
  co_await await_event(never);
}

task<> nap() { co_await plait::sleep(1h); }

task<> wait_in_fork(plait::event& never) {
  plait::this_task::set_name("forker");
  co_await plait::when_all(first_branch(never), nap());
}

task<> block_until(std::promise<void>& stopped, plait::event& entered) {
  plait::this_task::set_name("blocker");
  co_await plait::blocking([&] {
    entered.set();
    stopped.get_future().wait();
  });
}

/// But for the caller and the one that blocks.
bool have_all_parked() {
  const plait::runtime_stats now = plait::this_runtime::stats();
  return now.active_tasks == 2 && now.waiting_tasks[static_cast<std::size_t>(plait::wait_reason::timer)] == 1;
}

/// The last look at the waits, in `stop_profile`, finds them all.
task<> wait_until_stopped(std::string path, int names, plait::profile_options settings) {
  plait::start_profile(path, settings);
  plait::event never;
  plait::event entered;
  std::promise<void> stopped;
  co_await plait::scope([&](plait::task_group& group) -> task<> {
    group.spawn(wait_in_fork(never));
    group.spawn(block_until(stopped, entered));
    co_await entered.wait();
    for (int each = 0; each < names; ++each) group.spawn(named_waiter("waiter " + std::to_string(each), never));
    while (!have_all_parked()) co_await plait::sleep(1ms);
    co_await plait::sleep(100ms);
    plait::stop_profile();
    stopped.set_value();
    group.cancel();
  });
}

void wait_a_while(const std::string& path) { plait::run(wait_until_stopped(path, 1, {})); }
void overflow(const std::string& path) {
  plait::run(wait_until_stopped(path, 1500, {.frequency = 1, .memory = 64 << 10}));
}

task<int> throw_from(int depth) {  // NOLINT(misc-no-recursion)
  const std::vector<char> ballast(static_cast<std::size_t>(depth) * 40'000);
  if (depth % 3 == 0) co_await plait::yield();
  if (depth == 0) throw std::runtime_error("thrown on purpose");
  const int below = co_await throw_from(depth - 1);
  co_return below + static_cast<int>(ballast.size());
}

task<> idle_branch() { co_await plait::yield(); }

task<> rename_and_throw(int round) {
  plait::this_task::set_name("thrower " + std::string(static_cast<std::size_t>(round % 40), 'x'));
  try {
    co_await plait::when_all(idle_branch(), throw_from(5));
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch)
  }
}

void load_and_unload() {
  void* library = dlopen("libresolv.so.2", RTLD_NOW);
  require(library != nullptr, "dlopen");
  dlclose(library);
}

void sleep_undisturbed() {
  burn(300us);
  require(poll(nullptr, 0, 1) == 0, "no signal interrupts a sleep");
}

task<> harass(int kind, const std::atomic<bool>& over) {
  for (int round = 0; !over; ++round) {
    if (kind < 4) co_await plait::spawn(rename_and_throw(round));
    if (kind == 4) burn(5ms);
    if (kind == 5) load_and_unload();
    if (kind == 6) sleep_undisturbed();
    if (kind == 7) std::thread(sleep_undisturbed).join();
    co_await plait::checkpoint();
  }
}

/// A thread that waits for every signal must get only the one that is sent to it.
void wait_for_any_signal(std::atomic<bool>& ready) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  ready = true;
  burn(300ms);
  const timespec at_once{};
  require(sigtimedwait(&all, nullptr, &at_once) == -1, "no signal is left pending");
}

void stress(const std::string& path) {
  plait::runtime rt({.procs = 3});
  std::atomic<bool> over{false};
  std::atomic<bool> ready{false};
  std::thread listener(wait_for_any_signal, std::ref(ready));
  while (!ready) std::this_thread::yield();
  std::vector<plait::join_handle<void>> tasks;
  tasks.reserve(8);
  for (int kind = 0; kind < 8; ++kind) tasks.push_back(rt.spawn(harass(kind, over)));
  for (const std::uint64_t wanted : {0U, 0U, 1000U}) {
    plait::start_profile(path, {.frequency = 1000});
    for (const auto end = std::clock() + static_cast<std::clock_t>(wanted * CLOCKS_PER_SEC / 1000); std::clock() < end;)
      std::this_thread::sleep_for(10ms);
    plait::stop_profile();
  }
  over = true;
  for (auto& each : tasks) each.get();
  listener.join();
}

/// The parent ends by `exit` in a task, with its profile running.
void fork_and_exit(const std::string& path) {
  plait::start_profile(path);
  plait::run(route("before the fork", true));
  if (const pid_t forked = fork(); forked == 0) {
    plait::start_profile(path + ".child");
    plait::run(route("child", true));
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  } else {
    int status = -1;
    require(waitpid(forked, &status, 0) == forked && status == 0, "the child ends well");
  }
  plait::run([]() -> task<> {
    co_await route("after the fork", true);
    std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  });
}

volatile std::sig_atomic_t own_signals = 0;

void share_signals(const std::string& path) {
  std::ignore = std::signal(SIGPROF, [](int) { own_signals = own_signals | 1; });
  std::ignore = std::signal(SIGURG, [](int) { own_signals = own_signals | 2; });
  const itimerval often{{0, 5000}, {0, 5000}};
  setitimer(ITIMER_PROF, &often, nullptr);
  plait::start_profile(path);
  burn();
  require(own_signals == 1, "the program gets its SIGPROF, and none of the profile's signals");
  std::ignore = std::raise(SIGURG);
  require(own_signals == 3, "the program gets its SIGURG");
  require(plait::stop_profile().samples > 0, "the profile has samples");
}

void block_signals(const std::string& path) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  plait::runtime rt({.preemption = false});
  plait::start_profile(path);
  rt.spawn([] { burn(); }).get();
  require(plait::stop_profile().samples > 0, "the workers are sampled");
}

void restart_beside_child(const std::string& path) {
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0, "a pipe is made");
  plait::start_profile(path);
  if (fork() == 0) {
    close(ends[1]);
    char none = 0;
    _exit(static_cast<int>(read(ends[0], &none, 1)));  // when the parent has ended
  }
  plait::stop_profile();
  plait::start_profile(path);
  plait::stop_profile();
}

void deadlock(const std::string& /*path*/) {
  plait::event never;
  plait::run(await_event(never));
}

void report(const std::function<void()>& attempt) {
  try {
    attempt();
    std::cout << "fine\n";
  } catch (const std::logic_error& error) {
    std::cout << "misuse: " << error.what() << '\n';
  } catch (const std::system_error& error) {
    std::cout << "error: " << error.what() << '\n';
  }
}

void refuse_reading_memory() {
  std::array<sock_filter, 4> rules{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program{.len = rules.size(), .filter = rules.data()};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
          "a filter is installed");
}

void misuse(const std::string& path) {
  report(plait::stop_profile);
  report([&] { plait::start_profile(path + "/in no folder"); });
  report([&] { plait::start_profile(path, {.frequency = 0}); });
  report([&] { plait::start_profile(path, {.memory = 1}); });
  report([] { plait::start_profile("/dev/full"); });
  report([&] { plait::start_profile(path); });
  report(plait::stop_profile);
  report(plait::stop_profile);
  std::ignore = std::signal(SIGURG, SIG_IGN);
  report([&] { plait::start_profile(path); });
  refuse_reading_memory();
  report([&] { plait::start_profile(path); });
}

void name_symbols(const std::string& /*path*/) {
  for (std::string line; std::getline(std::cin, line);) {
    const bool is_declaration = line.find('(') != std::string::npos;
    std::cout << (is_declaration ? plait::detail::short_name(line) : plait::detail::name_of_symbol(line.c_str()))
              << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(const std::string&)> scenes{{"compute", compute},
                                                                   {"compute-outside", compute_outside},
                                                                   {"wait", wait_a_while},
                                                                   {"overflow", overflow},
                                                                   {"stress", stress},
                                                                   {"fork-and-exit", fork_and_exit},
                                                                   {"share-signals", share_signals},
                                                                   {"block-signals", block_signals},
                                                                   {"restart-beside-child", restart_beside_child},
                                                                   {"deadlock", deadlock},
                                                                   {"misuse", misuse},
                                                                   {"name-symbols", name_symbols}};
  if (argc != 3) return 2;
  try {
    scenes.at(argv[1])(argv[2]);
  } catch (const std::system_error& error) {
    std::cout << error.what() << '\n';
  }
}
