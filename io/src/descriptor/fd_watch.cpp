#include <plait/io/fd_watch.hpp>

#include "descriptor/descriptor.hpp"

namespace plait {
namespace io_detail {
namespace {

/// Empty if the number is one of plait's own.
descriptor_ref begin_watch(descriptor& record) noexcept {
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(record.lock);
  if (!is_foreign(record)) return {};
  next_generation(record, wakes);
  record.owned = true;
  record.kind = descriptor_kind::watched;
  return {.record = &record, .generation = record.generation, .is_watch = 1};
}

descriptor_ref start_watching(int fd) {
  const auto refusal = [fd](int cause, std::string_view note = {}) {
    return io_error(io_status(cause), "watch", "descriptor " + std::to_string(fd) + std::string(note));
  };
  if (fd < 0 || poll_now(fd, direction::in) == -EBADF) throw refusal(EBADF);
  descriptor* record = descriptor_for(fd);
  if (record == nullptr) throw refusal(ENOMEM);
  const descriptor_ref target = begin_watch(*record);
  if (target.record == nullptr) throw refusal(EINVAL, ", which one of plait's objects owns (use its own waits)");
  return target;
}

}  // namespace
}  // namespace io_detail

fd_watch::fd_watch(int fd) : target_(io_detail::start_watching(fd)) {}

void fd_watch::forget() noexcept {  // NOLINT(*-make-member-function-const): it ends the watch
  if (target_.record == nullptr) return;
  io_detail::descriptor& record = *target_.record;
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(record.lock);
  if (record.generation != target_.generation) return;
  next_generation(record, wakes);
  // An operation that holds it may be adding it to a set, and takes it out when it ends.
  if (record.holds == 0) leave_epoll_sets(record);
}

}  // namespace plait
