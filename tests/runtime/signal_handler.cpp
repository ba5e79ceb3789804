// lowlevel::signal_handler shares a signal with the program.
#include <plait/runtime/lowlevel/signal_handler.hpp>

#include "common.hpp"

namespace plait::test {
namespace {

lowlevel::signal_handler library;
counter heard_by_library{0};
counter heard_by_program{0};

void in_library(int /*number*/, siginfo_t* info, void* context) {
  ++heard_by_library;
  library.pass_on(info, context);
}

void in_program(int number) { heard_by_program += number == SIGUSR2 ? 1 : 0; }

void reset(void (*action)(int)) {
  library = {};
  heard_by_library = heard_by_program = 0;
  REQUIRE(std::signal(SIGUSR2, action) != SIG_ERR);
}

TEST_CASE("a signal handler passes signals on to the one that it displaced, and puts that back") {
  reset(in_program);
  CHECK(!library.is_installed());
  REQUIRE(library.install(SIGUSR2, in_library));
  CHECK(library.is_installed());
  CHECK(library.displaced_a_handler());
  CHECK(std::raise(SIGUSR2) == 0);
  CHECK(heard_by_library == 1);
  CHECK(heard_by_program == 1);
  library.restore();
  CHECK(std::signal(SIGUSR2, SIG_DFL) == in_program);
}

TEST_CASE("a signal handler passes nothing on to the default action") {
  reset(SIG_DFL);
  REQUIRE(library.install(SIGUSR2, in_library));
  CHECK(!library.displaced_a_handler());
  CHECK(std::raise(SIGUSR2) == 0);
  CHECK(heard_by_library == 1);
  library.restore();
  CHECK(std::signal(SIGUSR2, SIG_DFL) == SIG_DFL);
}

TEST_CASE("a signal handler that has been replaced leaves its successor in place") {
  reset(SIG_DFL);
  REQUIRE(library.install(SIGUSR2, in_library));
  REQUIRE(std::signal(SIGUSR2, in_program) != SIG_ERR);
  CHECK(!library.is_installed());
  library.restore();
  CHECK(std::signal(SIGUSR2, SIG_DFL) == in_program);
}

TEST_CASE("a signal that cannot be handled is refused") {
  reset(SIG_DFL);
  CHECK(!library.install(SIGKILL, in_library));
  CHECK(!library.is_installed());
}

}  // namespace
}  // namespace plait::test
