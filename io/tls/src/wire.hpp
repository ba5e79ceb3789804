// OpenSSL's way to the stream below.
//
// OpenSSL wants a write that would block to be repeated with the same bytes, which a cancelled write cannot promise. So
// to OpenSSL no write blocks: what the stream does not take is kept here, and the session adds no record until it has
// gone.
#pragma once

#include <plait/io/detail/byte_queue.hpp>
#include <plait/io/detail/layer.hpp>

#include "openssl.hpp"

namespace plait::io_detail {

class tls_wire {
 public:
  explicit tls_wire(stream_ref stream) noexcept : stream_(stream) {}
  tls_wire(const tls_wire&) = delete;
  tls_wire& operator=(const tls_wire&) = delete;
  ~tls_wire() = default;

  /// A BIO that borrows this object.
  BIO* make_bio();

  /// Sends what is kept. False if some still is; a failure drops it.
  bool flush() noexcept;
  std::string_view kept() const noexcept { return kept_.view(); }
  bool keeps_bytes() const noexcept { return !kept_.empty(); }
  /// Drops what is kept, and whatever follows.
  void fail_writes(std::error_code cause) noexcept;

  /// Drops some of what has arrived. False if no more can come.
  bool discard_input() noexcept;

  /// Why nothing more can be read or written; empty while it can.
  std::error_code read_failure() const noexcept { return read_failure_; }
  std::error_code write_failure() const noexcept { return write_failure_; }
  /// Whether bytes were lost on this side, so that the peer, which knows of no failure, still waits for them.
  bool lost_bytes_locally() const noexcept {
    return write_failure_ == std::errc::not_enough_memory || write_failure_ == std::errc::no_buffer_space;
  }

 private:
  static const BIO_METHOD* method();
  static int read(BIO* bio, char* room, std::size_t size, std::size_t* count) noexcept;
  static int write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) noexcept;
  /// Returns what the stream did not take.
  std::string_view send(std::string_view bytes) noexcept;

  stream_ref stream_;
  byte_queue kept_;
  std::error_code read_failure_;
  std::error_code write_failure_;
};

}  // namespace plait::io_detail
