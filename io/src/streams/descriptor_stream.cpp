#include <plait/io/descriptor_stream.hpp>
#include <plait/io/file.hpp>

#include <sys/socket.h>

#include "descriptor/descriptor.hpp"

namespace plait {

io_detail::send_file_operation descriptor_stream::send_file(const file& source, std::uint64_t offset,
                                                            std::uint64_t most) noexcept {
  return {ref(), source.handle_.ref(), offset, most};
}

io_detail::send_file_operation descriptor_stream::send_file(file&& source, std::uint64_t offset, std::uint64_t most) {
  io_detail::storage_ptr owned;
  const file& kept = io_detail::store_in(owned, std::move(source));
  return {ref(), kept.handle_.ref(), offset, most, std::move(owned)};
}

result<std::size_t> descriptor_stream::try_read(mutable_buffer buffer) noexcept { return read(buffer).try_once(); }
result<std::size_t> descriptor_stream::try_write(const_buffer bytes) noexcept {
  return write({bytes.data(), bytes.size()}).try_once();  // in this form a temporary is not copied
}

void descriptor_stream::shutdown_write() {
  if (ref().is_socket == 0) return close();
  const io_detail::descriptor_hold hold(ref(), "shut down");
  // ENOTCONN says that the peer has gone, and so needs no telling.
  if (::shutdown(hold->fd, SHUT_WR) != 0 && errno != ENOTCONN) {
    const io_detail::io_status status = io_detail::last_status();
    throw io_detail::io_error(status, "shut down", name());
  }
  io_detail::descriptor& record = *ref().record;
  const lowlevel::spin_guard guard(record.lock);
  if (record.generation == ref().generation) record.out.ended = true;
}

std::string descriptor_stream::name() const { return io_detail::name_of(ref()); }

void descriptor_stream::close_with_error() noexcept {
  io_detail::close_descriptor(ref(), io_detail::close_mode::failure);
}

void descriptor_stream::abort() noexcept { io_detail::close_descriptor(ref(), io_detail::close_mode::abort); }

}  // namespace plait
