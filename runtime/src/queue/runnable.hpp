#pragma once

#include <plait/runtime/detail/context.hpp>

namespace plait::detail {

/// Names the tasks that one thread or task has spawned without a pause. Numbers are reused.
using submission_id = std::uint16_t;
/// For a task that has run before.
constexpr submission_id no_submission = 0;
/// For one that has, and that yielded because its time slice was over.
constexpr submission_id overran = 1;
constexpr bool is_submission(submission_id id) noexcept { return id > overran; }

/// What a queue holds: a task and its submission, in one word. Records lie in the lowest 2^48 bytes.
class runnable {
 public:
  /// `runnable{}` is empty. Without the braces it is not initialised, which spares clearing large buffers.
  runnable() noexcept = default;
  explicit runnable(task_record& task, submission_id from = no_submission) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(&task) | std::uintptr_t{from} << address_bits) {}

  explicit operator bool() const noexcept { return bits_ != 0; }
  task_record* task() const noexcept {
    return reinterpret_cast<task_record*>(bits_ & ((std::uintptr_t{1} << address_bits) - 1));
  }
  submission_id submission() const noexcept { return static_cast<submission_id>(bits_ >> address_bits); }

 private:
  static constexpr int address_bits = 48;
  std::uintptr_t bits_;
};

}  // namespace plait::detail
