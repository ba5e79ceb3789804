#include <plait/io/buffered_reader.hpp>
#include <plait/io/buffered_writer.hpp>
#include <plait/io/copy.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/scope.hpp>

namespace plait::io_detail {
namespace {

/// Two streams that are being copied to each other. Unless both directions reach their end, it aborts them.
class stream_junction {
 public:
  stream_junction(stream_ref first, stream_ref second) noexcept : first_(first), second_(second) {}
  stream_junction(const stream_junction&) = delete;
  stream_junction& operator=(const stream_junction&) = delete;
  ~stream_junction() {
    if (ended_.load(std::memory_order_relaxed) == 2) return;
    first_.abort();
    second_.abort();
  }

  void start(task_group& group) {
    group.spawn(forward(first_, second_, counts_.first_to_second, group));
    group.spawn(forward(second_, first_, counts_.second_to_first, group));
  }

  /// Once both tasks have ended.
  lowlevel::fallible<copy_counts>::outcome outcome() const {
    if (failure_) return *failure_;
    return counts_;
  }

 private:
  task<> forward(stream_ref from, stream_ref to, std::uint64_t& count, task_group& group) {
    const auto copied = co_await copy_stream(from, to).unthrown();
    // Relaxed, both: the rest is read only after the scope has ended.
    if (copied.index() == 0) {
      count = std::get<0>(copied);
      to.shutdown_write();
      ended_.fetch_add(1, std::memory_order_relaxed);
    } else if (!failed_.exchange(true, std::memory_order_relaxed)) {
      failure_ = std::get<1>(copied);
      group.cancel();
    }
  }

  stream_ref first_;
  stream_ref second_;
  copy_counts counts_;
  std::optional<std::system_error> failure_;
  std::atomic<int> ended_{0};
  std::atomic<bool> failed_{false};
};

}  // namespace

lowlevel::fallible<std::uint64_t> copy_stream(stream_ref from, stream_ref to) {
  buffered_reader in(from, buffered_reader::default_limit);
  buffered_writer out(to, 0);
  for (std::uint64_t total = 0;;) {
    const result<std::size_t> count = co_await as_result(in.fill());
    if (!count) co_return std::system_error(count.error(), "copy from " + from.name());
    result<> written;
    if (*count == 0) {
      written = co_await as_result(out.flush());
    } else {
      written = co_await as_result(out.write_all(in.buffered()));
    }
    if (!written) co_return std::system_error(written.error(), "copy to " + to.name());
    if (*count == 0) co_return total;
    in.consume(*count);
    total += *count;
  }
}

lowlevel::fallible<copy_counts> join_streams(stream_ref first, stream_ref second) {
  stream_junction junction(first, second);
  co_await scope([&](task_group& group) { junction.start(group); });
  co_return junction.outcome();
}

}  // namespace plait::io_detail
