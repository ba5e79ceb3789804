#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <plait/io.hpp>
#include <plait/tls.hpp>

#include "faults/armed.hpp"

namespace plait::faults {
namespace {

constexpr std::string_view two_lines = "the first line, which is the longer\nthe second line\n";

/// A read or write that fails has moved nothing, so these go on after one failure, and every byte must still arrive.
template <byte_stream Stream>
task<> send_lines(Stream& to) {
  bool failed = false;
  for (std::string_view rest = two_lines; !rest.empty();) {
    const std::string_view part = rest.substr(0, 32);
    const result<std::size_t> count = failed ? co_await to.write(part) : co_await as_result(to.write(part));
    failed = failed || !count;
    rest.remove_prefix(count.value_or(0));
    co_await yield();
  }
  to.shutdown_write();
}

template <byte_stream Stream>
task<> receive_lines(Stream& from) {
  std::array<char, 2 * two_lines.size()> room{};
  std::size_t filled = 0;
  for (bool failed = false;;) {
    const auto rest = std::span(room).subspan(filled);
    const result<std::size_t> count = failed ? co_await from.read(rest) : co_await as_result(from.read(rest));
    if (count && *count == 0) break;
    failed = failed || !count;
    filled += count.value_or(0);
  }
  require(std::string_view(room.data(), filled) == two_lines);
}

/// Both directions at once on one processor, which makes batches for the ring.
task<> tcp() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  auto [server, client] = co_await when_all(listener.accept(), tcp_stream::connect(listener.local_address()));
  client.set_keep_alive(0s);
  require(server.option(SOL_SOCKET, SO_TYPE) == SOCK_STREAM);
  const std::array ends{&server, &client};
  co_await scope([&](task_group& group) {
    for (tcp_stream* end : ends) group.spawn(receive_lines(*end));
    for (tcp_stream* end : ends) group.spawn(send_lines(*end));
  });
}

task<> watching() {
  auto [near, far] = unix_stream::pair();
  std::array<char, 1> room{};
  const auto send_and_end = [&to = far]() -> task<> {
    co_await to.write_all("x");
    to.shutdown_write();
  };
  co_await when_all(near.peer_closed(), send_and_end);
  const std::size_t peeked = co_await near.peek(room);
  require(peeked == 1 && room[0] == 'x');

  const int foreign = near.release();
  const on_exit closer([foreign] { ::close(foreign); });
  const fd_watch watch(foreign);
  const auto chosen = co_await select_biased(watch.readable(), otherwise);
  require(chosen.index() == 0);
  co_await watch.writable();
}

task<> large_reads() {
  auto listener = tcp_listener::bind("127.0.0.1:0");
  auto [server, client] = co_await when_all(listener.accept(), tcp_stream::connect(listener.local_address()));
  std::string received(10'000, ' ');
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    const std::string sent(received.size(), letter);
    co_await client.write_all(sent);
    co_await server.read_exact(received);
    require(received == sent);
  }
}

void tcp_with_rings() {
  static const bool noted = [] {
    if (run(active_poller) == poller_kind::epoll) std::ofstream(scratch("poller")) << "epoll";
    return true;
  }();
  require(noted);
  runtime own({.procs = 1, .preemption = false});  // a hand-off would break up the batches
  arm();
  own.block_on(tcp());
}

task<> server() {
  const std::vector<address> found = co_await resolve("localhost:1");
  require(!found.empty() && found.front().is_loopback());
  auto listener = tcp_listener::bind("127.0.0.1:0");
  const auto greet = [](tcp_stream peer) -> task<> {
    const std::array<const_buffer, 2> parts{two_lines.substr(0, 9), two_lines.substr(9)};
    co_await peer.write_all_vectored(parts);
  };
  const auto visit = [&]() -> task<> {
    tcp_stream client = co_await tcp_stream::connect(std::vector(1, listener.local_address()));
    std::array<char, two_lines.size()> room{};
    co_await client.read_exact(room);
    require(std::string_view(room.data(), room.size()) == two_lines);
    listener.close();
  };
  co_await when_all(serve(listener, greet), visit());
}

/// The second bind finds the file of the first.
task<> unix_sockets() {
  const std::string path = scratch("socket");
  unix_listener::bind(path).close();
  auto listener = unix_listener::bind(path);
  unix_stream client = co_await unix_stream::connect(path);
  unix_stream server = co_await listener.accept();
  require(server.peer_credentials().process == ::getpid());
  co_await when_all(receive_lines(server), send_lines(client));
}

task<> datagrams() {
  std::array<char, 64> room{};
  auto socket = udp_socket::bind("127.0.0.1:0");
  const address self = socket.local_address();
  const auto [got, sent] = co_await when_all(socket.receive_from(room), socket.send_to(two_lines, self));
  require(got.from == self && std::string_view(room.data(), got.size) == two_lines);
  const std::string path = scratch("datagrams");
  auto named = unix_datagram::bind(path);
  auto [near, far] = unix_datagram::pair();
  co_await near.send_to("to the path", path);
  co_await near.send("to the peer");
  require(co_await named.receive(room) == 11 && co_await far.receive(room) == 11);
}

/// A descriptor whose adoption fails is still the caller's; closing one twice ends the trial.
template <class Object>
Object adopt_anew(Object from) {
  const int fd = from.release();
  try {
    return Object::adopt(fd);
  } catch (...) {
    ::close(fd);
    throw;
  }
}

task<> adoption() {
  tcp_listener listener = adopt_anew(tcp_listener::bind("127.0.0.1:0"));
  require(adopt_anew(co_await tcp_stream::connect(listener.local_address())).is_open());
  require(adopt_anew(unix_listener::bind(scratch("adopted"))).is_open());
  require(adopt_anew(make_pipe().reader).is_open());
}

task<> pipes_and_signals() {
  pipe_ends ends = make_pipe();
  co_await wait_writable(ends.writer.native_handle());
  co_await when_all(receive_lines(ends.reader), send_lines(ends.writer));
  require(standard_error().is_open());
  signal_set caught{SIGUSR2};
  require(std::get<0>(co_await when_all(caught.wait(), [] { ::raise(SIGUSR2); })) == SIGUSR2);
}

task<> files() {
  const std::string path = scratch("file");
  co_await write_file(path, "replaced");
  co_await replace_file(path, two_lines.substr(0, 9));
  co_await append_file(path, two_lines.substr(9));
  require(co_await read_file(path) == two_lines);

  file opened = co_await file::open(path, {.write = true});
  std::array<char, 4> word{};
  co_await opened.write_all_at("more", 100);
  co_await opened.read_exact_at(word, 100);
  require(std::string_view(word.data(), 4) == "more");
  co_await opened.truncate(two_lines.size());
  co_await opened.sync();
  co_await opened.sync_data();
  co_await opened.seek(4);
  co_await race(opened.read_exact(word), sleep(1h));
  require(std::string_view(word.data(), 4) == "firs");

  auto [near, far] = unix_stream::pair();
  require(co_await near.send_file(opened, 0, two_lines.size()) == two_lines.size());
  near.close();
  co_await receive_lines(far);
}

task<> fifo() {
  const std::string path = scratch("fifo");
  ::mkfifo(path.c_str(), 0600);
  file reader = co_await file::open(path);
  std::array<char, two_lines.size()> room{};
  const auto write = [&]() -> task<> {
    co_await yield();
    file writer = co_await file::open(path, {.read = false, .write = true});
    co_await writer.write_all(two_lines);
  };
  co_await when_all(reader.read_exact(room), write());
  require(std::string_view(room.data(), room.size()) == two_lines);
}

task<> child() {
  const std::vector<std::string> command{"cat"};
  auto cat = process::start(command, {.input = stdio::piped, .output = stdio::null, .directory = "/"});
  cat.kill();
  require((co_await cat.wait()).killed_by == SIGKILL);
}

task<> abandoned_child() {
  const std::vector<std::string> command{"sleep", "100"};
  require(process::start(command).id() > 0);
  co_return;
}

task<> layers() {
  auto [near, far] = unix_stream::pair();
  auto [inner, outer] = memory_stream::pair(40);
  const auto write = [&]() -> task<> {
    buffered_writer out(near);
    const auto drop_unsent = on_exit([&] { out.discard(); });
    co_await out.write_all(two_lines);
    co_await out.flush();
    near.shutdown_write();
  };
  const auto read = [&]() -> task<> {
    buffered_reader in(outer);
    std::size_t length = 0;
    for (bool failed = false; length < two_lines.size();) {
      try {
        const std::optional<std::string> line = co_await in.read_line();
        require(line && two_lines.substr(length).starts_with(*line + '\n'));
        length += line.value().size() + 1;
      } catch (const std::system_error&) {
        if (std::exchange(failed, true)) throw;
      }
    }
  };
  co_await when_all(read(), copy(far, inner), write());
}

/// The transport holds less than the handshake, so the task that sends what is left over has work too.
task<> tls() {
  static const tls_server server({.identity = {PLAIT_CERTIFICATES "/combined.pem"}});
  static const tls_client client({.insecure_skip_verification = true});
  auto [near, far] = memory_stream::pair(1000);
  auto [secure_near, secure_far] =
      co_await when_all(client.connect(std::move(near), "localhost"), server.accept(std::move(far)));
  co_await when_all(receive_lines(secure_far), send_lines(secure_near));
}

constexpr std::array io_list{
    scenario{.name = "tcp", .run = tcp_with_rings, .with_background = true},
    scenario{.name = "large", .run = armed<large_reads, 1>, .only = "recvmsg,setsockopt,"},
    scenario{"serve", armed<server, 2, poller_kind::epoll>, "accept4,epoll_ctl,"},
    scenario{"unix", armed<unix_sockets, 2, poller_kind::epoll>},
    scenario{"watching", armed<watching, 1, poller_kind::epoll>},
    scenario{"datagrams", armed<datagrams, 1>},
    scenario{"adopt", armed<adoption, 1>},
    scenario{"pipes", armed<pipes_and_signals, 1>},
    scenario{"files", armed<files, 1>},
    scenario{"fifo", armed<fifo, 1>},
    scenario{"child", armed<child, 1>},
    scenario{.name = "abandon", .run = armed<abandoned_child, 1>, .only = "pidfd_send_signal,waitpid,"},
    scenario{"layers", armed<layers, 1>},
    scenario{.name = "tls", .run = armed<tls, 1>, .only = "operator new,frame or record,SSL_new,BIO_new,"},
};

}  // namespace

std::span<const scenario> io_scenarios() { return io_list; }

}  // namespace plait::faults
