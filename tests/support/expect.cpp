#include "support/expect.hpp"

#include <unistd.h>

#include <atomic>
#include <iostream>
#include <mutex>
#include <plait/runtime/errors.hpp>
#include <vector>

namespace plait::test {
namespace {

// A passing expectation takes no lock, which would order the threads and hide races from ThreadSanitizer.
std::mutex failures_mutex;
std::vector<std::string> unreported_failures;
std::atomic<bool> has_expected{false};  // relaxed, for the same reason

std::vector<std::string> take_failures() {
  const std::lock_guard lock(failures_mutex);
  return std::exchange(unreported_failures, {});
}

}  // namespace

void note_expectation() noexcept {
  if (!has_expected.load(std::memory_order_relaxed)) has_expected.store(true, std::memory_order_relaxed);
}

void fail(std::string_view message, call_site site) {
  {
    constexpr std::size_t most = 20;  // one in a loop would flood the report
    const std::lock_guard lock(failures_mutex);
    if (unreported_failures.size() == most) return;
    unreported_failures.push_back(std::string(site.file_name()) + ":" + std::to_string(site.line()) + ": " +
                                  std::string(message));
  }
  if (::gettid() == ::getpid()) report_expectations();
}

bool expect(bool holds, call_site site) {
  note_expectation();
  if (!holds) fail("the expectation does not hold", site);
  return holds;
}

bool expect_contains(std::string_view text, std::string_view part, call_site site) {
  note_expectation();
  if (text.find(part) != std::string_view::npos) return true;
  fail('"' + std::string(text) + "\" does not contain \"" + std::string(part) + '"', site);
  return false;
}

ending ending::current() {
  try {
    throw;
  } catch (const plait::cancelled&) {
    return {.returned = false, .cancelled = true, .what = "plait::cancelled"};
  } catch (const std::system_error& error) {
    return {.returned = false, .code = error.code(), .what = error.what()};
  } catch (const std::logic_error& error) {
    return {.returned = false, .misuse = true, .what = error.what()};
  } catch (const std::exception& error) {
    return {.returned = false, .what = error.what()};
  } catch (...) {
    return {.returned = false, .what = "an exception of unknown type"};
  }
}

void report_expectations() {
  const std::vector<std::string> failures = take_failures();
  for (const std::string& failure : failures) FAIL_CHECK(failure);
  if (has_expected.exchange(false, std::memory_order_relaxed) && failures.empty()) SUCCEED();
}

bool print_unreported_failures() {
  const std::vector<std::string> failures = take_failures();
  for (const std::string& failure : failures) std::cerr << "FAILED: " << failure << '\n';
  return !failures.empty();
}

}  // namespace plait::test
