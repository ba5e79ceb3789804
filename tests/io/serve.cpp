#include <fcntl.h>
#include <spdlog/sinks/ostream_sink.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <plait/runtime/log_pattern.hpp>
#include <sstream>
#include <thread>

#include "fixtures.hpp"

namespace plait::test {
namespace {

task<std::vector<tcp_stream>> clients_of(const tcp_listener& listener, int count) {
  std::vector<tcp_stream> clients(static_cast<std::size_t>(count));
  for (tcp_stream& client : clients) client = co_await tcp_stream::connect(listener.local_address());
  co_return clients;
}

TEST_CASE("a handler's failure ends only its own connection, and is logged unless the peer caused it") {
  on_each_poller([]() -> task<> {
    const log_capture logs;
    tcp_listener listener = local_listener();
    auto serving = spawn(serve(listener, [](tcp_stream peer) -> task<> {
      if (co_await read_text(peer, 1) == "!") throw std::runtime_error("bad request");
      co_await echo_back(std::move(peer));
    }));
    auto clients = co_await clients_of(listener, 4);
    co_await clients[0].write_all("!");
    co_await expect_reset_after(clients[0], "");
    clients[1].abort();
    clients[2].close();
    co_await clients[3].write_all(".");
    co_await expect_echo(clients[3], "before");
    listener.close();
    co_await expect_echo(clients[3], "while draining");
    expect(!serving.done());
    clients.clear();
    co_await serving;
    expect_eq(logs.count("bad request"), 1);
    expect_eq(logs.count() - logs.count("[debug]"), 1);
  });
}

TEST_CASE("cancelling serve cancels the handlers and leaves the listener open") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    auto serving = spawn(serve(listener, echo_back));
    auto clients = co_await clients_of(listener, 1);
    co_await expect_echo(clients[0], "hello");
    serving.cancel();
    expect_failure(co_await ending_of(serving), std::errc::operation_canceled);
    co_await expect_reset_after(clients[0], "");
    expect((co_await connect_to(listener)).server.is_open());
  });
}

TEST_CASE("past the connection limit clients wait, and a drain still answers every one of them") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    const address where = listener.local_address();
    std::atomic<int> active = 0;
    wait_group full;
    full.add(3);
    const auto handler = [&](tcp_stream peer) -> task<> {
      expect_at_most(++active, 3);
      if (listener.is_open()) full.done();
      co_await listener.closed();
      co_await peer.write_all(co_await read_text(peer, 7));
      --active;
    };
    auto serving = spawn(serve(listener, handler, {.max_connections = 3}));
    auto clients = co_await clients_of(listener, 20);
    for (tcp_stream& client : clients) co_await client.write_all("request");
    co_await full.wait();
    listener.close();
    expect_failure(co_await ending_of(tcp_stream::connect(where)), std::errc::connection_refused);
    for (tcp_stream& client : clients) expect_eq(co_await read_to_end(client), "request");
    co_await serving;
  });
}

TEST_CASE("handlers that outstay the drain are cancelled, even at the connection limit") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    auto serving = spawn(serve(listener, echo_back, {.max_connections = 1, .drain_timeout = 5ms}));
    auto clients = co_await clients_of(listener, 2);
    co_await expect_echo(clients[0], "hello");
    const auto closed_at = steady_clock::now();
    listener.close();
    co_await serving;
    expect(steady_clock::now() - closed_at >= 5ms);
    co_await expect_reset_after(clients[0], "");
  });
}

TEST_CASE("serve refuses a negative limit and a listener that was never bound") {
  on_runtime({.procs = 1}, []() -> task<> {
    tcp_listener listener;
    expect_failure(co_await ending_of(serve(listener, echo_back)), io_errc::closed, "never bound");
    listener = local_listener();
    expect_failure(co_await ending_of(serve(listener, echo_back, {.max_connections = -1})), std::errc::invalid_argument,
                   "max_connections");
  });
}

bool process_is_at_rest() {
  const auto before = process_cpu_time();
  std::this_thread::sleep_for(40ms);
  return process_cpu_time() - before < 10ms;
}

TEST_CASE("with no descriptors left, serve pauses, warns once, and resumes") {
  // The sanitizer's own type checks need descriptors.
  if (address_sanitizer) return;
  on_each_poller([]() -> task<> {
    const log_capture logs;
    tcp_listener listener = local_listener();
    auto clients = co_await clients_of(listener, 3);
    join_handle<> serving;
    {
      const scoped_limit limit(RLIMIT_NOFILE, 3);
      serving = spawn(serve(listener, echo_back));
      while (logs.count() == 0) co_await sleep(1ms);
      // The process comes to rest once the runtime has started its threads, unless serve spins.
      expect(co_await blocking([] { return eventually(process_is_at_rest); }));
    }
    for (tcp_stream& client : clients) co_await expect_echo(client, "at last");
    clients.clear();
    listener.close();
    co_await serving;
    expect_eq(logs.count("Too many open files"), 1);
  });
}

TEST_CASE("several tasks accept from one listener, and closing it fails them all") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    constexpr int count = 30;
    wait_group accepted;
    accepted.add(count);
    const auto acceptor = [&]() -> task<> {
      while (co_await as_result(listener.accept())) accepted.done();
    };
    co_await scope([&](task_group& group) -> task<> {
      for (int i = 0; i < 4; ++i) group.spawn(acceptor);
      const auto clients = co_await clients_of(listener, count);
      co_await accepted.wait();
      listener.close();
    });
  });
}

/// Serves one client, which does `client_does`, and returns what was logged as an error, with the client's address
/// replaced by "CLIENT".
task<std::string> errors_of(std::function<task<>(tcp_stream&)> handler, void (*client_does)(tcp_stream&) = nullptr) {
  const log_capture logs;
  tcp_listener listener = local_listener();
  event started;
  auto serving = spawn(serve(listener, [&](tcp_stream peer) -> task<> {
    started.set();
    co_await handler(peer);
  }));
  tcp_stream client = co_await tcp_stream::connect(listener.local_address());
  const std::string name = client.local_address().to_string();
  co_await started.wait();
  if (client_does != nullptr) client_does(client);
  listener.close();
  co_await serving;
  std::string errors;
  for (std::string line : logs.lines()) {
    if (const std::size_t at = line.find(name); at != std::string::npos) line.replace(at, name.size(), "CLIENT");
    if (line.starts_with("[error]")) errors += line;
  }
  co_return errors;
}

task<> read_one(tcp_stream& from) { co_await read_text(from, 1); }

TEST_CASE("serve is quiet about a client that goes away or lets a time-out run out") {
  on_each_poller([]() -> task<> {
    expect_eq(co_await errors_of(read_one, [](tcp_stream& client) { client.abort(); }), "");
    expect_eq(co_await errors_of(read_one, [](tcp_stream& client) { client.close(); }), "");
    // With no time at all, it runs out before the wait for the client begins.
    for (const auto span : {5ms, 0ms}) {
      const auto direct = [span](tcp_stream& peer) -> task<> {
        buffered_reader in(peer);
        co_await timeout(span, in.read_line());
      };
      const auto in_task = [span](tcp_stream& peer) -> task<> { co_await timeout(span, read_one(peer)); };
      expect_eq(co_await errors_of(direct), "");
      expect_eq(co_await errors_of(in_task), "");
    }
  });
}

TEST_CASE("serve logs the same errors, with the client's address, when something else caused them") {
  on_each_poller([]() -> task<> {
    const auto slow_channel = [](tcp_stream& /*peer*/) -> task<> {
      channel<int> database;
      static_cast<void>(co_await timeout(1ms, database.recv()));
    };
    expect_contains(co_await errors_of(slow_channel), "(serving CLIENT): time");
    const auto backend_that = [](void (*does)(tcp_stream&)) {
      return [does](tcp_stream& /*peer*/) -> task<> {
        connection backend = co_await connected();
        does(backend.server);
        co_await timeout(20ms, read_one(backend.client));
      };
    };
    expect_contains(co_await errors_of(backend_that([](tcp_stream& end) { end.abort(); })), "(serving CLIENT)");
    expect_contains(co_await errors_of(backend_that([](tcp_stream& end) { end.close(); })), "(serving CLIENT)");
    expect_contains(co_await errors_of(backend_that([](tcp_stream& /*end*/) {})), "(serving CLIENT)");
  });
}

TEST_CASE("a wait for the client that ended earlier, or beside it, does not hide another time-out") {
  on_each_poller([]() -> task<> {
    const auto ask_database = []() -> task<> { co_await timeout(1ms, sleep(1h)); };
    const auto after_idling = [&](tcp_stream& peer) -> task<> {
      static_cast<void>(co_await as_result(timeout(1ms, peer.readable())));
      co_await ask_database();
    };
    expect_contains(co_await errors_of(after_idling), "(serving CLIENT)");
    const auto while_reading = [&](tcp_stream& peer) -> task<> { co_await when_all(read_one(peer), ask_database); };
    expect_contains(co_await errors_of(while_reading), "(serving CLIENT)");
  });
}

TEST_CASE("serve logs a failure with the task-local values that it was thrown under") {
  static const task_local<std::string> request;
  std::ostringstream text;
  const log_capture restores_the_logger;
  const auto logger = std::make_shared<spdlog::logger>("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(text));
  set_log_pattern(*logger, "<%*>", {{'*', request}});
  set_logger(logger);
  run([]() -> task<> {
    tcp_listener listener = local_listener();
    const auto clients = co_await clients_of(listener, 1);
    co_await serve(listener, [&](tcp_stream /*peer*/) {
      listener.close();
      return request.with("outer", request.with("inner", [] { throw std::runtime_error("failed"); }));
    });
  });
  CHECK(text.str() == "<inner>\n");
}

}  // namespace
}  // namespace plait::test
