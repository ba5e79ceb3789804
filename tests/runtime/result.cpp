// as_result, and the members of result.
#include <memory>
#include <string>

#include "common.hpp"

namespace plait::test {
namespace {

const std::error_code pipe_error = std::make_error_code(std::errc::broken_pipe);

task<int> break_pipe() {
  co_await yield();
  throw std::system_error(pipe_error, "write");
}

TEST_CASE("as_result gives a value or the code of a system_error") {
  on_each_size([]() -> task<> {
    expect_eq((co_await as_result(give_later(1))).value(), 1);
    expect_eq((co_await as_result([] { return 2; })).value(), 2);
    expect_eq((co_await as_result(blocking([] { return 3; }))).value(), 3);
    expect((co_await as_result(sleep(1us))).has_value());
    expect((co_await as_result(yield())).has_value());
    expect_eq((co_await as_result(break_pipe())).error(), pipe_error);
    expect_eq((co_await as_result(spawn(break_pipe()))).error(), pipe_error);
    expect_eq((co_await as_result(timeout(1h, break_pipe()))).error(), pipe_error);
    expect((co_await as_result(timeout(1ms, sleep_for_ever()))).error() == std::errc::timed_out);

    auto handle = spawn(sleep_for_ever());
    handle.cancel();
    expect((co_await as_result(handle)).error() == std::errc::operation_canceled);
  });
}

TEST_CASE("as_result lets other exceptions and cancellation through") {
  on_each_size([]() -> task<> {
    expect_eq((co_await ending_of(as_result(throw_text("other")))).what, "other");
    co_await in_cancelled_task([]() -> task<> {
      expect((co_await ending_of(as_result(sleep(1h)))).cancelled);
      expect((co_await ending_of(as_result(sleep_for_ever()))).cancelled);
    });
  });
}

TEST_CASE("a result holds a value") {
  const result<std::string> text("abc");
  CHECK(text.has_value());
  CHECK(static_cast<bool>(text));
  CHECK(*text == "abc");
  CHECK(text->size() == 3);
  CHECK(text.value_or("other") == "abc");
  CHECK(!text.error());
  CHECK((text == "abc"));
  CHECK(*result<std::unique_ptr<int>>(std::make_unique<int>(4)).value() == 4);
  CHECK_NOTHROW(result<>().value());
}

TEST_CASE("a result holds an error, which value throws") {
  result<int> failed(pipe_error);
  CHECK(!failed);
  CHECK(failed.error() == pipe_error);
  CHECK(failed.value_or(9) == 9);
  CHECK((failed != 0));
  CHECK(ending_of_call([&] { return failed.value(); }).code == pipe_error);
  CHECK_THROWS_AS(result<>(pipe_error).value(), std::system_error);
  failed.emplace(1);
  CHECK((failed == result<int>(1)));
}

TEST_CASE("results chain") {
  const result<int> two(2);
  const result<int> failed(pipe_error);
  const auto twice = [](int n) { return result<long>(2L * n); };
  const auto spell = [](int n) { return std::to_string(n); };
  const auto recover = [](std::error_code) { return result<int>(0); };
  const auto replace = [](std::error_code) { return std::make_error_code(std::errc::io_error); };
  CHECK(two.and_then(twice).value() == 4);
  CHECK(failed.and_then(twice).error() == pipe_error);
  CHECK(two.transform(spell).value() == "2");
  CHECK(failed.transform(spell).error() == pipe_error);
  CHECK(two.or_else(recover).value() == 2);
  CHECK(failed.or_else(recover).value() == 0);
  CHECK(two.transform_error(replace).value() == 2);
  CHECK(failed.transform_error(replace).error() == std::errc::io_error);
  CHECK(result<>().transform([] { return 1; }).value() == 1);
}

}  // namespace
}  // namespace plait::test
