#include <plait/runtime/lowlevel/biased_lock.hpp>

#include "runtime/src/os/fence.hpp"
#include "sync/helpers.hpp"

namespace plait::test {
namespace {

struct guarded_count {
  void add() {
    const lowlevel::biased_guard guard(lock);
    ++count;
  }

  /// Adds until the calling worker has the bias, if the kernel allows any. Gives how often that was.
  long earn_bias() {
    long added = 0;
    for (; detail::has_membarrier && !lock.is_biased(); ++added) add();
    return added;
  }

  lowlevel::biased_lock lock;
  long count = 0;
};

TEST_CASE("a biased lock excludes a thread that ends the bias while its holder is busy") {
  on_runtime({.procs = 1}, [](runtime& rt) {
    guarded_count shared;
    std::atomic<bool> enough = false;
    auto holder = rt.spawn([&] {
      long added = 0;
      for (; !enough; ++added) shared.add();
      return added;
    });
    constexpr int visits = 200;
    for (int visit = 0; visit < visits; ++visit) {
      while (detail::has_membarrier && !shared.lock.is_biased()) std::this_thread::sleep_for(50us);
      const lowlevel::biased_guard guard(shared.lock);
      const long seen = shared.count;
      std::this_thread::sleep_for(20us);
      expect_eq(shared.count++, seen);
    }
    enough = true;
    const long added = holder.get();
    expect_eq(shared.count, added + visits);
  });
  if (!detail::has_membarrier) WARN("only the plain lock was tested: there is no bias without membarrier");
}

TEST_CASE("biased locks nest, and outlive the threads that they favour") {
  checked([] {
    guarded_count outer;
    guarded_count inner;
    long added = 0;
    for (int life = 0; life < 5; ++life) {
      run({.procs = 1}, [&] {
        outer.earn_bias();
        added += inner.earn_bias() + 1;
        const lowlevel::biased_guard guard(outer.lock);
        inner.add();
      });
    }
    outer.add();
    expect(!outer.lock.is_biased());
    expect_eq(inner.count, added);
  });
}

}  // namespace
}  // namespace plait::test
