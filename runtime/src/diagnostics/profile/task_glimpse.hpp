// Reads a task's chain of awaits and its name from a signal handler.
//
// The handler may have interrupted its thread just after that has let the task go, or has freed a frame. Telling those
// moments apart would cost every await. So this takes no lock and trusts no pointer: it reads through a
// `memory_reader`, and whoever uses the result checks that its addresses are those of code.
#pragma once

#include <plait/runtime/detail/context.hpp>

#include "os/memory_reader.hpp"

#include <optional>
#include <string_view>

namespace plait::detail {

/// A coroutine that is suspended.
struct await_frame {
  std::uintptr_t code;      // the function that resumes it
  std::uintptr_t location;  // the bits of the `std::source_location` of its await
};

/// The last await of the coroutine that has this frame.
std::optional<await_frame> last_await_in(const memory_reader& memory, const void* frame) noexcept;

class task_glimpse {
 public:
  static constexpr std::size_t most_awaits = 64;
  static constexpr std::size_t longest_name = 128;

  /// For a running task: what awaits `resumed`, which is on the native stack, and then the same for its ancestors.
  void take(const memory_reader& memory, const task_record* task, resumption resumed) noexcept;
  /// Only the ancestors, for the children in `group`.
  void take_ancestors(const memory_reader& memory, const void* group) noexcept;
  void clear() noexcept { await_count_ = name_size_ = 0; }

  /// Innermost first. There may have been more if it has `most_awaits`.
  std::span<const await_frame> awaits() const noexcept { return std::span(awaits_).first(await_count_); }
  /// As `this_task::name`, and then `shortened`.
  std::string_view name() const noexcept { return {name_.data(), name_size_}; }

  /// At most `longest_name` bytes, which do not end inside a character of UTF-8.
  static std::string_view shortened(std::string_view name) noexcept;

 private:
  void add_awaits(const memory_reader& memory, resumption where) noexcept;
  void add_ancestors(const memory_reader& memory, const void* group) noexcept;
  void adopt_name(const memory_reader& memory, const void* task, std::uint64_t fork_depth) noexcept;

  std::size_t await_count_ = 0;
  std::size_t name_size_ = 0;
  std::array<await_frame, most_awaits> awaits_{};
  std::array<char, longest_name + 1> name_{};
};

}  // namespace plait::detail
