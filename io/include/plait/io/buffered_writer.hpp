#pragma once

#include <plait/io/detail/byte_queue.hpp>
#include <plait/io/detail/layer.hpp>
#include <plait/runtime/options.hpp>

namespace plait {

/// Gathers small writes into large ones. It borrows the stream, and holds no memory once flushed. A destructor cannot
/// wait, so end with `flush` or `discard`: bytes that nobody tried to send are logged as an error.
/// Threads: one task at a time; a second operation fails with `io_errc::busy`.
class buffered_writer {
  class steps {
   public:
    steps(buffered_writer& owner, io_detail::write_argument bytes, bool flushes)
        : owner_(&owner), bytes_(bytes.take(owned_)), flushes_(flushes) {}
    steps(steps&&) noexcept = default;
    steps& operator=(steps&&) = delete;
    ~steps() { finish(); }

    result<std::size_t> attempt();
    bool defer();
    bool at_once() noexcept {
      if (flushes_ || use_.take(owner_->state_).failed() || owner_->bytes_.empty() ||
          !owner_->bytes_.fits(bytes_.size()) || owner_->size() + bytes_.size() > owner_->capacity_)
        return false;
      owner_->append(bytes_);
      return true;
    }
    std::unique_ptr<io_detail::stream_wait> watch() const { return owner_->stream_.watch(io_detail::direction::out); }
    void finish() noexcept {
      if (use_.is_half_done()) [[unlikely]]
        owner_->stream_.mark_broken(io_detail::direction::out);
      use_.release();
    }
    [[noreturn]] void fail(std::error_code cause) const;
    static void value(std::size_t /*count*/) noexcept {}

   private:
    buffered_writer* owner_;
    io_detail::storage_ptr owned_;
    const_buffer bytes_;  // what is left
    io_detail::exclusive_use use_;
    io_detail::batched_call early_write_;
    bool flushes_;
  };
  using operation = io_detail::layer_operation<steps>;

 public:
  static constexpr std::size_t default_capacity = 16384;

  /// Throws `std::system_error(invalid_argument)` if `capacity` is negative.
  template <byte_stream Stream>
  explicit buffered_writer(Stream& stream PLAIT_LIFETIMEBOUND, quantity capacity = default_capacity)
      : buffered_writer(io_detail::stream_ref(stream), capacity) {}
  buffered_writer(io_detail::stream_ref stream, quantity capacity);
  buffered_writer(const buffered_writer&) = delete;
  buffered_writer& operator=(const buffered_writer&) = delete;
  ~buffered_writer();

  /// Buffers the bytes, after sending what must go to stay within the capacity.
  /// Cancelled: none was taken, unless they exceed the capacity and some had gone: the writer and its stream are then
  /// as after half of the stream's own `write_all`.
  operation write_all(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return operation(std::in_place, *this, bytes, false);
  }

  /// Buffers the bytes without waiting, even past the capacity: the caller bounds the memory, by `size` and `flush`.
  void append(const_buffer bytes) {
    if (bytes_.empty() && !bytes.empty()) bytes_.room(first_room);
    bytes_.append(bytes);
    untried_ = untried_ || !bytes.empty();
  }

  /// Sends everything that is buffered. Cancelled: what has not gone stays buffered, for the next flush.
  operation flush() noexcept PLAIT_LIFETIMEBOUND {
    untried_ = false;
    return operation({*this, {}, true});
  }

  /// How many bytes are buffered.
  std::size_t size() const noexcept { return bytes_.size(); }

  /// Drops them on purpose.
  void discard() noexcept { bytes_.clear(); }

 private:
  static constexpr std::size_t first_room = 1024;

  io_detail::stream_ref stream_;
  io_detail::byte_queue bytes_;
  std::size_t capacity_;
  io_detail::exclusive_use::source state_{io_detail::direction_state::free};
  bool untried_ = false;  // some bytes came after the last attempt to send, so no exception has reported their loss
};

}  // namespace plait
