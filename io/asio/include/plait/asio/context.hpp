#pragma once

#include <plait/asio/detail/activity.hpp>
#include <plait/asio/flavour.hpp>
#include <plait/runtime/lowlevel/budget.hpp>
#include <plait/runtime/lowlevel/spawner.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {

class asio_context;

/// An Asio executor that runs each function as a job of a runtime, never inside the call. It converts to
/// `any_io_executor`, and `make_strand` takes it. An exception that leaves a function is logged.
///
/// What a thread posts without a pause is a queue, like what it spawns. A completion handler waits for no other.
class asio_executor {
  using blocking = asio_detail::net::execution::blocking_t;

 public:
  explicit asio_executor(asio_context& context) noexcept : context_(&context) {}

  template <class F>
  void execute(F&& f) const;

  asio_context& query(asio_detail::net::execution::context_t /*property*/) const noexcept { return *context_; }
  // `post` and `defer` require `blocking.never`, and completions and `dispatch` do not, which tells them apart.
  blocking query(blocking /*property*/) const noexcept {
    return posts_ ? blocking(blocking::never_t()) : blocking(blocking::possibly_t());
  }
  asio_executor require(blocking::never_t /*property*/) const noexcept { return {*context_, true}; }
  asio_executor require(blocking::possibly_t /*property*/) const noexcept { return {*context_, false}; }

  // A strand passes for a Networking TS executor whatever it wraps, and work guards then call these.
  asio_context& context() const noexcept { return *context_; }
  void on_work_started() const noexcept {}
  void on_work_finished() const noexcept {}

  bool operator==(const asio_executor& other) const noexcept { return context_ == other.context_; }

 private:
  asio_executor(asio_context& context, bool posts) noexcept : context_(&context), posts_(posts) {}

  asio_context* context_;
  bool posts_ = false;
};

/// An Asio execution context over a runtime, as `asio::thread_pool` is over its threads. Asio's own timers and sockets
/// work on it; for them Asio starts one thread, which only waits. The runtime must outlive it, and it must outlive its
/// I/O objects, except those that pending handlers own.
class asio_context : public asio_detail::net::execution_context {
 public:
  using executor_type = asio_executor;

  explicit asio_context(runtime& on) : spawner_(on) {}
  /// On the runtime of the calling task. Throws `std::logic_error` outside one.
  asio_context() : spawner_(lowlevel::spawner::current()) {}
  asio_context(const asio_context&) = delete;
  asio_context& operator=(const asio_context&) = delete;

  /// Waits for the functions that have been submitted, so none of them may call it, and destroys later ones and pending
  /// handlers uncalled.
  ~asio_context() {
    activity_.stop();
    shutdown();  // here, because the services' thread uses the members
    destroy();
  }

  executor_type get_executor() noexcept { return asio_executor(*this); }

  // For the bridge.
  lowlevel::spawner spawner() const noexcept { return spawner_; }
  io_detail::activity::share enter() noexcept { return activity_.enter(); }

 private:
  lowlevel::spawner spawner_;
  io_detail::activity activity_;
};

template <class F>
void asio_executor::execute(F&& f) const {
  struct job {
    io_detail::activity::share share;  // first, so that it outlives the function
    std::decay_t<F> function;
    void operator()() { std::move(function)(); }
  };
  job submitted{context_->enter(), std::forward<F>(f)};
  if (!posts_) lowlevel::end_submission();
  if (submitted.share.owner() != nullptr) context_->spawner().spawn(std::move(submitted));
}

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
