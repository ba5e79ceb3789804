#pragma once

#include <future>

#include "runtime/common.hpp"

namespace plait::test {

/// Blocks threads until it is opened. Copies share one state, so that abandoned work can own it.
class gate {
 public:
  void pass() const {
    ++state_->arrived;
    state_->opened.wait();
  }
  void await_arrival(int count = 1) const {
    expect(eventually([&] { return state_->arrived >= count; }));
  }
  void open() const { state_->opener.set_value(); }

 private:
  struct state {
    counter arrived{0};
    std::promise<void> opener;
    std::shared_future<void> opened = opener.get_future().share();
  };
  std::shared_ptr<state> state_ = std::make_shared<state>();
};

/// `checked`, and then every thread that `body` has left behind must end.
inline void leaving_no_thread(const std::function<void()>& body) {
  const long before = thread_count();
  checked([&] {
    body();
    expect(eventually([&] { return thread_count() <= before; }));
  });
}

}  // namespace plait::test
