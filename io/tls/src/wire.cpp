#include "wire.hpp"

#include <plait/tls/errors.hpp>

#include <array>

namespace plait::io_detail {

const BIO_METHOD* tls_wire::method() {
  static const BIO_METHOD* const created = [] {
    BIO_METHOD* fresh = allocated(BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "plait"));
    BIO_meth_set_read_ex(fresh, &read);
    BIO_meth_set_write_ex(fresh, &write);
    BIO_meth_set_ctrl(fresh, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return fresh;
  }();
  return created;
}

BIO* tls_wire::make_bio() {
  BIO* bio = allocated(BIO_new(method()));
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  return bio;
}

int tls_wire::read(BIO* bio, char* room, std::size_t size, std::size_t* count) noexcept {
  auto& wire = *static_cast<tls_wire*>(BIO_get_data(bio));
  const result<std::size_t> got = wire.read_failure_ ? wire.read_failure_ : wire.stream_.try_read({room, size});
  *count = got.value_or(0);
  if (*count != 0) {
    BIO_clear_retry_flags(bio);
    return 1;
  }
  // To OpenSSL every failure is a pause, which leaves the other direction usable. The session knows better.
  BIO_set_retry_read(bio);
  if (!must_wait(got)) wire.read_failure_ = got.error_or(tls_errc::truncated);
  return 0;
}

int tls_wire::write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) noexcept {
  // Only a peer that provokes answers and never reads them can pile up this much.
  constexpr std::size_t most_kept = 1 << 20;
  auto& wire = *static_cast<tls_wire*>(BIO_get_data(bio));
  *count = size;
  const std::string_view rest = wire.keeps_bytes() ? std::string_view(bytes, size) : wire.send({bytes, size});
  try {
    wire.kept_.append(rest);
    if (wire.kept_.size() > most_kept) wire.fail_writes(std::make_error_code(std::errc::no_buffer_space));
  } catch (const std::bad_alloc&) {
    wire.fail_writes(std::make_error_code(std::errc::not_enough_memory));
  }
  return 1;
}

std::string_view tls_wire::send(std::string_view bytes) noexcept {
  while (!bytes.empty() && !write_failure_) {
    const result<std::size_t> sent = stream_.try_write(bytes);
    if (must_wait(sent)) return bytes;
    write_failure_ = sent.error();
    bytes.remove_prefix(sent.value_or(0));
  }
  return {};
}

bool tls_wire::flush() noexcept {
  if (!keeps_bytes()) return true;
  kept_.consume(kept_.size() - send(kept_.view()).size());
  if (keeps_bytes()) return false;
  kept_.clear();
  return true;
}

bool tls_wire::discard_input() noexcept {
  std::array<std::byte, 4096> room;  // NOLINT(*-member-init)
  const result<std::size_t> got = stream_.try_read(room);
  return must_wait(got) || got.value_or(0) != 0;
}

void tls_wire::fail_writes(std::error_code cause) noexcept {
  write_failure_ = cause;
  kept_.clear();
}

}  // namespace plait::io_detail
