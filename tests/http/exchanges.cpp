// The client with the server, in both versions of HTTP.
#include "fixtures.hpp"

namespace plait::test {
namespace {

TEST_CASE("requests and responses of any size pass, and many at once") {
  http::router routes = basic_routes();
  routes.any("/tell", [](http::request& asked) {
    const std::string text = std::string(asked.header("host")) + ' ' + std::string(asked.header("X-A")) + ' ' +
                             std::string(asked.query("q")) + ' ' + asked.peer().host() + (asked.is_secure() ? "s" : "");
    return http::response::json(text, 201).with_header("Content-Length", "1").with_header("Keep-Alive", "x");
  });
  const http::headers fields{{"x-a", "1"}, {"Host", "name"}};
  on_each_protocol(routes, [&](site& server, http::client& web) -> task<> {
    const std::string tail = server.url.starts_with("https") ? "s" : "";
    expect_eq(co_await summary(web.put(server.url + "/tell?q=a é#x", "", fields)), "201 name 1 a é 127.0.0.1" + tail);
    http::client_request head{.method = "HEAD", .url = server.url};
    http::response bare = co_await web.send(std::move(head));
    expect(*bare.header("content-length") == "5" && bare.header("date") && (co_await bare.body()).empty());
    co_await scope([&](task_group& group) {
      for (const std::size_t size : {0, 1, 16384, 16385, 70'000, 1'500'000}) {
        group.spawn([&, size]() -> task<> {
          const std::string text = pattern(size);
          for (int round = 0; round < 2; ++round)
            expect(co_await summary(web.post(server.url + "/echo", text)) == "200 " + text);
        });
      }
    });
  });
}

TEST_CASE("a proxy passes both bodies on as streams") {
  http::router routes;
  routes.post("/echo", [](http::request& asked) {
    return http::response::stream([&](http::body_writer& out) { return asked.content().write_to(out); });
  });
  const http::client* upstream = nullptr;
  routes.post("/proxy", [&](http::request& asked) {
    const std::string scheme = asked.is_secure() ? "https://" : "http://";
    return upstream->post(scheme + std::string(asked.header("host")) + "/echo", std::move(asked.content()));
  });
  on_each_protocol(routes, [&](site& server, http::client& web) -> task<> {
    upstream = &web;
    const std::string text = pattern(100'000);
    const auto produce = [&](http::body_writer& out) -> task<> {
      for (int part = 0; part < 20; ++part) co_await out.write_all(text);
    };
    const std::string got = co_await summary(web.post(server.url + "/proxy", http::message_body::stream(produce)));
    expect(got.size() == 4 + 20 * text.size() && got.ends_with(text));
  });
}

TEST_CASE("a producer stays only a little ahead of its reader, holds up nobody, and ends when the reader goes") {
  std::atomic<std::size_t> written = 0;
  event ended;
  http::router routes = basic_routes();
  routes.get("/flood", [&](http::request&) {
    const auto flood = [&](http::body_writer& out) -> task<> {
      for (const std::string part(1 << 20, 'x'); written < 256; ++written) co_await out.write_all(part);
    };
    return http::response::stream(
        [&, flood](http::body_writer& out) { return finally(flood(out), [&] { ended.set(); }); });
  });
  on_each_protocol(routes, [&](site& server, http::client& web) -> task<> {
    written = 0;
    ended.reset();
    {
      http::response flood = co_await web.get(server.url + "/flood");
      std::string first(1, 0);
      expect(co_await flood.read(first) == 1 && first == "x");
      for (int round = 0; round < 50; ++round) expect_eq(co_await summary(web.get(server.url)), "200 hello");
    }
    co_await ended.wait();
    expect_at_most(written.load(), 64U);  // what the kernel's buffers can hold
  });
}

TEST_CASE("a handler is named for its route, holds up no other, and is cancelled when its client goes") {
  event begun;
  event ended;
  std::atomic<bool> released = false;
  http::router routes = basic_routes();
  routes.get("/wait/{id}", [&](http::request&) -> reply {
    expect_eq(this_task::name(), "GET /wait/{id}");
    co_await hang(begun, ended);
    co_return http::response();
  });
  routes.get("/block", [&](http::request&) {
    begun.set();
    released.wait(false);
    return http::response::text("done");
  });
  on_each_protocol(routes, [&](site& server, http::client& web) -> task<> {
    begun.reset();
    ended.reset();
    auto waiting = spawn(web.get(server.url + "/wait/1"));
    co_await begun.wait();
    begun.reset();
    released = false;
    auto blocked = spawn(summary(web.get(server.url + "/block")));
    co_await begun.wait();
    expect_eq(co_await summary(web.get(server.url)), "200 hello");
    released = true;
    released.notify_all();
    expect_eq(co_await blocked, "200 done");
    expect(!ended.is_set());
    waiting.cancel();
    co_await ended.wait();
  });
}

TEST_CASE("a failure is logged and tells the client nothing, and a deadline gives 503") {
  http::router routes;
  routes.get("/fail", [](http::request&) -> http::response { throw std::runtime_error("secret"); });
  routes.get("/refuse", [](http::request&) -> http::response { throw http::status_error(409, "taken"); });
  routes.get("/half", [](http::request&) {
    return http::response::stream([](http::body_writer& out) -> task<> {
      co_await out.write_all("half");
      co_await out.flush();
      throw std::runtime_error("secret");
    });
  });
  http::router slow;
  slow.use(http::deadline(1ms)).get("/slow", [](http::request&) -> reply {
    expect(this_task::deadline().has_value());
    co_await sleep(1h);
    co_return http::response();
  });
  on_each_protocol(routes.mount("/", slow), [&](site& server, http::client& web) -> task<> {
    const log_capture logs;
    expect_eq(co_await summary(web.get(server.url + "/fail")), "500 Internal Server Error\n");
    expect_contains(logs.text(), "GET /fail");
    expect_eq(co_await summary(web.get(server.url + "/refuse")), "409 taken");
    expect_eq(co_await summary(web.get(server.url + "/slow")), "503 Service Unavailable\n");
    expect(!(co_await ending_of(summary(web.get(server.url + "/half")))).returned);
    expect_eq(logs.count("secret"), 2);
    expect_eq(logs.count("[error]"), 2);
  });
}

TEST_CASE("a body over its limit is refused, whether or not its size was declared") {
  const auto endless = [](http::body_writer& out) -> task<> {
    for (const std::string part(10'000, 'x');;) co_await out.write_all(part);
  };
  http::router routes = basic_routes();
  routes.get("/endless", [&](http::request&) { return http::response::stream(endless); });
  const auto test = [&](site& server, http::client& web) -> task<> {
    const std::string echo = server.url + "/echo";
    expect_eq((co_await summary(web.post(echo, pattern(1000)))).substr(0, 3), "200");
    expect_eq(co_await summary(web.post(echo, pattern(1001))), "413 Content Too Large\n");
    const http::response refused = co_await web.post(echo, http::message_body::stream(endless));
    expect_eq(refused.status(), 413);
    http::response flood = co_await web.get(server.url + "/endless");
    expect((co_await ending_of(flood.body())).code == http::errc::too_large);
    std::string room(1, 0);
    expect((co_await ending_of(flood.read(room))).code == io_errc::partial_transfer);
    http::headers fields;
    fields.add("X", pattern(2000));
    expect_eq((co_await summary(web.get(server.url, fields))).substr(0, 3), "431");
  };
  on_each_protocol(routes, test, {.max_header_size = 1000, .max_body_size = 1000}, {.max_body_size = 50'000});
}

TEST_CASE("a drain answers what has arrived, and ends streams of events") {
  event begun;
  event released;
  http::router routes;
  routes.get("/slow", [&](http::request&) -> reply {
    begun.set();
    co_await released.wait();
    co_return http::response::text("late");
  });
  routes.get("/events", [](http::request&) {
    return http::response::events([](http::event_writer& events) -> task<> {
      const http::server_event first{.data = "a\r\nid: b\r", .name = "n", .id = "1"};
      co_await events.send(first);
      expect((co_await ending_of([&]() -> task<> { co_await events.send({.id = "x\n"}); }())).code ==
             std::errc::invalid_argument);
      co_await sleep(1h);
    });
  });
  on_each_protocol(routes, [&](site& server, http::client& web) -> task<> {
    begun.reset();
    released.reset();
    http::response events = co_await web.get(server.url + "/events");
    std::string first(1, 0);
    co_await events.read(first);
    auto slow = spawn(summary(web.get(server.url + "/slow")));
    co_await begun.wait();
    server.listener.close();
    expect_eq(first + co_await events.body(), "event: n\nid: 1\ndata: a\ndata: id: b\ndata: \n\n");
    expect(!server.drained.is_set());
    released.set();
    expect_eq(co_await slow, "200 late");
    co_await server.drained.wait();
  });
}

TEST_CASE("both versions are served on a Unix socket") {
  on_runtime({}, []() -> task<> {
    const std::string path = "@plait-http-" + std::to_string(::getpid());
    unix_listener listener = unix_listener::bind(path);
    auto serving = spawn(
        http::serve(listener, [](http::request& asked) { return http::response::text(std::string(asked.version())); }));
    const http::client old({.unix_socket = path});
    const http::client multiplexing({.protocol = http::protocol::http2, .unix_socket = path});
    expect_eq(co_await summary(old.get("http://anywhere/")), "200 HTTP/1.1");
    expect_eq(co_await summary(multiplexing.get("http://anywhere/")), "200 HTTP/2");
    listener.close();
    co_await serving;
  });
}

}  // namespace
}  // namespace plait::test
