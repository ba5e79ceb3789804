// Assertions for any thread. Catch2's macros may be used only on the main thread, and GCC evaluates a `co_await` inside
// one twice; these are functions, and have neither fault. A failure does not end the test.
#pragma once

#include <concepts>
#include <source_location>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "support/catch.hpp"

namespace plait::test {

using call_site = std::source_location;

/// Has the run count as one with an assertion, for Catch2's `--warn NoAssertions`.
void note_expectation() noexcept;

void fail(std::string_view message, call_site site = call_site::current());

/// Gives `holds`, so that a test can stop early.
bool expect(bool holds, call_site site = call_site::current());

template <class A, class B>
bool expect_eq(const A& actual, const B& expected, call_site site = call_site::current()) {
  note_expectation();
  bool equal = false;
  if constexpr (std::integral<A> && std::integral<B> && sizeof(A) > 1 && sizeof(B) > 1) {
    equal = std::cmp_equal(actual, expected);
  } else {
    equal = actual == expected;
  }
  if (!equal)
    fail("got " + Catch::Detail::stringify(actual) + ", expected " + Catch::Detail::stringify(expected), site);
  return equal;
}

template <class A, class B>
bool expect_at_most(const A& actual, const B& most, call_site site = call_site::current()) {
  note_expectation();
  if (actual <= most) return true;
  fail(Catch::Detail::stringify(actual) + " is more than " + Catch::Detail::stringify(most), site);
  return false;
}

bool expect_contains(std::string_view text, std::string_view part, call_site site = call_site::current());

/// How a piece of work ended.
struct ending {
  bool returned = true;
  bool cancelled = false;  // by `plait::cancelled`
  bool misuse = false;     // by a `std::logic_error`
  std::error_code code;    // of a `std::system_error`
  std::string what;

  /// Describes the exception being handled.
  static ending current();
};

/// Calls `f`, and tells how that ended.
template <std::invocable F>
ending ending_of_call(F f) {
  try {
    static_cast<void>(f());
    return {};
  } catch (...) {
    return ending::current();
  }
}

/// Passes what other threads have recorded on to Catch2; the runners do so after each run. Threads: the main one.
void report_expectations();

/// Prints the failures that no test reported. True if there were any.
bool print_unreported_failures();

}  // namespace plait::test
