// What the runtime offers a netpoller: see lowlevel/poller.hpp.
#include <plait/runtime/lowlevel/poller.hpp>

#include "scheduler/worker.hpp"

namespace plait::lowlevel {

using detail::current;

[[gnu::noinline]] std::error_code watch(poller& owner, int fd, std::uint32_t events, std::uint64_t token) noexcept {
  return current.self->shared().events().watch(owner, fd, events, token);
}

[[gnu::noinline]] void unwatch(int fd, std::uint64_t runtime) noexcept {
  if (current.self != nullptr && current.self->shared().serial() == runtime)
    return current.self->shared().events().unwatch(fd);
  detail::registration::for_each([fd, runtime](detail::scheduler& each) {
    if (runtime == any_runtime || runtime == each.serial()) each.events().unwatch(fd);
  });
}

[[gnu::noinline]] std::uint64_t runtime_serial() noexcept {
  return current.self != nullptr ? current.self->shared().serial() : UINT64_MAX;
}

[[gnu::noinline]] poller_kind requested_poller() noexcept { return current.self->shared().config().poller; }

[[gnu::noinline]] bool batching_pays() noexcept { return current.self->hold().last_processor()->has_work(); }

[[gnu::noinline]] bool defer(poller& owner, deferred_call& call) noexcept {
  detail::worker& self = *current.self;
  const detail::lease open(self.hold());
  if (!open.get()) return false;
  self.shared().events().attach(owner);
  call.task = current.task;
  open.get()->calls().push(call);
  return true;
}

}  // namespace plait::lowlevel
