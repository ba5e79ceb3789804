#include <plait/io/buffered_reader.hpp>
#include <plait/io/copy.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/scope.hpp>
#include <plait/runtime/select.hpp>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {
namespace {

struct copy_failure {
  std::system_error error;
  direction way;  // `in` for a failure of the source
};

/// Writes what a reader has buffered, and adds to `total` as it goes. With nothing buffered, it waits for the bytes
/// that a layer of `to` holds back.
struct forward_steps {
  result<std::size_t> attempt() const {
    if (in->buffered().empty()) return to.as_descriptor() != nullptr ? result<std::size_t>(0U) : to.try_write({});
    do {
      const result<std::size_t> count = to.try_write(in->buffered());
      if (!count) return count;
      in->consume(*count);
      total->store(total->load(std::memory_order_relaxed) + *count, std::memory_order_relaxed);
    } while (!in->buffered().empty());
    return 0U;
  }
  std::unique_ptr<stream_wait> watch() const { return to.watch(direction::out); }
  static void finish() noexcept {}
  [[noreturn]] void fail(std::error_code cause) const { throw_stream_error(cause, direction::out, to.name()); }
  static void value(std::size_t /*count*/) noexcept {}

  buffered_reader* in;
  stream_ref to;
  std::atomic<std::uint64_t>* total;
};

/// Copies until `from` ends, and adds to `total` as it goes.
task<std::optional<copy_failure>> pump(stream_ref from, stream_ref to, std::atomic<std::uint64_t>& total) {
  buffered_reader in(from, buffered_reader::default_limit);
  const forward_steps steps{&in, to, &total};
  for (;;) {
    const result<std::size_t> count = co_await as_result(in.fill());
    if (!count) co_return copy_failure{{count.error(), "copy from " + from.name()}, direction::in};
    layer_operation forward(steps);
    const bool ended = co_await lowlevel::happening(forward);
    if (!ended) {
      // Cancelled. What has been read still goes on if there is room, and a gap must not pass unnoticed.
      if (!in.buffered().empty() && !steps.attempt()) {
        from.mark_broken(direction::in);
        to.mark_broken(direction::out);
      }
      lowlevel::throw_cancelled();
    }
    if (forward.error()) co_return copy_failure{{forward.error(), "copy to " + to.name()}, direction::out};
    if (*count == 0) co_return std::nullopt;
  }
}

/// Waits until a socket has an error or is closed, and takes nothing from it. For anything else it waits for ever.
class [[nodiscard]] socket_failure : public descriptor_operation<socket_failure> {
 public:
  explicit socket_failure(descriptor_ref socket) noexcept { set_target(socket, direction::in, access::shared); }

  bool attempt() noexcept {
    if (target_.is_socket == 0) return false;
    const lowlevel::spin_guard guard(target_.record->lock);
    return has_failed();
  }

  bool enlist() noexcept {
    if (target_.is_socket == 0) return true;
    const std::uint64_t runtime = lowlevel::runtime_serial();
    do {
      const lowlevel::spin_guard guard(target_.record->lock);
      if (has_failed()) return false;
      if (is_watched(*target_.record, direction::in, runtime)) {
        target_.record->close_waiters.push_back(*this);
        return true;
      }
    } while (watch());
    return false;
  }

  void delist() noexcept {
    const lowlevel::spin_guard guard(target_.record->lock);
    target_.record->close_waiters.withdraw(*this);
  }

  /// The socket's own error is left for its reader, so a reset stands for any.
  std::error_code take() const noexcept {
    report_error(target_, status_.code());
    return status_.code();
  }
  static std::error_code error() noexcept { return {}; }

 private:
  bool has_failed() noexcept {
    if (target_.record->generation != target_.generation) {
      status_ = io_errc::closed;
    } else if (target_.record->in.failed) {
      status_ = io_status(ECONNRESET);
    }
    return status_.failed();
  }
};

/// Two streams that are being copied to each other, by one task for each source and one that watches for errors. Unless
/// both reach their end, the destructor closes them as failed.
///
/// `failed_` and `side::finished` are sequentially consistent: of a task that sets the first and one that sets the
/// second, at least one must see both, and cancel the group.
class stream_junction {
 public:
  stream_junction(stream_ref first, stream_ref second) noexcept : first_{first}, second_{second} {}
  stream_junction(const stream_junction&) = delete;
  stream_junction& operator=(const stream_junction&) = delete;
  ~stream_junction() {
    if (both_ended()) return;
    for (const side* each : {&first_, &second_}) {
      if (!each->stream.close_as(stalled_ ? close_mode::abort : close_mode::relayed_failure)) each->stream.abort();
    }
  }

  void start(task_group& group) {
    group_ = &group;
    group.spawn(forward(first_));
    group.spawn(forward(second_));
    group.spawn(watch_for_errors());
  }

  /// Once the tasks have ended.
  lowlevel::fallible<copy_counts>::outcome outcome() const {
    if (!failure_ || both_ended()) return copy_counts{first_.copied, second_.copied};
    // The kernel tells only one call of a reset. If that was a read, the writes after it fail with EPIPE.
    const std::optional<std::system_error>& cause = failed_.load()->read_failure;
    return cause && failure_->code() == std::errc::broken_pipe ? *cause : *failure_;
  }

 private:
  struct side {
    stream_ref stream;
    std::atomic<std::uint64_t> copied{0};  // from it
    std::atomic<bool> finished{false};     // nothing more will be read from it
    std::atomic<bool> ended{false};        // and its end has been passed on
    std::optional<std::system_error> read_failure{};
  };

  side& other(const side& one) noexcept { return &one == &first_ ? second_ : first_; }
  bool both_ended() const noexcept { return first_.ended && second_.ended; }

  task<> forward(side& from) {
    side& to = other(from);
    const std::optional<copy_failure> failure = co_await pump(from.stream, to.stream, from.copied);
    if (!failure) {
      to.stream.shutdown_write();
      from.ended = true;
    } else if (failure->way == direction::in) {
      from.read_failure = failure->error;
    }
    from.finished = true;
    if (failure) co_await fail(failure->way == direction::in ? from : to, failure->error);
    if (failed_ == &from || to.finished) group_->cancel();
  }

  /// A stream is not read while the other is full, or after its end, so `forward` would miss its reset.
  task<> watch_for_errors() {
    const auto first =
        co_await select(socket_failure(first_.stream.descriptor()), socket_failure(second_.stream.descriptor()));
    side& broken = first.index() == 0 ? first_ : second_;
    const std::error_code cause = std::visit([](std::error_code code) { return code; }, first);
    co_await fail(broken, std::system_error(cause, "copy from " + broken.stream.name()));
  }

  /// For the first failure: lets `forward` pass on what has arrived from `broken`, and ends the tasks if that stalls.
  task<> fail(side& broken, std::system_error error) {
    if (side* none = nullptr; !failed_.compare_exchange_strong(none, &broken)) co_return;
    failure_ = std::move(error);
    constexpr std::chrono::milliseconds interval(100);
    const descriptor_ref receiver = other(broken).stream.descriptor();
    const auto position = [&] { return std::pair(broken.copied.load(), unacknowledged_bytes(receiver)); };
    auto last = position();
    for (std::chrono::milliseconds idle(0); !broken.finished && !stalled_;) {
      co_await sleep(interval);
      const auto now = position();
      idle = now == std::exchange(last, now) ? idle + interval : idle.zero();
      stalled_ = idle >= relay_stall_limit;
    }
    group_->cancel();
  }

  side first_;
  side second_;
  task_group* group_ = nullptr;
  std::atomic<side*> failed_{nullptr};
  // Only the task that sets `failed_` writes these two.
  std::optional<std::system_error> failure_;
  bool stalled_ = false;
};

}  // namespace

lowlevel::fallible<std::uint64_t> copy_stream(stream_ref from, stream_ref to) {
  std::atomic<std::uint64_t> total{0};
  std::optional<copy_failure> failure = co_await pump(from, to, total);
  if (failure) co_return std::move(failure->error);
  co_return total.load(std::memory_order_relaxed);
}

lowlevel::fallible<copy_counts> join_streams(stream_ref first, stream_ref second) {
  stream_junction junction(first, second);
  co_await scope([&](task_group& group) { junction.start(group); });
  co_return junction.outcome();
}

}  // namespace plait::io_detail
