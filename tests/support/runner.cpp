#include "support/runner.hpp"

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "support/log_capture.hpp"
#include "support/pollers.hpp"

namespace plait::test {
namespace {

/// Raises SIGABRT, which Catch2 reports with the running test's name, unless it is destroyed in time. It has no thread
/// and no descriptor for a test to count.
class watchdog {
 public:
  watchdog() {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGABRT;
    const itimerspec limit{.it_interval = {}, .it_value = {.tv_sec = 45, .tv_nsec = 0}};
    if (::timer_create(CLOCK_MONOTONIC, &event, &timer_) != 0 || ::timer_settime(timer_, 0, &limit, nullptr) != 0)
      throw std::system_error(errno, std::generic_category(), "the watchdog's timer");
  }
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;
  ~watchdog() { ::timer_delete(timer_); }

 private:
  timer_t timer_{};
};

/// qemu has 32 POSIX timers for a process, and each worker takes one.
std::size_t unexpected_warnings(const log_capture& log) {
  const bool emulated = std::getenv("PLAIT_TESTS_ARE_EMULATED") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  return log.count("[warning]") - (emulated ? log.count("refuses timer_create") : 0);
}

}  // namespace

std::function<void(runtime&)> test_body::in_task(std::function<task<>()> body) {
  return [body = std::move(body)](runtime& rt) { rt.block_on(body); };
}

void checked(const std::function<void()>& body) {
  const watchdog guard;
  std::optional<log_capture> log;
  if (!log_capture::active()) log.emplace();
  const ending end = ending_of_call(std::cref(body));
  if (!end.returned) fail("the test's body threw: " + end.what);
  if (log && (unexpected_warnings(*log) != 0 || log->count("[error]") != 0)) fail("the log has: " + log->text());
  report_expectations();
}

void on_runtime(const options& settings, const test_body& body) {
  INFO("procs = " << std::int64_t{settings.procs} << (settings.poller == poller_kind::epoll ? ", epoll" : ""));
  checked([&] {
    runtime rt(settings);
    body(rt);
  });
}

void on_each_size(const test_body& body, options settings) {
  for (const int procs : {1, 2, 8}) {
    settings.procs = procs;
    on_runtime(settings, body);
  }
}

void on_each_poller(const test_body& body, options settings) {
  for (const poller_kind poller : {ring_poller(), poller_kind::epoll}) {
    settings.poller = poller;
    on_each_size(body, settings);
  }
}

}  // namespace plait::test
