// Eight requests that are each slow for a different reason, to practise on. docs/tracing.md walks through it.
//
//   PLAIT_TRACE=slow.trace diagnose && plait-trace summary slow.trace
//
// They come one after another, on one processor, and each task is named for its request.
#include <array>
#include <chrono>
#include <iostream>
#include <plait/io.hpp>
#include <plait/sync.hpp>
#include <thread>

#include "support/command_line.hpp"

namespace {

using span = std::chrono::duration<double, std::milli>;
using plait::task;
using plait::task_group;

plait::steady_clock::time_point after(span length) { return plait::lowlevel::deadline_after(length); }

void compute(span length) {
  for (const auto end = after(length); plait::steady_clock::now() < end;) {
  }
}

task<> named(const char* name, task<> work) {
  plait::this_task::set_name(name);
  co_await std::move(work);
}

/// Works for `length` in all, and lets the others run after every `step`.
task<> work_in_steps(span length, span step) {
  for (const auto end = after(length); plait::steady_clock::now() < end;) {
    compute(step);
    co_await plait::yield();
  }
}

task<> thumbnail(task_group& /*others*/, span slow) {
  const plait::trace_region region("resize image");
  compute(slow);
  co_return;
}

task<> status(task_group& others, span slow) {
  for (int i = 0; i < 2; ++i) others.spawn(named("indexer", work_in_steps(slow, span(0.5))));
  co_await work_in_steps(slow, span(0));
}

task<> answer_late(plait::tcp_listener listener, span slow) {
  plait::tcp_stream client = co_await listener.accept();
  co_await plait::sleep(slow);
  co_await client.write_all("42");
}

task<> quote(task_group& others, span slow) {
  auto listener = plait::tcp_listener::bind("127.0.0.1:0");
  const plait::address where = listener.local_address();
  others.spawn(named("upstream", answer_late(std::move(listener), slow)));
  const plait::trace_region region("ask upstream");
  plait::tcp_stream upstream = co_await plait::tcp_stream::connect(where);
  std::array<char, 2> price{};
  co_await upstream.read_exact(price);
}

task<> hold(plait::mutex::guard /*held*/, span slow) { co_await plait::sleep(slow); }

task<> cart(task_group& others, span slow) {
  plait::mutex carts;
  plait::mutex::guard held = co_await carts.lock();
  others.spawn(named("backup", hold(std::move(held), slow)));
  const plait::mutex::guard mine = co_await carts.lock();
}

task<> retry(task_group& /*others*/, span slow) { co_await plait::sleep(slow); }

/// Each call is over before the processor is missed.
task<> scan(task_group& /*others*/, span slow) {
  for (const auto end = after(slow); plait::steady_clock::now() < end;) {
    co_await plait::blocking([] { std::this_thread::sleep_for(span(0.3)); });
    co_await plait::yield();
  }
}

task<> query(task_group& /*others*/, span slow) {
  co_await plait::blocking([=] { std::this_thread::sleep_for(slow); });
}

task<> grind(plait::steady_clock::time_point end) {
  compute(end - plait::steady_clock::now());
  co_return;
}

task<> report(task_group& others, span slow) {
  const auto end = after(slow);
  for (const char* name : {"compressor", "encoder", "hasher", "packer", "signer"}) {
    plait::lowlevel::end_submission();  // like other requests, and not a queue of jobs that would wait for this one
    others.spawn(named(name, grind(end)));
  }
  co_await grind(end);
}

using handler = task<>(task_group& others, span slow);

task<> serve(const char* name, handler* handle, span slow) {
  plait::this_task::set_name(name);
  const auto start = plait::steady_clock::now();
  co_await plait::scope([&](task_group& others) -> task<> {
    co_await handle(others, slow);
    const auto took = std::chrono::round<std::chrono::milliseconds>(plait::steady_clock::now() - start);
    std::cout << name << " took " << took.count() << " ms\n";
  });
}

}  // namespace

int main(int argc, char** argv) {
  int slow = 100;
  samples::command_line flags("Serves eight requests that are slow for eight reasons. Run it with PLAIT_TRACE=FILE.");
  flags.option("--slow-ms", &slow, "How long each request takes").within(1, 60'000);
  return flags.run(argc, argv, [&] {
    constexpr std::array<std::pair<const char*, handler*>, 8> requests{{{"GET /thumbnail", thumbnail},
                                                                        {"GET /status", status},
                                                                        {"GET /quote", quote},
                                                                        {"GET /cart", cart},
                                                                        {"GET /retry", retry},
                                                                        {"GET /scan", scan},
                                                                        {"GET /query", query},
                                                                        {"GET /report", report}}};
    plait::runtime runtime({.procs = 1});
    for (const auto& [name, handle] : requests) runtime.block_on(serve(name, handle, span(slow)));
    return 0;
  });
}
