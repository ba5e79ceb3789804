// The handlers that show the inside of the process, and the figures of each route.
#include "fixtures.hpp"

namespace plait::test {
namespace {

task<std::string> local_answer(const http::router& routes, std::string target) {
  http::request asked("GET", std::move(target));
  try {
    co_return co_await summary(routes.handle(asked));
  } catch (const http::status_error& error) {
    co_return std::to_string(error.status()) + ' ' + std::string(error.text());
  }
}

TEST_CASE("each route's requests are counted by status and timed, under its pattern, on every protocol") {
  http::router routes = http::diagnostic_routes();
  routes.get("/counted/{status}", [](http::request& asked) -> reply {
    const int status = std::stoi(std::string(asked.param("status")));
    co_await sleep(1ms);
    if (status == 410) throw http::status_error(status);
    co_return http::response(status);
  });
  routes.get("/odd\"\\\n\xff", [](http::request&) { return http::response(); });
  on_each_protocol(routes, [](site& server, http::client& web) -> task<> {
    for (const char* target : {"/counted/200", "/counted/200?x", "/counted/410", "/odd%22%5C%0A%FF", "/uncharted"})
      co_await summary(web.get(server.url + target));
  });

  on_runtime({}, [&]() -> task<> {
    const std::string page = co_await local_answer(routes, "/metrics");
    for (const char* line : {R"(requests_total{route="GET /counted/{status}",code="200"} 8)",
                             R"(requests_total{route="GET /counted/{status}",code="410"} 4)",
                             R"(requests_total{route="GET /odd%22%5C%0A%FF",code="200"} 4)",
                             R"(request_duration_seconds_bucket{route="GET /counted/{status}",le="0.0005"} 0)",
                             R"(request_duration_seconds_bucket{route="GET /counted/{status}",le="+Inf"} 12)",
                             R"(request_duration_seconds_count{route="GET /counted/{status}"} 12)"})
      expect_contains(page, std::string("\nplait_http_") + line + '\n');
    expect_contains(page, R"({route="no route",code="404"})");
    expect_eq(page.find("uncharted"), std::string::npos);
    expect_contains(page, "\nplait_processors ");
  });
}

TEST_CASE("a route has a bounded number of statuses") {
  http::router routes = http::diagnostic_routes();
  routes.get("/proxied/{status}",
             [](http::request& asked) { return http::response(std::stoi(std::string(asked.param("status")))); });
  const site_test ask_for_many = [&](site& server) -> task<> {
    const http::client web;
    for (int status = 600; status < 630; ++status)
      co_await summary(web.get(server.url + "/proxied/" + std::to_string(status)));
    const std::string page = co_await local_answer(routes, "/metrics");
    expect_contains(page, "{route=\"GET /proxied/{status}\",code=\"other\"} 6\n");
  };
  on_runtime({}, [&] { return with_site(routes, {}, ask_for_many); });
}

TEST_CASE("the handlers of the dump, the flight recording and the profile say why they refuse") {
  const http::router routes = http::diagnostic_routes();
  on_runtime({}, [&]() -> task<> {
    const auto starts = [](const std::string& answer, std::string_view start) {
      expect_eq(answer.substr(0, start.size()), start);
    };
    const std::string dump = co_await local_answer(routes, "/debug/dump");
    expect_contains(dump, " in all\n");

    starts(co_await local_answer(routes, "/debug/trace"), "409 no flight recorder");
    start_flight_recorder(1s, {.memory = 1 << 20});
    starts(co_await local_answer(routes, "/debug/trace"), "200 plaittrc");
    stop_trace();

    const std::string profile = "/debug/pprof/profile?seconds=";
    for (const char* bad : {"0", "301", "-1", "1.5", "x", "", "99999999999999999999999"})
      starts(co_await local_answer(routes, profile + bad), "400 seconds must be");
    starts(co_await timeout(299s, local_answer(routes, profile + "300")), "400 the request's time limit");

    // The branch that loses is cancelled, and must end its profile.
    const auto first = co_await race(local_answer(routes, profile + "300"), local_answer(routes, profile + "300"));
    starts(std::visit([](const std::string& answer) { return answer; }, first), "409 another profile");
    start_profile("/dev/null");
    stop_profile();
  });
}

}  // namespace
}  // namespace plait::test
