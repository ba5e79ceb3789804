#include "diagnostics/profile/task_glimpse.hpp"

#include "diagnostics/snapshot.hpp"
#include "task/tasks.hpp"

namespace plait::detail {
namespace {

/// How the frame of each of plait's coroutines begins.
struct frame_head {
  std::uintptr_t resume;
  std::uintptr_t destroy;
  promise_base promise;
};

await_frame await_of(const frame_head& frame) noexcept {
  return {frame.resume, std::bit_cast<std::uintptr_t>(frame.promise.last_await(&frame))};
}

resumption caller_of(const memory_reader& memory, const frame_head& frame) noexcept {
  const copy_of<call> from(memory, frame.promise.awaited_by());
  return from ? from->caller : resumption();
}

/// Null for a root task.
const void* group_in(const task_record& task) noexcept {
  return (task.traits & traits::child) != 0 ? task.link : nullptr;
}

/// Where the fork would be whose runners are in `group`.
const void* fork_around(const void* group) noexcept {
  alignas(fork_join) std::array<std::byte, sizeof(fork_join)> place{};
  const auto runners = reinterpret_cast<std::uintptr_t>(&reinterpret_cast<fork_join*>(place.data())->runners());
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(group) -
                                       (runners - reinterpret_cast<std::uintptr_t>(place.data())));
}

/// The name that the runners of the task's fork at this depth see, as in `name_of`. With zero, its present one.
const std::string* find_name(const memory_reader& memory, const void* task, std::uint64_t fork_depth) noexcept {
  const copy_of<task_record> record(memory, task);
  if (!record || record->status_word < status::reference) return nullptr;
  const copy_of<task_extras> extras(memory, record->extras);
  if (!extras) return nullptr;
  if (fork_depth == 0 || extras->depths.named < fork_depth) return extras->name.get();
  const hidden_name* next = extras->hidden.get();
  for (std::size_t steps = 0; steps < task_glimpse::most_awaits; ++steps) {
    const copy_of<hidden_name> seen(memory, next);
    if (!seen) break;
    if (seen->depth < fork_depth) return seen->name.get();
    next = seen->outer.get();
  }
  return nullptr;
}

std::string_view read_name(const memory_reader& memory, const std::string* name, std::span<char> into) noexcept {
  const copy_of<std::string> text(memory, name);
  if (!text) return {};
  into = into.first(std::min(into.size(), text->size()));
  return {into.data(), memory.read(reinterpret_cast<std::uintptr_t>(text->data()), std::as_writable_bytes(into))};
}

}  // namespace

std::optional<await_frame> last_await_in(const memory_reader& memory, const void* frame) noexcept {
  const copy_of<frame_head> head(memory, frame);
  return head ? std::optional(await_of(*head)) : std::nullopt;
}

std::string_view task_glimpse::shortened(std::string_view name) noexcept {
  if (name.size() <= longest_name) return name;
  std::size_t size = longest_name;
  while (size > longest_name - 3 && (static_cast<unsigned char>(name[size]) & 0xc0) == 0x80) --size;
  return name.substr(0, size);
}

void task_glimpse::take(const memory_reader& memory, const task_record* task, resumption resumed) noexcept {
  clear();
  if (const copy_of<frame_head> running(memory, resumed.as_frame()); running) {
    add_awaits(memory, caller_of(memory, *running));
  } else if (resumed.as_step() != nullptr) {
    add_awaits(memory, resumed);
  }
  const copy_of<task_record> record(memory, task);
  if (!record) return;
  if (record->extras != nullptr) adopt_name(memory, task, 0);
  add_ancestors(memory, group_in(*record));
}

void task_glimpse::take_ancestors(const memory_reader& memory, const void* group) noexcept {
  clear();
  add_ancestors(memory, group);
}

void task_glimpse::add_awaits(const memory_reader& memory, resumption where) noexcept {
  while (await_count_ < most_awaits) {
    const copy_of<awaiting_step> between(memory, where.as_step());
    const copy_of<frame_head> frame(memory, between ? between->coroutine().address() : where.as_frame());
    if (!frame) return;
    awaits_[await_count_++] = await_of(*frame);
    where = caller_of(memory, *frame);
  }
}

void task_glimpse::add_ancestors(const memory_reader& memory, const void* group) noexcept {
  for (std::size_t steps = 0; steps < most_awaits; ++steps) {
    const copy_of<const void*> parent_address(memory, group);  // a group begins with that
    if (!parent_address) return;
    const copy_of<task_record> parent(memory, *parent_address);
    if (!parent) return;
    // The owner of a fork goes on with a branch of its own. Any other parent is parked where it awaits the group.
    const copy_of<fork_join> fork(memory, (parent->status_word & status::forks) != 0 ? fork_around(group) : nullptr);
    const bool is_owner = fork && fork->status_word == offer_status && fork->link == *parent_address;
    add_awaits(memory, is_owner ? resumption(awaiter_in(*fork).coroutine()) : parent->resume);
    if (name_size_ == 0 && parent->extras != nullptr) adopt_name(memory, *parent_address, is_owner ? fork->depth() : 0);
    group = group_in(*parent);
  }
}

void task_glimpse::adopt_name(const memory_reader& memory, const void* task, std::uint64_t fork_depth) noexcept {
  const std::string_view first = read_name(memory, find_name(memory, task, fork_depth), name_);
  if (first.empty()) return;
  // Had the name been freed meanwhile, those bytes could be anything. The task would no longer lead to them.
  decltype(name_) again{};
  if (read_name(memory, find_name(memory, task, fork_depth), again) == first) name_size_ = shortened(first).size();
}

}  // namespace plait::detail
