#include "support/measure.hpp"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <string>
#include <thread>

namespace benchmarks {
namespace {

std::vector<reading>& extra_readings() {
  static std::vector<reading> readings;
  return readings;
}

std::chrono::nanoseconds read_clock(clockid_t which) {
  timespec now{};
  check(clock_gettime(which, &now) == 0, "cannot read a CPU clock");
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// A number from /proc/self/status, such as "Threads:".
long status_field(std::string_view name) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(name)) return std::stol(line.substr(name.size()));
  }
  fail("cannot read /proc/self/status");
}

[[noreturn]] void end_line_and_exit() {
  std::cout << '\n' << std::flush;
  std::_Exit(std::cout ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

void fail(std::string_view what) {
  std::cerr << what << '\n';
  std::_Exit(EXIT_FAILURE);
}

long parse_number(std::string_view text, std::string_view name, long least, long most) {
  long value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < least || value > most) {
    fail(std::string(name) + " must be a whole number from " + std::to_string(least) + " to " + std::to_string(most) +
         ", not \"" + std::string(text) + '"');
  }
  return value;
}

invocation::invocation(int argc, char** argv) {
  check(argc == 3 || argc == 4, std::string("usage: ") + argv[0] + " WORKLOAD PROCS [N]");
  workload = argv[1];
  procs = parse_number(argv[2], "PROCS", 1, 1024);
  if (argc == 4) size = parse_number(argv[3], "N", 1, std::numeric_limits<std::int32_t>::max());
}

long invocation::port() const {
  check(size > 0 && size <= UINT16_MAX, "this workload is a server: give its port as N");
  return size;
}

void also_report(reading extra) { extra_readings().push_back(extra); }

void finish(std::string_view workload, reading result) {
  std::cout << workload << std::fixed << std::setprecision(2) << ' ' << result.figure << ' ' << result.unit;
  for (const reading& extra : extra_readings()) std::cout << ' ' << extra.figure << ' ' << extra.unit;
  end_line_and_exit();
}

void not_applicable(std::string_view workload) {
  std::cout << workload << " n/a";
  end_line_and_exit();
}

double nanoseconds_per_item(steady_clock::time_point start, long items) {
  return std::chrono::duration<double, std::nano>(steady_clock::now() - start).count() / static_cast<double>(items);
}

double microseconds_since(steady_clock::time_point start) { return nanoseconds_per_item(start, 1000); }

double milliseconds_since(steady_clock::time_point start) { return microseconds_since(start) / 1000; }

double process_cpu_nanoseconds() { return static_cast<double>(read_clock(CLOCK_PROCESS_CPUTIME_ID).count()); }

double thread_cpu_nanoseconds(std::string_view name) {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string called;
    double nanoseconds = 0;
    std::ifstream(thread.path() / "comm") >> called;
    if (called == name && std::ifstream(thread.path() / "schedstat") >> nanoseconds) return nanoseconds;
  }
  fail("cannot read the CPU time of a thread called " + std::string(name));
}

long thread_count() { return status_field("Threads:"); }

// Not getrusage(): its peak starts at that of the process which launched this one.
double peak_resident_bytes() { return static_cast<double>(status_field("VmHWM:")) * 1024; }

double percentile(std::span<double> samples, std::size_t percent) {
  check(!samples.empty(), "nothing was measured");
  const auto chosen = samples.begin() + static_cast<std::ptrdiff_t>(samples.size() * percent / 100);
  std::nth_element(samples.begin(), chosen, samples.end());
  return *chosen;
}

void spin_until(steady_clock::time_point until) {
  while (steady_clock::now() < until) {
  }
}

void block_until(steady_clock::time_point until) {
  while (steady_clock::now() < until) std::this_thread::sleep_for(100ms);
}

double time_round_trips(long count, const std::function<void()>& job) {
  std::vector<double> taken(count);
  for (double& each : taken) {
    std::this_thread::sleep_for(1ms);
    const auto start = steady_clock::now();
    job();
    each = microseconds_since(start);
  }
  return percentile(taken, 50);
}

}  // namespace benchmarks
