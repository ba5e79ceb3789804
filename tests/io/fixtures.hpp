#pragma once

#include <filesystem>
#include <plait/io.hpp>
#include <plait/sync.hpp>

#include "support/log_capture.hpp"
#include "support/process.hpp"
#include "support/runner.hpp"

namespace plait::test {

using namespace std::chrono_literals;

/// Both ends of a TCP connection on loopback.
struct connection {
  tcp_stream client;
  tcp_stream server;
};

tcp_listener local_listener(const listen_options& settings = {});
task<connection> connect_to(tcp_listener& listener);
task<connection> connected();
bool has_ipv6();

/// Bytes in which no stretch looks like another.
std::string noise(std::size_t size);

task<std::string> read_text(descriptor_stream& from, std::size_t size);
task<std::string> read_to_end(descriptor_stream& from);
/// Expects `bytes`, and then a reset in place of the end.
task<> expect_reset_after(descriptor_stream& from, std::string bytes);
task<> write_and_end(descriptor_stream& to, std::string bytes);
task<> echo_back(tcp_stream peer);
/// Sends `text`, and expects the same back.
task<> expect_echo(descriptor_stream& peer, std::string text);

/// Gives a task that was just spawned time to park. The test must be right even if it has not.
inline sleep_operation settle() { return sleep(2ms); }

/// Expects the failure `code`, with `part` in its message.
template <class Code>
void expect_failure(const ending& ended, Code code, std::string_view part = {}, call_site site = call_site::current()) {
  if (ended.code != code) fail(ended.returned ? "it did not fail" : "another failure: " + ended.what, site);
  expect_contains(ended.what, part, site);
}

/// A new folder, removed with all that is in it.
class scratch_folder {
 public:
  scratch_folder();
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder();

  std::string operator/(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Lowers a soft resource limit while it lives.
class scoped_limit {
 public:
  scoped_limit(int resource, std::uint64_t most);
  scoped_limit(const scoped_limit&) = delete;
  scoped_limit& operator=(const scoped_limit&) = delete;
  ~scoped_limit();

 private:
  int resource_;
  std::uint64_t before_;
};

}  // namespace plait::test
