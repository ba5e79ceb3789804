#pragma once

#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/lowlevel/work.hpp>
#include <plait/sync/detail/pool_state.hpp>

#include <functional>

namespace plait {

/// Each callable may be called from several threads at once.
template <class T>
struct resource_pool_options {
  /// The most resources that exist at once, counting those that are being created or cleaned.
  quantity most = 16;
  /// Makes a resource fit for use again after a failure has ended its lease, and returns whether it is. It runs as a
  /// task of its own, so it must own what it uses unless `wait_idle` is awaited before that goes. An exception is
  /// logged. Without it, such a resource is destroyed.
  std::function<task<bool>(T&)> clean{};
  /// A clean-up that takes longer is cancelled, and its resource destroyed.
  std::chrono::duration<double> clean_timeout = std::chrono::seconds(5);
  /// Whether an idle resource can still be used, asked just before it is lent. One that cannot is destroyed.
  std::function<bool(T&)> check{};
  /// A resource that has been idle for longer is destroyed by the next `acquire`.
  std::chrono::duration<double> idle_timeout = std::chrono::duration<double>::max();
};

/// Lends resources, such as connections, to one user at a time, and creates them as they are needed. Every member may
/// be called from any thread. Leases may outlive the pool.
template <class T>
class resource_pool {
  struct item final : sync_detail::pool_item {
    explicit item(T&& given) : value(std::move(given)) {}
    T value;
  };
  static T& value_of(sync_detail::pool_item& erased) noexcept { return static_cast<item&>(erased).value; }

 public:
  using options = resource_pool_options<T>;

  /// The use of one resource, which goes back to the pool when the lease is destroyed. If an exception or cancellation
  /// destroys it, the resource may be in the middle of something, and so is cleaned first, or else destroyed.
  class [[nodiscard]] lease {
   public:
    lease() noexcept = default;
    lease(lease&&) noexcept = default;
    lease& operator=(lease other) noexcept {
      loan_.swap(other.loan_);
      return *this;
    }
    ~lease() {
      if (!*this) return;
      lowlevel::is_unwinding() ? loan_.clean_or_drop() : loan_.give_back();
    }

    /// Each throws `std::logic_error` if the lease is empty.
    T& operator*() const PLAIT_LIFETIMEBOUND {
      if (!*this) lowlevel::throw_misuse("this lease is empty: it was moved from, or has ended");
      return value_of(*loan_.item());
    }
    T* operator->() const PLAIT_LIFETIMEBOUND { return std::addressof(**this); }
    explicit operator bool() const noexcept { return loan_.item() != nullptr; }

    /// Ends the lease early, and gives the resource back as it is.
    void release() noexcept { loan_.give_back(); }
    /// Ends it as an exception would: for a failure that was caught, or taken by `as_result`.
    void release_with_error() noexcept { loan_.clean_or_drop(); }
    /// Ends it, and destroys the resource.
    void discard() noexcept { loan_.drop(); }

   private:
    friend class resource_pool;
    explicit lease(sync_detail::pool_loan loan) noexcept : loan_(std::move(loan)) {}

    sync_detail::pool_loan loan_;
  };

  /// Keeps `create`, which returns a `T`, or a task or an operation that gives one, and runs in the task that acquires.
  /// Throws `std::system_error(invalid_argument)` unless `most` and the time-outs are positive.
  template <class Create>
  resource_pool(options settings, Create create) {
    static_assert(std::invocable<Create&>, "a pool creates many resources: pass a callable that returns task<T>");
    state_ = std::make_shared<state<Create>>(std::move(settings), std::move(create));
  }
  resource_pool(const resource_pool&) = delete;
  resource_pool& operator=(const resource_pool&) = delete;
  ~resource_pool() { close(); }

  /// Waits, in the order of asking, until fewer than `most` are in use. Then lends the resource that came back last,
  /// or creates one, and throws what that throws. Cancelled: nothing is held.
  task<lease> acquire() { return lease_of(sync_detail::pool_state::lend(state_)); }

  /// Fails waiting and later calls of `acquire` with `std::system_error(operation_canceled)`, cancels the clean-ups,
  /// and destroys the idle resources, and the others as they come back.
  void close() noexcept { state_->close(); }

  /// Waits until no resource is lent, being created or being cleaned. Cancelled: ends at once.
  wait_group::wait_operation wait_idle() const noexcept PLAIT_LIFETIMEBOUND { return state_->loans().wait(); }

  /// How many were lent, being created or being cleaned, and how many were idle, at some recent moment.
  std::size_t in_use() const noexcept { return state_->in_use(); }
  std::size_t idle() const noexcept { return state_->idle(); }

 private:
  template <class Create>
  class state final : public sync_detail::pool_state {
   public:
    state(options settings, Create make)
        : pool_state({settings.most, settings.idle_timeout, settings.clean_timeout}),
          create_(std::move(make)),
          clean_(std::move(settings.clean)),
          check_(std::move(settings.check)) {}

   private:
    task<std::unique_ptr<sync_detail::pool_item>> create() override {
      T value = co_await lowlevel::as_task(std::ref(create_));
      co_return std::make_unique<item>(std::move(value));
    }
    bool check(sync_detail::pool_item& each) override { return !check_ || check_(value_of(each)); }
    bool can_clean() const noexcept override { return static_cast<bool>(clean_); }
    task<bool> clean(sync_detail::pool_item& each) override { return clean_(value_of(each)); }

    Create create_;
    std::function<task<bool>(T&)> clean_;
    std::function<bool(T&)> check_;
  };

  static task<lease> lease_of(task<sync_detail::pool_loan> lending) { co_return lease(co_await lending); }

  std::shared_ptr<sync_detail::pool_state> state_;
};

}  // namespace plait
