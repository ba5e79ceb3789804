// What an Asio operation needs when a task carries it out.
#pragma once

#include <plait/asio/context.hpp>
#include <plait/runtime/log.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail {

/// A handler, and the promise to its executor that there is work to come.
template <class Handler, class Fallback>
class completion {
 public:
  using executor_type = net::associated_executor_t<Handler, Fallback>;

  completion(Handler handler, const Fallback& fallback)
      : work_(net::get_associated_executor(handler, fallback)), handler_(std::move(handler)) {}

  /// From inside the function that starts the operation.
  template <class... Args>
  void post(Args... args) {
    const executor_type executor = work_.get_executor();
    net::post(executor, bind(std::move(args)...));
  }

  /// From the operation's own task. An exception is logged at once, since a slot may keep the task's record for long.
  template <class... Args>
  void dispatch(Args... args) noexcept try {
    if constexpr (std::same_as<executor_type, net::system_executor>) {
      std::move(handler_)(std::move(args)...);
    } else {
      const executor_type executor = work_.get_executor();
      net::dispatch(executor, bind(std::move(args)...));
    }
  } catch (...) {
    lowlevel::log_current_exception("an Asio handler threw");
  }

 private:
  // The work goes along, so that this thread does not touch a context that has run out of it.
  template <class... Args>
  auto bind(Args... args) {
    return [self = std::move(*this), ... args = std::move(args)]() mutable {
      std::move(self.handler_)(std::move(args)...);
    };
  }

  net::executor_work_guard<executor_type> work_;
  Handler handler_;
};

struct task_canceller {
  explicit task_canceller(net::cancellation_type types) noexcept : honoured(types) {}
  void operator()(net::cancellation_type type) const noexcept {
    if ((type & honoured) != net::cancellation_type::none) target.cancel();
  }

  net::cancellation_type honoured;
  join_handle<> target;
};

/// Spawns `body`, which the `honoured` types of cancellation reach through `slot`. The slot is filled first: once the
/// task runs, its handler may reuse the slot on another thread.
template <class Slot>
void spawn_cancellable(lowlevel::spawner on, Slot slot, net::cancellation_type honoured, task<> body, spawn_site site) {
  join_handle<> unwatched;
  join_handle<>& owner = slot.is_connected() ? slot.template emplace<task_canceller>(honoured).target : unwatched;
  on.spawn_into(owner, std::move(body), site);
}

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail
