#include <plait/asio/detail/mailbox.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/this_task.hpp>

namespace plait::io_detail {

void mailbox::work_guard::end() noexcept {
  mailbox& box = *std::exchange(box_, nullptr);
  if (box.in_owner()) {
    --box.guards_;
  } else {
    box.bell_.ring([&box] { ++box.ended_elsewhere_; });
  }
}

void mailbox::deliver(message& sent) noexcept {
  if (in_owner()) return own_messages_.add(sent);
  bell_.ring([&] { messages_.add(sent); });
}

void mailbox::run_all(message* first) noexcept {
  while (first != nullptr) {
    message& next = *std::exchange(first, first->next);
    guard([&next] { next.run(next); });
  }
}

void mailbox::keep_exception() noexcept {
  std::exception_ptr error = std::current_exception();
  bell_.ring([&] {
    if (!error_) std::swap(error_, error);
  });
  if (error) lowlevel::log_current_exception("another handler of the same Asio operation had thrown first");
}

task<bool> mailbox::serve(bool cancellable) {
  for (;;) {
    const auto [messages, ended] = bell_.answer([this] { return std::pair(messages_.take(), ended_elsewhere_); });
    const bool idle = messages == nullptr && !has_own_work();
    if (idle && guards_ == ended) co_return true;
    run_all(messages);
    run_all(own_messages_.take());
    if (inline_wait_.valid()) {
      if (own_messages_.first != nullptr) bell_.ring();  // these too must end the inline wait
      try {
        co_await inline_wait_;
      } catch (...) {
        keep_exception();
      }
    }
    if (cancellable && this_task::is_cancelled()) co_return false;
    if (idle) {
      co_await bell_.wait(cancellable);
    } else {
      co_await lowlevel::yield_if_due();
    }
  }
}

}  // namespace plait::io_detail
