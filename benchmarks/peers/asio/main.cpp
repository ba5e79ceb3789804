// The workloads of docs/benchmarks.md on Asio coroutines. Usage: asio WORKLOAD PROCS [N]
#include <algorithm>
#include <deque>
#include <iostream>
#include <map>
#include <thread>
#include <vector>

#include "peers/asio/network.hpp"
#include "peers/asio/wide.hpp"
#include "peers/pools.hpp"
#include "support/asio.hpp"
#include "support/measure.hpp"
#include "support/mixed_asio.hpp"
#include "support/trees.hpp"

namespace benchmarks::with_asio {
namespace {

asio::io_context* context;
long procs;

executor here() { return context->get_executor(); }

void launch(task<> work) { asio::co_spawn(*context, std::move(work), asio::detached); }

/// As launch(), which would run the work inline until its first wait.
template <class Make>
void launch_later(Make make) {
  asio::post(*context, [make] { launch(make()); });
}

task<> pause_for(steady_clock::duration span) { co_await timer(here(), span).async_wait(awaited); }

task<double> spawn(long n) {
  std::vector<char> ran(n);
  const auto start = steady_clock::now();
  co_await each(here(), n, [&](long i) -> task<> {
    ++ran[i];
    co_return;
  });
  const double figure = nanoseconds_per_item(start, n);
  check(std::ranges::count(ran, 1) == n);
  co_return figure;
}

task<long> subtree(long first, long leaves) {
  if (leaves == 1) co_return first;
  std::atomic<long> total = 0;
  co_await each(here(), 10,
                [&](long i) -> task<> { total += co_await subtree(first + (i * leaves / 10), leaves / 10); });
  co_return total.load();
}

task<double> skynet(long n) {
  const auto start = steady_clock::now();
  check(co_await subtree(0, n) == n * (n - 1) / 2);
  co_return nanoseconds_per_item(start, n);
}

task<long> fib_calling(long n) {
  if (n < 2) co_return n;
  const long a = co_await fib_calling(n - 1);
  co_return a + co_await fib_calling(n - 2);
}

/// Asio has no handle to await later, so the result comes back over a channel.
task<long> fib_spawning(long n) {
  if (n < 2) co_return n;
  const auto first = std::make_shared<channel>(here(), 1);
  asio::co_spawn(here(), fib_spawning(n - 1),
                 [first](const std::exception_ptr&, long a) { first->try_send(std::error_code{}, a); });
  const long b = co_await fib_spawning(n - 2);
  co_return b + co_await first->async_receive(awaited);
}

template <auto Root>
task<double> fib(long leaves) {
  const fib_shape shape(leaves);
  const auto start = steady_clock::now();
  const long result = co_await Root(shape.root);
  co_return shape.figure(start, result);
}

task<double> yield(long n) {
  const auto start = steady_clock::now();
  co_await each(here(), 1000, [n](long) -> task<> {
    for (long i = 0; i < n / 1000; ++i) co_await asio::post(here(), awaited);
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> strand_turns(long n) {
  const auto strand = asio::make_strand(here());
  long count = 0;
  const auto take_turns = [&]() -> asio::awaitable<void, asio::strand<executor>> {
    for (long i = 0; i < n / 100; ++i) {
      ++count;
      co_await asio::post(strand, asio::use_awaitable_t<asio::strand<executor>>());
    }
  };
  const auto start = steady_clock::now();
  co_await each(here(), 100, [&](long) -> task<> { co_await asio::co_spawn(strand, take_turns(), awaited); });
  check(count == n / 100 * 100);
  co_return nanoseconds_per_item(start, n);
}

task<double> pingpong(long n) {
  channel ping(here(), 1);
  channel pong(here(), 1);
  const auto start = steady_clock::now();
  co_await each(here(), 2, [&](long side) -> task<> {
    for (long i = 0; i < n; ++i) {
      if (side == 0) {
        co_await ping.async_send({}, i, awaited);
        check(co_await pong.async_receive(awaited) == i + 1);
      } else {
        const long value = co_await ping.async_receive(awaited);
        co_await pong.async_send({}, value + 1, awaited);
      }
    }
  });
  co_return nanoseconds_per_item(start, n);
}

task<double> fanin(long n) {
  channel messages(here(), 256);
  const auto start = steady_clock::now();
  co_await each(here(), 5, [&](long side) -> task<> {
    if (side == 0) {
      for (long total = 0; total < n / 4 * 4;) total += co_await messages.async_receive(awaited);
      co_return;
    }
    for (long i = 0; i < n / 4; ++i) {
      if (!messages.try_send(std::error_code{}, 1)) co_await messages.async_send({}, 1, awaited);
    }
  });
  co_return nanoseconds_per_item(start, n);
}

template <long Stages>
task<double> pipeline(long work_nanoseconds) {
  const pipeline_plan plan(Stages, work_nanoseconds);
  std::deque<channel> links;
  for (long i = 1; i < Stages; ++i) links.emplace_back(here(), pipeline_plan::capacity);
  const auto start = steady_clock::now();
  co_await each(here(), Stages, [&](long stage) -> task<> {
    for (long item = 0; item < plan.items; ++item) {
      const auto expect = [item](std::error_code, long received) { check(received == item); };
      if (stage > 0 && !links[stage - 1].try_receive(expect))
        expect({}, co_await links[stage - 1].async_receive(awaited));
      compute(plan.steps);
      if (stage < Stages - 1 && !links[stage].try_send(std::error_code{}, item))
        co_await links[stage].async_send({}, item, awaited);
    }
  });
  co_return nanoseconds_per_item(start, plan.items);
}

task<double> sleepers(long n) {
  co_await each(here(), n, [](long i) { return pause_for(sleeper_span(i)); });
  co_return process_cpu_nanoseconds() / static_cast<double>(n);
}

task<> wait_at(channel& gate, std::atomic<long>& started) {
  ++started;
  co_await gate.async_receive(awaited);
}

task<double> parked(long n) {
  static channel gate(here());
  static std::atomic<long> started = 0;
  const double before = peak_resident_bytes();
  for (long i = 0; i < n; ++i) launch(wait_at(gate, started));
  while (started < n) co_await pause_for(1ms);
  co_return (peak_resident_bytes() - before) / static_cast<double>(n);
}

task<> spin(steady_clock::time_point until) {
  spin_until(until);
  co_return;
}

task<> bursts(steady_clock::time_point until) {
  while (steady_clock::now() < until) {
    spin_until(steady_clock::now() + 20ms);
    co_await pause_for(1ms);
  }
}

task<> block(steady_clock::time_point until) {
  block_until(until);
  co_return;
}

/// The 99th percentile of how late a 1 ms sleep returns beside badly behaved tasks.
template <auto Nuisance>
task<double> lateness(long per_proc) {
  const auto until = steady_clock::now() + 2s;
  for (long i = 0; i < per_proc * procs; ++i) launch_later([until] { return Nuisance(until); });
  std::vector<double> late;
  while (steady_clock::now() < until) {
    const auto due = steady_clock::now() + 1ms;
    co_await pause_for(1ms);
    late.push_back(microseconds_since(due));
  }
  co_return percentile(late, 99);
}

task<> counted_loop(steady_clock::time_point until) {
  compute_until(until);
  co_return;
}

task<double> work_of_hogs(long per_proc) {
  steps_for(1us);  // The first call takes a measurement, which must not be disturbed.
  co_await lateness<counted_loop>(per_proc);
  co_return hog_work_figure(procs);
}

task<> serve(tcp_socket client) {
  client.set_option(asio::ip::tcp::no_delay(true));
  std::vector<char> buffer(echo_buffer_size);
  for (;;) {
    const auto got = co_await client.async_read_some(asio::buffer(buffer), awaited);
    co_await asio::async_write(client, asio::buffer(buffer, got), awaited);
  }
}

task<double> echo(long port) {
  acceptor listener(here(), {asio::ip::address_v4::loopback(), static_cast<asio::ip::port_type>(port)});
  for (;;) launch(serve(co_await listener.async_accept(awaited)));
}

task<> crowd() {
  for (bool loops = true;; loops = !loops) {
    co_await pause_for(50ms);
    const auto until = steady_clock::now() + 200ms;
    for (long i = 0; i < procs; ++i) launch_later([=] { return loops ? spin(until) : block(until); });
  }
}

task<double> crowded(long port) {
  launch(crowd());
  return echo(port);
}

task<double> mixed(long port) {
  asio::thread_pool blocking_pool(64);
  mixed_server server(here(), port, [&](auto blocks) { asio::post(blocking_pool, std::move(blocks)); });
  for (;;) co_await pause_for(1h);
}

class pool {
 public:
  explicit pool(long threads) : threads_(threads) {}

  void submit(auto job) { asio::post(threads_, std::move(job)); }

 private:
  asio::thread_pool threads_;
};

struct workload {
  long size;
  std::string_view unit;
  task<double> (*run)(long);
};

void run(const invocation& call) {
  const std::map<std::string_view, workload> workloads{
      {"spawn", {1'000'000, "ns/task", spawn}},
      {"skynet-spawns", {1'000'000, "ns/leaf", skynet}},
      {"fib-calls", {10'000'000, "ns/leaf", fib<fib_calling>}},
      {"fib-spawns", {3'000'000, "ns/leaf", fib<fib_spawning>}},
      {"yield", {5'000'000, "ns/yield", yield}},
      {"strand", {2'000'000, "ns/turn", strand_turns}},
      {"pingpong", {1'000'000, "ns/round", pingpong}},
      {"fanin", {4'000'000, "ns/message", fanin}},
      {"sleepers", {500'000, "cpu-ns/task", sleepers}},
      {"parked", {500'000, "bytes/task", parked}},
      {"hog", {2, "us-p99", lateness<spin>}},
      {"hog-work", {2, "ns/us", work_of_hogs}},
      {"bursts", {2, "us-p99", lateness<bursts>}},
      {"stall", {4, "us-p99", lateness<block>}},
      {"accept", {8'000, "ns/connection", accept_many}},
      {"bulk", {20'000, "ns/chunk", bulk}},
      {"udp", {80'000, "ns/round", udp}},
      {"idle", {10'000, "bytes/connection", idle}},
      {"large-frames", {200'000, "ns/task", large_frames}},
      {"deep-calls", {1000, "ns/call", deep_calls}},
      {"deep-waits", {100, "ns/yield", deep_waits}},
      {"scatter", {300'000, "ns/task", scatter}},
      {"join", {500'000, "ns/task", spawn_and_join}},
      {"exceptions", {30'000, "ns/throw", exceptions}},
      {"propagate", {100'000, "ns/error", returned_errors}},
      {"timeouts-unused", {500'000, "ns/time-out", timeouts_unused}},
      {"timeouts-fire", {100'000, "cpu-ns/task", timeouts_fire}},
      {"timeouts-unwind", {100'000, "cpu-ns/task", timeouts_unwind}},
      {"cancel", {1'000'000, "ns/task", cancel_many}},
      {"trickle", {100, "cpu-ns/wake", trickle}},
      {"pipeline-2", {1000, "ns/item", pipeline<2>}},
      {"pipeline-3", {1000, "ns/item", pipeline<3>}},
      {"pipeline-4", {1000, "ns/item", pipeline<4>}},
      {"mixed", {0, "", mixed}},
      {"echo", {0, "", echo}},
      {"crowded", {0, "", crowded}},
  };
  procs = call.procs;
  run_if_pool_workload<pool>(call);
  if (call.workload == "start-stop") finish(call.workload, {start_and_stop(procs, call.size_or(500)), "us/runtime"});
  const auto found = workloads.find(call.workload);
  if (found == workloads.end()) not_applicable(call.workload);

  const workload& chosen = found->second;
  // One thread needs no locks, unless a pool for blocking calls posts to it.
  const bool is_alone = procs == 1 && call.workload != "mixed";
  context = new asio::io_context(is_alone ? ASIO_CONCURRENCY_HINT_UNSAFE : static_cast<int>(procs));
  asio::co_spawn(*context, chosen.run(call.size_or(chosen.size)), [&](const std::exception_ptr& error, double figure) {
    if (error) std::rethrow_exception(error);
    finish(call.workload, {figure, chosen.unit});
  });
  for (long i = 1; i < procs; ++i) std::thread([] { context->run(); }).detach();
  context->run();
}

}  // namespace
}  // namespace benchmarks::with_asio

int main(int argc, char** argv) try {
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "Asio " << ASIO_VERSION / 100'000 << '.' << ASIO_VERSION / 100 % 1000 << '\n';
    return 0;
  }
  benchmarks::with_asio::run({argc, argv});
} catch (const std::exception& error) {
  benchmarks::fail(error.what());
}
