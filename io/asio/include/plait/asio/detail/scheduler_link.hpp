// Asio's timers and sockets hand their finished operations to the context's `scheduler` service, which by default runs
// them on a thread of its own. That costs two switches of thread for each. The link installs a scheduler that no thread
// runs, and makes each operation a job of the runtime instead.
//
// Asio has no public way to do so. The link uses its `detail` names and four private members, so it is only for the
// versions that are known to have them, and for the epoll reactor. Otherwise Asio keeps its thread.
#pragma once

#include <plait/asio/detail/reactor_watch.hpp>
#include <plait/asio/flavour.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>

#ifdef PLAIT_BOOST_ASIO
#include <boost/asio/version.hpp>
#if BOOST_ASIO_VERSION < 103900 && defined(BOOST_ASIO_HAS_EPOLL) && defined(BOOST_ASIO_HAS_TIMERFD) && \
    !defined(BOOST_ASIO_HAS_IO_URING_AS_DEFAULT)
#define PLAIT_ASIO_LINKS_SCHEDULER
#include <boost/asio/detail/epoll_reactor.hpp>
#include <boost/asio/detail/scheduler.hpp>
#include <boost/asio/detail/scheduler_thread_info.hpp>
#endif
#else
#include <asio/version.hpp>
#if ASIO_VERSION < 103900 && defined(ASIO_HAS_EPOLL) && defined(ASIO_HAS_TIMERFD) && \
    !defined(ASIO_HAS_IO_URING_AS_DEFAULT)
#define PLAIT_ASIO_LINKS_SCHEDULER
#include <asio/detail/epoll_reactor.hpp>
#include <asio/detail/scheduler.hpp>
#include <asio/detail/scheduler_thread_info.hpp>
#endif
#endif

namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail {

#ifdef PLAIT_ASIO_LINKS_SCHEDULER

// An explicit instantiation may name a private member. Each of these defines `member(Name)`, which points to one.
template <class Name, auto Member>
struct exposed {
  friend constexpr auto member(Name /*name*/) noexcept { return Member; }
};
struct queue_member {
  friend constexpr auto member(queue_member /*name*/) noexcept;
};
struct marker_member {
  friend constexpr auto member(marker_member /*name*/) noexcept;
};
struct interrupted_member {
  friend constexpr auto member(interrupted_member /*name*/) noexcept;
};
struct epoll_set_member {
  friend constexpr auto member(epoll_set_member /*name*/) noexcept;
};
template struct exposed<queue_member, &net::detail::scheduler::op_queue_>;
template struct exposed<marker_member, &net::detail::scheduler::task_operation_>;
template struct exposed<interrupted_member, &net::detail::scheduler::task_interrupted_>;
template struct exposed<epoll_set_member, &net::detail::epoll_reactor::epoll_fd_>;

/// To the scheduler it is the *task*: what a thread would block in, and what is interrupted when an operation is
/// queued.
// NOLINTNEXTLINE(*-virtual-class-destructor): it is never destroyed through a base
class scheduler_link final : public io_detail::reactor_watch, net::detail::scheduler_task, net::detail::thread_context {
  using scheduler = net::detail::scheduler;
  using operation = net::detail::scheduler_operation;
  using operation_queue = net::detail::op_queue<operation>;

 public:
  /// `Context::link_of(context)` returns this object.
  template <class Context>
  scheduler_link(Context& context, io_detail::handler_pool& pool) : reactor_watch(pool) {
    const scheduler::get_task_func_type get_task = [](net::execution_context& owner) -> scheduler_task* {
      return &Context::link_of(owner).connect(owner);
    };
    constexpr bool own_thread = false;
    if constexpr (std::is_constructible_v<scheduler, Context&, int, bool, decltype(get_task)>) {
      scheduler_ = &net::make_service<scheduler>(context, /*concurrency_hint=*/-1, own_thread, get_task);
    } else {
      scheduler_ = &net::make_service<scheduler>(context, own_thread, get_task);
    }
    scheduler_->work_started();  // the pool counts the work, and the scheduler is never to stop by itself
  }

  /// Timers and sockets do this when they are created. A resolver does not.
  void ensure_connected() { scheduler_->init_task(); }

 private:
  struct operation_handler : io_detail::handler, lowlevel::frame_allocated {
    scheduler_link* link;
    operation* finished;
    unsigned int events;
  };

  /// Reaches a protected member.
  struct events_of : operation {
    static unsigned int in(const operation& ready) noexcept { return ready.*&events_of::task_result_; }
  };

  /// With the scheduler's lock held.
  scheduler_task& connect(net::execution_context& context) {
    reactor_ = &net::use_service<net::detail::epoll_reactor>(context);
    start(reactor_->*member(epoll_set_member()));
    scheduler_->*member(interrupted_member()) = false;
    return *this;
  }

  /// With the scheduler's lock held.
  void interrupt() noexcept override {
    scheduler_->*member(interrupted_member()) = false;
    submit_all(scheduler_->*member(queue_member()));
  }

  void run(long microseconds, operation_queue& ready) override { reactor_->run(microseconds, ready); }

  bool poll(bool block) noexcept override {
    constexpr int half_of_what_asio_asks_for = 64;
    operation_queue ready;
    run(block ? -1 : 0, ready);
    return submit_all(ready) >= half_of_what_asio_asks_for;
  }

  void unblock() noexcept override { reactor_->interrupt(); }

  int submit_all(operation_queue& ready) noexcept {
    int count = 0;
    for (; operation* each = ready.front(); ++count) {
      ready.pop();
      if (each == &(scheduler_->*member(marker_member()))) continue;
      // The events are read now, since the next poll may overwrite them.
      // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): as on Asio's own thread, nobody could be told
      auto* job = new operation_handler{{.finish = &finish}, {}, this, each, events_of::in(*each)};
      pool().submit(*job, io_detail::handler_pool::origin::event);
    }
    return count;
  }

  /// Does what a thread of the scheduler would: an operation expects to find its `thread_info`, which recycles memory
  /// and collects the continuations that have finished at once.
  static void finish(io_detail::handler& base, bool call) {
    const std::unique_ptr<operation_handler> self(&static_cast<operation_handler&>(base));
    if (!call) return self->finished->destroy();
    scheduler_link& link = *self->link;
    net::detail::scheduler_thread_info thread_info{};
    const thread_call_stack::context marked(link.scheduler_, thread_info);
    link.pool().call([&] { self->finished->complete(link.scheduler_, error_code(), self->events); });
    link.submit_all(thread_info.private_op_queue);
  }

  scheduler* scheduler_ = nullptr;
  net::detail::epoll_reactor* reactor_ = nullptr;
};

#else

class scheduler_link {
 public:
  scheduler_link(net::execution_context& /*context*/, io_detail::handler_pool& /*pool*/) noexcept {}
  void ensure_connected() const noexcept {}
  void stop() const noexcept {}
};

#endif

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail

#undef PLAIT_ASIO_LINKS_SCHEDULER
