#include <plait/asio/detail/reactor_watch.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>

#include <fcntl.h>

#include <csignal>

namespace plait::io_detail {

/// Polls at each event. It ends only when its task should yield, or stop.
class [[nodiscard]] reactor_watch::poll_operation : public descriptor_operation<poll_operation> {
 public:
  explicit poll_operation(reactor_watch& owner) noexcept : owner_(&owner) {
    set_target(owner.epoll_set_.ref(), direction::in, access::shared);
  }

  bool attempt() noexcept {
    if (owner_->pool_->is_closed()) return true;
    if (!begin_call()) return status_.failed();
    const bool has_more = owner_->poll(false);
    end_call(has_more ? call_outcome::open : call_outcome::exhausted, has_more);
    return has_more;
  }
  static void take() noexcept {}

 private:
  reactor_watch* owner_;
};

void reactor_watch::start(int epoll_set) {
  descriptor_handle copy(::fcntl(epoll_set, F_DUPFD_CLOEXEC, 0), descriptor_kind::pipe, address());
  if (copy.empty()) lowlevel::throw_error({errno, std::system_category()}, "asio_context: watching Asio's reactor");
  epoll_set_ = std::move(copy);
  task_ = pool_->spawner().spawn_for_event(watch());
}

task<> reactor_watch::watch() {
  const lowlevel::resident_task resident;
  for (bool watches = true; watches && !pool_->is_closed();) {
    poll_operation polling(*this);
    const bool happened = co_await lowlevel::happening(polling);
    watches = happened && !polling.status().failed();
  }
  if (pool_->is_closed()) co_return;
  try {
    thread_ = std::thread([this] {
      sigset_t all;
      sigfillset(&all);
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      while (!pool_->is_closed()) poll(true);
    });
  } catch (const std::exception&) {
    lowlevel::log_current_exception("Asio's timers and sockets on an asio_context have stopped");
  }
}

void reactor_watch::stop() noexcept {
  if (!task_.valid()) return;
  epoll_set_.close();
  task_.get();
  if (!thread_.joinable()) return;
  unblock();
  const blocking_region region;
  thread_.join();
}

}  // namespace plait::io_detail
