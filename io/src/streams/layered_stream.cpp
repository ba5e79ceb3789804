#include <plait/io/layered_stream.hpp>
#include <plait/runtime/lowlevel/failure.hpp>

#include "descriptor/descriptor.hpp"

namespace plait {
namespace io_detail {
namespace {

result<std::size_t> attempt_once(core_steps steps) noexcept {
  try {
    return steps.attempt();
  } catch (const std::bad_alloc&) {
    return std::make_error_code(std::errc::not_enough_memory);
  }
}

std::string name_of_core(const std::shared_ptr<stream_core>& core) { return core ? core->name() : "an empty stream"; }

}  // namespace

void throw_stream_error(std::error_code cause, direction way, std::string_view name) {
  throw std::system_error(cause, (way == direction::in ? "read from " : "write to ") + std::string(name));
}

result<std::size_t> core_steps::transfer() {
  if (way_ == direction::out) return core_->write_now(bytes_);
  if (bytes_.empty()) return wanted_ == amount::all ? result<std::size_t>(0U) : make_error_code(io_errc::empty_buffer);
  const mutable_buffer room(const_cast<std::byte*>(bytes_.data()), bytes_.size());  // NOLINT(*-const-cast): it was room
  return wanted_ == amount::peek ? core_->peek_now(room) : core_->read_now(room);
}

result<std::size_t> core_steps::attempt() {
  if (!core_ || !core_->is_open()) return make_error_code(io_errc::closed);
  const result<std::size_t> outcome = advance();
  if (!outcome && !must_wait(outcome)) report_error(core_->descriptor(), outcome.error());
  return outcome;
}

result<std::size_t> core_steps::advance() {
  if (wanted_ == amount::none) return core_->ready(way_) ? result<std::size_t>(0U) : would_block();
  if (wanted_ == amount::peer_closed) return core_->peer_has_closed() ? result<std::size_t>(0U) : would_block();
  if (const io_status refusal = use_.take(core_->state_of(way_)); refusal.failed()) return refusal.code();
  if (wanted_ != amount::all) return transfer();

  // The last round, with nothing left, waits for any bytes that the core has held back.
  for (;;) {
    const result<std::size_t> moved = transfer();
    if (!moved) return moved;
    if (bytes_.empty()) break;
    if (*moved == 0) return make_error_code(io_errc::unexpected_end);
    bytes_ = bytes_.subspan(*moved);
    use_.set_half_done(true);
  }
  use_.set_half_done(false);
  return 0U;
}

void core_steps::fail(std::error_code cause) const { throw_stream_error(cause, way_, name_of_core(core_)); }

bool stream_ref::close_stream_as(descriptor_stream* stream, close_mode mode) noexcept {
  close_descriptor(stream->ref(), mode);
  return true;
}

bool stream_ref::close_stream_as(layered_stream* stream, close_mode mode) noexcept {
  if (stream->core_) stream->core_->close(mode);
  return true;
}

void stream_ref::mark_stream_broken(descriptor_stream* stream, direction way) noexcept {
  const descriptor_ref target = stream->ref();
  if (target.record == nullptr) return;
  const lowlevel::spin_guard guard(target.record->lock);
  direction_state& use = target.record->side(way).use;
  if (target.record->generation == target.generation && use == direction_state::free) use = direction_state::broken;
}

void stream_ref::mark_stream_broken(layered_stream* stream, direction way) noexcept {
  direction_state expected = direction_state::free;
  if (stream->core_) stream->core_->state_of(way).compare_exchange_strong(expected, direction_state::broken);
}

descriptor_ref stream_ref::descriptor_below(descriptor_stream* stream) noexcept { return stream->ref(); }

descriptor_ref stream_ref::descriptor_below(layered_stream* stream) noexcept {
  return stream->core_ ? stream->core_->descriptor() : descriptor_ref();
}

}  // namespace io_detail

layered_stream::~layered_stream() {
  if (!is_open()) return;
  const bool half_written =
      core_->state_of(direction::out).load(std::memory_order_relaxed) == io_detail::direction_state::broken;
  core_->close(half_written || lowlevel::is_unwinding() ? io_detail::close_mode::failure
                                                        : io_detail::close_mode::clean);
}

layered_stream& layered_stream::operator=(layered_stream&& other) noexcept {
  if (this != &other) {
    close();
    core_ = std::move(other.core_);
  }
  return *this;
}

result<std::size_t> layered_stream::try_read(mutable_buffer room) noexcept {
  return io_detail::attempt_once({core_, direction::in, amount::some, io_detail::read_argument(room)});
}

result<std::size_t> layered_stream::try_write(const_buffer bytes) noexcept {
  return io_detail::attempt_once(
      {core_, direction::out, amount::some, io_detail::write_argument(bytes.data(), bytes.size())});
}

void layered_stream::shutdown_write() {
  if (!is_open()) throw std::system_error(io_errc::closed, "shut down " + name());
  core_->shutdown_write();
}

void layered_stream::close() noexcept {
  if (core_) core_->close(io_detail::close_mode::clean);
}

void layered_stream::close_with_error() noexcept {
  if (core_) core_->close(io_detail::close_mode::failure);
}

void layered_stream::abort() noexcept {
  if (core_) core_->close(io_detail::close_mode::abort);
}

std::string layered_stream::name() const { return io_detail::name_of_core(core_); }

io_detail::stream_core& layered_stream::core() const {
  if (!core_) throw std::system_error(io_errc::closed, "use " + name());
  return *core_;
}

}  // namespace plait
