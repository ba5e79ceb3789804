// One file, because Asio is slow to compile. The tests of samples/websocket cover Boost's flavour and Beast.
#include <plait/asio.hpp>
#include <plait/io.hpp>
#include <plait/sync.hpp>

#ifdef PLAIT_BOOST_ASIO
#include <boost/asio.hpp>
#else
#include <asio.hpp>
#endif

#include <stdexcept>
#include <thread>

#include "runtime/backlog.hpp"
#include "support/log_capture.hpp"
#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

// co_spawn keeps a reference to the exception that it hands over, and the count lies in libstdc++, where
// ThreadSanitizer cannot see it.
extern "C" const char* __tsan_default_suppressions() {  // NOLINT(readability-identifier-naming)
  return "race:std::runtime_error::~runtime_error\nrace:exception_ptr::_M_release\n";
}

namespace {

namespace net = PLAIT_ASIO;
using asio_error = PLAIT_ASIO_ERRORS::error_code;

/// The program that plait moves into: an `io_context` and its thread.
struct legacy_loop {
  ~legacy_loop() { busy.reset(); }

  net::io_context io;
  net::executor_work_guard<net::io_context::executor_type> busy{io.get_executor()};
  std::jthread thread{[this] { io.run(); }};
};

/// An operation that is whatever `start` does with the handler.
template <class Signature, class Start>
auto custom_operation(Start start) {
  return net::async_initiate<const use_task_t<>&, Signature>(start, use_task);
}

task<std::pair<tcp_stream, tcp_stream>> connected_pair() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  tcp_stream near = co_await tcp_stream::connect(listener.local_address());
  tcp_stream far = co_await listener.accept();
  co_return std::pair(std::move(near), std::move(far));
}

net::awaitable<int> asio_answer(std::chrono::milliseconds delay) {
  if (delay < 0ms) throw std::range_error("negative");
  net::steady_timer timer(co_await net::this_coro::executor, delay);
  co_await timer.async_wait(net::use_awaitable);
  co_return 42;
}

/// Asio code that awaits a task.
net::awaitable<int> asio_caller(asio_context& context, task<int> callee) {
  const std::thread::id before = std::this_thread::get_id();
  const int value = co_await async_spawn(context, std::move(callee), net::use_awaitable);
  expect(std::this_thread::get_id() == before);
  co_return value;
}

task<int> fail_after(std::chrono::milliseconds delay) {
  co_await sleep(delay);
  throw std::range_error("from the task");
}

/// Sends three buffers, more than the stream can hold, and reads them back.
template <class Stream>
task<> check_transfer(Stream near, Stream far) {
  asio_context context;
  asio_stream writer(context, std::move(near));
  asio_stream reader(context, std::move(far));
  const std::string head = "head";
  std::string body(8 << 20, 'x');
  for (std::size_t i = 0; i < body.size(); i += 997) body[i] = static_cast<char>(i);
  const std::array parts{net::buffer(head), net::buffer(head, 0), net::buffer(std::as_const(body))};
  std::string got(head.size() + body.size(), '\0');
  const auto [written, read] =
      co_await when_all(net::async_write(writer, parts, use_task), net::async_read(reader, net::buffer(got), use_task));
  expect_eq(written, got.size());
  expect_eq(read, got.size());
  expect(got == head + body);
  expect_eq(co_await reader.async_read_some(net::buffer(got, 0), use_task), 0);
  writer.stream().shutdown_write();
  const auto at_end = co_await as_result(reader.async_read_some(net::buffer(got), use_task));
  expect(at_end.error() == std::error_code(asio_error(net::error::eof)));
}

}  // namespace

TEST_CASE("a task awaits Asio's sockets, and stays on its runtime") {
  on_each_size([]() -> task<> {
    legacy_loop loop;
    auto listener = tcp_listener::bind("127.0.0.1:0");
    const net::ip::tcp::endpoint where(net::ip::address_v4::loopback(), listener.local_address().port());
    net::ip::tcp::socket socket(loop.io);
    co_await socket.async_connect(where, use_task);
    tcp_stream peer = co_await listener.accept();

    std::string got(4, '\0');
    auto reading = spawn(net::async_read(socket, net::buffer(got), use_task));
    co_await peer.write_all("ab");
    co_await peer.write_all("cd");
    expect_eq(co_await reading, 4);
    expect_eq(got, "abcd");

    auto silence = timeout(1ms, net::async_read(socket, net::buffer(got), use_task));
    expect((co_await ending_of(silence)).code == std::errc::timed_out);
    expect(std::this_thread::get_id() != loop.thread.get_id());

    listener.close();
    socket.close();
    expect((co_await ending_of(socket.async_connect(where, use_task))).code == std::errc::connection_refused);
  });
}

TEST_CASE("a handler's arguments become the result or the exception") {
  on_each_size([]() -> task<> {
    const auto [number, text] = co_await custom_operation<void(asio_error, int, std::string)>(
        [](auto handler) { handler(asio_error(), 1, "one"); });
    expect_eq(std::to_string(number) + text, "1one");
    expect_eq(
        *co_await custom_operation<void(std::unique_ptr<int>)>([](auto handler) { handler(std::make_unique<int>(2)); }),
        2);
    expect_eq((co_await ending_of(custom_operation<void()>([](auto) { throw std::range_error("start"); }))).what,
              "start");
    expect((co_await ending_of(custom_operation<void()>([](auto) {}))).code == std::errc::operation_canceled);
  });
}

TEST_CASE("cancellation reaches an Asio operation, whenever it comes") {
  on_each_size([]() -> task<> {
    legacy_loop loop;
    net::steady_timer timer(loop.io, 1h);
    for (int round = 0; round < 200; ++round) {
      auto waiting = spawn([&]() -> task<ending> {
        if (round % 2 == 0) co_return co_await ending_of(timer.async_wait(use_task));
        co_return co_await ending_of(timer.async_wait(use_task(loop.io)));
      });
      for (int i = 0; i < round % 5; ++i) co_await yield();
      waiting.cancel();
      expect((co_await waiting).cancelled);
    }
  });
}

TEST_CASE("an operation that completes in spite of cancellation gives its result") {
  on_each_size([]() -> task<> {
    std::atomic<bool> started{false};
    const auto stubborn = [&started](auto handler) {
      auto slot = handler.get_cancellation_slot();
      slot.assign([handler = std::move(handler)](net::cancellation_type) mutable { handler(7); });
      started = true;
    };
    auto waiting = spawn([&]() -> task<int> { co_return co_await custom_operation<void(int)>(stubborn); });
    while (!started) co_await yield();
    waiting.cancel();
    expect_eq(co_await waiting, 7);
  });
}

TEST_CASE("a task and an Asio coroutine await each other, and cancellation crosses both ways") {
  on_each_size([]() -> task<> {
    legacy_loop loop;
    asio_context context;
    const auto in_asio = [&](net::awaitable<int> body) { return net::co_spawn(loop.io, std::move(body), use_task); };
    expect_eq(co_await in_asio(asio_caller(context, in_asio(asio_answer(0ms)))), 42);
    expect_eq((co_await ending_of(in_asio(asio_answer(-1ms)))).what, "negative");
    expect_eq((co_await ending_of(in_asio(asio_caller(context, fail_after(0ms))))).what, "from the task");
    for (int round = 0; round < 20; ++round) {
      auto endless = in_asio(asio_caller(context, in_asio(asio_answer(1h))));
      expect((co_await ending_of(timeout(round * 20us, std::move(endless)))).code == std::errc::timed_out);
    }
  });
}

TEST_CASE("async_spawn keeps an io_context running until its handler has been called there") {
  on_each_size([](runtime& rt) {
    net::io_context io;
    bool called = false;
    async_spawn(rt, sleep(2ms), net::bind_executor(io, [&](const std::exception_ptr& error) {
                  called = !error && io.get_executor().running_in_this_thread();
                }));
    io.run();
    CHECK(called);
    rt.wait_idle();
  });
}

TEST_CASE("Asio's strands, timers and coroutines run on a runtime") {
  on_each_size([]() -> task<> {
    asio_context context;
    const net::any_io_executor strand = net::make_strand(context);
    int count = 0;
    for (int i = 0; i < 1000; ++i) {
      net::post(context, [&] { net::post(strand, [&] { count += spawn([] {}).valid() ? 1 : 0; }); });
    }
    const auto counted = [&]() -> net::awaitable<int> { co_return count; };
    while (co_await net::co_spawn(strand, counted(), use_task) < 1000) co_await yield();
    expect_eq(co_await net::co_spawn(strand, asio_answer(1ms), use_task), 42);
  });
}

TEST_CASE("a short handler passes a backlog of long ones, through any kind of executor") {
  const int kind = GENERATE(0, 1, 2);
  on_runtime({.procs = 1}, [&](runtime& rt) {
    asio_context context(rt);
    const auto post = [&](const std::function<void()>& handler) {
      if (kind == 0) net::post(context, handler);
      if (kind == 1) net::post(net::any_io_executor(context.get_executor()), handler);
      if (kind == 2) net::post(net::make_strand(context), handler);
    };
    backlog jobs;
    for (int i = 0; i < backlog::size; ++i) post([&] { jobs.work(); });
    jobs.wait_until_under_way();
    jobs.expect_to_be_passed(post);
    jobs.abandon();
    rt.wait_idle();
  });
}

TEST_CASE("an exception from a posted function is logged") {
  on_each_size([](runtime& rt) {
    const log_capture log;
    asio_context context(rt);
    net::post(context, [] { throw std::range_error("posted"); });
    rt.wait_idle();
    CHECK(log.count("posted") == 1);
  });
}

TEST_CASE("a context that is destroyed lets go of what its pending handlers own") {
  on_each_size([]() -> task<> {
    auto [near, far] = co_await connected_pair();
    std::array<char, 1> byte{};
    std::weak_ptr<void> watched;
    {
      asio_context context;
      const auto stream = std::make_shared<asio_stream<tcp_stream>>(context, std::move(near));
      const auto timer = std::make_shared<net::steady_timer>(context, 1h);
      watched = timer;
      stream->async_read_some(net::buffer(byte), [stream, timer](asio_error, std::size_t) {});
      timer->async_wait([stream, timer](asio_error) {});
    }
    expect(watched.expired());
    expect_eq(co_await far.read(byte), 0);
  });
}

TEST_CASE("Asio's algorithms run on plait's streams") {
  on_each_poller([]() -> task<> {
    auto [near, far] = co_await connected_pair();
    co_await check_transfer(std::move(near), std::move(far));
    auto [left, right] = memory_stream::pair();
    co_await check_transfer(std::move(left), std::move(right));
  });
}

TEST_CASE("an operation's other handlers run while it waits for a stream, and can cancel that wait") {
  on_each_size([]() -> task<> {
    asio_context context;
    auto [near, far] = co_await connected_pair();
    asio_stream stream(context, std::move(near));
    std::array<char, 1> byte{};
    net::cancellation_signal signal;
    net::steady_timer timer(context);
    for (const bool at_once : {true, false}) {
      const auto read_briefly = [&](auto handler) {
        const auto executor = handler.get_executor();
        stream.async_read_some(net::buffer(byte), net::bind_cancellation_slot(signal.slot(), std::move(handler)));
        const auto cancel = [&](asio_error) { signal.emit(net::cancellation_type::total); };
        if (at_once) return cancel({});
        timer.expires_after(1ms);
        timer.async_wait(net::bind_executor(executor, cancel));
      };
      expect((co_await ending_of(custom_operation<void(asio_error, std::size_t)>(read_briefly))).code ==
             std::errc::operation_canceled);
    }
  });
}

TEST_CASE("a read of an asio_stream that is cancelled loses nothing, and one that is closed is aborted") {
  on_each_poller([]() -> task<> {
    asio_context context;
    auto [near, far] = co_await connected_pair();
    asio_stream stream(context, std::move(near));
    std::array<char, 1> byte{};
    for (char sent = 0; sent < 50; ++sent) {
      auto writing = spawn(far.write_all({&sent, 1}));
      auto limit = 1us;
      while (!co_await as_result(timeout(limit, stream.async_read_some(net::buffer(byte), use_task)))) limit *= 2;
      expect_eq(byte[0], sent);
      co_await writing;
    }

    const promise<asio_error> ended;
    stream.async_read_some(net::buffer(byte), [ended](asio_error error, std::size_t) { ended.set_value(error); });
    stream.close();
    expect(co_await ended.get_future() == net::error::operation_aborted);
  });
}
