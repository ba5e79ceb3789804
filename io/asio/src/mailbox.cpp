#include <plait/asio/detail/mailbox.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/this_task.hpp>

namespace plait::io_detail {

void mailbox::visit::end() noexcept {
  mailbox& box = *std::exchange(box_, nullptr);
  if (box.in_owner()) {
    --box.visits_;
  } else {
    box.bell_.ring([&box] { ++box.ended_elsewhere_; });
  }
}

void mailbox::deliver(letter& sent) noexcept {
  if (in_owner()) return own_letters_.add(sent);
  bell_.ring([&] { letters_.add(sent); });
}

void mailbox::open_all(letter* first) noexcept {
  while (first != nullptr) {
    letter& opened = *std::exchange(first, first->next);
    guard([&opened] { opened.open(opened); });
  }
}

void mailbox::keep_exception() noexcept {
  std::exception_ptr error = std::current_exception();
  bell_.ring([&] {
    if (!error_) error_.swap(error);
  });
  if (error) lowlevel::log_current_exception("another handler of the same Asio operation had thrown first");
}

task<bool> mailbox::serve(bool cancellable) {
  for (;;) {
    const auto [letters, ended] = bell_.answer([this] { return std::pair(letters_.take(), ended_elsewhere_); });
    const bool idle = letters == nullptr && !has_own_work();
    if (idle && visits_ == ended) co_return true;
    open_all(letters);
    open_all(own_letters_.take());
    if (errand_.valid()) {
      if (own_letters_.first != nullptr) bell_.ring();  // they are news too
      try {
        co_await errand_;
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
