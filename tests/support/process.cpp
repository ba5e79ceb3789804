#include "support/process.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "support/expect.hpp"

// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, readability-identifier-naming)
extern "C" std::size_t __sanitizer_get_current_allocated_bytes();

namespace plait::test {
namespace {

/// The number after `key` in a status file; zero if the thread has gone.
long status_field(const std::filesystem::path& folder, std::string_view key) {
  std::ifstream status(folder / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stol(line.substr(key.size()));
  }
  return 0;
}

std::chrono::nanoseconds read_clock(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
void assign_variable(const char* name, const char* value) {
  if (value != nullptr) {
    ::setenv(name, value, 1);
  } else {
    ::unsetenv(name);
  }
}

std::optional<std::string> value_of_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

long thread_count() {
  // ThreadSanitizer starts a thread of its own along with the program's first.
  [[maybe_unused]] static const bool primed = (std::thread([] {}).join(), true);
  return status_field("/proc/self", "Threads:");
}

long descriptor_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {}); }

long io_descriptor_count() {
  long count = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code closed_meanwhile;
    const std::string kind = std::filesystem::read_symlink(entry, closed_meanwhile);
    if (kind.starts_with("socket:") || kind.starts_with("pipe:") || kind.find("pidfd") != std::string::npos) ++count;
  }
  return count;
}

long context_switches() {
  long total = 0;
  for (int position = 0; const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    // Threads are listed oldest first, and ThreadSanitizer's own, the second, wakes ten times a second.
    if (++position == 2 && thread_sanitizer) continue;
    if (thread.path().filename() == std::to_string(::gettid())) continue;
    total += status_field(thread, "voluntary_ctxt_switches:") + status_field(thread, "nonvoluntary_ctxt_switches:");
  }
  return total;
}

long own_sleep_count() { return status_field("/proc/thread-self", "voluntary_ctxt_switches:"); }

long memory_in_use() {
#if PLAIT_TEST_ASAN || PLAIT_TEST_TSAN
  return static_cast<long>(__sanitizer_get_current_allocated_bytes());
#else
  return status_field("/proc/self", "RssAnon:") * 1024;
#endif
}

std::chrono::nanoseconds process_cpu_time() noexcept { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

std::chrono::nanoseconds thread_cpu_time() noexcept { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

bool eventually(const std::function<bool()>& holds) {
  using namespace std::chrono_literals;
  std::chrono::nanoseconds left = 20s;
  for (auto last = std::chrono::steady_clock::now(); !holds();) {
    if (left <= 0s) return false;
    std::this_thread::sleep_for(1ms);
    // Time for which the whole process was stopped does not count.
    const auto now = std::chrono::steady_clock::now();
    left -= std::min<std::chrono::nanoseconds>(now - std::exchange(last, now), 1s);
  }
  return true;
}

pid_t fork_when_alone() {
  expect(eventually([] { return thread_count() == (thread_sanitizer ? 2 : 1); }));
  std::fflush(nullptr);
  return ::fork();
}

scoped_variable::scoped_variable(const char* name, const char* value) : name_(name), before_(value_of_variable(name)) {
  assign_variable(name, value);
}

scoped_variable::~scoped_variable() { assign_variable(name_, before_ ? before_->c_str() : nullptr); }

}  // namespace plait::test
