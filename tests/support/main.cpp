// The entry point of every test program.
#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "support/expect.hpp"

int main(int argc, char** argv) {
  const int status = Catch::Session().run(argc, argv);
  return plait::test::print_unreported_failures() ? 1 : status;
}
