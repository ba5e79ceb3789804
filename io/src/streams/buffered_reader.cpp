#include <plait/io/buffered_reader.hpp>

#include <algorithm>

namespace plait {
namespace {

// Most messages are short, and a small block comes from the allocator's cache for the thread, with no lock.
constexpr std::size_t short_room = 1024;
constexpr std::size_t long_room = 65536;

}  // namespace

buffered_reader::buffered_reader(io_detail::stream_ref stream, quantity limit)
    : stream_(stream), limit_(static_cast<std::size_t>(limit)) {
  if (limit < 1)
    lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument), "a reader's limit must be positive");
}

mutable_buffer buffered_reader::room_within(std::size_t most) {
  const std::size_t allowed = most - bytes_.size();
  const mutable_buffer room = bytes_.room(std::min(allowed, last_read_long_ ? long_room : short_room));
  return room.first(std::min(allowed, room.size()));
}

result<std::size_t> buffered_reader::read_more(std::size_t most) {
  if (bytes_.size() >= most) return make_error_code(io_errc::too_long);
  const result<std::size_t> count =
      early_read_.is_started() ? early_read_.finish() : stream_.try_read(room_within(most));
  if (count) {
    bytes_.commit(*count);
    last_read_long_ = *count >= short_room;
  }
  if (bytes_.empty()) bytes_.clear();
  return count;
}

bool buffered_reader::steps::defer_first_read() {
  buffered_reader& owner = *owner_;
  if (!io_detail::batched_call::pays(owner.stream_) || use_.take(owner.state_).failed() || !owner.bytes_.empty())
    return false;
  return owner.early_read_.start(owner.stream_, io_detail::direction::in, owner.room_within(owner.limit_));
}

void buffered_reader::steps::fail(std::error_code cause) const {
  std::string name = owner_->stream_.name();
  if (cause == io_errc::too_long) name += " with a limit of " + std::to_string(owner_->limit_) + " bytes";
  io_detail::throw_stream_error(cause, io_detail::direction::in, name);
}

result<std::size_t> buffered_reader::fill_steps::attempt() {
  if (const io_detail::io_status refusal = use_.take(owner_->state_); refusal.failed()) return refusal.code();
  return owner_->read_more(owner_->limit_);
}

result<std::size_t> buffered_reader::peek_steps::attempt() {
  if (const io_detail::io_status refusal = use_.take(owner_->state_); refusal.failed()) return refusal.code();
  if (wanted > owner_->limit_) return make_error_code(io_errc::too_long);
  while (owner_->bytes_.size() < wanted) {
    if (const result<std::size_t> count = owner_->read_more(owner_->limit_); !count || *count == 0) return count;
  }
  return 0U;
}

result<std::size_t> buffered_reader::read_steps::attempt() {
  if (const io_detail::io_status refusal = use_.take(owner_->state_); refusal.failed()) return refusal.code();
  if (room.empty()) return make_error_code(io_errc::empty_buffer);
  if (owner_->bytes_.empty()) {
    constexpr std::size_t worth_a_call = 4096;
    if (room.size() >= worth_a_call) {
      owner_->bytes_.clear();
      return owner_->stream_.try_read(room);
    }
    if (const result<std::size_t> count = owner_->read_more(owner_->limit_); !count) return count;
  }
  return owner_->bytes_.take(room);
}

result<std::size_t> buffered_reader::exact_steps::attempt() {
  if (const io_detail::io_status refusal = use_.take(owner_->state_); refusal.failed()) return refusal.code();
  while (owner_->bytes_.size() < room.size()) {
    const result<std::size_t> count = owner_->read_more(std::max(owner_->limit_, room.size()));
    if (!count) return count;
    if (*count == 0) {
      io_detail::report_error(owner_->stream_.descriptor(), io_errc::unexpected_end);
      return make_error_code(io_errc::unexpected_end);
    }
  }
  return owner_->bytes_.take(room);
}

result<std::size_t> buffered_reader::until_steps::attempt() {
  if (const io_detail::io_status refusal = use_.take(owner_->state_); refusal.failed()) return refusal.code();
  if (delimiter.empty()) return std::make_error_code(std::errc::invalid_argument);
  while (!take_buffered()) {
    const result<std::size_t> count = owner_->read_more(owner_->limit_);
    if (!count) return count;
    if (*count != 0) continue;
    if (!owner_->bytes_.empty()) take(owner_->buffered());
    break;
  }
  return 0U;
}

bool buffered_reader::until_steps::at_once() noexcept {
  try {
    return !delimiter.empty() && !use_.take(owner_->state_).failed() && take_buffered();
  } catch (const std::bad_alloc&) {
    return false;  // the attempt that follows reports it
  }
}

bool buffered_reader::until_steps::take_buffered() {
  const std::string_view held = owner_->buffered().substr(0, owner_->limit_);
  const std::size_t at =
      delimiter.size() == 1 ? held.find(delimiter.front(), searched) : held.find(delimiter, searched);
  if (at == std::string_view::npos) {
    // A delimiter may have begun in the last few bytes.
    searched = held.size() - std::min(held.size(), delimiter.size() - 1);
    return false;
  }
  take(held.substr(0, at + delimiter.size()));
  return true;
}

void buffered_reader::until_steps::take(std::string_view piece) {
  const std::size_t taken = piece.size();
  if (is_line && piece.ends_with('\n')) piece.remove_suffix(piece.ends_with("\r\n") ? 2 : 1);
  found.emplace(piece);
  owner_->bytes_.consume(taken);
}

}  // namespace plait
