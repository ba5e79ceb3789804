// What a profile has seen so far: each different stack once, with its time.
#pragma once

#include "diagnostics/profile/modules.hpp"
#include "diagnostics/profile/task_glimpse.hpp"
#include "os/clock.hpp"

#include <map>
#include <tuple>

namespace plait::detail {

struct profile_frame {
  enum class kind : std::uint8_t { native, await, remark };

  kind is = kind::native;
  module_address code{};
  // Of an await, from its `std::source_location`. A remark has only the first.
  std::string function{};
  std::string file{};
  unsigned line = 0;
};

struct profile_stack {
  std::vector<std::uint32_t> frames;  // positions in `stack_table::frames`, innermost first
  std::string task;
  std::string_view reason;  // a static string; empty for CPU time

  bool operator<(const profile_stack& other) const noexcept {
    return std::tie(frames, task, reason) < std::tie(other.frames, other.task, other.reason);
  }
};

struct stack_weight {
  std::uint64_t samples = 0;
  nanos waited = 0;
};

class stack_table {
 public:
  /// The frames that are there from the start.
  enum remark : std::uint8_t { dropped, cut, unknown_code, blocking_call };

  stack_table(const module_list& modules, std::size_t memory);

  // These add to the outer end of a stack.
  void add_native(profile_stack& stack, std::uintptr_t address);
  /// False, and adds nothing, if it is no coroutine's await.
  bool add_await(profile_stack& stack, await_frame await);
  /// As far as they are.
  void add_awaits(profile_stack& stack, const task_glimpse& task);

  /// A new stack that finds no room counts as `dropped`.
  void count(const profile_stack& stack, stack_weight weight);
  void count_dropped(stack_weight weight) noexcept;

  const std::vector<profile_frame>& frames() const noexcept { return frames_; }
  const std::map<profile_stack, stack_weight>& stacks() const noexcept { return stacks_; }
  std::uint64_t dropped_samples() const noexcept { return dropped_->samples; }

 private:
  using frame_key = std::tuple<const code_module*, std::uintptr_t, std::uintptr_t>;  // the offsets of code and await

  bool take_room(std::size_t size) noexcept;
  std::uint32_t add_frame(frame_key key, profile_frame frame);

  const module_list& modules_;
  std::size_t room_;
  std::vector<profile_frame> frames_;
  std::map<frame_key, std::uint32_t> frame_positions_;
  std::map<profile_stack, stack_weight> stacks_;
  stack_weight* dropped_;
};

}  // namespace plait::detail
