// Sockets and files.
#include <unistd.h>

#include <filesystem>
#include <plait/io.hpp>
#include <string>
#include <vector>

#include "workloads/nuisances.hpp"

namespace benchmarks {
namespace {

plait::task<> echo_back(plait::tcp_stream client) {
  std::vector<char> buffer(echo_buffer_size);
  while (const std::size_t got = co_await client.read(buffer)) co_await client.write_all(std::span(buffer).first(got));
}

plait::task<double> echo(long port) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:" + std::to_string(port));
  co_await plait::serve(listener, echo_back);
  fail("the listener closed");
}

/// Keeps about two looping and two blocking tasks alive for each processor,
/// always new ones.
plait::task<> crowd() {
  for (bool looping = true;; looping = !looping) {
    co_await plait::sleep(50ms);
    const auto until = steady_clock::now() + 200ms;
    for (long i = 0; i < procs(); ++i) plait::spawn(looping ? spin(until) : block(until));
  }
}

plait::task<double> crowded(long port) {
  plait::spawn(crowd());
  co_return co_await echo(port);
}

plait::task<double> cached_reads(long n) {
  constexpr std::size_t blocks = 256;
  constexpr std::size_t block_size = 4096;
  const auto path = std::filesystem::temp_directory_path() / ("plait-workload-" + std::to_string(getpid()));
  std::vector<char> buffer(blocks * block_size);
  auto written = co_await plait::file::create(path);
  co_await written.write_all_at(buffer, 0);
  auto file = co_await plait::file::open(path);
  std::filesystem::remove(path);

  buffer.resize(block_size);
  const auto start = steady_clock::now();
  for (long i = 0; i < n; ++i) check(co_await file.read_at(buffer, i * 7919 % blocks * block_size) == block_size);
  co_return nanoseconds_per_item(start, n);
}

const workload echo_workload("echo", 0, "cpu-ns/request", echo);
const workload crowded_workload("crowded", 0, "us-p99", crowded);
const workload file_workload("file", 200'000, "ns/read", cached_reads);

}  // namespace
}  // namespace benchmarks
