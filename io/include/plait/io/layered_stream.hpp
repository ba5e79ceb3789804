#pragma once

#include <plait/io/detail/layer.hpp>

namespace plait {
namespace io_detail {

/// The state of a stream that is not a descriptor. Its operations share it, so they may outlive the stream.
/// Threads: any, though `state_of` admits one reader and one writer.
class stream_core {
 public:
  stream_core() noexcept = default;
  stream_core(const stream_core&) = delete;
  stream_core& operator=(const stream_core&) = delete;
  virtual ~stream_core() = default;

  /// As `try_read` and `try_write`. A write of nothing would block for as long as earlier bytes are held back.
  virtual result<std::size_t> read_now(mutable_buffer room) = 0;
  virtual result<std::size_t> write_now(const_buffer bytes) = 0;
  /// A `read_now` that leaves the bytes.
  virtual result<std::size_t> peek_now(mutable_buffer room) = 0;
  /// Whether either would do something, failing included.
  virtual bool ready(direction way) = 0;
  virtual std::unique_ptr<stream_wait> watch(direction way) = 0;
  /// The same two for `peer_closed`.
  virtual bool peer_has_closed() = 0;
  virtual std::unique_ptr<stream_wait> watch_peer() = 0;

  virtual void shutdown_write() = 0;
  virtual void close(close_mode mode) noexcept = 0;
  /// As `stream_ref::descriptor`.
  virtual descriptor_ref descriptor() const noexcept { return {}; }
  virtual std::string name() = 0;

  exclusive_use::source& state_of(direction way) noexcept { return way == direction::in ? reading_ : writing_; }
  bool is_open() const noexcept { return open_.load(std::memory_order_acquire); }

 protected:
  /// For `close`: true the first time.
  bool mark_closed() noexcept { return open_.exchange(false, std::memory_order_acq_rel); }

 private:
  exclusive_use::source reading_{direction_state::free};
  exclusive_use::source writing_{direction_state::free};
  std::atomic<bool> open_{true};
};

class core_steps {
 public:
  enum class amount : std::uint8_t { none, peer_closed, peek, some, all };

  template <class Buffer>
  core_steps(std::shared_ptr<stream_core> core, direction way, amount wanted, argument<Buffer> bytes)
      : core_(std::move(core)), bytes_(bytes.take(owned_)), way_(way), wanted_(wanted) {}

  result<std::size_t> attempt();
  std::unique_ptr<stream_wait> watch() const {
    return wanted_ == amount::peer_closed ? core_->watch_peer() : core_->watch(way_);
  }
  bool consumed() const noexcept { return wanted_ == amount::some || wanted_ == amount::all; }
  void finish() noexcept { use_.release(); }
  [[noreturn]] void fail(std::error_code cause) const;

 private:
  result<std::size_t> advance();
  result<std::size_t> transfer();

  std::shared_ptr<stream_core> core_;
  storage_ptr owned_;
  const_buffer bytes_;  // what is left
  exclusive_use use_;
  direction way_;
  amount wanted_;
};

template <class T>
struct core_steps_returning : core_steps {
  using core_steps::core_steps;
  static T value(std::size_t count) noexcept { return static_cast<T>(count); }
};

}  // namespace io_detail

/// The base of `memory_stream` and `tls_stream`: a `byte_stream` whose members mean what `descriptor_stream`'s do. It
/// is move-only, and closes when destroyed. One that is closed, moved from or default-constructed fails with
/// `io_errc::closed`. Threads: one reader and one writer at a time; a second of either fails with `io_errc::busy`.
class layered_stream {
  using direction = io_detail::direction;
  using amount = io_detail::core_steps::amount;

 public:
  using some_operation = io_detail::layer_operation<io_detail::core_steps_returning<std::size_t>>;
  using all_operation = io_detail::layer_operation<io_detail::core_steps_returning<void>>;

  /// Reads at least one byte; 0 only at the end of the stream. Cancelled: nothing was read.
  some_operation read(io_detail::read_argument room PLAIT_LIFETIMEBOUND) {
    return some_operation({core_, direction::in, amount::some, room});
  }

  /// A `read` that leaves the bytes for the next.
  some_operation peek(io_detail::read_argument room PLAIT_LIFETIMEBOUND) {
    return some_operation({core_, direction::in, amount::peek, room});
  }

  /// Fills the buffer, or fails with `io_errc::unexpected_end`.
  /// Cancelled: if some bytes had come, later reads fail with `io_errc::partial_transfer`.
  all_operation read_exact(io_detail::read_argument room PLAIT_LIFETIMEBOUND) {
    return all_operation({core_, direction::in, amount::all, room});
  }

  /// Writes some of the bytes, and returns how many. Cancelled: nothing was written.
  some_operation write(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) {
    return some_operation({core_, direction::out, amount::some, bytes});
  }

  /// Writes all of them. Cancelled: if some had gone, later writes fail with `io_errc::partial_transfer`.
  all_operation write_all(io_detail::write_argument bytes PLAIT_LIFETIMEBOUND) {
    return all_operation({core_, direction::out, amount::all, bytes});
  }

  /// Waits until there is something to read, or the end; or for room to write. Cancelled: ends at once.
  all_operation readable() noexcept {
    return all_operation({core_, direction::in, amount::none, io_detail::write_argument()});
  }
  all_operation writable() noexcept {
    return all_operation({core_, direction::out, amount::none, io_detail::write_argument()});
  }

  /// Waits until the other side has closed, shut down its writing or failed, and takes nothing.
  all_operation peer_closed() noexcept {
    return all_operation({core_, direction::in, amount::peer_closed, io_detail::write_argument()});
  }

  /// `read` and `write` that fail with `std::errc::operation_would_block` instead of waiting.
  result<std::size_t> try_read(mutable_buffer room) noexcept;
  result<std::size_t> try_write(const_buffer bytes) noexcept;

  /// Tells the other side that no more bytes will come. This side can still read.
  void shutdown_write();
  /// Fails pending and later operations. The other side reads what was written, and then the end. Threads: any.
  void close() noexcept;
  /// The same, but the other side gets an error in place of the end, unless `shutdown_write` came first. The destructor
  /// does this when an exception or cancellation runs it.
  void close_with_error() noexcept;
  /// The same, and bytes that are still on their way may be dropped.
  void abort() noexcept;

  bool is_open() const noexcept { return core_ && core_->is_open(); }
  /// What errors call it.
  std::string name() const;

 protected:
  layered_stream() noexcept = default;
  explicit layered_stream(std::shared_ptr<io_detail::stream_core> core) noexcept : core_(std::move(core)) {}
  layered_stream(layered_stream&&) noexcept = default;
  layered_stream& operator=(layered_stream&& other) noexcept;
  ~layered_stream();

  /// Throws `io_errc::closed` if there is none.
  io_detail::stream_core& core() const;

 private:
  friend class io_detail::stream_ref;

  std::shared_ptr<io_detail::stream_core> core_;
};

}  // namespace plait
