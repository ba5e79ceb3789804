// Signals and child processes.
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.hpp"

namespace plait::test {
namespace {

task<std::string> output_of(std::vector<std::string> arguments, process_options settings = {}) {
  settings.output = stdio::piped;
  process child = process::start(arguments, settings);
  std::string output = co_await read_to_end(child.output());
  expect((co_await child.wait()).success());
  co_return output;
}

TEST_CASE("every set hears of its signals, whether it was waiting or not") {
  on_each_poller([]() -> task<> {
    signal_set both{SIGUSR1, SIGUSR2};
    signal_set one{SIGUSR2};
    for (int i = 0; i < 3; ++i) {
      auto waiting = spawn(both.wait());
      co_await settle();
      raise(SIGUSR1);
      expect_eq(co_await waiting, SIGUSR1);
    }
    for (const int number : {SIGUSR1, SIGUSR2, SIGUSR2}) raise(number);
    expect_eq(co_await one.wait(), SIGUSR2);
    expect_eq(co_await both.wait() + co_await both.wait(), SIGUSR1 + SIGUSR2);
    expect_eq((co_await select(both.wait(), one.wait(), sleep(1ms))).index(), 2);
    auto named = one.wait();
    for (int i = 0; i < 2; ++i) expect_eq((co_await select(named, otherwise)).index(), 1);
  });
}

TEST_CASE("the last set to go restores a signal's handling, and some signals are refused") {
  const auto is_ignored = [] {
    struct sigaction now{};
    return sigaction(SIGUSR1, nullptr, &now) == 0 && now.sa_handler == SIG_IGN;
  };
  const auto before = std::signal(SIGUSR1, SIG_IGN);
  std::optional<signal_set> first(signal_set{SIGUSR1});
  std::optional<signal_set> second(signal_set{SIGUSR1});
  first.reset();
  CHECK_FALSE(is_ignored());
  second.reset();
  CHECK(is_ignored());
  for (const int number : {0, -1, 65, 32, SIGKILL, SIGSEGV, SIGURG})
    CHECK(ending_of_call([&] { return signal_set{SIGUSR1, number}; }).code == std::errc::invalid_argument);
  CHECK(is_ignored());
  std::signal(SIGUSR1, before);
}

TEST_CASE("a child's streams are piped, and its ending is reported") {
  on_each_poller([]() -> task<> {
    const std::vector<std::string> command{"sh", "-c", "cat; echo oops >&2; exit 3"};
    process child = process::start(command, {.input = stdio::piped, .output = stdio::piped, .error = stdio::piped});
    const std::string sent = noise(300'000);
    const auto all = co_await when_all(read_to_end(child.output()), write_and_end(child.input(), sent), child.wait());
    expect(std::get<0>(all) == sent);
    expect_eq(co_await read_to_end(child.error()), "oops\n");
    expect_eq(std::get<2>(all).code, 3);
    expect(co_await child.wait() == std::get<2>(all));
    child.kill();
  });
}

TEST_CASE("a child gets exactly its arguments, environment and directory, and nothing else of its parent") {
  using words = std::vector<std::string>;
  const words print{"printf", "%s|", "a b", "$HOME", "; *", ""};
  const words environment{"env"};
  const words directory{"pwd"};
  const words status{"cat", "/proc/self/status"};
  const words descriptors{"ls", "-l", "/proc/self/fd/"};
  const process_options bare{.environment = words{"ONLY=this"}};
  const process_options at_root{.directory = "/"};
  const process_options silent{.input = stdio::null, .error = stdio::null};
  on_runtime({.procs = 2}, [&]() -> task<> {
    expect_eq(co_await output_of(print), "a b|$HOME|; *||");
    expect_eq(co_await output_of(environment, bare), "ONLY=this\n");
    expect_eq(co_await output_of(directory, at_root), "/\n");

    const tcp_listener listener = local_listener();
    const std::string own = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(listener.native_handle()));
    expect((co_await output_of(descriptors, silent)).find(own) == std::string::npos);

    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    const auto before = std::signal(SIGHUP, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
    process child = process::start(status, {.output = stdio::piped});
    pthread_sigmask(SIG_UNBLOCK, &blocked, nullptr);
    std::signal(SIGHUP, before);
    const std::string report = co_await read_to_end(child.output());
    expect_contains(report, "SigBlk:\t0000000000000000");
    expect_contains(report, "0000000\nSigCgt");  // the end of SigIgn; the C library keeps two higher ones
  });
}

TEST_CASE("a child outlasts a time-out, ends by a signal, and is not left behind") {
  const std::vector<std::string> command{"sleep", "60"};
  on_each_poller([&]() -> task<> {
    process child = process::start(command);
    expect_failure(co_await ending_of(timeout(1ms, child.wait())), std::errc::timed_out);
    child.kill(SIGTERM);
    const exit_status ended = co_await child.wait();
    expect(!ended.success() && ended.killed_by == SIGTERM);
    const int dropped = process::start(command).id();
    expect_eq(waitpid(dropped, nullptr, WNOHANG), -1);
  });
}

TEST_CASE("a program that cannot be started is named") {
  checked([] {
    const auto starting = [](const std::vector<std::string>& arguments, const process_options& settings = {}) {
      return ending_of_call([&] { return process::start(arguments, settings); });
    };
    const scratch_folder folder;
    const long descriptors = io_descriptor_count();
    expect_failure(starting({folder / "none"}, {.output = stdio::piped}), std::errc::no_such_file_or_directory,
                   folder / "none");
    expect_failure(starting({"true"}, {.directory = folder / "none"}), std::errc::no_such_file_or_directory,
                   folder / "none");
    expect_failure(starting({}), std::errc::invalid_argument);
    expect_failure(starting({"true", std::string("a\0b", 3)}), std::errc::invalid_argument);
    expect_eq(io_descriptor_count(), descriptors);
  });
}

TEST_CASE("a destroyed process gets SIGTERM and time to act on it, and SIGKILL if it does not") {
  const scratch_folder folder;
  on_runtime({.procs = 1}, [&]() -> task<> {
    const auto start_and_destroy = [&](std::string trap, time_limit grace) -> task<> {
      const std::vector<std::string> command{"sh", "-c",
                                             "trap '" + trap + "' TERM; echo; while :; do sleep 0.01; done"};
      int id = 0;
      {
        auto child = process::start(command, {.output = stdio::piped, .directory = folder / "", .grace_period = grace});
        id = child.id();
        co_await read_text(child.output(), 1);
      }
      expect(kill(id, 0) != 0);
    };
    co_await start_and_destroy("echo saved >state; exit", 1h);
    expect_eq(co_await read_file(folder / "state"), "saved\n");
    co_await start_and_destroy("", 5ms);
  });
}

TEST_CASE("a process in a group of its own takes its descendants along, also after it has ended") {
  const bool by_kill = GENERATE(false, true);
  on_runtime({.procs = 1}, [=]() -> task<> {
    const std::vector<std::string> command{"sh", "-c", "sleep 1000 & exit 3"};
    auto child = process::start(command, {.output = stdio::piped, .new_process_group = true, .grace_period = 5ms});
    pipe_end output = std::move(child.output());
    expect_eq((co_await child.wait()).code, 3);
    expect_eq(output.try_read(std::string(1, ' ')).error(), std::errc::operation_would_block);
    if (by_kill) {
      child.kill();
    } else {
      child = process();
    }
    expect_eq(co_await read_to_end(output), "");
  });
}

TEST_CASE("a program that is still open for writing starts once it has been closed") {
  const scratch_folder folder;
  on_runtime({.procs = 2}, [&]() -> task<> {
    file script = co_await file::open(folder / "script", {.write = true, .create_new = true, .mode = 0700});
    co_await script.write_all("#!/bin/sh\nexit 4\n");
    auto starting = spawn([&] { return process::start(std::vector{folder / "script"}); });
    co_await settle();
    co_await script.close();
    process child = co_await starting;
    expect_eq((co_await child.wait()).code, 4);
  });
}

TEST_CASE("a signal_set hears a signal that every thread of the program blocks") {
  sigset_t only{};
  sigset_t before{};
  sigaddset(&only, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &only, &before);
  on_each_size([]() -> task<> {
    signal_set caught{SIGUSR2};
    kill(getpid(), SIGUSR2);
    expect_eq(co_await caught.wait(), SIGUSR2);
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST_CASE("a child's exit loses a race to a task that finishes, and can be waited for again") {
  on_runtime({.procs = 1}, []() -> task<> {
    auto child = process::start({"true"});
    const auto finish_late = []() -> task<bool> { co_return (co_await ending_of(sleep(1h))).cancelled; };
    expect_eq((co_await race(finish_late, child.wait())).index(), 0);
    expect((co_await child.wait()).success());
  });
}

}  // namespace
}  // namespace plait::test
