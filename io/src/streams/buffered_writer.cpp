#include <plait/io/buffered_writer.hpp>
#include <plait/runtime/log.hpp>

#include <stdexcept>

namespace plait {

buffered_writer::buffered_writer(io_detail::stream_ref stream, quantity capacity)
    : stream_(stream), capacity_(static_cast<std::size_t>(capacity)) {
  if (capacity < 0)
    lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument), "a writer's capacity cannot be negative");
}

buffered_writer::~buffered_writer() {
  if (!untried_ || bytes_.empty()) return;
  try {
    throw std::logic_error(std::to_string(bytes_.size()) + " bytes were never sent: await flush(), or call discard()");
  } catch (...) {
    // This form names the task and its spawn site.
    lowlevel::log_current_exception("a buffered_writer was destroyed");
  }
}

result<std::size_t> buffered_writer::steps::attempt() {
  buffered_writer& owner = *owner_;
  if (const io_detail::io_status refusal = use_.take(owner.state_); refusal.failed()) return refusal.code();
  if (flushes_ || owner.size() + bytes_.size() > owner.capacity_) {
    owner.untried_ = false;
    while (!owner.bytes_.empty()) {
      const result<std::size_t> count =
          early_write_.is_started() ? early_write_.finish() : owner.stream_.try_write(owner.bytes_.view());
      if (!count) return count;
      owner.bytes_.consume(*count);
    }
  }
  if (flushes_) {
    owner.bytes_.clear();
    // That would block while a layer below holds bytes back.
    return owner.stream_.as_descriptor() != nullptr ? result<std::size_t>(0U) : owner.stream_.try_write({});
  }
  while (bytes_.size() > owner.capacity_) {
    const result<std::size_t> count = owner.stream_.try_write(bytes_);
    if (!count) return count;
    bytes_ = bytes_.subspan(*count);
    use_.set_half_done(true);
  }
  owner.append(bytes_);
  use_.set_half_done(false);
  return 0U;
}

bool buffered_writer::steps::defer() {
  buffered_writer& owner = *owner_;
  if (!flushes_ || !io_detail::batched_call::pays(owner.stream_) || use_.take(owner.state_).failed() ||
      owner.bytes_.empty())
    return false;
  return early_write_.start(owner.stream_, io_detail::direction::out, owner.bytes_.view());
}

void buffered_writer::steps::fail(std::error_code cause) const {
  io_detail::throw_stream_error(cause, io_detail::direction::out, owner_->stream_.name());
}

}  // namespace plait
