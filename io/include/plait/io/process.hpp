#pragma once

#include <plait/io/pipe.hpp>
#include <plait/io/time_limit.hpp>

#include <csignal>
#include <memory>
#include <vector>

namespace plait {

/// Where a standard stream of a child leads.
enum class stdio : std::uint8_t { inherit, null, piped };

struct process_options {
  stdio input = stdio::inherit;
  stdio output = stdio::inherit;
  stdio error = stdio::inherit;
  /// Its working directory; this process's if empty.
  std::string directory{};
  /// Its whole environment, as "NAME=value"; this process's if not given.
  std::optional<std::vector<std::string>> environment{};
  /// Starts it in a process group of its own. `kill` and the destructor then reach its descendants too, also after it
  /// has ended. Such a group does not get the terminal's Ctrl-C, and cannot read from the terminal.
  bool new_process_group = false;
  /// How long the destructor waits between SIGTERM and SIGKILL. With zero, it sends only SIGKILL.
  time_limit grace_period = std::chrono::seconds(1);
};

struct exit_status {
  /// What it passed to `exit`; -1 if a signal ended it.
  int code = 0;
  /// The signal that ended it, or 0.
  int killed_by = 0;

  bool success() const noexcept { return code == 0; }
  friend bool operator==(const exit_status&, const exit_status&) = default;
};

namespace io_detail {

class child_process;

class [[nodiscard]] exit_operation : public descriptor_operation<exit_operation> {
 public:
  explicit exit_operation(std::shared_ptr<child_process> child) noexcept;

  static bool consumed() noexcept { return false; }
  bool attempt() noexcept;
  void restart() noexcept { forget_outcome(); }
  exit_status take() const {
    check("wait for");
    return ending_;
  }

 private:
  // NOLINTNEXTLINE(*-avoid-const-or-ref-data-members): moving copies, so a named wait can go into many selects
  const std::shared_ptr<child_process> child_;
  exit_status ending_;
};

}  // namespace io_detail

/// A child process. Destroying it ends the child if it still runs, by SIGTERM and then SIGKILL, and leaves no zombie.
class process {
 public:
  process() noexcept = default;

  /// Runs the program `arguments[0]`, found through `PATH` unless it has a slash. No shell sees the arguments. The
  /// child starts with no signal blocked or ignored, and with none of plait's descriptors. Throws `std::system_error`,
  /// which names the program.
  static process start(const std::vector<std::string>& arguments, const process_options& settings = {});

  /// The ends of its piped streams; closed for the others. A child that has filled a pipe waits for it to be read, and
  /// one that reads waits for `input().close()`.
  pipe_end& input() noexcept PLAIT_LIFETIMEBOUND { return input_; }
  pipe_end& output() noexcept PLAIT_LIFETIMEBOUND { return output_; }
  pipe_end& error() noexcept PLAIT_LIFETIMEBOUND { return error_; }

  /// Waits for it to end. It may be repeated. Cancelled: the child goes on. Threads: any number.
  io_detail::exit_operation wait() noexcept { return io_detail::exit_operation(child_); }

  /// Sends a signal to its process group if it has one of its own, and else to it unless it has ended. Threads: any.
  void kill(int number = SIGKILL);

  /// Its process id; -1 if this object is empty.
  int id() const noexcept;

 private:
  std::shared_ptr<io_detail::child_process> child_;
  pipe_end input_;
  pipe_end output_;
  pipe_end error_;
};

}  // namespace plait
