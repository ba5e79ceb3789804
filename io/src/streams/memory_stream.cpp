#include <plait/io/detail/byte_queue.hpp>
#include <plait/io/memory_stream.hpp>

#include <array>
#include <mutex>

namespace plait {
namespace io_detail {
namespace {

/// The bytes on their way in one direction.
struct memory_channel {
  void wake_everybody(lowlevel::wake_list& wakes) noexcept { waiters.wake_all(wakes, lowlevel::waiter::state::idle); }

  byte_queue bytes;
  lowlevel::wait_list<> waiters;  // for bytes or for room
  bool ended = false;             // by either side
  bool reset = false;
};

struct memory_link {
  std::mutex mutex;
  std::size_t capacity = 0;
  std::array<memory_channel, 2> channels;
};

class memory_core final : public stream_core {
 public:
  memory_core(std::shared_ptr<memory_link> link, std::size_t side) noexcept
      : link_(std::move(link)), in_(link_->channels[side]), out_(link_->channels[1 - side]) {}

  result<std::size_t> read_now(mutable_buffer room) override {
    lowlevel::wake_list wakes;
    const std::lock_guard guard(link_->mutex);
    const result<std::size_t> count = copy_input(room);
    if (!count) return count;
    in_.bytes.consume(*count);
    if (in_.bytes.empty()) in_.bytes.clear();
    in_.wake_everybody(wakes);
    return count;
  }

  result<std::size_t> peek_now(mutable_buffer room) override {
    const std::lock_guard guard(link_->mutex);
    return copy_input(room);
  }

  result<std::size_t> write_now(const_buffer bytes) override {
    if (bytes.empty()) return 0U;
    lowlevel::wake_list wakes;
    const std::lock_guard guard(link_->mutex);
    if (!is_open()) return make_error_code(io_errc::closed);
    if (!can(direction::out)) return would_block();
    if (out_.ended) return std::make_error_code(std::errc::broken_pipe);
    const std::size_t count = std::min(bytes.size(), link_->capacity - out_.bytes.size());
    out_.bytes.append(bytes.first(count));
    out_.wake_everybody(wakes);
    return count;
  }

  bool ready(direction way) override {
    const std::lock_guard guard(link_->mutex);
    return can(way);
  }

  std::unique_ptr<stream_wait> watch(direction way) override { return std::make_unique<channel_wait>(*this, way); }

  bool peer_has_closed() override {
    const std::lock_guard guard(link_->mutex);
    return in_.ended;
  }

  std::unique_ptr<stream_wait> watch_peer() override {
    return std::make_unique<channel_wait>(*this, direction::in, true);
  }

  void shutdown_write() override {
    lowlevel::wake_list wakes;
    const std::lock_guard guard(link_->mutex);
    out_.ended = true;
    out_.wake_everybody(wakes);
  }

  void close(close_mode mode) noexcept override {
    lowlevel::wake_list wakes;
    const std::lock_guard guard(link_->mutex);
    if (!mark_closed()) return;
    out_.reset = mode != close_mode::clean && !out_.ended;
    in_.ended = out_.ended = true;
    in_.bytes.clear();
    in_.wake_everybody(wakes);
    out_.wake_everybody(wakes);
  }

  std::string name() override { return "a memory stream"; }

 private:
  class channel_wait final : public stream_wait {
   public:
    channel_wait(memory_core& core, direction way, bool for_end = false) noexcept
        : core_(core), way_(way), for_end_(for_end) {}

    bool begin(lowlevel::ticket wait) noexcept override {
      waiter_.bind(wait);
      const std::lock_guard guard(core_.link_->mutex);
      if (for_end_ ? core_.in_.ended : core_.can(way_)) return false;
      core_.channel(way_).waiters.push_back(waiter_);
      return true;
    }

    std::error_code end() noexcept override {
      const std::lock_guard guard(core_.link_->mutex);
      core_.channel(way_).waiters.withdraw(waiter_);
      return {};
    }

   private:
    memory_core& core_;
    lowlevel::waiter waiter_;
    direction way_;
    bool for_end_;
  };

  /// Needs the mutex.
  result<std::size_t> copy_input(mutable_buffer room) const noexcept {
    if (!is_open()) return make_error_code(io_errc::closed);
    if (!can(direction::in)) return would_block();
    if (in_.bytes.empty() && in_.reset) return std::make_error_code(std::errc::connection_reset);
    return in_.bytes.copy(room);
  }

  memory_channel& channel(direction way) const noexcept { return way == direction::in ? in_ : out_; }

  bool can(direction way) const noexcept {
    return channel(way).ended || (way == direction::in ? !in_.bytes.empty() : out_.bytes.size() < link_->capacity);
  }

  std::shared_ptr<memory_link> link_;
  memory_channel& in_;
  memory_channel& out_;
};

}  // namespace
}  // namespace io_detail

std::pair<memory_stream, memory_stream> memory_stream::pair(quantity capacity) {
  if (capacity < 1)
    lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument),
                          "a memory stream's capacity must be positive");
  const auto link = std::make_shared<io_detail::memory_link>();
  link->capacity = static_cast<std::size_t>(capacity);
  return {memory_stream(std::make_shared<io_detail::memory_core>(link, 0)),
          memory_stream(std::make_shared<io_detail::memory_core>(link, 1))};
}

}  // namespace plait
