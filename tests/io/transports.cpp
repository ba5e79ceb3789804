// UDP, Unix sockets, pipes, the standard streams, and borrowed descriptors.
#include <fcntl.h>
#include <net/if.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "fixtures.hpp"

namespace plait::test {
namespace {

/// Puts another descriptor in the place of a standard stream.
class replaced_stream {
 public:
  replaced_stream(int standard, int fd) : standard_(standard), saved_(dup(standard)) { dup2(fd, standard); }
  replaced_stream(const replaced_stream&) = delete;
  replaced_stream& operator=(const replaced_stream&) = delete;
  ~replaced_stream() {
    dup2(saved_, standard_);
    close(saved_);
  }

 private:
  int standard_;
  int saved_;
};

/// A pseudo-terminal: the program's side, and then the user's.
std::array<int, 2> open_terminal() {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  expect_eq(unlockpt(master), 0);
  return {open(ptsname(master), O_RDWR | O_NOCTTY), master};
}

/// Counts how often a receive has to wait, and tells of the first time.
template <class Op>
class counted_receive : public lowlevel::driver<counted_receive<Op>, true> {
 public:
  static constexpr wait_reason reason = wait_reason::network;
  counted_receive(Op op, std::atomic<int>& waits, wait_group& started)
      : op_(std::move(op)), waits_(&waits), started_(&started) {}

  bool try_complete() { return op_.try_complete(); }
  bool begin_wait(lowlevel::ticket wait) {
    ++*waits_;
    if (started_ != nullptr) std::exchange(started_, nullptr)->done();
    return op_.begin_wait(wait);
  }
  bool end_wait() { return op_.end_wait(); }
  void take() { op_.take(); }

 private:
  Op op_;
  std::atomic<int>* waits_;
  wait_group* started_;
};

TEST_CASE("UDP keeps each datagram whole, names its sender, and tells of truncation") {
  on_each_poller([]() -> task<> {
    const char* where = has_ipv6() ? "[::1]:0" : "127.0.0.1:0";
    auto sender = udp_socket::bind(where);
    auto receiver = udp_socket::bind(where);
    std::array<char, 4> room{};
    auto waiting = spawn(receiver.receive_from(room));
    co_await settle();
    for (const std::string_view text : {"abc", "", "too long", "too long"})
      co_await sender.send_to(text, receiver.local_address());
    const datagram first = co_await waiting;
    expect(std::string_view(room.data(), first.size) == "abc" && !first.truncated);
    expect_eq(first.from, sender.local_address());
    expect_eq(co_await receiver.receive(room), 0);
    const datagram cut = co_await receiver.receive_from(room);
    expect(cut.size == 4 && cut.truncated);
    expect_failure(co_await ending_of(receiver.receive(room)), std::errc::message_size);
    expect_failure(co_await ending_of(timeout(1ms, receiver.receive(room))), std::errc::timed_out);
    const std::string huge(70000, 'x');
    expect_failure(co_await ending_of(sender.send_to(huge, receiver.local_address())), std::errc::message_size,
                   receiver.local_address().to_string());
  });
}

TEST_CASE("UDP sockets take their options") {
  auto first = udp_socket::bind("127.0.0.1:0", {.reuse_port = true});
  CHECK(udp_socket::bind(first.local_address(), {.reuse_port = true}).is_open());
  CHECK_THROWS_AS(udp_socket::bind(first.local_address()), std::system_error);
  first.set_broadcast(true);
  CHECK(first.option(SOL_SOCKET, SO_BROADCAST) == 1);
  const auto join = [&] { first.join_group(address("239.255.0.1:0"), if_nametoindex("lo")); };
  CHECK(ending_of_call(join).returned);
  CHECK(ending_of_call(join).code == std::errc::address_in_use);
  if (!has_ipv6()) return;
  CHECK(udp_socket::bind("[::ffff:127.0.0.1]:0").is_open());
  CHECK_THROWS_AS(udp_socket::bind("[::ffff:127.0.0.1]:0", {.v6_only = true}), std::system_error);
}

TEST_CASE("a connected UDP socket hears that nobody listens") {
  on_each_poller([]() -> task<> {
    auto sender = udp_socket::bind("127.0.0.1:0");
    // A socket that hears only itself keeps other programs off the port.
    auto deaf = udp_socket::bind("127.0.0.1:0");
    const address vacant = deaf.local_address();
    deaf.connect(vacant);
    expect_failure(co_await ending_of(sender.send("x")), std::errc::destination_address_required);
    sender.connect(vacant);
    expect_eq(sender.peer_address(), vacant);
    std::array<char, 4> room{};
    auto waiting = spawn(ending_of(sender.receive(room)));
    co_await settle();
    co_await sender.send("x");
    expect_failure(co_await waiting, std::errc::connection_refused);
  });
}

TEST_CASE("many senders and receivers share datagram sockets, and each datagram arrives once") {
  on_each_poller([]() -> task<> {
    auto pair = unix_datagram::pair();
    constexpr int each = scaled(500);
    std::atomic<int> total = 0;
    const auto sender = [&]() -> task<> {
      for (int i = 1; i <= each; ++i) co_await pair.first.send({&i, sizeof i});
    };
    const auto receiver = [&]() -> task<> {
      for (int i = 0, got = 0; i < each; ++i, total += got) co_await pair.second.receive({&got, sizeof got});
    };
    co_await when_all(sender, sender, sender, receiver, receiver, receiver);
    expect_eq(total.load(), 3 * each * (each + 1) / 2);
  });
}

TEST_CASE("Unix datagrams name their sender, and wait for a full queue") {
  const scratch_folder folder;
  on_each_poller([&]() -> task<> {
    auto receiver = unix_datagram::bind(folder / "in");
    auto named = unix_datagram::bind(folder / "out");
    auto nameless = unix_datagram::unbound();
    std::array<char, 4> room{};
    named.connect(receiver.local_path());
    co_await named.send("a");
    expect_eq((co_await receiver.receive_from(room)).from, folder / "out");
    int queued = 0;
    while (co_await as_result(timeout(2ms, nameless.send_to("b", folder / "in")))) ++queued;
    auto sending = spawn(nameless.send_to("c", folder / "in"));
    for (int i = 0; i <= queued; ++i) expect_eq((co_await receiver.receive_from(room)).from, "");
    expect_eq(room[0], 'c');
    co_await sending;
    expect_failure(co_await ending_of(nameless.send_to("d", folder / "none")), std::errc::no_such_file_or_directory,
                   folder / "none");
  });
}

TEST_CASE("Unix streams are served by path and by abstract name, even past a full backlog") {
  const scratch_folder folder;
  on_each_poller([&]() -> task<> {
    for (const std::string& path : {folder / "socket", '@' + folder / "abstract"}) {
      auto listener = unix_listener::bind(path, 1);
      expect_eq(listener.local_path(), path);
      const auto client = [&]() -> task<> {
        unix_stream peer = co_await unix_stream::connect(path);
        expect_eq(peer.peer_credentials().process, getpid());
        expect_eq(co_await read_to_end(peer), "hello");
      };
      auto clients = spawn(when_all(client, client, client, client));
      co_await settle();
      auto serving = spawn(serve(listener, [](unix_stream peer) -> task<> { co_await peer.write_all("hello"); }));
      co_await clients;
      listener.close();
      co_await serving;
      expect_failure(co_await ending_of(unix_stream::connect(path)), std::errc::connection_refused, path);
    }
  });
}

TEST_CASE("binding a Unix socket replaces only a leftover") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    const auto binding = [](const std::string& path) {
      return ending_of_call([&] { return unix_listener::bind(path); });
    };
    auto listener = unix_listener::bind(folder / "socket");
    expect_failure(binding(folder / "socket"), std::errc::address_in_use, folder / "socket");
    expect_eq((co_await select(listener.accept(), otherwise)).index(), 1);
    listener.close();
    expect(binding(folder / "socket").returned);
    co_await write_file(folder / "precious", "data");
    expect_failure(binding(folder / "precious"), std::errc::address_in_use);
    expect_eq(co_await read_file(folder / "precious"), "data");
    expect_failure(binding(folder / std::string(200, 'x')), std::errc::filename_too_long);
    expect_failure(binding(""), io_errc::malformed_address);
  });
}

TEST_CASE("a pipe carries more than it holds, and one with no reader raises no SIGPIPE") {
  on_each_poller([]() -> task<> {
    pipe_ends ends = make_pipe();
    const std::string sent = noise(300'000);
    const auto both = co_await when_all(read_to_end(ends.reader), write_and_end(ends.writer, sent));
    expect(std::get<0>(both) == sent);

    ends = make_pipe();
    ends.writer = pipe_end::adopt(ends.writer.release());
    auto writing = spawn(ending_of(ends.writer.write_all(sent)));
    co_await ends.reader.readable();
    ends.reader.close();
    expect_failure(co_await writing, std::errc::broken_pipe);
  });
}

TEST_CASE("standard input is awaited, whatever it is, and stays in blocking mode") {
  const scratch_folder folder;
  on_each_size([&]() -> task<> {
    std::array<int, 2> pipe{};
    std::array<int, 2> sockets{};
    expect(::pipe(pipe.data()) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets.data()) == 0);
    for (const std::array<int, 2> ends : {pipe, sockets, open_terminal()}) {
      const replaced_stream replaced(STDIN_FILENO, ends[0]);
      pipe_end input = standard_input();
      expect_failure(co_await ending_of(timeout(1ms, read_text(input, 3))), std::errc::timed_out);
      auto reading = spawn(read_text(input, 3));
      expect_eq(::write(ends[1], "hi\n", 3), 3);
      expect_eq(co_await reading, "hi\n");
      input.close();
      expect_eq(fcntl(STDIN_FILENO, F_GETFL) & O_NONBLOCK, 0);
      for (const int fd : ends) close(fd);
    }
    co_await write_file(folder / "input", "from a file");
    const replaced_stream replaced(STDIN_FILENO, (co_await file::open(folder / "input")).native_handle());
    pipe_end input = standard_input();
    expect_eq(co_await read_to_end(input), "from a file");
  });
}

TEST_CASE("standard output and error wait for a slow reader, on a pipe or a terminal") {
  const std::string sent = noise(200'000);
  on_each_size([&]() -> task<> {
    std::array<int, 2> pipe{};
    expect_eq(::pipe(pipe.data()), 0);
    const std::array<int, 2> terminal = open_terminal();
    termios raw{};
    cfmakeraw(&raw);
    tcsetattr(terminal[0], TCSANOW, &raw);
    const auto check = [&](int standard, pipe_end (*open_standard)(), int near, int far) -> task<> {
      pipe_end reader = pipe_end::adopt(far);
      pipe_end writer = [&] {
        const replaced_stream replaced(standard, near);
        return open_standard();
      }();
      const auto both = co_await when_all(writer.write_all(sent), read_text(reader, sent.size()));
      expect(std::get<1>(both) == sent);
      expect_eq(fcntl(near, F_GETFL) & O_NONBLOCK, 0);
      close(near);
    };
    co_await check(STDOUT_FILENO, standard_output, pipe[1], pipe[0]);
    co_await check(STDERR_FILENO, standard_error, terminal[0], terminal[1]);
  });
}

TEST_CASE("a borrowed descriptor is awaited by level, even as its number is reused") {
  on_each_poller([]() -> task<> {
    for (int i = 0; i < 3; ++i) {
      std::array<int, 2> ends{};
      expect_eq(::pipe(ends.data()), 0);
      expect_failure(co_await ending_of(timeout(1ms, wait_readable(ends[0]))), std::errc::timed_out);
      auto waiting = spawn(when_all(wait_readable(ends[0]), wait_readable(ends[0])));
      co_await settle();
      co_await wait_writable(ends[1]);
      expect_eq(::write(ends[1], "x", 1), 1);
      co_await waiting;
      co_await wait_readable(ends[0]);
      for (const int fd : ends) close(fd);
    }
    expect_failure(co_await ending_of(wait_readable(-1)), std::errc::bad_file_descriptor);
    expect_failure(co_await ending_of(wait_writable(900)), std::errc::bad_file_descriptor, "900");
  });
}

TEST_CASE("a write or send_file to a stalled terminal or socket on standard output times out") {
  const scratch_folder folder;
  const std::string lines(1 << 20, '\n');
  run(write_file(folder / "lines", lines));
  on_each_size([&]() -> task<> {
    const file source = co_await file::open(folder / "lines");
    for (const int shape : {0, 1, 2, 3}) {
      std::array<int, 2> ends{};
      if (shape < 2) {
        ends = open_terminal();
      } else {
        expect_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
      }
      pipe_end output = [&] {
        const replaced_stream replaced(STDOUT_FILENO, ends[0]);
        return standard_output();
      }();
      if (shape % 2 == 0) {
        expect_failure(co_await ending_of(timeout(2ms, output.write_all(lines))), std::errc::timed_out);
      } else {
        expect_failure(co_await ending_of(timeout(2ms, output.send_file(source))), std::errc::timed_out);
      }
      expect_eq(fcntl(ends[0], F_GETFL) & O_NONBLOCK, 0);
      for (const int fd : ends) close(fd);
    }
  });
}

TEST_CASE("send_file reaches a standard output that appends to a file") {
  const scratch_folder folder;
  const std::string bytes = noise(50'000);
  on_runtime({.procs = 1}, [&]() -> task<> {
    co_await write_file(folder / "source", bytes);
    co_await write_file(folder / "log", "before");
    const file source = co_await file::open(folder / "source");
    const file log = co_await file::open(folder / "log", {.append = true});
    pipe_end output = [&] {
      const replaced_stream replaced(STDOUT_FILENO, log.native_handle());
      return standard_output();
    }();
    expect_eq(co_await output.send_file(source, 1), bytes.size() - 1);
    const std::string logged = co_await read_file(folder / "log");
    expect(logged == "before" + bytes.substr(1));
  });
}

TEST_CASE("readable tells the end of a FIFO on standard input whose writer has already gone") {
  const scratch_folder folder;
  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  on_each_poller([&]() -> task<> {
    const file fifo = co_await file::open(folder / "fifo");
    co_await write_file(folder / "fifo", "all");
    const replaced_stream replaced(STDIN_FILENO, fifo.native_handle());
    pipe_end input = standard_input();
    expect_eq(co_await read_text(input, 3), "all");
    co_await input.readable();
    expect_eq(co_await read_to_end(input), "");
  });
}

TEST_CASE("a datagram wakes few of many receivers, and a burst reaches as many as it has datagrams") {
  on_each_poller([]() -> task<> {
    constexpr int receivers = 100;
    auto socket = udp_socket::bind("127.0.0.1:0");
    std::atomic<int> waits = 0;
    wait_group started;
    started.add(receivers);
    channel<int> received(receivers);
    const auto receive = [&]() -> task<> {
      std::array<char, 1> room{};
      co_await counted_receive{socket.receive(room), waits, started};
      co_await received.send(1);
    };
    co_await scope([&](task_group& group) -> task<> {
      for (int count = 0; count < receivers; ++count) group.spawn(receive);
      co_await started.wait();
      for (int count = 0; count < receivers / 2; ++count) {
        co_await socket.send_to("x", socket.local_address());
        static_cast<void>(co_await received.recv());
      }
      expect_at_most(waits.load(), 10 * receivers);
      for (int count = 0; count < receivers / 2; ++count) co_await socket.send_to("x", socket.local_address());
    });
  });
}

}  // namespace
}  // namespace plait::test
