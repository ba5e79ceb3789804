#pragma once

#include <plait/io/detail/byte_queue.hpp>
#include <plait/io/detail/layer.hpp>
#include <plait/runtime/options.hpp>

namespace plait {

/// Reads a stream in large pieces, and hands it out in lines or messages. It borrows the stream, and holds no memory
/// while it waits with nothing buffered. Its operations take either their whole result or nothing, so one that fails,
/// is cancelled or times out leaves every byte for the next.
/// Threads: one task at a time; a second operation fails with `io_errc::busy`.
class buffered_reader {
  class steps {
   public:
    explicit steps(buffered_reader& owner) noexcept : owner_(&owner) {}
    std::unique_ptr<io_detail::stream_wait> watch() const { return owner_->stream_.watch(io_detail::direction::in); }
    void finish() noexcept { use_.release(); }
    [[noreturn]] void fail(std::error_code cause) const;

   protected:
    /// For an operation that starts with `read_more` whenever nothing is buffered.
    bool defer_first_read();

    buffered_reader* owner_;
    io_detail::exclusive_use use_;
  };

  struct fill_steps : steps {
    bool defer() { return defer_first_read(); }
    result<std::size_t> attempt();
    static std::size_t value(std::size_t count) noexcept { return count; }
  };

  struct peek_steps : steps {
    result<std::size_t> attempt();
    static bool consumed() noexcept { return false; }
    std::string_view value(std::size_t /*count*/) const noexcept { return owner_->buffered().substr(0, wanted); }
    std::size_t wanted = 0;
  };

  struct read_steps : steps {
    result<std::size_t> attempt();
    static std::size_t value(std::size_t count) noexcept { return count; }
    mutable_buffer room{};
    io_detail::storage_ptr owned{};
  };

  struct exact_steps : steps {
    result<std::size_t> attempt();
    bool at_once() noexcept {
      return !use_.take(owner_->state_).failed() && owner_->bytes_.size() >= room.size() &&
             owner_->bytes_.take(room) != 0;
    }
    static void value(std::size_t /*count*/) noexcept {}
    mutable_buffer room{};
    io_detail::storage_ptr owned{};
  };

  struct until_steps : steps {
    bool defer() { return !delimiter.empty() && defer_first_read(); }
    result<std::size_t> attempt();
    bool at_once() noexcept;
    /// False if no whole piece is buffered.
    bool take_buffered();
    void take(std::string_view piece);
    std::optional<std::string> value(std::size_t /*count*/) noexcept { return std::move(found); }
    std::string delimiter;
    bool is_line = false;
    std::size_t searched = 0;
    std::optional<std::string> found{};
  };

  template <class Steps>
  using operation = io_detail::layer_operation<Steps>;

 public:
  static constexpr std::size_t default_limit = 65536;

  /// `limit` is the most bytes that it holds, and so the longest line, with its ending. Throws
  /// `std::system_error(invalid_argument)` unless that is positive.
  template <byte_stream Stream>
  explicit buffered_reader(Stream& stream PLAIT_LIFETIMEBOUND, quantity limit = default_limit)
      : buffered_reader(io_detail::stream_ref(stream), limit) {}
  buffered_reader(io_detail::stream_ref stream, quantity limit);

  /// The next line, without its "\n" or "\r\n", which the last one may lack; empty at the end of the stream. Fails with
  /// `io_errc::too_long` past the limit. Cancelled: nothing was taken.
  operation<until_steps> read_line() PLAIT_LIFETIMEBOUND { return operation<until_steps>({steps(*this), "\n", true}); }

  /// The bytes up to and including `delimiter`, or whatever was left before the end of the stream; empty if that is
  /// nothing. Fails with `io_errc::too_long` past the limit. Cancelled: nothing was taken.
  operation<until_steps> read_until(std::string_view delimiter) PLAIT_LIFETIMEBOUND {
    return operation<until_steps>({steps(*this), std::string(delimiter)});
  }
  operation<until_steps> read_until(char delimiter) PLAIT_LIFETIMEBOUND {
    return read_until(std::string_view(&delimiter, 1));
  }

  /// Reads at least one byte; 0 only at the end of the stream. Cancelled: nothing was taken.
  operation<read_steps> read(io_detail::read_argument room PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return reading_into<read_steps>(room);
  }

  /// Fills `room`, which may be larger than the limit, or fails with `io_errc::unexpected_end`.
  /// Cancelled: nothing was taken.
  operation<exact_steps> read_exact(io_detail::read_argument room PLAIT_LIFETIMEBOUND) PLAIT_LIFETIMEBOUND {
    return reading_into<exact_steps>(room);
  }

  /// For a parser that works in place: adds at least one byte to `buffered()`, and returns how many; 0 only at the end
  /// of the stream. Fails with `io_errc::too_long` if the limit is buffered already. Cancelled: nothing was added.
  operation<fill_steps> fill() noexcept PLAIT_LIFETIMEBOUND { return operation<fill_steps>({steps(*this)}); }

  /// The next `count` bytes, or fewer if the stream ends first, which stay in `buffered()`. The view lasts until the
  /// next operation. Fails with `io_errc::too_long` past the limit. Cancelled: nothing was taken.
  operation<peek_steps> peek(std::size_t count) noexcept PLAIT_LIFETIMEBOUND {
    return operation<peek_steps>({steps(*this), count});
  }

  /// What has been read from the stream and not yet taken. The view lasts until the next operation.
  std::string_view buffered() const noexcept { return bytes_.view(); }

  /// Drops the first `count` bytes of `buffered()`. Throws `std::logic_error` if there are fewer.
  void consume(std::size_t count) {
    if (count > bytes_.size()) lowlevel::throw_misuse("buffered_reader::consume of more bytes than are buffered");
    bytes_.consume(count);
  }

 private:
  template <class Steps>
  operation<Steps> reading_into(io_detail::read_argument room) {
    Steps reading{steps(*this)};
    reading.room = room.take(reading.owned);
    return operation<Steps>(std::move(reading));
  }

  /// One read from the stream, which leaves at most `most` bytes buffered.
  result<std::size_t> read_more(std::size_t most);
  mutable_buffer room_within(std::size_t most);

  io_detail::stream_ref stream_;
  io_detail::byte_queue bytes_;
  io_detail::batched_call early_read_;
  std::size_t limit_;
  io_detail::exclusive_use::source state_{io_detail::direction_state::free};
  bool last_read_long_ = false;  // the last read was a long one
};

}  // namespace plait
