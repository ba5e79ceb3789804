// What a layer over a stream (a buffer, TLS) is made of. A layer moves bytes only with `try_read` and `try_write`, and
// between attempts lends its task's wait to the stream below. So its operations need no coroutine, and are single
// operations like a socket's: they can be timed out or selected, and lose nothing.
#pragma once

#include <plait/io/descriptor_stream.hpp>
#include <plait/io/detail/exclusive_use.hpp>
#include <plait/io/stream.hpp>

#include <memory>

namespace plait {
class layered_stream;
}

namespace plait::io_detail {

/// One wait for a stream to become ready. It only tells when another attempt is worth making.
class stream_wait : public lowlevel::frame_allocated {
 public:
  stream_wait() noexcept = default;
  stream_wait(const stream_wait&) = delete;
  stream_wait& operator=(const stream_wait&) = delete;
  virtual ~stream_wait() = default;

  /// False if the task should not park. `end` follows either way, and returns the failure to wait, if any.
  virtual bool begin(lowlevel::ticket wait) noexcept = 0;
  virtual std::error_code end() noexcept = 0;
  virtual void report_abandoned() noexcept {}
};

template <class Op>
class operation_wait final : public stream_wait {
 public:
  explicit operation_wait(Op&& op) noexcept : op_(std::move(op)) {}
  bool begin(lowlevel::ticket wait) noexcept override { return op_.begin_wait(wait); }
  std::error_code end() noexcept override {
    op_.end_wait();
    return lowlevel::error_of(op_);
  }
  void report_abandoned() noexcept override { lowlevel::report_abandoned(op_); }

 private:
  Op op_;
};

/// For a stream of the user's own that has no `peer_closed`.
struct endless_wait final : stream_wait {
  bool begin(lowlevel::ticket /*wait*/) noexcept override { return true; }
  std::error_code end() noexcept override { return {}; }
};

/// Borrows a stream of any type.
class stream_ref {
 public:
  template <byte_stream Stream>
  explicit stream_ref(Stream& stream) noexcept : stream_(std::addressof(stream)), table_(&table_of<Stream>) {}

  result<std::size_t> try_read(mutable_buffer room) const noexcept { return table_->try_read(stream_, room); }
  result<std::size_t> try_write(const_buffer bytes) const noexcept { return table_->try_write(stream_, bytes); }
  std::unique_ptr<stream_wait> watch(direction way) const { return table_->watch(stream_, way); }
  /// One attempt of `peer_closed`, and the wait for another.
  bool peer_has_closed() const { return table_->peer_has_closed(stream_); }
  std::unique_ptr<stream_wait> watch_peer() const { return table_->watch_peer(stream_); }
  std::string name() const { return table_->name(stream_); }
  void shutdown_write() const { table_->shutdown_write(stream_); }
  void close() const noexcept { table_->close(stream_); }
  void abort() const noexcept { table_->abort(stream_); }
  /// Closes as `mode` says. False, with nothing done, for a stream of the user's own, which cannot.
  bool close_as(close_mode mode) const noexcept { return table_->close_as(stream_, mode); }
  /// Says that bytes of that direction were lost, as by half of a `write_all` or `read_exact`, so that later transfers
  /// fail. It does nothing to a stream of the user's own.
  void mark_broken(direction way) const noexcept { table_->mark_broken(stream_, way); }
  /// The descriptor that its bytes pass through in the end; empty if there is none, or it is unknown.
  descriptor_ref descriptor() const noexcept { return table_->descriptor(stream_); }
  /// Null unless it is one.
  descriptor_stream* as_descriptor() const noexcept { return table_->as_descriptor(stream_); }

 private:
  struct table {
    result<std::size_t> (*try_read)(void*, mutable_buffer) noexcept;
    result<std::size_t> (*try_write)(void*, const_buffer) noexcept;
    std::unique_ptr<stream_wait> (*watch)(void*, direction);
    bool (*peer_has_closed)(void*);
    std::unique_ptr<stream_wait> (*watch_peer)(void*);
    std::string (*name)(void*);
    void (*shutdown_write)(void*);
    void (*close)(void*) noexcept;
    void (*abort)(void*) noexcept;
    descriptor_stream* (*as_descriptor)(void*) noexcept;
    bool (*close_as)(void*, close_mode) noexcept;
    void (*mark_broken)(void*, direction) noexcept;
    descriptor_ref (*descriptor)(void*) noexcept;
  };

  template <class Stream>
  static std::unique_ptr<stream_wait> watch_of(void* erased, direction way) {
    auto& stream = *static_cast<Stream*>(erased);
    if (way == direction::in) return std::make_unique<operation_wait<decltype(stream.readable())>>(stream.readable());
    return std::make_unique<operation_wait<decltype(stream.writable())>>(stream.writable());
  }

  template <class Stream>
  static bool peer_has_closed_of([[maybe_unused]] void* erased) {
    if constexpr (requires(Stream& stream) { stream.peer_closed(); }) {
      return static_cast<Stream*>(erased)->peer_closed().try_complete();
    } else {
      return false;
    }
  }

  template <class Stream>
  static std::unique_ptr<stream_wait> watch_peer_of([[maybe_unused]] void* erased) {
    if constexpr (requires(Stream& stream) { stream.peer_closed(); }) {
      auto& stream = *static_cast<Stream*>(erased);
      return std::make_unique<operation_wait<decltype(stream.peer_closed())>>(stream.peer_closed());
    } else {
      return std::make_unique<endless_wait>();
    }
  }

  template <class Stream>
  static descriptor_stream* descriptor_of([[maybe_unused]] void* erased) noexcept {
    // A class that hides try_read or try_write behind its own must not be bypassed.
    if constexpr (requires {
                    requires std::same_as<decltype(&Stream::try_read), decltype(&descriptor_stream::try_read)>;
                    requires std::same_as<decltype(&Stream::try_write), decltype(&descriptor_stream::try_write)>;
                  }) {
      return static_cast<Stream*>(erased);
    } else {
      return nullptr;
    }
  }

  // Overloads for plait's two kinds of stream, and for any other.
  static bool close_stream_as(descriptor_stream* stream, close_mode mode) noexcept;
  static bool close_stream_as(layered_stream* stream, close_mode mode) noexcept;
  static bool close_stream_as(void* /*stream*/, close_mode /*mode*/) noexcept { return false; }
  static void mark_stream_broken(descriptor_stream* stream, direction way) noexcept;
  static void mark_stream_broken(layered_stream* stream, direction way) noexcept;
  static void mark_stream_broken(void* /*stream*/, direction /*way*/) noexcept {}
  static descriptor_ref descriptor_below(descriptor_stream* stream) noexcept;
  static descriptor_ref descriptor_below(layered_stream* stream) noexcept;
  static descriptor_ref descriptor_below(void* /*stream*/) noexcept { return {}; }

  template <class Stream>
  PLAIT_OWN_TO_EACH_COPY static constexpr table table_of{
      [](void* stream, mutable_buffer room) noexcept { return static_cast<Stream*>(stream)->try_read(room); },
      [](void* stream, const_buffer bytes) noexcept { return static_cast<Stream*>(stream)->try_write(bytes); },
      &watch_of<Stream>,
      &peer_has_closed_of<Stream>,
      &watch_peer_of<Stream>,
      [](void* stream) { return static_cast<Stream*>(stream)->name(); },
      [](void* stream) { static_cast<Stream*>(stream)->shutdown_write(); },
      [](void* stream) noexcept { static_cast<Stream*>(stream)->close(); },
      [](void* stream) noexcept { static_cast<Stream*>(stream)->abort(); },
      &descriptor_of<Stream>,
      [](void* stream, close_mode mode) noexcept { return close_stream_as(static_cast<Stream*>(stream), mode); },
      [](void* stream, direction way) noexcept { mark_stream_broken(static_cast<Stream*>(stream), way); },
      [](void* stream) noexcept { return descriptor_below(static_cast<Stream*>(stream)); },
  };

  void* stream_;
  const table* table_;
};

/// A layer's next `try_read` or `try_write`, made ahead of time in the poller's batch.
class batched_call {
 public:
  /// Whether `stream` is of a kind that can be batched, and the call would not be alone in its batch.
  static bool pays(stream_ref stream) noexcept;

  /// As an operation's `defer`. Whatever it returns, `finish` must follow if the call `is_started`.
  bool start(stream_ref stream, direction way, const_buffer bytes);
  bool is_started() const noexcept { return call_ != nullptr; }
  result<std::size_t> finish() noexcept;

 private:
  struct call : lowlevel::frame_allocated {
    descriptor_stream::some_operation transfer;
  };
  std::unique_ptr<call> call_;
};

inline std::error_code would_block() noexcept { return {EAGAIN, std::generic_category()}; }

/// Whether a `try_read` or `try_write` found nothing to do yet.
inline bool must_wait(const result<std::size_t>& outcome) noexcept {
  return !outcome && outcome.error().value() == EAGAIN && outcome.error() == std::errc::operation_would_block;
}

/// Throws an error that reads "read from NAME: cause", or "write to".
[[noreturn]] void throw_stream_error(std::error_code cause, direction way, std::string_view name);

/// Turns `Steps` into an operation. It supplies:
///
///   result<std::size_t> attempt();             as `try_read` does; it may throw `std::bad_alloc`
///   std::unique_ptr<stream_wait> watch();      what to wait for after an attempt that would block
///   void finish() noexcept;                    the operation is over
///   [[noreturn]] void fail(std::error_code);   throws
///   T value(std::size_t);                      the result, from that of the last attempt
///   bool defer();                              optional: starts a `batched_call`, which the next attempt finishes
///   bool at_once();                            optional: does it, with a count of 0, if it needs no stream
///   bool consumed() const;                     optional: as an operation's
template <class Steps>
class [[nodiscard]] layer_operation : public lowlevel::driver<layer_operation<Steps>, true> {
 public:
  static constexpr wait_reason reason = wait_reason::network;
  static constexpr int cost = lowlevel::cost::stream_call;

  explicit layer_operation(Steps steps) noexcept : steps_(std::move(steps)) {}
  template <class... Args>
  explicit layer_operation(std::in_place_t /*tag*/, Args&&... args) : steps_(std::forward<Args>(args)...) {}

  bool await_ready() {
    if constexpr (requires { steps_.at_once(); }) {
      if (lowlevel::spend_budget(lowlevel::cost::in_memory) && steps_.at_once()) {
        steps_.finish();
        return over_ = true;
      }
    }
    return layer_operation::driver::await_ready();
  }

  bool try_complete() noexcept {
    if (!error_) {
      try {
        const result<std::size_t> outcome = steps_.attempt();
        if (must_wait(outcome)) return false;
        count_ = outcome.value_or(0);
        error_ = outcome.error();
      } catch (const std::bad_alloc&) {
        error_ = std::make_error_code(std::errc::not_enough_memory);
      }
    }
    steps_.finish();
    return over_ = true;
  }

  bool defer() noexcept
    requires requires(Steps& steps) { steps.defer(); }
  {
    if (error_) return false;
    deferred_ = true;
    try {
      if (steps_.defer()) return true;
    } catch (const std::bad_alloc&) {
      error_ = std::make_error_code(std::errc::not_enough_memory);
    }
    return deferred_ = false;
  }

  bool begin_wait(lowlevel::ticket wait) noexcept {
    try {
      wait_ = steps_.watch();
    } catch (const std::bad_alloc&) {
      error_ = std::make_error_code(std::errc::not_enough_memory);
      return false;
    }
    return wait_->begin(wait);
  }

  bool end_wait() noexcept {
    if (wait_) error_ = std::exchange(wait_, nullptr)->end();
    // The call has been made, so its result is collected even if the task is cancelled.
    return std::exchange(deferred_, false) ? try_complete() : over_;
  }

  void forfeit() noexcept { steps_.finish(); }
  void report_abandoned() noexcept {
    try {
      steps_.watch()->report_abandoned();
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the failure is then logged as an error
    }
  }

  std::error_code error() const noexcept { return error_; }
  bool consumed() const noexcept
    requires requires(const Steps& steps) { steps.consumed(); }
  {
    return steps_.consumed();
  }

  auto take() {
    if (error_) [[unlikely]]
      steps_.fail(error_);
    return steps_.value(count_);
  }

 private:
  Steps steps_;
  std::unique_ptr<stream_wait> wait_;
  std::error_code error_;
  std::size_t count_ = 0;
  bool over_ = false;
  bool deferred_ = false;
};

}  // namespace plait::io_detail
