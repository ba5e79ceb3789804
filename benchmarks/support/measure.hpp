// What the C++ benchmark programs share, so that plait and its peers do the same work and count it the same way.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace benchmarks {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t echo_buffer_size = 16384;
constexpr long large_frame_size = 8192;
constexpr long calls_in_deep_chains = 5'000'000;
constexpr long yields_in_deep_chain = 100'000;

/// A message of 4 KiB.
using page = std::array<long, 512>;

/// Ends the program with a message unless `ok`.
[[noreturn]] void fail(std::string_view what);
inline void check(bool ok, std::string_view what = "wrong result") {
  if (!ok) fail(what);
}

/// A command-line argument as a number from `least` to `most`; else ends the program with a message.
long parse_number(std::string_view text, std::string_view name, long least, long most);

/// The arguments that every workload program takes: WORKLOAD PROCS [N].
struct invocation {
  invocation(int argc, char** argv);
  [[nodiscard]] long size_or(long usual) const { return size > 0 ? size : usual; }
  /// A server's N, which it must be given.
  [[nodiscard]] long port() const;

  std::string_view workload;
  long procs = 0;
  long size = 0;
};

struct reading {
  double figure;
  std::string_view unit;
};

/// Adds a reading to those that finish() prints after the main one.
void also_report(reading extra);
/// Prints "WORKLOAD FIGURE UNIT" and ends the process, with whatever tasks remain.
[[noreturn]] void finish(std::string_view workload, reading result);
/// Prints "WORKLOAD n/a" and ends the process.
[[noreturn]] void not_applicable(std::string_view workload);

double nanoseconds_per_item(steady_clock::time_point start, long items);
double milliseconds_since(steady_clock::time_point start);
double microseconds_since(steady_clock::time_point start);
double process_cpu_nanoseconds();
/// The CPU time of this process's thread with that name. Ends the program if there is none.
double thread_cpu_nanoseconds(std::string_view name);
long thread_count();
double peak_resident_bytes();
/// Reorders `samples`, which must not be empty.
double percentile(std::span<double> samples, std::size_t percent);

/// How long sleeper number `index` sleeps: 1 to 200 ms, scattered.
constexpr std::chrono::milliseconds sleeper_span(long index) { return 1ms * (1 + (index * 7919 % 200)); }

void spin_until(steady_clock::time_point until);
/// Sleeps the thread 100 ms at a time.
void block_until(steady_clock::time_point until);

/// The `round-trip` workload: the median microseconds that `job` takes, after a pause in which workers go to sleep.
double time_round_trips(long count, const std::function<void()>& job);

}  // namespace benchmarks
