// No error vanishes, and the logger can be replaced.
#include <sys/mman.h>

#include <string>

#include "common.hpp"

namespace plait::test {
namespace {

TEST_CASE("nothing is logged while all is well") {
  const log_capture log;
  on_each_size([](runtime& rt) {
    rt.spawn(sleep_for_ever());
    rt.spawn(sleep_for_ever()).cancel();
    CHECK_THROWS(rt.block_on(throw_text("received")));
    rt.block_on([] { std::this_thread::sleep_for(5ms); });
    rt.set_procs(3);
  });
  CHECK(log.text().empty());
}

TEST_CASE("an exception that nobody receives is logged with the task's name and spawn site") {
  const bool dropped_first = GENERATE(true, false);
  on_each_size([&](runtime& rt) {
    const log_capture log;
    event go;
    const auto body = [&]() -> task<> {
      this_task::set_name("indexer");
      co_await go.wait();
      throw std::runtime_error("bad index");
    };
    const std::string site = "logging.cpp:" + std::to_string(__LINE__ + 1);
    auto handle = rt.spawn(body);
    if (dropped_first) handle = {};
    go.set();
    rt.wait_idle();
    handle = {};
    CHECK(eventually([&] { return log.count() == 1; }));
    for (const std::string& part : {site, {"[error]"}, {"indexer"}, {"bad index"}}) expect_contains(log.text(), part);
  });
}

TEST_CASE("an exception of any type is logged, even after its runtime has gone") {
  const log_capture log;
  {
    const auto handle = runtime({.procs = 1}).spawn([] { throw 7; });
    CHECK(log.count() == 0);
  }
  CHECK(log.count("[error]") == 1);
}

TEST_CASE("a name or a message cannot forge a line or act as a format") {
  const log_capture log;
  runtime({.procs = 1}).spawn([] {
    this_task::set_name("a\nb\x1b[0m");
    throw std::runtime_error("{} %s naïve\r\n");
  });
  REQUIRE(log.count() == 1);
  CHECK(log.lines()[0].find_first_of("\r\n\x1b") == std::string::npos);
  expect_contains(log.text(), "{} %s naïve");
}

TEST_CASE("with no logger set, messages go to standard error") {
  const int original = ::dup(STDERR_FILENO);
  const int written = ::memfd_create("stderr", MFD_CLOEXEC);
  REQUIRE(::dup2(written, STDERR_FILENO) == STDERR_FILENO);
  runtime({.procs = 1}).spawn(throw_text("unheard"));
  ::dup2(original, STDERR_FILENO);
  std::string text(1000, '\0');
  CHECK(::pread(written, text.data(), text.size(), 0) > 0);
  ::close(original);
  ::close(written);
  expect_contains(text, "unheard");
}

TEST_CASE("the logger can be replaced while tasks log") {
  const log_capture outer;
  on_each_size([&](runtime& rt) {
    for (int i = 0; i < 200; ++i) rt.spawn(throw_text("racing"));
    for (int i = 0; i < 20; ++i) {
      const log_capture inner;
      rt.block_on([] { lowlevel::log(lowlevel::log_level::info, "inner"); });
      CHECK(inner.count("[info] inner") == 1);
    }
  });
  CHECK(outer.count("inner") == 0);
}

}  // namespace
}  // namespace plait::test
