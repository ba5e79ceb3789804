// An array is written as text only if it surely is, and a write that must borrow is warned of.
#include <plait/io.hpp>

std::string text();

void write(plait::tcp_stream& peer) {
  static constexpr char header[4] = {1, 0, 0, 0};
  const char unknown[4] = {1, 2, 3, static_cast<char>(peer.native_handle())};
  auto binary = peer.write_all(header);  // error: std_span
  auto variable = peer.write_all(unknown);  // error: std_span

  auto literal = peer.write_all("text");
  auto every_byte = peer.write_all(std::span(header));
  auto owned = peer.write_all(text());
}

auto write_local(plait::tcp_stream& peer) {
  const std::string local = text();
  return peer.write_all(local);  // clang warning: stack memory
}
