// A child is watched through a pidfd, so SIGCHLD stays the program's own, and no signal can reach a recycled id.
#include <plait/io/process.hpp>
#include <plait/runtime/blocking.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <mutex>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {

class child_process {
 public:
  explicit child_process(const process_options& settings) noexcept
      : grace_period_(settings.grace_period.span()), leads_group_(settings.new_process_group) {}
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() {
    if (id_ < 0 || (ending_ && !leads_group_)) return;
    const blocking_region dying;
    if (grace_period_ > grace_period_.zero() && send(SIGTERM) == 0) {
      send(SIGCONT);  // a stopped process acts on no signal but SIGKILL
      if (await_exit()) return;
    }
    const std::int64_t sent = send(SIGKILL);
    if (reaped_ || sent == -ESRCH) return;  // ESRCH: somebody else has reaped it
    if (sent < 0) ::kill(id_, SIGKILL);
    system_call([this] { return ::waitpid(id_, nullptr, 0); });
  }

  /// Takes charge of a child that has just been created.
  void attach(pid_t id, const std::string& program) {
    id_ = id;
    watch_ = {static_cast<int>(::syscall(SYS_pidfd_open, id, 0)), descriptor_kind::pipe, {}, program};
    if (watch_.empty()) throw io_error(last_status(), "watch", program);
  }

  /// These two return what `system_call` does.
  std::int64_t send(int number) const noexcept {
    return system_call([&]() -> std::int64_t {
      return leads_group_ ? ::kill(-id_, number)
                          : ::syscall(SYS_pidfd_send_signal, watch_.number(), number, nullptr, 0);
    });
  }
  std::int64_t poll_exit(exit_status& ending) noexcept {
    const std::lock_guard guard(mutex_);
    if (!ending_) {
      // A group's leader stays a zombie until the destructor, so that no other group can get its id.
      const int flags = WEXITED | WNOHANG | (leads_group_ ? WNOWAIT : 0);
      siginfo_t facts{};
      const std::int64_t result = system_call([&] { return ::waitid(P_PID, static_cast<id_t>(id_), &facts, flags); });
      if (result < 0 || facts.si_pid == 0) return result < 0 ? result : -EAGAIN;
      ending_ = facts.si_code == CLD_EXITED ? exit_status{.code = facts.si_status}
                                            : exit_status{.code = -1, .killed_by = facts.si_status};
    }
    ending = *ending_;
    return 0;
  }

  pid_t id() const noexcept { return id_; }
  descriptor_ref ref() const noexcept { return watch_.ref(); }

 private:
  /// Waits for the child, and then for the rest of its group. False if the grace period ends first.
  bool await_exit() noexcept {
    const auto start = std::chrono::steady_clock::now();
    for (back_off running;; running.block()) {
      reaped_ = reaped_ || system_call([this] { return ::waitpid(id_, nullptr, WNOHANG); }) != 0;
      if (reaped_ && (!leads_group_ || send(0) < 0)) return true;
      if (std::chrono::steady_clock::now() - start >= grace_period_) return false;
    }
  }

  steady_clock::duration grace_period_;
  bool leads_group_;
  bool reaped_ = false;  // by the destructor
  pid_t id_ = -1;
  descriptor_handle watch_;
  std::mutex mutex_;
  std::optional<exit_status> ending_;
};

namespace {

/// What `posix_spawn` is told, and the child's ends of its pipes, which are closed here once it has its copies.
class spawn_plan {
 public:
  explicit spawn_plan(const std::string& program) noexcept : program_(program) {
    posix_spawn_file_actions_init(&actions_);
    posix_spawnattr_init(&attributes_);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes_, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes_, &signals);
  }
  spawn_plan(const spawn_plan&) = delete;
  spawn_plan& operator=(const spawn_plan&) = delete;
  ~spawn_plan() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  /// Returns this process's end, if there is one.
  pipe_end connect(int standard, stdio how) {
    const bool is_input = standard == STDIN_FILENO;
    if (how == stdio::null)
      check(posix_spawn_file_actions_addopen(&actions_, standard, "/dev/null", is_input ? O_RDONLY : O_WRONLY, 0));
    if (how != stdio::piped) return {};
    pipe_ends ends = make_pipe();
    // A copy above 2, where setting up the other two streams cannot overwrite it.
    const int given = (is_input ? ends.reader : ends.writer).native_handle();
    descriptor_handle& theirs = childs_ends_[static_cast<std::size_t>(standard)];
    theirs = {::fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), descriptor_kind::terminal, {}};
    if (theirs.empty() || ::fcntl(given, F_SETFL, 0) != 0) check(last_errno());
    check(posix_spawn_file_actions_adddup2(&actions_, theirs.number(), standard));
    return std::move(is_input ? ends.writer : ends.reader);
  }

  pid_t run(const std::vector<std::string>& arguments, const process_options& settings) {
    std::string subject = program_;
    if (!settings.directory.empty()) {
      check(posix_spawn_file_actions_addchdir_np(&actions_, c_string(settings.directory)));
      subject += " in " + settings.directory;
    }
    const std::vector<char*> words = c_strings(arguments);
    const std::vector<char*> variables = settings.environment ? c_strings(*settings.environment) : std::vector<char*>();
    const int group = settings.new_process_group ? POSIX_SPAWN_SETPGROUP : 0;
    posix_spawnattr_setflags(&attributes_, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | group));
    pid_t id = -1;
    const blocking_region loading;
    // A child that another thread is starting holds all of this process's descriptors until it runs its program. So a
    // program that was written and closed just now may still count as open for writing.
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    for (back_off busy;; busy.block()) {
      const int error = posix_spawnp(&id, words[0], &actions_, &attributes_, words.data(),
                                     variables.empty() ? environ : variables.data());
      if (error == 0) return id;
      if (error != ETXTBSY || std::chrono::steady_clock::now() >= deadline)
        throw io_error(io_status(error), "start", subject);
    }
  }

 private:
  void check(int error) const {
    if (error != 0) throw io_error(io_status(error), "start", program_);
  }

  char* c_string(const std::string& text) const {
    if (text.find('\0') != std::string::npos) throw io_error(io_status(EINVAL), "start", program_ + " with " + text);
    return const_cast<char*>(text.c_str());
  }

  std::vector<char*> c_strings(const std::vector<std::string>& texts) const {
    std::vector<char*> list(texts.size() + 1, nullptr);
    std::ranges::transform(texts, list.begin(), [this](const std::string& text) { return c_string(text); });
    return list;
  }

  const std::string& program_;
  posix_spawn_file_actions_t actions_{};
  posix_spawnattr_t attributes_{};
  std::array<descriptor_handle, 3> childs_ends_;
};

}  // namespace

exit_operation::exit_operation(std::shared_ptr<child_process> child) noexcept : child_(std::move(child)) {
  if (child_) set_target(child_->ref(), direction::in, access::shared);
}

bool exit_operation::attempt() noexcept {
  return attempt_call([this](int /*fd*/) { return child_->poll_exit(ending_); });
}

}  // namespace plait::io_detail

namespace plait {

process process::start(const std::vector<std::string>& arguments, const process_options& settings) {
  if (arguments.empty()) throw io_detail::io_error(io_detail::io_status(EINVAL), "start a process with no program", {});
  io_detail::spawn_plan plan(arguments.front());
  process created;
  created.input_ = plan.connect(STDIN_FILENO, settings.input);
  created.output_ = plan.connect(STDOUT_FILENO, settings.output);
  created.error_ = plan.connect(STDERR_FILENO, settings.error);
  created.child_ = std::make_shared<io_detail::child_process>(settings);
  created.child_->attach(plan.run(arguments, settings), arguments.front());
  return created;
}

void process::kill(int number) {
  if (!child_) throw io_detail::io_error(io_errc::closed, "signal a process that was moved from or never started", {});
  const std::int64_t result = child_->send(number);
  if (result < 0 && result != -ESRCH)
    throw io_detail::io_error(io_detail::status_of(result), "signal", io_detail::name_of(child_->ref()));
}

int process::id() const noexcept { return child_ ? child_->id() : -1; }

}  // namespace plait
