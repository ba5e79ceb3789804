// A TCP echo server: one task for each connection. SIGINT or SIGTERM stops it.
#include <plait/io.hpp>

#include <array>

#include "support/service.hpp"

namespace {

plait::task<> echo(plait::tcp_stream client) {
  std::array<char, 16384> buffer;  // NOLINT(*-member-init): untouched pages cost no memory
  while (const std::size_t count = co_await client.read(buffer)) co_await client.write_all({buffer.data(), count});
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 7000};
  samples::command_line flags("Echoes what each client sends.");
  flags.endpoint(where);
  return flags.run(argc, argv, [&] { return plait::run(samples::service(where).run(echo, std::chrono::seconds(1))); });
}
