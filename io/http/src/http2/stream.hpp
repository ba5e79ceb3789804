#pragma once

#include <plait/http/headers.hpp>

#include "wire/link.hpp"

namespace plait::http::internal {

/// One exchange of an HTTP/2 connection. Its session's mutex guards every member, but for the two flags.
struct http2_stream : lowlevel::list_links {
  std::size_t unsent() const noexcept { return outbox.size() - sent; }

  std::int32_t id = 0;
  std::shared_ptr<http2_stream> self;  // keeps it for as long as it is open
  std::error_code failure;             // set when it closes; for a reader, only unless `input_ended`

  // What has come. The head does not change once `has_head` is set.
  headers fields;
  std::size_t head_size = 0;
  bool has_head = false;
  bool input_ended = false;
  std::string inbox;
  std::string taken;  // the part that the reader has now
  lowlevel::event_flag readable;

  // What is to go.
  std::string outbox;
  std::size_t sent = 0;  // of `outbox`
  bool output_ended = false;
  time_point last_progress;  // since when `outbox` has been waiting for the peer
  std::size_t moved = 0;     // since then
  lowlevel::event_flag writable;
};

}  // namespace plait::http::internal
