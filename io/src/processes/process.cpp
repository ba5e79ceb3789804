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
  child_process() noexcept = default;
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() {
    if (id_ < 0 || ending_) return;
    const std::int64_t sent = watch_.empty() ? -EBADF : send(SIGKILL);
    if (sent == -ESRCH) return;  // somebody else has reaped it
    if (sent < 0) ::kill(id_, SIGKILL);
    const blocking_region dying;
    system_call([this] { return ::waitpid(id_, nullptr, 0); });
  }

  /// Takes charge of a child that has just been made.
  void attach(pid_t id, const std::string& program) {
    id_ = id;
    watch_ = {static_cast<int>(::syscall(SYS_pidfd_open, id, 0)), descriptor_kind::pipe, {}, program};
    if (watch_.empty()) throw io_error(last_status(), "watch", program);
  }

  /// These two give what `system_call` does.
  std::int64_t send(int number) const noexcept {
    return system_call([&] { return ::syscall(SYS_pidfd_send_signal, watch_.number(), number, nullptr, 0); });
  }
  std::int64_t reap(exit_status& ending) noexcept {
    const std::lock_guard guard(mutex_);
    if (!ending_) {
      int status = 0;
      const std::int64_t result = system_call([&] { return ::waitpid(id_, &status, WNOHANG); });
      if (result <= 0) return result == 0 ? -EAGAIN : result;
      ending_ = WIFEXITED(status) ? exit_status{.code = WEXITSTATUS(status)}
                                  : exit_status{.code = -1, .killed_by = WTERMSIG(status)};
    }
    ending = *ending_;
    return 0;
  }

  pid_t id() const noexcept { return id_; }
  descriptor_ref ref() const noexcept { return watch_.ref(); }

 private:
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
    posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  }
  spawn_plan(const spawn_plan&) = delete;
  spawn_plan& operator=(const spawn_plan&) = delete;
  ~spawn_plan() {
    posix_spawnattr_destroy(&attributes_);
    posix_spawn_file_actions_destroy(&actions_);
  }

  /// Gives this process's end, if there is one.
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
    pid_t id = -1;
    const blocking_region loading;
    const int error = posix_spawnp(&id, words[0], &actions_, &attributes_, words.data(),
                                   variables.empty() ? environ : variables.data());
    if (error != 0) throw io_error(io_status(error), "start", subject);
    return id;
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
  return attempt_call([this](int /*fd*/) { return child_->reap(ending_); });
}

}  // namespace plait::io_detail

namespace plait {

process process::start(const std::vector<std::string>& arguments, const process_options& settings) {
  if (arguments.empty()) throw io_detail::io_error(io_detail::io_status(EINVAL), "start a process with no program", {});
  io_detail::spawn_plan plan(arguments.front());
  process made;
  made.input_ = plan.connect(STDIN_FILENO, settings.input);
  made.output_ = plan.connect(STDOUT_FILENO, settings.output);
  made.error_ = plan.connect(STDERR_FILENO, settings.error);
  made.child_ = std::make_shared<io_detail::child_process>();
  made.child_->attach(plan.run(arguments, settings), arguments.front());
  return made;
}

void process::kill(int number) {
  if (!child_) throw io_detail::io_error(io_errc::closed, "signal a process that was moved from or never started", {});
  const std::int64_t result = child_->send(number);
  if (result < 0 && result != -ESRCH)
    throw io_detail::io_error(io_detail::status_of(result), "signal", io_detail::name_of(child_->ref()));
}

int process::id() const noexcept { return child_ ? child_->id() : -1; }

}  // namespace plait
