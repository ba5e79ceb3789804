#include "descriptor/descriptor.hpp"

#include <plait/io/listener.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/poller.hpp>

#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <new>

namespace plait::io_detail {
namespace {

static_assert(sizeof(descriptor) == 128, "the manual gives this size");
using descriptor_block = std::array<descriptor, 256>;

/// Room for 16 million descriptors. A page of it costs memory only once it is used.
std::array<std::atomic<descriptor_block*>, 65536> descriptor_table;  // NOLINT(*-non-const-global-variables)

io_status close_now(int fd) noexcept {
  // Linux frees the number even if it reports EINTR.
  return ::close(fd) == 0 || errno == EINTR ? io_status() : last_status();
}

void forget_use_of(descriptor& record) noexcept {
  // Stores without a test would copy every page of the table.
  if (std::bit_cast<bool>(record.lock)) {
    record.lock = {};
    std::construct_at(&record.label);
  }
  if (record.holds != 0) record.holds = 0;
  if (record.closing) record.closing = false;
  if (record.out.used) record.out.used = false;
  if (!record.close_waiters.empty()) record.close_waiters = {};
  for (descriptor_side* side : {&record.in, &record.out}) {
    if (side->use != direction_state::free) side->use = direction_state::free;
    if (!side->waiters.empty()) side->waiters = {};
  }
}

}  // namespace

void next_generation(descriptor& record, lowlevel::wake_list& wakes) noexcept {
  ++record.generation;
  record.watched = interest::nothing;
  record.owned = record.short_read_drains = record.wants_output = false;
  for (descriptor_side* side : {&record.in, &record.out}) {
    side->waiters.wake_all(wakes, lowlevel::waiter::state::idle);
    *side = {};
  }
  record.close_waiters.wake_all(wakes);
}

descriptor* descriptor_for(int fd) noexcept {
  constexpr std::size_t block_size = std::tuple_size_v<descriptor_block>;
  const auto number = static_cast<std::size_t>(fd);
  if (number / block_size >= descriptor_table.size()) return nullptr;
  std::atomic<descriptor_block*>& entry = descriptor_table[number / block_size];
  // Acquire and release: whoever finds a block must see its records constructed.
  descriptor_block* block = entry.load(std::memory_order_acquire);
  if (block == nullptr) [[unlikely]] {
    std::unique_ptr<descriptor_block> created(new (std::nothrow) descriptor_block);
    if (!created) return nullptr;
    auto next = static_cast<int>(number - number % block_size);
    for (descriptor& record : *created) record.fd = next++;
    if (entry.compare_exchange_strong(block, created.get(), std::memory_order_acq_rel)) block = created.release();
  }
  return &(*block)[number % block_size];
}

bool any_descriptor_has_waiters() noexcept {
  const auto has_waiters = [](descriptor& record) {
    const lowlevel::spin_guard guard(record.lock);
    return !record.in.waiters.empty() || !record.out.waiters.empty() ||
           (record.in.awaits_hang_up && !record.close_waiters.empty());
  };
  return std::ranges::any_of(descriptor_table, [&](descriptor_block* block) {
    return block != nullptr && std::ranges::any_of(*block, has_waiters);
  });
}

void forget_parents_use() noexcept {
  for (descriptor_block* block : descriptor_table) {
    if (block == nullptr) continue;
    for (descriptor& record : *block) forget_use_of(record);
  }
}

void leave_epoll_sets(descriptor& record) noexcept {
  const epoll_sets sets = std::exchange(record.listed_in, epoll_sets::none);
  if (sets == epoll_sets::none) return;
  record.watched = interest::nothing;
  record.wants_output = false;
  lowlevel::unwatch(record.fd, sets == epoll_sets::one ? record.runtime : lowlevel::any_runtime);
}

descriptor_handle::descriptor_handle(int fd, descriptor_kind kind, const address& where,
                                     std::string_view label) noexcept {
  if (fd < 0) return;
  descriptor* record = descriptor_for(fd);
  std::string name;
  try {
    name = label;
  } catch (const std::bad_alloc&) {
    record = nullptr;
  }
  if (record == nullptr) {
    ::close(fd);
    errno = ENOMEM;
    return;
  }
  lowlevel::wake_list wakes;
  const lowlevel::spin_guard guard(record->lock);
  next_generation(*record, wakes);
  record->owned = true;
  record->kind = kind;
  record->short_read_drains = kind == descriptor_kind::tcp;
  record->where = where;
  record->label.swap(name);
  ref_ = {record, record->generation, is_socket(kind)};
}

int number_of(descriptor_ref target) noexcept {
  if (target.record == nullptr) return -1;
  const lowlevel::spin_guard guard(target.record->lock);
  return target.record->generation == target.generation ? target.record->fd : -1;
}

io_status descriptor_handle::close() const noexcept { return close_at_once(ref_); }

io_status close_at_once(descriptor_ref target) noexcept {
  if (target.record == nullptr) return {};
  descriptor& record = *target.record;
  lowlevel::wake_list wakes;
  {
    const lowlevel::spin_guard guard(record.lock);
    if (record.generation != target.generation) return {};
    next_generation(record, wakes);
    record.closing = record.holds != 0;
    if (record.closing) return {};
    leave_epoll_sets(record);
  }
  return close_now(record.fd);
}

void descriptor_handle::discard() const noexcept {
  if (const descriptor_hold last(ref_); last) close();
}

int descriptor_handle::release() const {
  io_errc obstacle = io_errc::closed;
  if (!empty()) {
    descriptor& record = *ref_.record;
    lowlevel::wake_list wakes;
    const lowlevel::spin_guard guard(record.lock);
    if (record.generation == ref_.generation) {
      if (record.holds == 0) {
        next_generation(record, wakes);
        leave_epoll_sets(record);
        return record.fd;
      }
      obstacle = io_errc::busy;
    }
  }
  throw io_error(obstacle, "release", name_of(ref_));
}

void close_number(descriptor& record) noexcept {
  // Once the number is closed, the record may be somebody else's.
  std::string label;
  {
    const lowlevel::spin_guard guard(record.lock);
    if (record.kind == descriptor_kind::disk) label.swap(record.label);
    leave_epoll_sets(record);
  }
  try {
    if (const io_status status = close_now(record.fd); status.failed())
      lowlevel::log(lowlevel::log_level::error, io_error(status, "close", label).what());
  } catch (const std::bad_alloc&) {
    lowlevel::log(lowlevel::log_level::error, "closing a file failed");
  }
}

descriptor_hold::descriptor_hold(descriptor_ref target) noexcept {
  if (target.record == nullptr) return;
  const lowlevel::spin_guard guard(target.record->lock);
  if (target.record->generation != target.generation) return;
  record_ = target.record;
  ++record_->holds;
}

descriptor_hold::descriptor_hold(descriptor_ref target, const char* operation) : descriptor_hold(target) {
  if (record_ == nullptr) throw io_error(io_errc::closed, operation, name_of({}));
}

descriptor_hold::~descriptor_hold() {
  if (record_ != nullptr) release_hold(*record_);
}

void release_hold(descriptor& record) noexcept {
  {
    const lowlevel::spin_guard guard(record.lock);
    if (!drop_hold(record)) return;
  }
  close_number(record);
}

std::string name_of(descriptor_ref target) {
  const descriptor_hold hold(target);
  if (!hold) return "a closed descriptor";
  bool owned = false;
  {
    const lowlevel::spin_guard guard(target.record->lock);
    owned = !is_foreign(*target.record) || hold->closing;
  }
  if (!owned) return "descriptor " + std::to_string(hold->fd);
  return hold->label.empty() ? hold->where.to_string() : hold->label;
}

bool closed_operation::attempt() const noexcept {
  if (target_.record == nullptr) return true;
  const lowlevel::spin_guard guard(target_.record->lock);
  return target_.record->generation != target_.generation;
}

bool closed_operation::enlist() noexcept {
  if (target_.record == nullptr) return false;
  const lowlevel::spin_guard guard(target_.record->lock);
  if (target_.record->generation != target_.generation) return false;
  target_.record->close_waiters.push_back(*this);
  return true;
}

void closed_operation::delist() noexcept {
  const lowlevel::spin_guard guard(target_.record->lock);
  target_.record->close_waiters.withdraw(*this);
}

}  // namespace plait::io_detail
