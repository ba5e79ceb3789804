#include <plait/asio/detail/mailbox.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/this_task.hpp>

namespace plait::detail {

mailbox::visit::visit(mailbox& box) noexcept : box_(&box) {
  box.bell_.answer([&box] { ++box.visits_; });
}

void mailbox::visit::end() noexcept {
  mailbox& box = *std::exchange(box_, nullptr);
  box.bell_.ring([&box] { --box.visits_; });
}

void mailbox::deliver(letter& sent) noexcept {
  bell_.ring([&] {
    (first_ == nullptr ? first_ : last_->next) = &sent;
    last_ = &sent;
  });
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
    auto [each, visited] = bell_.answer([this] { return std::pair(std::exchange(first_, nullptr), visits_ != 0); });
    if (each == nullptr && !visited && !errand_.valid()) co_return true;
    while (each != nullptr) {
      letter& opened = *std::exchange(each, each->next);
      guard([&opened] { opened.open(opened); });
    }
    while (errand_.valid()) {
      try {
        co_await errand_;
      } catch (...) {
        keep_exception();
      }
    }
    if (cancellable && this_task::is_cancelled()) co_return false;
    if (visited) co_await bell_.wait(cancellable);
  }
}

}  // namespace plait::detail
