#include "closing/linger.hpp"

#include <plait/runtime/lowlevel/poller.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/spawn.hpp>

#include <pthread.h>
#include <sys/resource.h>

#include <array>
#include <cstdlib>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <thread>

#include "syscall/system.hpp"

namespace plait::io_detail {
namespace {

using clock = closing_socket::clock;

constexpr std::chrono::milliseconds first_interval(1);
constexpr std::chrono::milliseconds longest_interval(32);

/// Who sweeps a socket: a runtime, by its serial, or one of these.
using sweeper_id = std::uint64_t;
constexpr sweeper_id by_thread = 0;
constexpr sweeper_id by_exit = lowlevel::any_runtime;

/// A quarter of the descriptors that the process may have, and at most 1,024.
std::size_t most_lingering() noexcept {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<std::size_t>(limit.rlim_cur / 4, 1, 1024);
}

/// Invariant, whenever `mutex_` is free: each entry's `sweeper` is running or about to start.
class lingering_sockets {
 public:
  /// It is never destroyed, since sockets may be closed while the program exits.
  static lingering_sockets& instance() noexcept {
    alignas(lingering_sockets) static std::array<std::byte, sizeof(lingering_sockets)> place;
    static lingering_sockets* const only = [] {  // NOLINT(*-non-const-global-variables)
      static_cast<void>(std::atexit([] { instance().finish_at_exit(); }));
      ::pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                       [] { instance().forget_after_fork(); });
      return ::new (place.data()) lingering_sockets;
    }();
    return *only;
  }

  /// Throws `std::bad_alloc` before it moves from `socket`.
  void add(closing_socket& socket) {
    std::list<entry> added;
    std::list<entry> evicted;
    sweeper_id sweeper = lowlevel::running_task() != nullptr ? lowlevel::runtime_serial() : by_thread;
    added.emplace_back(std::move(socket));
    const std::size_t limit = most_lingering();
    bool has_sweeper = false;
    {
      const std::lock_guard guard(mutex_);
      if (exiting_ && sweeper == by_thread) sweeper = by_exit;
      added.front().sweeper = sweeper;
      has_sweeper = has_entry_of(sweeper);
      evict_into(evicted, limit);
      entries_.splice(entries_.end(), added);
    }
    for (entry& each : evicted) each.socket.give_up("too many connections are closing");
    if (sweeper == by_exit) return finish_at_exit();
    if (!has_sweeper) start(sweeper);
  }

 private:
  struct entry {
    explicit entry(closing_socket&& closing) noexcept
        : socket(std::move(closing)), due(socket.last_progress() + interval) {}

    closing_socket socket;
    sweeper_id sweeper = by_thread;
    std::chrono::milliseconds interval = first_interval;
    clock::time_point due;
    bool in_use = false;  // a sweeper is using `socket`, `interval` and `due` without the lock
    bool closed = false;
  };

  /// The sockets are the parent's. Their list is leaked, since destroying it would close them.
  void forget_after_fork() noexcept {
    std::construct_at(&entries_);
    exiting_ = false;
    mutex_.unlock();
  }

  bool has_entry_of(sweeper_id sweeper) const noexcept {
    return std::any_of(entries_.rbegin(), entries_.rend(), [=](const entry& each) { return each.sweeper == sweeper; });
  }

  /// Makes room for one more, at the expense of those that have been stalled longest.
  void evict_into(std::list<entry>& evicted, std::size_t limit) noexcept {
    const auto progress = [](const entry& each) {
      return each.in_use ? clock::time_point::max() : each.socket.last_progress();
    };
    while (entries_.size() >= limit) {
      const auto stalest = std::ranges::min_element(entries_, {}, progress);
      if (stalest->in_use) return;
      evicted.splice(evicted.end(), entries_, stalest);
    }
  }

  void start(sweeper_id sweeper) noexcept {
    try {
      if (sweeper != by_thread && (try_spawn(sweeper) || !pass_to_thread(std::exchange(sweeper, by_thread)))) return;
      std::thread([this] {
        pthread_setname_np(pthread_self(), "plait-linger");
        sweep_blocking(by_thread);
      }).detach();
    } catch (const std::system_error& refusal) {
      do_without(sweeper, refusal.what());
    } catch (const std::bad_alloc&) {
      do_without(sweeper, "memory has run out");
    }
  }

  /// False if the runtime has been shut down, and the caller is a task that it abandoned.
  bool try_spawn(sweeper_id runtime) {
    try {
      spawn(shield(sweep_in_task(runtime)));
      return true;
    } catch (const std::system_error&) {
      return false;
    }
  }

  /// True if the thread must be started.
  bool pass_to_thread(sweeper_id runtime) noexcept {
    const std::lock_guard guard(mutex_);
    const bool is_running = has_entry_of(by_thread);
    for (entry& each : entries_) {
      if (each.sweeper == runtime) each.sweeper = by_thread;
    }
    return !is_running;
  }

  /// Gives up on the sockets of a sweeper that could not start.
  void do_without(sweeper_id sweeper, const char* why) noexcept {
    std::list<entry> orphans;
    {
      const std::lock_guard guard(mutex_);
      for (auto next = entries_.begin(); next != entries_.end();) {
        if (const auto each = next++; each->sweeper == sweeper && !each->in_use)
          orphans.splice(orphans.end(), entries_, each);
      }
    }
    for (entry& each : orphans) each.socket.give_up(why);
  }

  task<> sweep_in_task(sweeper_id runtime) {
    while (const std::optional<clock::duration> pause = sweep(runtime)) co_await sleep(*pause);
  }

  void sweep_blocking(sweeper_id sweeper) noexcept {
    while (const std::optional<clock::duration> pause = sweep(sweeper)) std::this_thread::sleep_for(*pause);
  }

  void finish_at_exit() noexcept {
    {
      const std::lock_guard guard(mutex_);
      exiting_ = true;
      for (entry& each : entries_) each.sweeper = by_exit;
    }
    sweep_blocking(by_exit);
  }

  /// Advances those of `sweeper`'s sockets that are due. Returns the pause until the next round, or nothing if it has
  /// no socket left.
  std::optional<clock::duration> sweep(sweeper_id sweeper) noexcept {
    std::array<std::list<entry>::iterator, 256> batch;
    std::size_t count = 0;
    const clock::time_point now = clock::now();
    std::unique_lock guard(mutex_);
    for (auto each = entries_.begin(); each != entries_.end() && count < batch.size(); ++each) {
      if (each->sweeper != sweeper || each->in_use || each->due > now) continue;
      each->in_use = true;
      batch[count++] = each;
    }
    guard.unlock();
    for (const auto& each : std::span(batch).first(count)) advance(*each, now, sweeper == by_exit);
    guard.lock();
    bool needs_thread = false;
    for (const auto& each : std::span(batch).first(count)) {
      each->in_use = false;
      if (each->closed) {
        entries_.erase(each);
      } else if (each->sweeper != by_thread && each->sweeper != by_exit && now >= each->socket.shutdown_deadline()) {
        needs_thread = needs_thread || !has_entry_of(by_thread);
        each->sweeper = by_thread;
      }
    }
    const std::optional<clock::duration> pause = pause_of(sweeper, now);
    guard.unlock();
    if (needs_thread) start(by_thread);
    return pause;
  }

  static void advance(entry& each, clock::time_point now, bool at_exit) noexcept {
    each.closed = each.socket.advance();
    if (!each.closed && now >= (at_exit ? each.socket.shutdown_deadline() : each.socket.deadline())) {
      each.socket.give_up("the peer has stopped reading");
      each.closed = true;
    }
    each.interval = each.socket.is_active() ? first_interval : std::min(2 * each.interval, longest_interval);
    each.due = now + each.interval;
  }

  std::optional<clock::duration> pause_of(sweeper_id sweeper, clock::time_point now) const noexcept {
    std::optional<clock::duration> pause;
    for (const entry& each : entries_) {
      if (each.sweeper != sweeper) continue;
      const clock::duration own = each.in_use ? first_interval : each.due - now;
      pause = std::min(pause.value_or(own), own);
    }
    return pause;
  }

  std::mutex mutex_;
  std::list<entry> entries_;
  bool exiting_ = false;
};

}  // namespace

void linger_on(closing_socket socket) noexcept {
  try {
    lingering_sockets::instance().add(socket);
  } catch (const std::bad_alloc&) {
    socket.give_up("memory has run out");
  }
}

}  // namespace plait::io_detail
