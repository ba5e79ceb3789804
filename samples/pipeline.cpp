// Three stages joined by bounded channels: one makes numbers, several test them, and one counts the primes.
//
//   pipeline --count 1000000            a full channel holds back the stage before it, so memory stays flat
//   pipeline --first 10                 the last stage has seen enough, and cancels the others
//   pipeline --fail-at 5000             an error in the middle stops every stage, and reaches main
//   pipeline --count 1000000000 --timeout-ms 100
#include <chrono>
#include <cstdint>
#include <iostream>
#include <plait/sync.hpp>
#include <stdexcept>
#include <string>

#include "support/command_line.hpp"

namespace {

using numbers = plait::channel<std::int64_t>;

struct settings {
  std::int64_t count = 100'000;
  int workers = 4;
  int buffer = 64;
  std::int64_t first = 0;
  std::int64_t fail_at = 0;
  std::int64_t timeout_ms = 60'000;
};

bool is_prime(std::int64_t number) {
  for (std::int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

plait::task<> make_numbers(std::int64_t count, numbers out) {
  for (std::int64_t number = 1; number <= count; ++number) co_await out.send(number);
  out.close();
}

plait::task<> keep_primes(std::int64_t fail_at, numbers in, numbers out) {
  while (const auto number = co_await in.recv()) {
    if (*number == fail_at) throw std::runtime_error("the middle stage failed at " + std::to_string(fail_at));
    if (is_prime(*number)) co_await out.send(*number);
  }
}

/// The workers share their output, so it is closed only when the last of them has ended.
plait::task<> test_numbers(settings wanted, numbers in, numbers out) {
  co_await plait::scope([&](plait::task_group& workers) -> plait::task<> {
    for (int i = 0; i < wanted.workers; ++i) workers.spawn(keep_primes(wanted.fail_at, in, out));
    co_return;
  });
  out.close();
}

plait::task<std::int64_t> count_primes(settings wanted) {
  const numbers candidates(wanted.buffer);
  const numbers primes(wanted.buffer);
  co_return co_await plait::scope([&](plait::task_group& stages) -> plait::task<std::int64_t> {
    stages.spawn(make_numbers(wanted.count, candidates));
    stages.spawn(test_numbers(wanted, candidates, primes));
    std::int64_t found = 0;
    while (co_await primes.recv()) {
      if (++found == wanted.first) break;
    }
    stages.cancel();
    co_return found;
  });
}

plait::task<int> report(settings wanted) {
  const auto found = co_await plait::timeout(std::chrono::milliseconds(wanted.timeout_ms), count_primes(wanted));
  std::cout << found << " primes\n";
  co_return 0;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr std::int64_t most = 1'000'000'000'000;
  settings wanted;
  samples::command_line flags("Counts primes in three stages, with back-pressure, cancellation and errors.");
  flags.option("--count", &wanted.count, "Test the numbers from 1 to this").within(0, most);
  flags.option("--workers", &wanted.workers, "Tasks in the middle stage").within(1, 100'000);
  flags.option("--buffer", &wanted.buffer, "Capacity of each channel; 0 is a rendezvous").within(0, 1'000'000);
  flags.option("--first", &wanted.first, "Stop after this many primes; 0 for all").within(0, most);
  flags.option("--fail-at", &wanted.fail_at, "Make the middle stage throw at this number; 0 for never").within(0, most);
  flags.option("--timeout-ms", &wanted.timeout_ms, "Give up after this long").within(1, most);
  return flags.run(argc, argv, [&] { return plait::run(report(wanted)); });
}
