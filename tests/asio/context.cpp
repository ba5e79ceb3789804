// What `asio_context` shares with `asio::thread_pool`.
#include <plait/asio.hpp>
#include <plait/sync.hpp>

#ifdef PLAIT_BOOST_ASIO
#include <boost/asio/bind_allocator.hpp>
#include <boost/asio/defer.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#else
#include <asio/bind_allocator.hpp>
#include <asio/defer.hpp>
#include <asio/ip/udp.hpp>
#include <asio/steady_timer.hpp>
#include <asio/strand.hpp>
#endif

#include <latch>
#include <list>
#include <numeric>

#include "runtime/common.hpp"
#include "support/log_capture.hpp"
#include "support/runner.hpp"

using namespace plait;
using namespace plait::test;
using namespace std::chrono_literals;

namespace {

namespace net = PLAIT_ASIO;
namespace execution = net::execution;
using asio_error = PLAIT_ASIO_ERRORS::error_code;

/// Calls `check` with a context that has a concurrency, and with one that has none.
void on_each_context(const std::function<void(asio_context&)>& check) {
  on_each_size([&](runtime& rt) {
    asio_context unlimited(rt);
    check(unlimited);
    asio_context limited(rt, 2);
    check(limited);
  });
}

template <class T>
struct counting_allocator {
  using value_type = T;
  explicit counting_allocator(counter& count) noexcept : live(&count) {}
  template <class Other>
  explicit counting_allocator(const counting_allocator<Other>& other) noexcept : live(other.live) {}
  T* allocate(std::size_t count) {
    ++*live;
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) noexcept {
    --*live;
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const counting_allocator&) const = default;

  counter* live;
};

}  // namespace

TEST_CASE("join waits for handlers, pending operations and work guards, and nothing runs afterwards") {
  on_each_context([](asio_context& context) {
    const log_capture log;
    auto guard = net::make_work_guard(context);
    std::optional tracked(net::prefer(net::any_io_executor(context.executor()), execution::outstanding_work.tracked));
    net::steady_timer timer(context, 1ms);
    counter steps{0};
    const std::jthread other([&] {
      std::this_thread::sleep_for(1ms);
      tracked.reset();
      std::this_thread::sleep_for(1ms);
      timer.async_wait([&](asio_error) { net::post(net::make_strand(context), [&] { ++steps; }); });
      guard.reset();
    });
    context.join();
    CHECK(steps == 1);
    net::post(context, [&] { ++steps; });
    context.wait();
    CHECK(steps == 1);
    CHECK(log.count("will not run") == 1);
  });
}

TEST_CASE("stop keeps the waiting handlers uncalled until the context goes, and join then waits for the running one") {
  const auto owned = std::make_shared<int>(0);
  {
    asio_context context(1);
    const auto guard = net::make_work_guard(context);
    std::latch all_posted(1);
    net::post(context, [&] {
      all_posted.wait();
      context.stop();
      std::this_thread::sleep_for(1ms);
      *owned = 1;
    });
    net::post(context, [owned] { *owned = 2; });
    all_posted.count_down();
    context.join();
    CHECK(*owned == 1);
    CHECK(owned.use_count() == 2);
    CHECK_THROWS_WITH(net::require(context.executor(), execution::blocking.always).execute([] {}),
                      Catch::Matchers::ContainsSubstring("stopped"));
  }
  CHECK(*owned == 1);
  CHECK(owned.use_count() == 1);
}

TEST_CASE("a concurrency bounds the handlers that have started, and one of 1 keeps their order") {
  CHECK_THROWS_WITH(asio_context(0), Catch::Matchers::ContainsSubstring("concurrency"));
  on_each_size([](runtime& rt) {
    asio_context serial(rt, 1);
    asio_context triple(rt, 3);
    std::vector<int> order;
    std::vector<int> wanted(30);
    std::iota(wanted.begin(), wanted.end(), 0);
    counter inside{0};
    std::latch together(3);
    for (const int i : wanted) {
      net::post(serial, [&, i] {
        if (i % 10 == 0) std::this_thread::sleep_for(2ms);
        order.push_back(i);
      });
      net::post(triple, [&, i] {
        expect_at_most(++inside, 3);
        if (i < 3) together.arrive_and_wait();
        std::this_thread::sleep_for(100us);
        --inside;
      });
    }
    serial.join();
    triple.join();
    CHECK(order == wanted);
    CHECK(net::query(triple.executor(), execution::occupancy) == 3);
  });
}

TEST_CASE("a task on a context's own runtime is awaited by join, and unwinds before the context's services go") {
  flag ended{false};
  asio_context joined(1);
  async_spawn(joined, finally(sleep(2ms), [&] { ended = true; }), [](const std::exception_ptr&) {});
  joined.join();
  CHECK(ended.exchange(false));

  std::latch waits(1);
  std::optional<asio_context> destroyed(std::in_place, 1);
  const auto hold_timer = [&]() -> task<> {
    const net::steady_timer timer(*destroyed);
    waits.count_down();
    co_await sleep(1h);
  };
  async_spawn(*destroyed, hold_timer, [&](const std::exception_ptr& error) { ended = error != nullptr; });
  waits.wait();
  destroyed.reset();
  CHECK(ended);
}

TEST_CASE("an attached thread raises the concurrency") {
  asio_context context(1);
  std::latch together(2);
  for (int i = 0; i < 2; ++i) net::post(context, [&] { together.arrive_and_wait(); });
  const std::jthread attached([&] { context.attach(); });
  context.join();
  CHECK(net::query(context.executor(), execution::occupancy) == 2);
}

TEST_CASE("dispatch runs in place inside a handler only, and a chain of any length keeps the stack short") {
  on_each_context([](asio_context& context) {
    static thread_local int depth = 0;
    counter deepest{0};
    counter left{20'000};
    std::function<void()> link = [&] {
      expect(context.executor().running_in_this_thread());
      deepest = std::max<int>(deepest, ++depth);
      if (--left > 0) net::dispatch(context, std::ref(link));
      --depth;
    };
    CHECK(!context.executor().running_in_this_thread());
    net::dispatch(context, std::ref(link));
    context.join();
    CHECK(left == 0);
    CHECK(deepest > 10);
    CHECK(deepest <= 64);
  });
}

TEST_CASE("blocking.always returns after the function, also inside a handler, where join is refused") {
  on_each_context([](asio_context& context) {
    const auto always = net::require(context.executor(), execution::blocking.always);
    int steps = 0;
    always.execute([&] {
      std::this_thread::sleep_for(1ms);
      always.execute([&] { ++steps; });
      try {
        context.join();
      } catch (const std::logic_error&) {
        steps *= 10;
      }
    });
    CHECK(steps == 10);
  });
}

TEST_CASE("an executor keeps its properties, and a handler's allocator is free again when it runs") {
  counter live{0};
  asio_context context(1);
  const auto changed =
      net::require(context.executor(), execution::blocking.never, execution::relationship.continuation,
                   execution::outstanding_work.tracked, execution::allocator(counting_allocator<char>(live)));
  CHECK((net::query(changed, execution::blocking) == execution::blocking.never));
  CHECK((net::query(changed, execution::relationship) == execution::relationship.continuation));
  CHECK((net::query(changed, execution::outstanding_work) == execution::outstanding_work.tracked));
  CHECK((net::query(changed, execution::mapping) == execution::mapping.thread));
  CHECK(net::query(changed, execution::allocator).live == &live);
  CHECK(&net::query(changed, execution::context) == &context);

  std::latch ended(1);
  net::post(context, [&] {
    net::defer(context, net::bind_allocator(counting_allocator<char>(live), [&] {
                 expect_eq(live.load(), 0);
                 ended.count_down();
               }));
    expect_eq(live.load(), 1);
  });
  ended.wait();
}

TEST_CASE("a completion handler that blocks stalls no other, and takes no task-local value from a stranger") {
  static task_local<int> request;
  on_each_size([]() -> task<> {
    asio_context context;
    std::optional<net::steady_timer> first;
    co_await request.with(7, [&] { first.emplace(context, 0ms); });
    net::steady_timer second(context);
    std::latch passed(1);
    first->async_wait([&](asio_error) {
      expect(request.get() == nullptr);
      second.expires_after(1ms);
      second.async_wait([&](asio_error) { passed.count_down(); });
      passed.wait();
    });
    context.join();
    expect(passed.try_wait());
  });
}

TEST_CASE("more sockets are served than one poll reports, and waiting ones do not hold wait_idle up") {
  on_each_size([](runtime& rt) {
    using net::ip::udp;
    asio_context context(rt);
    std::list<udp::socket> sockets;
    counter heard{0};
    for (int i = 0; i < 200; ++i) {
      sockets.emplace_back(context, udp::endpoint(net::ip::address_v4::loopback(), 0))
          .async_wait(udp::socket::wait_read, [&](asio_error error) { heard += error ? 0 : 1; });
    }
    rt.wait_idle();
    rt.block_on([&] {
      for (udp::socket& each : sockets) each.send_to(net::buffer("x", 1), each.local_endpoint());
    });
    context.join();
    CHECK(heard == 200);
  });
}

TEST_CASE("a resolver completes on a context that has no socket") {
  asio_context context;
  net::ip::udp::resolver resolver(context);
  std::size_t found = 0;
  resolver.async_resolve("127.0.0.1", "7", net::ip::resolver_base::numeric_host,
                         [&](asio_error, const auto& results) { found = results.size(); });
  context.join();
  CHECK(found == 1);
}

TEST_CASE("a clean-up can wait for Asio's timers while the runtime shuts down") {
  flag cleaned{false};
  const auto service = [&](event& ready) -> task<> {
    asio_context context;
    net::steady_timer timer(context, 1h);
    ready.set();
    co_await finally(timer.async_wait(use_task), [&]() -> task<> {
      timer.expires_after(5ms);
      co_await timer.async_wait(use_task);
      cleaned = true;
    });
  };
  run([&]() -> task<> {
    event ready;
    spawn(service, std::ref(ready));
    co_await ready.wait();
  });
  CHECK(cleaned);
}

TEST_CASE("a tracked executor may outlive its context") {
  net::any_io_executor kept;
  {
    asio_context context(1);
    kept = net::require(context.executor(), execution::outstanding_work.tracked);
  }
  const auto owned = std::make_shared<int>(0);
  kept.execute([owned] { *owned = 1; });
  CHECK(*owned == 0);
  CHECK(owned.use_count() == 1);
}
