// Where something must be borrowed, a temporary is refused or warned of.
#include <plait/runtime.hpp>
#include <plait/sync.hpp>

plait::channel<std::string> open_channel();

plait::task<> greet(const std::string& name PLAIT_LIFETIMEBOUND);

struct immovable {
  immovable() = default;
  immovable(immovable&&) = delete;
  int* begin();
  int* end();
};

void store(plait::channel<std::string>& ch) {
  auto receiving = open_channel().recv();  // clang warning: will be destroyed at the end of the full-expression
  auto sending = open_channel().send("a");  // clang warning: will be destroyed at the end of the full-expression
  auto locking = plait::mutex().lock();  // clang warning: will be destroyed at the end of the full-expression
  auto reading = plait::shared_mutex().lock_shared();  // clang warning: will be destroyed at the end of the full-expression
  auto ticking = plait::ticker(std::chrono::seconds(1)).tick();  // clang warning: will be destroyed at the end of the full-expression
  auto waiting = plait::event().wait();  // clang warning: will be destroyed at the end of the full-expression
  auto greeting = greet("a");  // clang warning: will be destroyed at the end of the full-expression
  auto loop = plait::parallel_for(immovable(), [](int) {});  // error: give it a name
  auto chosen = plait::select(plait::spawn([] {}), ch.recv());  // error: use race() for tasks

  auto owns_value = ch.send(std::string("a"));
  plait::task<std::optional<std::string>> owns_channel = open_channel().recv();
}

auto offer(plait::channel<std::string>& ch) {
  std::string local;
  return ch.send_from(local);  // clang warning: stack memory
}
