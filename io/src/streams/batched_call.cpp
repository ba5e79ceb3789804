#include <plait/io/detail/layer.hpp>

#include "descriptor/netpoller.hpp"

namespace plait::io_detail {

bool batched_call::pays(stream_ref stream) noexcept { return worth_deferring() && stream.as_descriptor() != nullptr; }

bool batched_call::start(stream_ref stream, direction way, const_buffer bytes) {
  descriptor_stream& target = *stream.as_descriptor();
  const mutable_buffer room(const_cast<std::byte*>(bytes.data()), bytes.size());  // NOLINT(*-const-cast): for a read
  // NOLINTNEXTLINE(modernize-make-unique): that would move the operation
  call_.reset(new call{{}, way == direction::in ? target.read(room) : target.write(bytes)});
  return call_->transfer.defer();
}

result<std::size_t> batched_call::finish() noexcept { return std::exchange(call_, nullptr)->transfer.try_once(); }

}  // namespace plait::io_detail
