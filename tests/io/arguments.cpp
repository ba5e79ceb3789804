// What an operation holds of its arguments, and what a second use of it does.
#include "fixtures.hpp"

namespace plait::test {
namespace {

template <const auto& Array>
concept is_text = requires { typename std::integral_constant<std::size_t, const_buffer(Array).size()>; };

// NOLINTBEGIN(*-avoid-c-arrays)
constexpr char greeting[] = "hello";
constexpr char header[] = {1, 0, 0, 0};
constexpr char padded[8] = "hi";
constexpr char unterminated[] = {'a', 'b'};
// NOLINTEND(*-avoid-c-arrays)
static_assert(is_text<greeting> && const_buffer(greeting).size() == 5);
static_assert(!is_text<header> && !is_text<padded> && !is_text<unterminated>);

/// Text that spoils its bytes when it is destroyed, so that a dangling view shows without a sanitizer too.
struct fragile : std::string {
  explicit fragile(std::string_view text) : std::string(text) {}
  fragile(fragile&&) = default;
  ~fragile() {
    for (volatile char& letter : *this) letter = '#';
  }
};

/// The short one lies inside its string, and so moves with it.
constexpr std::array<std::string_view, 2> texts{"short", "a text that is too long to lie inside a string"};

TEST_CASE("a stream's write owns a temporary, when it is stored and when it becomes a task") {
  on_each_poller([]() -> task<> {
    const auto check = [](auto& near, auto& far) -> task<> {
      for (const std::string_view text : texts) {
        auto stored = near.write_all(fragile(text));
        auto some = timeout(1h, near.write(fragile(text)));
        task<> later = near.write_all(fragile(text));
        const auto forward = [&](const_buffer bytes) -> task<> { return near.write_all(bytes); };
        task<> forwarded = forward(fragile(text));
        buffered_writer out(near);
        auto buffered = out.write_all(fragile(text));
        co_await stored;
        co_await some;
        co_await spawn(std::move(later));
        co_await forwarded;
        co_await buffered;
        co_await out.flush();
        std::string got(text.size(), ' ');
        for (int count = 0; count < 5; ++count) {
          co_await far.read_exact(got);
          expect_eq(got, text);
        }
      }
    };
    auto [client, server] = co_await connected();
    co_await check(client, server);
    auto [near, far] = memory_stream::pair();
    co_await check(near, far);
  });
}

TEST_CASE("vectored writes, datagrams and files own their temporaries too") {
  const scratch_folder folder;
  on_each_poller([&]() -> task<> {
    for (const std::string_view text : texts) {
      const std::string twice = std::string(text) + std::string(text);
      auto [near, far] = unix_stream::pair();
      auto vectored = near.write_all_vectored({fragile(text), text});
      co_await vectored;
      expect_eq(co_await read_text(far, twice.size()), twice);

      std::string room(text.size(), ' ');
      auto udp = udp_socket::bind("127.0.0.1:0");
      auto local = unix_datagram::bind(folder / "socket");
      auto to_address = udp.send_to(fragile(text), udp.local_address());
      auto to_path = local.send_to(fragile(text), folder / "socket");
      co_await to_address;
      co_await udp.receive(room);
      expect_eq(room, text);
      co_await to_path;
      co_await local.receive(room);
      expect_eq(room, text);

      auto written = write_file(folder / "file", fragile(text));
      auto appended = append_file(folder / "file", fragile(text));
      auto replaced = replace_file(folder / "other", fragile(text));
      co_await written;
      co_await appended;
      expect_eq(co_await read_file(folder / "file"), twice);
      co_await replaced;
      file other = co_await file::open(folder / "other", {.write = true});
      auto at_offset = other.write_all_at(fragile(text), text.size());
      co_await at_offset;
      expect_eq(co_await read_file(folder / "other"), twice);
    }
  });
}

TEST_CASE("an array that is not text is written whole through a span, and a named buffer is not copied") {
  on_each_size([]() -> task<> {
    auto [near, far] = unix_stream::pair();
    std::string named = "old";
    auto borrowing = near.write_all(named);
    named[0] = 'O';
    co_await borrowing;
    co_await near.write_all(std::span(header));
    expect_eq(co_await read_text(far, 7), std::string("Old\1\0\0\0", 7));
  });
}

TEST_CASE("a transfer that is awaited twice throws, and a wait that holds nothing starts afresh") {
  on_each_poller([]() -> task<> {
    const auto once_only = [](auto operation) -> task<> {
      static_cast<void>(co_await operation);
      const ending again = co_await ending_of(operation);
      expect(again.misuse);
    };
    std::array<char, 1> room{};
    auto [near, far] = unix_stream::pair();
    buffered_reader in(far);
    file zeros = co_await file::open("/dev/zero");
    co_await once_only(near.write_all("ab\n"));
    co_await once_only(far.read(room));
    co_await once_only(in.read_line());
    co_await once_only(zeros.read(room));
    co_await once_only(read_file("/dev/null"));

    auto readable = far.readable();
    co_await near.write_all("c");
    co_await readable;
    co_await far.read(room);
    expect_failure(co_await ending_of(timeout(0s, readable)), std::errc::timed_out);

    tcp_listener listener = local_listener();
    auto next = listener.accept();
    for (int count = 0; count < 2; ++count) {
      const tcp_stream client = co_await tcp_stream::connect(listener.local_address());
      expect_eq((co_await next).peer_address(), client.local_address());
    }
  });
}

TEST_CASE("send_file owns a temporary file") {
  const scratch_folder folder;
  on_each_poller([&]() -> task<> {
    co_await write_file(folder / "file", "contents");
    auto [near, far] = unix_stream::pair();
    auto sending = near.send_file(co_await file::open(folder / "file"));
    expect_eq(co_await sending, 8);
    expect_eq(co_await read_text(far, 8), "contents");
  });
}

}  // namespace
}  // namespace plait::test
