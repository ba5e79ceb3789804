// The part of an `asio_context` that needs nothing of Asio's: it runs handlers on a runtime, and counts work.
#pragma once

#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/lowlevel/spawner.hpp>

#include <mutex>
#include <optional>

namespace plait::io_detail {

/// A function that has been submitted.
struct handler {
  /// Destroys the handler, and calls its function if `call`.
  void (*finish)(handler& self, bool call);
  handler* next = nullptr;
  bool is_awaited = false;  // a thread waits for `finish`
};

/// A pool is *closed* once it has run out of work, or by `stop` or `close`. It *abandons* the handlers that it will not
/// run: as in Asio, they are kept until the context is destroyed. It lives until the context and the last tracked
/// executor have both gone. Threads: any.
class handler_pool {
 public:
  struct disowner {
    void operator()(handler_pool* pool) const noexcept { pool->disown(); }
  };
  using owner = std::unique_ptr<handler_pool, disowner>;

  /// Held by each task that uses the context. `join` and `close` wait until there is none.
  class share {
   public:
    share() noexcept = default;
    explicit share(handler_pool& counted) noexcept : owner_(&counted) {}
    share(share&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}
    share& operator=(share&&) = delete;
    ~share() {
      if (owner_ != nullptr) owner_->release(one_share);
    }

    /// Null if the share is empty.
    handler_pool* owner() const noexcept { return owner_; }

   private:
    handler_pool* owner_ = nullptr;
  };

  /// Marks the calling thread as running a handler of a pool.
  class call_scope {
   public:
    explicit call_scope(const handler_pool& pool) noexcept;
    call_scope(const call_scope&) = delete;
    call_scope& operator=(const call_scope&) = delete;
    ~call_scope();

   private:
    friend handler_pool;
    const handler_pool* pool_;
    const call_scope* outer_;
    int depth_;
  };

  /// What a handler may have to wait behind.
  enum class origin : std::uint8_t {
    post,      ///< what its thread has posted without a pause
    dispatch,  ///< nothing
    event,     ///< nothing, and it is as urgent as a task that a socket has woken
  };

  /// At most `limit` handlers run at once. With no runtime given, it starts one. Throws `system_error` for a limit
  /// below 1.
  static owner create(void* context, std::optional<lowlevel::spawner> on, std::optional<quantity> limit);

  void* context() const noexcept { return context_; }
  lowlevel::spawner spawner() const noexcept { return spawner_; }
  std::size_t occupancy() const noexcept;

  bool running_in_this_thread() const noexcept;
  /// The same, unless calls are nested so deeply that another could overflow the stack.
  bool may_nest() const noexcept;
  /// Calls `f` here and now, as a handler.
  template <class F>
  void call(F&& f) const noexcept {
    const call_scope scope(*this);
    try {
      std::forward<F>(f)();
    } catch (...) {
      log_failure();
    }
  }
  void submit(handler& given, origin from);
  /// Returns once the handler has run. Throws `system_error(operation_canceled)` if the pool will not run it.
  void submit_and_wait(handler& given);

  void add_work() noexcept { state_.fetch_add(one_work, std::memory_order_relaxed); }
  void remove_work() noexcept { release(one_work); }
  /// True once only, and never after the pool has closed.
  bool claim_first_work() noexcept {
    return !had_work_.load(std::memory_order_relaxed) && !had_work_.exchange(true) && !is_closed();
  }

  /// Empty once the pool is closed.
  share enter() noexcept;
  bool is_closed() const noexcept { return (state_.load(std::memory_order_acquire) & closed) != 0; }
  /// Waits for `stop` or `close`. For those that hold a share.
  lowlevel::condition_wait<lowlevel::event_flag> closing() const noexcept { return lowlevel::condition_wait(closing_); }

  // As `asio::thread_pool`'s.
  void stop() noexcept;
  void join();
  void attach();

  /// Takes no more handlers, and waits for those that it has. One that owns its runtime stops first.
  void close() noexcept;
  /// After `close`. Destroys the abandoned handlers, and its own runtime, whose tasks may be waiting for those.
  void finish() noexcept;

 private:
  class job;
  struct awaited_handler;

  struct handler_queue {
    void push(handler& last) noexcept;
    handler* pop() noexcept;

    handler* front = nullptr;
    handler* back = nullptr;
  };

  // The fields of `state_`. It begins with one piece of work, which `join` takes away.
  static constexpr std::uint64_t closed = 1;
  static constexpr std::uint64_t one_share = 2;
  static constexpr std::uint64_t one_work = std::uint64_t{1} << 32;

  handler_pool(void* context, std::optional<lowlevel::spawner> on, std::size_t limit);
  ~handler_pool() = default;
  void disown() noexcept;

  static void log_failure() noexcept;
  static bool has_ended(std::uint64_t state) noexcept { return state % one_work == closed; }
  void release(std::uint64_t unit) noexcept;
  void refuse_new_handlers() noexcept;
  void wait_for_end(const char* misuse) const;

  void run(handler& given) noexcept;
  void abandon(handler& given) noexcept;
  void destroy_abandoned() noexcept;
  void enqueue(handler* given) noexcept;
  handler* dequeue() noexcept;
  task<> run_queue(share held);

  void* const context_;
  std::unique_ptr<runtime> own_runtime_;
  const lowlevel::spawner spawner_;
  std::atomic<std::size_t> limit_;    // zero for none
  std::atomic<bool> stopped_{false};  // handlers that have not started are abandoned
  std::atomic<bool> had_work_{false};
  std::atomic<bool> joined_{false};

  alignas(64) std::atomic<std::uint64_t> state_{one_work};

  // With a limit, handlers wait here for one of that many runners. While any waits, there is a runner.
  lowlevel::spin_lock queue_lock_;
  handler_queue queue_;
  std::size_t runners_ = 0;

  std::mutex mutex_;  // held for each change of `state_` that sets `ended_`; guards the rest
  lowlevel::event_flag closing_;
  lowlevel::event_flag ended_;  // closed, and no share is left
  handler_queue abandoned_;
  bool is_disowned_ = false;
  bool must_warn_ = false;  // it has run out of work, so another handler is the program's mistake
};

}  // namespace plait::io_detail
