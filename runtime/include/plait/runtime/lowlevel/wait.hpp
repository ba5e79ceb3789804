// Parking and waking. One wait of one task may be listed at several sources (the cases of a select), each by a
// `waiter`.
//
//   the task:   takes a ticket; lists a waiter at each source, under that source's lock; parks; delists the rest.
//   a source:   under its lock, takes a waiter off its list, claims the wait, delivers, and marks the waiter;
//               after unlocking, schedules the task.
//
// The claim is one compare-and-swap on the task's status, which flips its epoch. Cancellation claims in the same way,
// so exactly one of them ends a wait. A claim that comes before the task has parked makes the parking fail, and the
// task goes on by itself.
#pragma once

#include <plait/runtime/detail/context.hpp>
#include <plait/runtime/lowlevel/list.hpp>

#include <utility>

namespace plait::lowlevel {

/// Identifies the running task for as long as it lives, and is only good for comparing. Null outside a task.
inline const void* running_task() noexcept { return detail::this_thread().task; }

/// Names one wait of one task.
class ticket {
 public:
  explicit ticket(detail::task_record& task) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(&task) |
              (task.status().load(std::memory_order_relaxed) & detail::status::epoch)) {}

  detail::task_record& task() const noexcept {
    return *reinterpret_cast<detail::task_record*>(bits_ & ~std::uintptr_t{15});  // NOLINT(performance-no-int-to-ptr)
  }

  /// Parks the task, which must know where to resume. False if the wait has been claimed already, or if it is
  /// `cancellable` and the task is cancelled. After true, another thread may be running the task: touch nothing of it.
  bool park(wait_reason reason, bool cancellable = true) const noexcept {
    namespace status = detail::status;
    const auto word = task().status();
    const std::uint32_t mark = status::parked | (cancellable ? 0 : status::uncancellable) |
                               static_cast<std::uint32_t>(reason) << status::reason_shift;
    task().site.stamp_now();
    std::uint32_t seen = word.load(std::memory_order_acquire);
    do {
      if (is_void(seen) || (cancellable && (seen & status::cancelled) != 0)) return false;
      // Release: whoever claims the wait runs the task, and must see its frame.
    } while (!word.compare_exchange_weak(seen, (seen & ~status::reason_mask) | mark, std::memory_order_acq_rel,
                                         std::memory_order_acquire));
    return true;
  }

  /// For the task, while it runs: makes sure that the wait can no longer be claimed.
  void give_up() const noexcept {
    const auto word = task().status();
    // Acquire: if a source has claimed it, the task sees what that did beforehand.
    std::uint32_t seen = word.load(std::memory_order_acquire);
    while (!is_void(seen) && !word.compare_exchange_weak(seen, claimed(seen), std::memory_order_acquire)) {
    }
  }

  /// The status of a task whose wait has just been claimed.
  static constexpr std::uint32_t claimed(std::uint32_t seen) noexcept {
    namespace status = detail::status;
    return (seen ^ status::epoch) & ~(status::parked | status::uncancellable);
  }

 private:
  friend class waiter;
  friend class wake_list;
  explicit ticket(std::uintptr_t bits) noexcept : bits_(bits) {}
  bool is_void(std::uint32_t seen) const noexcept { return ((seen ^ bits_) & detail::status::epoch) != 0; }

  std::uintptr_t bits_;
};

/// A wait that is never parked, with which to find out whether several sources all have nothing at one instant.
class probe_wait {
 public:
  probe_wait() noexcept {
    record_.status().store(0, std::memory_order_relaxed);
    record_.link = nullptr;  // outside a runtime, a timer that is listed on the wait reads this
  }
  probe_wait(const probe_wait&) = delete;
  probe_wait& operator=(const probe_wait&) = delete;
  ~probe_wait() = default;

  /// Call it once. Every waiter that is bound to the ticket must be delisted before the probe is destroyed.
  ticket get() noexcept { return ticket(record_); }
  bool is_claimed() noexcept { return record_.status().load(std::memory_order_acquire) != 0; }

 private:
  detail::task_record record_;
};

/// A task's place in the list of one source. It lives in the operation, and moves only before it is first listed.
class waiter : public list_links {
 public:
  enum class state : std::uint8_t {
    idle,       // in no list, and the operation has not happened
    listed,     // in a source's list
    notified,   // the operation must be attempted once more, even if the task is cancelled
    completed,  // the operation has happened
  };

  waiter() noexcept = default;
  waiter(waiter&& /*unused*/) noexcept : list_links() {}
  waiter& operator=(waiter&&) = delete;
  ~waiter() = default;

  // Acquire and release: the mark is a source's last touch of a waiter, and publishes what it delivered.
  state current() const noexcept { return static_cast<state>(bits_.load(std::memory_order_acquire) & 3); }
  void mark(state now) noexcept {
    const std::uintptr_t rest = bits_.load(std::memory_order_relaxed) & ~std::uintptr_t{3};
    bits_.store(rest | static_cast<std::uintptr_t>(now), std::memory_order_release);
  }

  /// Binds the waiter to `wait`, in the state `idle`.
  void bind(ticket wait) noexcept { bits_.store(wait.bits_, std::memory_order_relaxed); }
  ticket wait() const noexcept { return ticket(bits_.load(std::memory_order_relaxed)); }
  /// Whether both are cases of one select, which must not be matched with each other.
  bool same_task(const waiter& other) const noexcept { return &wait().task() == &other.wait().task(); }

 private:
  std::atomic<std::uintptr_t> bits_{0};
};

/// Makes a parked task runnable on its own runtime, from any thread. With `next`, it runs before the queue of the
/// calling worker's processor.
void schedule(detail::task_record& task, bool next) noexcept;

/// The tasks that a source has claimed. Declare it before the lock's guard: they are scheduled when it is destroyed,
/// and may then destroy the source.
class wake_list {
 public:
  wake_list() noexcept = default;
  wake_list(const wake_list&) = delete;
  wake_list& operator=(const wake_list&) = delete;
  ~wake_list() {
    if (first_ == nullptr) return;
    if (first_ == last_) {
      schedule(first_->wait().task(), true);
    } else {
      schedule_all();
    }
  }

  /// Claims the wait of a waiter that has just been taken off its list, with the source's lock held. After true,
  /// deliver, and then `mark` the waiter before unlocking. After false, something else ended that wait: the waiter has
  /// been marked idle, and must not be touched again.
  [[nodiscard]] bool claim(waiter& who) noexcept {
    const ticket wait = who.wait();
    const auto word = wait.task().status();
    std::uint32_t seen = word.load(std::memory_order_relaxed);
    do {
      if (wait.is_void(seen)) {
        who.mark(waiter::state::idle);
        return false;
      }
    } while (!word.compare_exchange_weak(seen, ticket::claimed(seen), std::memory_order_acq_rel));
    if ((seen & detail::status::parked) != 0) {
      if (first_ == nullptr) {
        first_ = &who;
      } else {
        last_->next = &who;
      }
      last_ = &who;
    }
    return true;
  }

  /// `claim` and `mark`, where there is nothing to deliver.
  bool wake(waiter& who, waiter::state as = waiter::state::completed) noexcept {
    if (!claim(who)) return false;
    who.mark(as);
    return true;
  }

  bool empty() const noexcept { return first_ == nullptr; }

  /// Takes over the duty to schedule the oldest of the tasks; null if there is none.
  detail::task_record* pop() noexcept {
    waiter* who = first_;
    if (who == nullptr) return nullptr;
    first_ = who == last_ ? nullptr : static_cast<waiter*>(who->next);
    return &who->wait().task();
  }

 private:
  void schedule_all() noexcept;

  waiter* first_ = nullptr;
  waiter* last_ = nullptr;
};

/// The waiters of a source, oldest first. Every member needs the source's lock.
template <class Waiter = waiter>
class wait_list {
 public:
  bool empty() const noexcept { return list_.empty(); }
  Waiter* front() const noexcept { return list_.front(); }
  static Waiter* after(const Waiter& who) noexcept { return intrusive_list<Waiter>::after(who); }

  void push_back(Waiter& who) noexcept {
    list_.push_back(who);
    who.mark(waiter::state::listed);
  }
  void push_front(Waiter& who) noexcept {
    list_.push_front(who);
    who.mark(waiter::state::listed);
  }

  /// For the waiting task: leaves the list, unless the source took the waiter off first. True if it was still listed.
  bool withdraw(Waiter& who) noexcept {
    if (who.current() != waiter::state::listed) return false;
    list_.remove(who);
    who.mark(waiter::state::idle);
    return true;
  }

  /// Takes `who` off the list and claims it: see `wake_list::claim`.
  [[nodiscard]] bool claim(Waiter& who, wake_list& wakes) noexcept {
    list_.remove(who);
    return wakes.claim(who);
  }

  /// Claims the oldest waiter that can be claimed, which the caller then marks; null if there is none.
  [[nodiscard]] Waiter* claim_first(wake_list& wakes) noexcept {
    while (Waiter* who = list_.pop_front()) {
      if (wakes.claim(*who)) return who;
    }
    return nullptr;
  }

  bool wake_one(wake_list& wakes, waiter::state as = waiter::state::completed) noexcept {
    Waiter* who = claim_first(wakes);
    if (who != nullptr) who->mark(as);
    return who != nullptr;
  }

  void wake_all(wake_list& wakes, waiter::state as = waiter::state::completed) noexcept {
    while (Waiter* who = list_.pop_front()) wakes.wake(*who, as);
  }

 private:
  intrusive_list<Waiter> list_;
};

}  // namespace plait::lowlevel
