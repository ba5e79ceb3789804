// The ways in which netpollers are known to break.
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <fstream>

#include "fixtures.hpp"
#include "support/pollers.hpp"

namespace {
std::atomic<long> receive_calls{0};
std::atomic<long> poll_calls{0};
}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t recv(int fd, void* buffer, std::size_t size, int flags) {
  receive_calls.fetch_add(1, std::memory_order_relaxed);
  return recvfrom(fd, buffer, size, flags, nullptr, nullptr);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int poll(pollfd* watched, nfds_t count, int milliseconds) {
  poll_calls.fetch_add(1, std::memory_order_relaxed);
  const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000L};
  return ppoll(watched, count, milliseconds < 0 ? nullptr : &limit, nullptr);
}

namespace plait::test {
namespace {

/// Connections to echoing tasks, enough of them for their calls to be batched.
class echo_crowd {
 public:
  task<> start(int count) {
    tcp_listener listener = local_listener();
    for (int i = 0; i < count; ++i) {
      connection pair = co_await connect_to(listener);
      clients_.push_back(std::move(pair.client));
      spawn(echo_back(std::move(pair.server)));
    }
  }

  task<> exchange(int rounds) {
    return scope([this, rounds](task_group& group) {
      for (tcp_stream& client : clients_) group.spawn(converse(client, rounds));
    });
  }

 private:
  static task<> converse(tcp_stream& client, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      const std::array sent{client.native_handle(), round};
      std::array<int, 3> got{};  // with room to spare, so that the read shows that nothing is left
      co_await client.write_all(std::as_bytes(std::span(sent)));
      expect_eq(co_await client.read(std::as_writable_bytes(std::span(got))), sizeof sent);
      expect(got[0] == sent[0] && got[1] == sent[1]);
    }
  }

  std::vector<tcp_stream> clients_;
};

task<poller_kind> poller_after_traffic() {
  echo_crowd crowd;
  co_await crowd.start(8);
  co_await crowd.exchange(20);
  co_return active_poller();
}

/// Makes one system call fail on this thread and those that it starts, as a container's policy does.
void refuse_system_call(std::uint32_t number, std::uint32_t error) {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  expect_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  expect_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

task<> flood_socket(const std::atomic<bool>& over) {
  connection flooded = co_await connected();
  flooded.client.shutdown_write();
  for (std::array<char, 1> room{}; !over;) expect_eq(co_await flooded.server.read(room), 0);
}

task<> flood_channel(const std::atomic<bool>& over) {
  for (const channel<int> ready(1); !over; co_await ready.recv()) co_await ready.send(1);
}

task<> flood_queues(const std::atomic<bool>& over) {
  const auto keep_yielding = [&]() -> task<> {
    while (!over) co_await yield();
  };
  co_await scope([&](task_group& group) {
    for (int i = 0; i < 300; ++i) group.spawn(keep_yielding);
  });
}

/// Makes and destroys runtimes of each shape by turns, each with a waiting task, timers and batched socket calls.
void expect_nothing_left_by(int runtimes) {
  const auto cycle = [](int count) {
    for (int i = 0; i < count; ++i) {
      const options shape{.procs = std::array{1, 2, 8}.at(i % 3),
                          .poller = i % 2 == 0 ? ring_poller() : poller_kind::epoll};
      on_runtime(shape, [](runtime& rt) {
        rt.spawn(sleep(1h));
        rt.block_on(timeout(1h, []() -> task<> {
          echo_crowd crowd;
          co_await crowd.start(2);
          co_await crowd.exchange(2);
        }));
      });
    }
  };
  const auto kernel_timer_lines = [] {
    std::ifstream timers("/proc/self/timers");
    return std::count(std::istreambuf_iterator<char>(timers), {}, '\n');
  };
  const long threads = thread_count();
  const long descriptors = descriptor_count();
  const long timers = kernel_timer_lines();
  cycle(24);
  const long memory = memory_in_use();
  cycle(runtimes);
  CHECK(eventually([&] { return thread_count() <= threads; }));
  CHECK(descriptor_count() == descriptors);
  CHECK(kernel_timer_lines() == timers);
  CHECK(memory_in_use() < memory + (1 << 20));
}

TEST_CASE("runtimes leave no thread, descriptor, timer or memory behind") { expect_nothing_left_by(scaled(120)); }
TEST_CASE("a thousand runtimes leave nothing behind", "[.][long]") { expect_nothing_left_by(1000); }

TEST_CASE("many connections at once each get their own bytes back") {
  on_each_poller([]() -> task<> {
    echo_crowd crowd;
    co_await crowd.start(150);
    co_await crowd.exchange(scaled(20));
  });
}

TEST_CASE("a large runtime, with several epoll sets, serves all its connections") {
  on_runtime({.procs = 24, .poller = GENERATE(ring_poller(), poller_kind::epoll)}, []() -> task<> {
    echo_crowd crowd;
    co_await crowd.start(150);
    co_await crowd.exchange(5);
  });
}

TEST_CASE("large reads that exactly fill their buffer miss neither the next bytes nor the end") {
  on_each_poller([]() -> task<> {
    constexpr std::size_t size = 12'000;
    auto [client, server] = co_await connected();
    const std::string sent = noise(3 * size);
    for (const std::size_t messages : {1U, 1U, 1U, 3U, 1U, 2U}) {
      co_await client.write_all(std::string_view(sent).substr(0, messages * size));
      if (messages == 2) client.shutdown_write();
      for (std::size_t i = 0; i < messages; ++i)
        expect(co_await read_text(server, size) == sent.substr(i * size, size));
      if (messages != 2) expect((co_await ending_of(timeout(100us, read_to_end(server)))).code == std::errc::timed_out);
    }
    expect_eq(co_await read_to_end(server), "");
  });
}

TEST_CASE("reads and writes allocate nothing, and a request is one receive") {
  for (const poller_kind poller : {ring_poller(), poller_kind::epoll}) {
    on_runtime({.procs = 1, .poller = poller}, []() -> task<> {
      echo_crowd crowd;
      co_await crowd.start(4);
      co_await crowd.exchange(20);
      const long allocations = allocation_count();
      const long receives = receive_calls;
      constexpr int rounds = 500;
      co_await crowd.exchange(rounds);
      expect_at_most(allocation_count() - allocations, 40);  // the tasks, or a spare thread
      constexpr int requests_and_replies = 2 * 4 * rounds;
      // With a ring, only a call that has no company is a plain one.
      const int plain = active_poller() == poller_kind::epoll ? requests_and_replies : requests_and_replies / 2;
      expect_at_most(receive_calls - receives, plain + 8);
    });
  }
}

TEST_CASE("a socket is answered while a task that a timer woke spins") {
  on_each_poller([](runtime& rt) {
    connection pair = rt.block_on(connected());
    rt.spawn(echo_back(std::move(pair.server)));
    std::atomic<bool> spinning = false;
    auto spinner = rt.spawn([&]() -> task<> {
      co_await sleep(5ms);
      for (spinning = true; spinning;) {
      }
    });
    REQUIRE(eventually([&] { return spinning.load(); }));
    // From a runtime of its own, so that nothing but the socket wakes the first.
    run({.procs = 1}, expect_echo(pair.client, "still here"));
    spinning = false;
    spinner.get();
  });
}

TEST_CASE("full queues, and sockets or channels that are always ready, starve neither timers nor other sockets") {
  for (const auto flood : {flood_socket, flood_channel, flood_queues}) {
    on_each_poller(
        [&](runtime& rt) {
          std::atomic<bool> over = false;
          for (int i = 0; i < rt.procs(); ++i) rt.spawn(flood(over));
          rt.block_on([&]() -> task<> {
            co_await sleep(1ms);
            echo_crowd crowd;
            co_await crowd.start(2);
            co_await crowd.exchange(2);
            over = true;
          });
          rt.wait_idle();
        },
        {.preemption = false});
  }
}

TEST_CASE("closing fails a parked reader, and no event or handle reaches the number's next owner") {
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    connection previous;
    for (int i = 0; i < scaled(200); ++i) {
      connection pair = co_await connect_to(listener);
      expect_failure(co_await ending_of(previous.server.write("stale")), io_errc::closed);
      previous = {};
      auto reading = spawn(ending_of(read_text(pair.server, 1)));
      co_await (i % 50 == 0 ? task<>(settle()) : task<>(yield()));
      pair.server.close();
      expect_failure(co_await reading, io_errc::closed);
      expect_eq(co_await read_to_end(pair.client), "");
      pair.client.close();
      previous = std::move(pair);
    }
  });
}

/// Closes sockets just as an idle worker looks at them, and waits for the end in a way that wakes no worker.
void close_under_a_poll(bool borrowed, const std::function<void(task<>)>& finish) {
  for (unsigned round = 0; round < 300; ++round) {
    std::array<int, 2> ends{};
    expect_eq(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    unix_stream near = borrowed ? unix_stream() : unix_stream::adopt(ends[0]);
    finish([](auto wait) -> task<> {
      expect(!co_await as_result(timeout(50us, std::move(wait))));
    }(borrowed ? wait_readable(ends[0]) : near.readable()));
    char letter = 'a';
    expect(::write(ends[1], &letter, 1) == 1 && ::read(ends[0], &letter, 1) == 1);
    for (const auto until = std::chrono::steady_clock::now() + round * 100ns;
         std::chrono::steady_clock::now() < until;) {
    }
    if (borrowed) ::close(ends[0]);
    near.close();
    expect(::read(ends[1], &letter, 1) == 0);
    ::close(ends[1]);
  }
}

TEST_CASE("a peer sees the end though an idle worker was polling the socket as it closed") {
  const bool from_a_task = GENERATE(false, true);
  const bool borrowed = GENERATE(false, true);
  on_runtime({.procs = GENERATE(2, 24), .poller = GENERATE(ring_poller(), poller_kind::epoll)}, [&](runtime& rt) {
    const auto close_all = [&] { close_under_a_poll(borrowed, [&](task<> work) { rt.spawn(std::move(work)).get(); }); };
    from_a_task ? rt.block_on(close_all) : close_all();
  });
}

TEST_CASE("data that arrives with the hang-up, or around urgent data, is all read") {
  on_each_poller([]() -> task<> {
    for (const bool urgent : {false, true}) {
      connection pair = co_await connected();
      auto reading = spawn(urgent ? read_text(pair.server, 4) : read_to_end(pair.server));
      co_await settle();
      const int fd = pair.client.native_handle();
      expect_eq(::send(fd, "ab", 2, 0), 2);
      if (urgent) expect_eq(::send(fd, "!", 1, MSG_OOB), 1);
      expect_eq(::send(fd, "cd", 2, 0), 2);
      if (!urgent) pair.client.close();
      expect_eq(co_await reading, "abcd");
    }
  });
}

TEST_CASE("urgent data alone does not make a borrowed wait spin") {
  on_each_poller([]() -> task<> {
    const connection pair = co_await connected();
    expect_eq(::send(pair.client.native_handle(), "!", 1, MSG_OOB), 1);
    const long before = poll_calls;
    expect_failure(co_await ending_of(timeout(20ms, wait_readable(pair.server.native_handle()))), std::errc::timed_out);
    expect(poll_calls - before <= 4);
  });
}

TEST_CASE("a reset is an error that names the peer, and writing on raises no SIGPIPE") {
  const scratch_folder folder;
  on_each_poller([&]() -> task<> {
    connection pair = co_await connected();
    const address peer = pair.client.local_address();
    auto reading = spawn(ending_of(read_text(pair.server, 1)));
    co_await settle();
    pair.client.abort();
    expect_failure(co_await reading, std::errc::connection_reset, "read from " + peer.to_string());
    expect_eq(pair.server.peer_address(), peer);
    const std::array<const_buffer, 1> parts{"x"};
    co_await write_file(folder / "x", "x");
    const file source = co_await file::open(folder / "x");
    expect_failure(co_await ending_of(pair.server.write("x")), std::errc::broken_pipe);
    expect_failure(co_await ending_of(pair.server.write_vectored(parts)), std::errc::broken_pipe);
    expect_failure(co_await ending_of(pair.server.send_file(source)), std::errc::broken_pipe);
    pair.server.shutdown_write();
  });
}

TEST_CASE("a send that is queued as its socket closes never reaches the number's next owner") {
  on_each_poller([]() -> task<> {
    for (int i = 0; i < scaled(300); ++i) {
      auto old = unix_stream::pair();
      std::pair<unix_stream, unix_stream> fresh;
      result<std::size_t> sent;
      const auto write = [&]() -> task<> { sent = co_await as_result(old.first.write("secret")); };
      const auto replace = [&] {
        old.first.close();
        fresh = unix_stream::pair();
      };
      co_await scope([&](task_group& group) {
        group.spawn(write);
        group.spawn(replace);
        group.spawn(write_and_end(old.second, ""));
      });
      expect_eq(co_await read_to_end(old.second), sent ? "secret" : "");
      fresh.first.shutdown_write();
      fresh.second.shutdown_write();
      expect_eq(co_await read_to_end(fresh.first) + co_await read_to_end(fresh.second), "");
    }
  });
}

TEST_CASE("accepts and reads that race tiny time-outs lose no connection and no byte") {
  const long descriptors = descriptor_count();
  on_each_poller([]() -> task<> {
    tcp_listener listener = local_listener();
    constexpr int count = scaled(100);
    const std::string message = noise(16);
    auto clients = spawn([&]() -> task<> {
      for (int i = 0; i < count; ++i) {
        tcp_stream client = co_await tcp_stream::connect(listener.local_address());
        co_await client.write_all(std::string_view(message).substr(0, 7));
        co_await sleep(i % 4 * 20us);
        co_await client.write_all(std::string_view(message).substr(7));
      }
    });
    for (int served = 0, attempt = 0; served < count;) {
      result<tcp_stream> next = co_await as_result(timeout(++attempt % 30 * 1us, listener.accept()));
      if (!next) continue;
      std::string got;
      std::array<char, 5> room{};
      for (result<std::size_t> read = 1; read != 0U;) {
        read = co_await as_result(timeout(++attempt % 30 * 1us, next->read(room)));
        got.append(room.data(), read.value_or(0));
      }
      expect(got == message);
      ++served;
    }
    co_await clients;
  });
  CHECK(descriptor_count() == descriptors);
}

TEST_CASE("the poller that is asked for is the one in effect") {
  const auto in_effect = [](poller_kind asked) { return run({.procs = 1, .poller = asked}, poller_after_traffic()); };
  const scoped_variable unset("PLAIT_POLLER", nullptr);
  const bool allowed = io_uring_is_allowed() && !thread_sanitizer;
  CHECK(in_effect(poller_kind::epoll) == poller_kind::epoll);
  CHECK(in_effect(poller_kind::automatic) == (allowed ? poller_kind::io_uring : poller_kind::epoll));
  CHECK_THROWS_AS(active_poller(), std::logic_error);
}

TEST_CASE("epoll takes over where io_uring is refused, with a warning only if that was asked for by name") {
  const scoped_variable unset("PLAIT_POLLER", nullptr);
  const int procs = GENERATE(1, 2, 8);
  for (const std::uint32_t call : {SYS_io_uring_setup, SYS_io_uring_enter}) {
    for (const poller_kind asked : {poller_kind::automatic, poller_kind::io_uring}) {
      const log_capture logs;
      std::thread([&] {
        refuse_system_call(call, EPERM);
        const poller_kind used = run({.procs = procs, .poller = asked}, poller_after_traffic());
        expect(used == poller_kind::epoll || call == SYS_io_uring_enter);
      }).join();
      const std::size_t messages = logs.count() - logs.count("under a seccomp filter");
      CHECK(messages == (asked == poller_kind::io_uring ? 1 : 0));
      CHECK(logs.count("io_uring is refused") == messages);
    }
  }
  report_expectations();
}

TEST_CASE("sockets work with no privileges and no locked memory") {
  checked([] {
    const scoped_limit limit(RLIMIT_MEMLOCK, 0);
    std::thread([] {
      __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
      std::array<__user_cap_data_struct, 2> none{};
      expect_eq(syscall(SYS_capset, &header, none.data()), 0);  // for this thread and those that it starts
      for (const int procs : {1, 2, 8}) run({.procs = procs}, poller_after_traffic());
    }).join();
  });
}

}  // namespace
}  // namespace plait::test
