// A descriptor's record: readiness is never lost, and no call reaches a number that has been closed or used again.
#include <plait/io/readiness.hpp>
#include <plait/runtime/as_result.hpp>

#include <sys/eventfd.h>
#include <unistd.h>

#include "common.hpp"
#include "descriptor/descriptor.hpp"

namespace model {
namespace {

using plait::io_detail::descriptor_handle;

/// Reads an eventfd in the way that plait reads a socket. Gives zero if the descriptor has been closed.
class [[nodiscard]] read_count : public plait::io_detail::descriptor_operation<read_count> {
 public:
  explicit read_count(const descriptor_handle& from) {
    set_target(from.ref(), plait::io_detail::direction::in, access::shared);
  }

  bool attempt() noexcept {
    return attempt_call([this](int fd) -> std::int64_t { return read(fd, &count_, sizeof count_) < 0 ? -errno : 0; });
  }
  std::uint64_t take() const noexcept { return count_; }

 private:
  std::uint64_t count_ = 0;
};

descriptor_handle open_counter() { return {eventfd(0, 0), plait::io_detail::descriptor_kind::pipe, {}}; }

/// Data arrives at any moment of a reader's attempt, and each piece brings one edge at most.
const definition readiness("readiness", [] {
  constexpr std::uint64_t pieces = 3;
  const runtime world(between(1, 2));
  const descriptor_handle source = open_counter();
  const int fd = source.number();
  auto reader = world.spawn([&]() -> plait::task<> {
    for (std::uint64_t total = 0; total < pieces;) total += co_await read_count(source);
  });
  for (std::uint64_t i = 0; i < pieces; ++i) {
    dawdle();
    dawdle();
    eventfd_write(fd, 1);
  }
  reader.get();
});

/// A thread closes the descriptor under two readers, and opens another, which gets the number if that is free.
const definition pins("pins", [] {
  constexpr std::uint64_t secret = 100;
  latch started;
  const runtime world(2);
  const descriptor_handle first = open_counter();
  const int fd = first.number();
  const auto reader = [&]() -> plait::task<> {
    started.count_down();
    while (const std::uint64_t count = co_await read_count(first))
      require(count < secret, "a reader got the data of the next descriptor");
  };
  world.spawn(reader);
  world.spawn(reader);
  started.wait();
  dawdle();
  if (choose(2) == 0) eventfd_write(fd, 1);
  dawdle();
  first.close();

  const descriptor_handle second = open_counter();
  auto heir = world.spawn([&]() -> plait::task<std::uint64_t> { co_return co_await read_count(second); });
  dawdle();
  eventfd_write(second.number(), secret);
  require(heir.get() == secret, "the next descriptor lost its data");
  world.wait_idle();
});

/// Waits on somebody else's descriptor come and go. One that ends must not take it from the set under another, and the
/// last must leave it out.
const definition loans("loans", [] {
  const runtime world(2);
  const int fd = eventfd(0, 0);
  const auto borrow = [fd]() -> plait::task<> { co_await plait::wait_readable(fd); };
  auto patient = world.spawn(borrow);
  auto passing = world.spawn(borrow);
  dawdle();
  passing.cancel();
  dawdle();
  dawdle();
  eventfd_write(fd, 1);
  patient.get();
  world.wait_idle();
  require(!is_in_epoll_set(fd), "a borrowed descriptor stayed in the epoll set");
  close(fd);
});

/// The descriptor is adopted under a borrowed wait, whose entry in the epoll set must not replace the new owner's.
const definition adoption("adoption", [] {
  const runtime world(2);
  const int fd = eventfd(0, 0);
  descriptor_handle adopted;
  auto borrower =
      world.spawn([fd]() -> plait::task<> { std::ignore = co_await plait::as_result(plait::wait_readable(fd)); });
  auto owner = world.spawn([&]() -> plait::task<> {
    dawdle();
    adopted = descriptor_handle(fd, plait::io_detail::descriptor_kind::pipe, {});
    co_await read_count(adopted);
  });
  for (int i = between(1, 6); i > 0; --i) dawdle();
  eventfd_write(fd, 1);
  owner.get();
  eventfd_write(fd, 1);
  borrower.get();
});

}  // namespace
}  // namespace model
