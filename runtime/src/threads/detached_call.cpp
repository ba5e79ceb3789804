#include <plait/runtime/blocking_detached.hpp>
#include <plait/runtime/this_task.hpp>

#include "os/threads.hpp"
#include "task/tasks.hpp"

namespace plait::detail {

detached_call::~detached_call() {
  if (!error_) return;
  try {
    const std::source_location where = site_.where;
    log_lost_exception(
        nullptr, error_,
        std::string("in the abandoned blocking_detached of ") + where.file_name() + ':' + std::to_string(where.line()));
  } catch (const std::bad_alloc&) {
    log_lost_exception(nullptr, error_, "in an abandoned blocking_detached");
  }
}

void detached_call::perform() noexcept {
  name_this_thread("plait-detached");
  try {
    call();
  } catch (...) {
    error_ = std::current_exception();
  }
  done_.ring();
}

task<> detached_call::run(std::shared_ptr<detached_call> self) {
  if (this_task::is_cancelled()) throw_cancelled();
  try {
    std::thread([self] { self->perform(); }).detach();
  } catch (const std::system_error& refusal) {
    throw_error(refusal.code(), "blocking_detached: creating a thread");
  }
  co_await self->done_.wait(true);
  if (!self->done_.rung()) throw_cancelled();
  if (self->error_) std::rethrow_exception(std::exchange(self->error_, nullptr));
}

}  // namespace plait::detail
