#include "loads.hpp"

#include <array>
#include <numeric>
#include <plait/io.hpp>
#include <string>
#include <vector>

namespace plait::test {

[[gnu::noinline]] int below(int limit) {
  thread_local std::minstd_rand random{std::random_device()()};
  return std::uniform_int_distribution(0, limit - 1)(random);
}

std::chrono::nanoseconds up_to(std::chrono::nanoseconds longest) { return longest * below(1000) / (1000 << below(8)); }

namespace {

void doze() { std::this_thread::sleep_for(up_to(2ms)); }

task<> fail_soon() {
  co_await sleep(up_to(500us));
  throw std::system_error(std::make_error_code(std::errc::io_error));
}

task<> leaf(bool doomed) {
  const auto watch_for_cancellation = [] {
    while (!this_task::is_cancelled()) doze();
  };
  if (doomed && below(2) == 0) co_await sleep_for_ever();
  const int kind = below(16);
  if (kind == 0) co_await blocking(doze);
  if (kind == 1) static_cast<void>(co_await as_result(timeout(up_to(1ms), blocking(watch_for_cancellation))));
  if (kind < 8) co_await sleep(up_to(500us));
  if (kind < 12) co_await yield();
}

/// A random nest of combinators. One that is `doomed` is sure to be cancelled, and may wait for that.
task<> tree(commons& shared, int depth, bool doomed) {
  ++shared.frames_made;
  const tally_on_exit tally(shared.frames_unwound);
  const auto branch = [&](bool ends_by_cancellation) { return tree(shared, depth - 1, ends_by_cancellation); };
  const auto abandon = [&](task_group& group) -> task<> {
    for (int i = below(4); i >= 0; --i) group.spawn(branch(true));
    co_await branch(doomed);
    group.cancel();
  };
  switch (depth == 0 ? -1 : below(10)) {
    case 0:
      co_await when_all(branch(doomed), branch(doomed), branch(doomed));
      break;
    case 1:
      static_cast<void>(co_await as_result(timeout(up_to(1ms), branch(true))));
      break;
    case 2:
      co_await race(branch(true), branch(doomed));
      break;
    case 3:
      co_await scope(1 + below(3), abandon);
      break;
    case 4:
      expect(!co_await as_result(when_all(branch(true), fail_soon())));
      break;
    case 5: {
      auto handle = spawn(branch(false));
      co_await sleep(up_to(200us));
      handle.cancel();
      static_cast<void>(co_await as_result(handle));
      break;
    }
    case 6:
      co_await finally(branch(doomed), branch(false));
      break;
    case 7:
      co_await strand().run(branch(doomed));
      break;
    case 8:
      co_await (below(4) == 0 ? pinned(branch(doomed)) : in_background(branch(doomed)));
      break;
    default:
      co_await leaf(doomed);
  }
}

task<> cancellation(commons& shared) { return tree(shared, 5, false); }

task<long> count_leaves(int depth) {
  if (depth == 0) {
    if (below(64) == 0) co_await yield();
    co_return 1;
  }
  const auto [left, right] = co_await when_all(count_leaves(depth - 1), count_leaves(depth - 1));
  co_return left + right;
}

task<> fork_join(commons& /*shared*/) {
  const int depth = below(10);
  expect_eq(co_await count_leaves(depth), 1 << depth);
  const long size = below(20'000);
  expect_eq(co_await parallel_reduce(0, size, 0L, [](long i) { return i; }), size * (size - 1) / 2);

  std::vector<int> visits(static_cast<std::size_t>(below(300)));
  const auto visit = [](int& count) -> task<> {
    co_await sleep(up_to(200us));
    ++count;
  };
  const bool whole = static_cast<bool>(co_await as_result(timeout(up_to(20ms), parallel_for(visits, visit))));
  expect(std::ranges::all_of(visits, [&](int count) { return count == 1 || (count == 0 && !whole); }));
}

task<> spawning(commons& /*shared*/) {
  std::vector<join_handle<int>> jobs(static_cast<std::size_t>(1 + below(1 << below(12))));
  for (int i = 0; auto& job : jobs) job = spawn([](int value) { return value; }, i++);
  for (int i = 0; auto& job : jobs) {
    if (below(8) == 0) {
      expect_eq(job.get(), i++);
    } else {
      expect_eq(co_await job, i++);
    }
  }
}

/// Jobs of every kind on a small pool, some of which are cancelled or purged.
task<> pools(commons& /*shared*/) {
  const int size = 1 + below(4);
  std::vector<int> by_slot(static_cast<std::size_t>(size));  // plain, so that ThreadSanitizer checks the ordering
  counter visits = 0;
  thread_pool pool = thread_pool::on_this_runtime({.concurrency = size, .queue_limit = below(8)});
  const auto visit = [&] {
    ++by_slot.at(thread_pool::slot());
    ++visits;
  };
  const auto client = [&](int /*index*/) -> task<> {
    const priority rank{below(3) - 1};
    const int kind = below(8);
    if (kind == 0)
      co_await pool.run(rank, [] {
        const blocking_region region;
        doze();
      });
    if (kind == 1) co_await pool.run(rank, leaf, false);
    if (kind == 2) co_await pool.run([&] { pool.parallel_for(0, 20, [&](int /*i*/) { visit(); }); });
    if (kind == 3) co_await pool.run([&] { pool.submit(rank, visit).get(); });
    if (kind == 4) static_cast<void>(co_await as_result(timeout(up_to(200us), pool.run(rank, visit))));
    if (kind == 5 && below(8) == 0) pool.purge();
    co_await pool.run(visit);
  };
  const auto patient_client = [&](int index) -> task<> {
    const result<> outcome = co_await as_result(client(index));
    expect(outcome.has_value() || outcome.error() == std::errc::operation_canceled);
  };
  co_await parallel_for(0, below(40), patient_client);
  co_await pool.idle();
  expect_eq(std::reduce(by_slot.begin(), by_slot.end()), visits.load());
}

task<> send_range(channel<int> out, int first, int last) {
  for (int value = first; value < last; ++value) {
    if (below(4) == 0 && co_await as_result(timeout(up_to(20us), out.send(value)))) continue;
    co_await out.send(value);
  }
}

task<> receive_all(channel<int> in, std::vector<int>& arrivals) {
  for (;;) {
    std::optional<int> value;
    if (below(4) == 0) {
      const auto chosen = co_await select(in.recv(), sleep(up_to(20us)));
      if (chosen.index() != 0) continue;
      value = std::get<0>(chosen);
    } else {
      value = co_await in.recv();
    }
    if (!value) co_return;
    ++arrivals.at(static_cast<std::size_t>(*value));
  }
}

task<> channels(commons& /*shared*/) {
  const int each = below(300);
  const int senders = 1 + below(4);
  channel<int> values(below(3) * below(8));
  std::vector<int> arrivals(static_cast<std::size_t>(senders) * static_cast<std::size_t>(each));
  co_await scope([&](task_group& group) -> task<> {
    for (int i = below(4); i >= 0; --i) group.spawn(receive_all(values, arrivals));
    co_await parallel_for(0, senders, [&](int i) { return send_range(values, i * each, (i + 1) * each); });
    values.close();
  });
  expect(std::ranges::all_of(arrivals, [](int count) { return count == 1; }));
}

/// Two tasks that switch as fast as they can, which is what begins owner-only mode and biases a lock.
task<> ping_pong(commons& /*shared*/) {
  channel<int> ball;
  const int hits = below(3000);
  const auto serve = [&]() -> task<> {
    for (int i = 0; i < hits; ++i) co_await ball.send(i);
  };
  const auto answer = [&]() -> task<> {
    for (int i = 0; i < hits; ++i) expect(co_await ball.recv() == i);
  };
  co_await when_all(serve, answer);
}

task<> locks(commons& shared) {
  const mutex::guard held = co_await shared.lock.lock();
  shared.in_lock.enter();
  expect_eq(shared.in_lock.inside(), 1);
  if (below(4) == 0) co_await shield(yield());
  shared.in_lock.leave();
}

task<> strands(commons& shared) {
  const auto visit = [&] {
    shared.on_lane.enter();
    ++shared.lane_visits;
    if (below(64) == 0) doze();
    expect_eq(shared.on_lane.inside(), 1);
    shared.on_lane.leave();
  };
  const auto stay = [&]() -> task<> {
    const pid_t thread = ::gettid();
    co_await when_all(visit, sleep(up_to(100us)), shared.lane.run(visit));
    expect_eq(::gettid(), thread);
  };
  co_await when_all(shared.lane.run(visit), shared.lane.run(visit));
  if (below(16) == 0) co_await shared.lane.run(pinned(stay));
}

task<> blocking_calls(commons& /*shared*/) {
  co_await parallel_for(0, 1 + below(6), [](int /*index*/) -> task<> {
    const int kind = below(4);
    if (kind == 0) {
      doze();
    } else if (kind == 1) {
      const blocking_region region;
      doze();
    } else if (kind == 2) {
      static_cast<void>(ending_of_call([] { spawn(sleep(up_to(1ms))).get(); }));  // shutdown may cancel it
    } else {
      co_await blocking(doze);
    }
  });
}

task<> loops(commons& shared) {
  flag released{!shared.preemption};
  const auto loop = [&] {
    const auto end = steady_clock::now() + up_to(20ms);
    while ((!released || steady_clock::now() < end) && !this_task::is_cancelled()) {
      spin_for(2us);
      const std::scoped_lock guard(shared.thread_lock);
      shared.text = std::string(static_cast<std::size_t>(below(5000)), 'x');
    }
  };
  const auto release = [&]() -> task<> {
    co_await sleep(up_to(2ms));
    released = true;
  };
  co_await when_all(release, loop);
}

/// Tasks that compute for a few time slices beside a timer, and so preempt themselves. Some then await, or spawn.
task<> self_preemption(commons& /*shared*/) {
  const auto compute = [](int /*index*/) -> task<> {
    for (int stage = below(3); stage >= 0; --stage) {
      spin_for(up_to(4ms));
      const int kind = below(4);
      if (kind == 0) expect_eq(co_await give(1), 1);
      if (kind == 1) expect_eq(co_await spawn(give(2)), 2);
      if (kind == 2) co_await sleep(up_to(200us));
    }
  };
  co_await race(tick_for_ever(), parallel_for(0, 1 + below(4), compute));
}

/// Calls from one place that are slow or quick by turns, so that it gives up its processor on entry and then does not.
task<> marked_calls(commons& /*shared*/) {
  co_await parallel_for(0, 1 + below(8), [](int /*index*/) -> task<> {
    for (int call = below(16); call >= 0; --call) {
      expect_eq(co_await blocking([call] {
                  if (below(4) != 0) std::this_thread::sleep_for(up_to(300us));
                  return call;
                }),
                call);
      const blocking_region region;
      if (below(16) == 0) co_await yield();
    }
  });
}

/// Jobs that are preempted, or block, while they hold a `std::mutex` that the others want.
task<> thread_locks(commons& /*shared*/) {
  std::mutex lock;
  int visits = 0;
  const int count = 1 + below(6);
  const auto visit = [&] {
    const std::scoped_lock guard(lock);
    const int seen = visits;
    below(4) == 0 ? doze() : spin_for(up_to(4ms));
    visits = seen + 1;
  };
  co_await race(tick_for_ever(), scope([&](task_group& group) {
                  for (int i = 0; i < count; ++i) group.spawn(visit);
                }));
  if (!this_task::is_cancelled()) expect_eq(visits, count);
}

/// A submission in which some jobs prove long, so that the rest are held back, and must be let in again.
task<> submissions(commons& /*shared*/) {
  std::vector<join_handle<int>> jobs(static_cast<std::size_t>(1 + below(1 << below(10))));
  const int long_in = 1 + static_cast<int>(jobs.size()) / 4;
  const auto job = [long_in](int value) {
    if (below(long_in) == 0) below(4) == 0 ? doze() : spin_for(2ms + up_to(4ms));
    return value;
  };
  for (int i = 0; auto& each : jobs) each = spawn(job, i++);
  for (int i = 0; auto& each : jobs) expect_eq(co_await each, i++);
}

task<> echo(tcp_stream client) {
  std::array<char, 4096> buffer{};
  while (const std::size_t count = co_await client.read(buffer)) co_await client.write_all({buffer.data(), count});
}

task<> converse(address server) {
  tcp_stream stream = co_await tcp_stream::connect(server);
  for (int messages = below(8); messages > 0; --messages) {
    std::vector<unsigned char> sent(static_cast<std::size_t>(1 + below(1 << below(17))));
    std::ranges::generate(sent, std::minstd_rand(static_cast<unsigned>(below(1 << 30))));
    std::vector<unsigned char> received(sent.size());
    const auto read_impatiently = [&]() -> task<> {
      for (std::span rest(received); !rest.empty();) {
        const auto early = co_await as_result(timeout(up_to(100us), stream.read(rest)));
        const std::size_t count = early ? *early : co_await stream.read(rest);
        if (count == 0) break;
        rest = rest.subspan(count);
      }
    };
    co_await when_all(stream.write_all(sent), read_impatiently);
    expect(received == sent);
  }
  // Mostly a reset, because each orderly close keeps a port for a minute.
  if (below(64) != 0) stream.abort();
}

task<> connections(commons& /*shared*/) {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const address server = listener.local_address();
  // The server outlives cancelled clients, which would otherwise fail by its reset.
  const auto clients = [&] { return parallel_for(0, 1 + below(12), [&](int /*index*/) { return converse(server); }); };
  co_await when_all(shield(serve(listener, echo)), finally(clients, [&] { listener.close(); }));
}

}  // namespace

std::span<const load> all_loads() noexcept {
  static constexpr std::array loads{
      load{"cancellation", cancellation},
      load{"fork-join", fork_join},
      load{"spawning", spawning},
      load{"pools", pools},
      load{"channels", channels},
      load{"ping-pong", ping_pong},
      load{"locks", locks},
      load{"strands", strands},
      load{"blocking", blocking_calls},
      load{"loops", loops},
      load{"connections", connections},
      load{"lingering", lingering_closes},
      load{"http", http_requests},
      load{"self-preemption", self_preemption},
      load{"marked-calls", marked_calls},
      load{"thread-locks", thread_locks},
      load{"submissions", submissions},
  };
  return loads;
}

}  // namespace plait::test
