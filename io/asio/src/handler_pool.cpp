#include <plait/asio/detail/handler_pool.hpp>
#include <plait/runtime/log.hpp>

namespace plait::io_detail {
namespace {

/// Deep enough for any ordinary chain of `dispatch`, and shallow enough for handlers with large frames.
constexpr int most_nested_calls = 64;
constexpr std::size_t most_procs = 1024;

// A handler never suspends, so it keeps its thread.
constinit thread_local const handler_pool::call_scope* innermost_call = nullptr;  // NOLINT(*-non-const-global-*)

}  // namespace

handler_pool::call_scope::call_scope(const handler_pool& pool) noexcept
    : pool_(&pool), outer_(std::exchange(innermost_call, this)), depth_(outer_ != nullptr ? outer_->depth_ + 1 : 1) {}

handler_pool::call_scope::~call_scope() { innermost_call = outer_; }

void handler_pool::handler_queue::push(handler& last) noexcept {
  last.next = nullptr;
  (front == nullptr ? front : back->next) = &last;
  back = &last;
}

handler* handler_pool::handler_queue::pop() noexcept {
  return front != nullptr ? std::exchange(front, front->next) : nullptr;
}

/// What the runtime runs for a handler. If the runtime drops it, the handler is abandoned.
class handler_pool::job {
 public:
  job(share held, handler& given) noexcept : held_(std::move(held)), handler_(&given) {}
  job(job&& other) noexcept : held_(std::move(other.held_)), handler_(std::exchange(other.handler_, nullptr)) {}
  job& operator=(job&&) = delete;
  ~job() {
    if (handler_ != nullptr) held_.owner()->abandon(*handler_);
  }

  void operator()() noexcept { held_.owner()->run(*std::exchange(handler_, nullptr)); }

 private:
  share held_;
  handler* handler_;
};

struct handler_pool::awaited_handler : handler {
  awaited_handler(const handler_pool& runner, handler& given) noexcept
      : handler{.finish = &finish_and_wake, .is_awaited = true}, pool(&runner), inner(&given) {}

  static void finish_and_wake(handler& base, bool call) {
    auto& self = static_cast<awaited_handler&>(base);
    self.pool->call([&] { self.inner->finish(*self.inner, call); });
    self.was_called = call;
    self.finished.set();
  }

  const handler_pool* pool;
  handler* inner;
  bool was_called = false;
  lowlevel::event_flag finished;
};

handler_pool::owner handler_pool::create(void* context, std::optional<lowlevel::spawner> on,
                                         std::optional<quantity> limit) {
  if (limit && *limit < 1) {
    lowlevel::throw_error(std::make_error_code(std::errc::invalid_argument),
                          "asio_context: the concurrency must be at least 1");
  }
  return owner(new handler_pool(context, on, static_cast<std::size_t>(limit.value_or(0))));
}

handler_pool::handler_pool(void* context, std::optional<lowlevel::spawner> on, std::size_t limit)
    : context_(context),
      own_runtime_(on ? nullptr : std::make_unique<runtime>(options{.procs = std::min(limit, most_procs)})),
      spawner_(on ? *on : lowlevel::spawner(*own_runtime_)),
      limit_(limit) {}

void handler_pool::disown() noexcept {
  refuse_new_handlers();
  add_work();
  if (!joined_.exchange(true)) remove_work();
  {
    const std::scoped_lock guard(mutex_);
    is_disowned_ = true;
  }
  remove_work();
}

std::size_t handler_pool::occupancy() const noexcept {
  const std::size_t limit = limit_.load(std::memory_order_relaxed);
  return limit != 0 ? limit : static_cast<std::size_t>(spawner_.procs());
}

bool handler_pool::running_in_this_thread() const noexcept {
  return innermost_call != nullptr && innermost_call->pool_ == this;
}

bool handler_pool::may_nest() const noexcept {
  return running_in_this_thread() && innermost_call->depth_ < most_nested_calls;
}

void handler_pool::log_failure() noexcept { lowlevel::log_current_exception("an Asio handler threw"); }

handler_pool::share handler_pool::enter() noexcept {
  std::uint64_t seen = state_.load(std::memory_order_relaxed);
  do {
    if ((seen & closed) != 0) return {};
  } while (!state_.compare_exchange_weak(seen, seen + one_share, std::memory_order_relaxed));
  return share(*this);
}

void handler_pool::release(std::uint64_t unit) noexcept {
  // Acquire and release: whoever waits for `ended_` goes on to destroy what every handler has used.
  std::uint64_t seen = state_.load(std::memory_order_relaxed);
  while (seen != unit && !has_ended(seen - unit)) {
    if (state_.compare_exchange_weak(seen, seen - unit, std::memory_order_acq_rel)) return;
  }
  std::unique_lock guard(mutex_);
  std::uint64_t left = 0;
  do {
    left = seen == unit ? closed : seen - unit;
  } while (!state_.compare_exchange_weak(seen, left, std::memory_order_acq_rel));
  if (seen == unit) must_warn_ = true;
  if (has_ended(left)) ended_.set();
  if (left != closed || !is_disowned_) return;
  guard.unlock();
  delete this;
}

void handler_pool::refuse_new_handlers() noexcept {
  const std::scoped_lock guard(mutex_);
  must_warn_ = false;
  if (has_ended(state_.fetch_or(closed, std::memory_order_acq_rel) | closed)) ended_.set();
  closing_.set();
}

void handler_pool::wait_for_end(const char* misuse) const {
  if (running_in_this_thread()) lowlevel::throw_misuse(misuse);
  lowlevel::wait_blocking(lowlevel::condition_wait(ended_));
}

void handler_pool::stop() noexcept {
  stopped_.store(true, std::memory_order_relaxed);
  refuse_new_handlers();
}

void handler_pool::join() {
  if (!running_in_this_thread() && !joined_.exchange(true)) remove_work();
  wait_for_end("asio_context::join was called by one of its own handlers, which it would wait for");
}

void handler_pool::attach() {
  if (!running_in_this_thread() && limit_.load(std::memory_order_relaxed) != 0) {
    limit_.fetch_add(1, std::memory_order_relaxed);
    if (const share held = enter(); held.owner() != nullptr) enqueue(nullptr);
  }
  wait_for_end("asio_context::attach was called by one of its own handlers, which it would wait for");
}

void handler_pool::close() noexcept {
  own_runtime_ ? stop() : refuse_new_handlers();
  wait_for_end("an asio_context was destroyed by one of its own handlers, which it would wait for");
}

void handler_pool::finish() noexcept {
  destroy_abandoned();
  own_runtime_.reset();
  destroy_abandoned();
}

void handler_pool::destroy_abandoned() noexcept {
  const auto next = [this] {
    const std::scoped_lock guard(mutex_);
    return abandoned_.pop();
  };
  while (handler* each = next()) each->finish(*each, false);
}

void handler_pool::abandon(handler& given) noexcept {
  if (given.is_awaited) return given.finish(given, false);
  std::unique_lock guard(mutex_);
  const bool warns = std::exchange(must_warn_, false);
  const bool is_kept = !is_disowned_;
  if (is_kept) abandoned_.push(given);
  guard.unlock();
  if (!is_kept) given.finish(given, false);
  if (warns) lowlevel::log(lowlevel::log_level::warning, "a handler came after asio_context::join, and will not run");
}

void handler_pool::run(handler& given) noexcept {
  if (stopped_.load(std::memory_order_relaxed)) return abandon(given);
  call([&] { given.finish(given, true); });
}

void handler_pool::submit(handler& given, origin from) {
  share held = enter();
  if (held.owner() == nullptr) return abandon(given);
  if (limit_.load(std::memory_order_relaxed) != 0) return enqueue(&given);
  try {
    job started(std::move(held), given);
    if (from == origin::dispatch) lowlevel::end_submission();
    from == origin::event ? spawner_.spawn_for_event(std::move(started)) : spawner_.spawn(std::move(started));
  } catch (const std::system_error&) {
    // The runtime has shut down. Asio submits from destructors, so this must not be thrown.
    lowlevel::log_current_exception("an asio_context has stopped");
    stop();
  }
}

void handler_pool::submit_and_wait(handler& given) {
  awaited_handler awaited(*this, given);
  submit(awaited, origin::dispatch);
  lowlevel::wait_blocking(lowlevel::condition_wait(awaited.finished));
  if (!awaited.was_called)
    lowlevel::throw_error(std::make_error_code(std::errc::operation_canceled), "the asio_context has stopped");
}

/// The caller holds a share. With null, it only sees that there are enough runners.
void handler_pool::enqueue(handler* given) noexcept {
  {
    const lowlevel::spin_guard guard(queue_lock_);
    if (given != nullptr) queue_.push(*given);
    if (runners_ >= limit_.load(std::memory_order_relaxed)) return;
    ++runners_;
  }
  try {
    state_.fetch_add(one_share, std::memory_order_relaxed);  // even if it has closed since: the queue must be emptied
    spawner_.spawn_for_event(run_queue(share(*this)));
  } catch (const std::exception&) {
    lowlevel::log_current_exception("an asio_context has stopped");
    stop();
    while (handler* each = dequeue()) abandon(*each);
  }
}

/// For a runner, which null dismisses.
handler* handler_pool::dequeue() noexcept {
  const lowlevel::spin_guard guard(queue_lock_);
  handler* first = queue_.pop();
  if (first == nullptr) --runners_;
  return first;
}

task<> handler_pool::run_queue([[maybe_unused]] share held) {
  while (handler* each = dequeue()) {
    run(*each);
    co_await lowlevel::yield_if_due();
  }
}

}  // namespace plait::io_detail
