#include "fixtures.hpp"

#include <sys/resource.h>

#include <cstdlib>
#include <cstring>

namespace plait::test {
namespace {

std::uint64_t exchange_soft_limit(int resource, std::uint64_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  const std::uint64_t before = std::exchange(limit.rlim_cur, most);
  expect_eq(setrlimit(resource, &limit), 0);
  return before;
}

}  // namespace

tcp_listener local_listener(const listen_options& settings) { return tcp_listener::bind("127.0.0.1:0", settings); }

task<connection> connect_to(tcp_listener& listener) {
  tcp_stream client = co_await tcp_stream::connect(listener.local_address());
  tcp_stream server = co_await listener.accept();
  co_return connection{std::move(client), std::move(server)};
}

task<connection> connected() {
  tcp_listener listener = local_listener();
  co_return co_await connect_to(listener);
}

bool has_ipv6() {
  return ending_of_call([] { return tcp_listener::bind("[::1]:0"); }).returned;
}

std::string noise(std::size_t size) {
  std::string bytes(size + 8, '\0');
  for (std::uint64_t at = 0; at < size; at += 8) {
    const std::uint64_t word = (at + size) * 0x9E3779B97F4A7C15;
    std::memcpy(bytes.data() + at, &word, sizeof word);
  }
  bytes.resize(size);
  return bytes;
}

task<std::string> read_text(descriptor_stream& from, std::size_t size) {
  std::string text(size, '\0');
  co_await from.read_exact(text);
  co_return text;
}

task<std::string> read_to_end(descriptor_stream& from) {
  std::string all;
  std::string part(65536, '\0');
  while (const std::size_t count = co_await from.read(part)) all.append(part, 0, count);
  co_return all;
}

task<> expect_reset_after(descriptor_stream& from, std::string bytes) {
  const std::string got = co_await read_text(from, bytes.size());
  expect(got == bytes);
  expect_failure(co_await ending_of(read_text(from, 1)), std::errc::connection_reset);
}

task<> write_and_end(descriptor_stream& to, std::string bytes) {
  co_await to.write_all(bytes);
  to.shutdown_write();
}

task<> echo_back(tcp_stream peer) {
  std::array<char, 512> buffer{};
  while (const std::size_t count = co_await peer.read(buffer)) co_await peer.write_all({buffer.data(), count});
}

task<> expect_echo(descriptor_stream& peer, std::string text) {
  co_await peer.write_all(text);
  expect_eq(co_await read_text(peer, text.size()), text);
}

scratch_folder::scratch_folder() {
  std::string pattern = std::filesystem::temp_directory_path() / "plait-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::system_category(), pattern);
  path_ = pattern;
}

scratch_folder::~scratch_folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

scoped_limit::scoped_limit(int resource, std::uint64_t most)
    : resource_(resource), before_(exchange_soft_limit(resource, most)) {}

scoped_limit::~scoped_limit() { exchange_soft_limit(resource_, before_); }

}  // namespace plait::test
