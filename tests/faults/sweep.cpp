// Usage: sweep [SCENARIO [CALL]]
//
// Runs each scenario with the first of some call failed, then the second, and so on; each time once, and from there on.
// A scenario has a process of its own, whose standard error goes to a file, so that a crash or a hang can be told with
// its trial and its log. With PLAIT_FAULT_STRIDE=N, only every Nth call is failed.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "faults/faults.hpp"
#include "faults/scenario.hpp"

namespace plait::faults {
namespace {

using namespace std::chrono_literals;

/// What a scenario's processes tell their parents.
struct progress {
  trial present;
  tally last;
  std::array<bool, all_faults.size()> struck;
  long trials;
  int complaints;
};

constexpr int most_complaints = 5;  // of one scenario

const long stride = [] {
  const char* given = std::getenv("PLAIT_FAULT_STRIDE");
  return given != nullptr ? std::max(std::strtol(given, nullptr, 10), 1L) : 1;
}();

std::string scratch_folder;
constinit std::atomic<std::source_location> broken_requirement;

std::string contents_of(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

long entries_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

bool lists(std::string_view calls, std::string_view call) {
  return (',' + std::string(calls)).find(',' + std::string(call) + ',') != std::string::npos;
}

/// Calls `body` in a new process.
template <class Body>
pid_t in_child(Body body) {
  std::fflush(stdout);
  const pid_t id = ::fork();
  if (id < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (id == 0) body();
  return id;
}

class sweep {
 public:
  explicit sweep(const scenario& subject)
      : subject_(subject),
        log_path_(scratch(std::string(subject.name) + ".log")),
        shared_(*static_cast<progress*>(
            ::mmap(nullptr, sizeof(progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {}

  void start(std::string_view only_call) {
    process_ = in_child([&] {
      ::dup2(::open(log_path_.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600), STDERR_FILENO);
      run_all(only_call);
      std::exit(0);  // for LeakSanitizer
    });
  }

  const progress& finish() {
    await(process_);
    return shared_;
  }

 private:
  void complain(const std::string& what) {
    if (++shared_.complaints > most_complaints) return;
    const trial& present = shared_.present;
    std::string when = "with no fault";
    if (const fault* injected = present.what) {
      when = std::string(injected->call) + " number " + std::to_string(present.nth) +
             (present.persists ? " and on, " : ", ") +
             (injected->error > 0 ? strerrorname_np(injected->error) : "short");
    }
    std::printf("%s, %s: %s\n%s", std::string(subject_.name).c_str(), when.c_str(), what.c_str(),
                contents_of(log_path_).substr(0, 8000).c_str());
    std::fflush(stdout);
  }

  void await(pid_t child) {
    int status = 0;
    ::waitpid(child, &status, 0);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) return complain("it hangs");
    if (status != 0) complain("it died, with the status " + std::to_string(status));
  }

  void run_all(std::string_view only_call) {
    const tally usual = run({});
    for (const fault& each : all_faults) {
      if (shared_.complaints >= most_complaints) return;
      if (each.background ? !subject_.with_background : usual.calls[position_of(each.call)] == 0) continue;
      if ((!only_call.empty() && each.call != only_call) ||
          (!subject_.only.empty() && !lists(subject_.only, each.call)))
        continue;
      run_each_call(each, each.background ? 2 : usual.calls[position_of(each.call)]);
    }
  }

  void run_each_call(const fault& injected, long calls) {
    const bool heals = lists(subject_.waits_out, injected.call);
    for (long nth = 1; nth <= calls; nth += stride) {
      const tally once = run({&injected, nth, false, heals});
      if (once.strikes == 0) return;
      shared_.struck[static_cast<std::size_t>(&injected - all_faults.data())] = true;
      // A fault that passes leaves the course as it was, so one run from the first call on meets all the later ones.
      const bool adds_nothing =
          once.calls[position_of(injected.call)] == nth || (nth > 1 && injected.allows == effect::passing);
      if (!adds_nothing) run({&injected, nth, true, heals});
    }
  }

  tally run(const trial& next) {
    shared_.present = next;
    ++shared_.trials;
    if (subject_.cold) {
      shared_.last = {};
      await(in_child([&] {
        shared_.last = attempt(next);
        attempt({});  // the fault must not have spoilt the process
        ::_exit(0);
      }));
      return shared_.last;
    }
    // Some memory is kept for the life of the process, such as the record of a descriptor. A leak grows every time.
    for (int repeats = 0;; ++repeats) {
      const long blocks = held.heap_blocks;
      const long bytes = held.mapped_bytes;
      const tally counted = attempt(next);
      if (repeats == 0) shared_.last = counted;
      if (held.heap_blocks <= blocks && held.mapped_bytes <= bytes) return shared_.last;
      if (repeats < 5) continue;
      complain("it leaks memory");
      return shared_.last;
    }
  }

  tally attempt(const trial& next) {
    const long descriptors = entries_in("/proc/self/fd");
    const long pool_blocks = held.pool_blocks;
    std::ignore = ::ftruncate(STDERR_FILENO, 0);
    ::alarm(45);
    prepare(next);
    std::exception_ptr failure;
    try {
      subject_.run();
    } catch (...) {
      failure = std::current_exception();
    }
    const tally counted = disarm();
    judge(next, counted, failure);

    while (entries_in("/proc/self/task") > 1) std::this_thread::sleep_for(50us);  // or it hangs
    if (entries_in("/proc/self/fd") != descriptors) complain("it leaks a descriptor");
    if (held.pool_blocks != pool_blocks) complain("it leaks a frame or a task's record");
    if (held.timers.exchange(0) != 0) complain("it leaks a timer");
    if (::waitpid(-1, nullptr, WNOHANG) != -1) complain("it leaves a child process");
    return counted;
  }

  void judge(const trial& done, const tally& counted, const std::exception_ptr& failure) {
    if (const std::source_location site = broken_requirement.exchange({}); site.line() != 0)
      complain(std::string("a wrong result at ") + site.file_name() + ':' + std::to_string(site.line()));
    const effect allowed = counted.strikes != 0 ? done.what->allows : effect::refusal;
    if (counted.spun) complain("it spins");
    const bool may_fail = allowed == effect::shortage || allowed == effect::must_report;
    const int cause = may_fail ? done.what->error : 0;
    try {
      if (failure) std::rethrow_exception(failure);
      if (allowed == effect::must_report && !was_logged(cause)) complain("the failure vanished");
    } catch (const std::bad_alloc&) {
      if (cause != ENOMEM) complain("it threw bad_alloc");
    } catch (const std::system_error& error) {
      // A peer sees only what follows from a failure that has been logged.
      if (!may_fail || (error.code() != std::errc{cause} && !was_logged(cause))) {
        complain(std::string("it failed with: ") + error.what());
      } else if (error.what() == error.code().message()) {
        complain(std::string("the error names no operation: ") + error.what());
      }
    } catch (const std::exception& error) {
      complain(std::string("it failed with: ") + error.what());
    }
  }

  bool was_logged(int cause) const {
    const std::string log = contents_of(log_path_);
    const auto has = [&](std::string_view part) { return log.find(part) != std::string::npos; };
    return has(std::strerror(cause)) ||
           (cause == ENOMEM && (has("bad_alloc") || has("memory") || has("could not be logged")));
  }

  const scenario& subject_;
  std::string log_path_;
  progress& shared_;
  pid_t process_ = 0;
};

/// A ring that the system refuses is never submitted to, and a perf event that it refuses is never set up. Threads are
/// steered only where that is allowed too, and among several CPUs.
bool system_rules_out(std::string_view call) {
  if (call == "io_uring_submit") return contents_of(scratch("poller")) == "epoll";
  if (call == "sched_setaffinity" && std::thread::hardware_concurrency() == 1) return true;
  return (call == "perf_event_open" || call == "sched_setaffinity" || call.ends_with(" on a timer")) &&
         contents_of(scratch("perf")).empty();
}

int sweep_all(std::string_view only_scenario, std::string_view only_call) {
  std::vector<std::pair<std::string_view, sweep>> sweeps;
  for (const std::span<const scenario> group : {runtime_scenarios(), io_scenarios(), http_scenarios()}) {
    for (const scenario& each : group) {
      if (only_scenario.empty() || each.name == only_scenario)
        sweeps.emplace_back(each.name, each).second.start(only_call);
    }
  }
  int complaints = 0;
  std::array<bool, all_faults.size()> struck{};
  for (auto& [name, each] : sweeps) {
    const progress& done = each.finish();
    std::printf("%s: %ld trials, %d complaints\n", std::string(name).c_str(), done.trials, done.complaints);
    complaints += done.complaints;
    std::ranges::transform(struck, done.struck, struck.begin(), std::logical_or());
  }
  if (sweeps.empty()) return std::printf("no scenario has that name\n"), 2;
  const bool whole = only_scenario.empty() && complaints == 0;
  for (std::size_t at = 0; at < all_faults.size() && whole; ++at) {
    const std::string_view call = all_faults[at].call;
    const auto is_struck = [&](const fault& each) {
      return each.call == call && struck[static_cast<std::size_t>(&each - all_faults.data())];
    };
    // A ring is used only if two tasks make their calls within one round, for which a sanitizer may be too slow.
    if (stride > 1 && call.starts_with("io_uring_")) continue;
    if (std::ranges::any_of(all_faults, is_struck) || system_rules_out(call)) continue;
    std::printf("no scenario reaches %s\n", std::string(call).c_str());
    ++complaints;
  }
  return complaints == 0 ? 0 : 1;
}

}  // namespace

void require(bool holds, std::source_location site) noexcept {
  if (!holds) broken_requirement = site;
}

std::string scratch(std::string_view name) { return scratch_folder + '/' + std::string(name); }

}  // namespace plait::faults

int main(int argc, char** argv) {
  std::string& folder = plait::faults::scratch_folder;
  // In memory if it can be, since scenarios sync their files.
  folder = (::access("/dev/shm", W_OK) == 0 ? "/dev/shm" : std::filesystem::temp_directory_path()) / "plait-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), folder);
  const int status = plait::faults::sweep_all(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
  std::filesystem::remove_all(folder);
  return status;
}
