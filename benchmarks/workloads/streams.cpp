// What is built on top of streams: buffering, copying and child processes.
#include <plait/io.hpp>

#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

plait::task<> write_lines(plait::unix_stream stream, long count) {
  const std::string line = std::string(63, 'x') + '\n';
  plait::buffered_writer out(stream);
  for (long i = 0; i < count; ++i) co_await out.write_all(line);
  co_await out.flush();
}

plait::task<double> lines(long n) {
  auto [near, far] = plait::unix_stream::pair();
  const auto start = steady_clock::now();
  plait::spawn(write_lines(std::move(far), n));
  plait::buffered_reader in(near);
  long bytes = 0;
  while (const auto line = co_await in.read_line()) bytes += std::ssize(*line);
  check(bytes == 63 * n);
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> relay(long n) {
  auto [source, in] = plait::unix_stream::pair();
  auto [out, sink] = plait::unix_stream::pair();
  const auto start = steady_clock::now();
  plait::spawn([n, stream = std::move(source)]() mutable -> plait::task<> {
    const std::vector<char> chunk(65536);
    for (long i = 0; i < n; ++i) co_await stream.write_all(chunk);
  });
  plait::spawn(
      [from = std::move(in), to = std::move(out)]() mutable -> plait::task<> { co_await plait::copy(from, to); });
  std::vector<char> chunk(65536);
  for (long i = 0; i < n; ++i) co_await sink.read_exact(chunk);
  co_return nanoseconds_per_item(start, n);
}

plait::task<double> child_processes(long n) {
  const std::vector<std::string> command{"/bin/true"};
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) {
    auto child = plait::process::start(command);
    check((co_await child.wait()).success());
  }
  co_return microseconds_since(start) / static_cast<double>(n);
}

const workload lines_workload("lines", 2'000'000, "ns/line", lines);
const workload copy_workload("copy", 10'000, "ns/chunk", relay);
const workload processes_workload("processes", 200, "us/process", child_processes);

}  // namespace
}  // namespace benchmarks
