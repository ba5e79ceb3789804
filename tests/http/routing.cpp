// What needs no connection: routes, middleware, headers, forms and files.
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "fixtures.hpp"

namespace plait::test {
namespace {

task<http::response> ask(const http::router& routes, std::string method, std::string target,
                         http::headers fields = {}) {
  http::request asked(std::move(method), std::move(target), std::move(fields));
  co_return co_await routes.handle(asked);
}

/// A handler that tells its route and these parameters.
auto tells(std::vector<std::string> params = {}) {
  return [params](http::request& asked) {
    std::string text(asked.route());
    for (const std::string& name : params) text.append("|").append(asked.param(name));
    return http::response::text(text);
  };
}

TEST_CASE("the most specific route wins, and its parameters are decoded after matching") {
  http::router routes;
  routes.get("/items/{id}", tells({"id"})).get("/items/new", tells()).get("/items/{id}/{part}", tells({"id", "part"}));
  routes.del("/items/{key}", tells({"key"})).get("/items/new/draft", tells()).get("/café", tells());
  routes.get("/files/{path...}", tells({"path"})).any("/any/*", tells({"*"}));
  on_runtime({}, [&]() -> task<> {
    const std::vector<std::array<std::string, 3>> cases{{"GET", "/items/7?id=8", "200 GET /items/{id}|7"},
                                                        {"GET", "/items/a%2Fb+%25", "200 GET /items/{id}|a/b+%"},
                                                        {"GET", "/items/n%65w", "200 GET /items/new"},
                                                        {"GET", "/items/new/x", "200 GET /items/{id}/{part}|new|x"},
                                                        {"DELETE", "/items/new", "200 DELETE /items/{key}|new"},
                                                        {"HEAD", "/caf%C3%A9", "200 GET /café"},
                                                        {"GET", "/files/a/b%20c/", "200 GET /files/{path...}|a/b c/"},
                                                        {"GET", "/files/", "200 GET /files/{path...}|"},
                                                        {"BREW", "/any/thing", "200 /any/*|thing"},
                                                        {"GET", "/items/", "404 Not Found\n"},
                                                        {"GET", "/files", "404 Not Found\n"},
                                                        {"GET", "/items/%zz", "400 Bad Request\n"},
                                                        {"OPTIONS", "*", "204 "}};
    for (const auto& [method, target, expected] : cases)
      expect_eq(co_await summary(ask(routes, method, target)), expected);
    const http::response refused = co_await ask(routes, "PUT", "/items/new");
    expect_eq(refused.status(), 405);
    expect_eq(*refused.header("allow"), "DELETE, GET, HEAD");
  });
  for (const char* bad : {"items", "/items/{other}", "/a{b}", "/{x}/{x}", "/{x...}/y", "/{}", "/a?b", "/%"})
    CHECK_THROWS_WITH(routes.get(bad, tells()), Catch::Matchers::ContainsSubstring(bad));
}

TEST_CASE("middleware wraps in order, and a mounted router's wraps only its own routes") {
  const auto marks = [](std::string mark) {
    return [mark](http::request& asked, const http::next& next) -> reply {
      http::response given = co_await next(asked);
      const std::string inner = co_await given.body();
      co_return http::response::text(mark + inner, given.status());
    };
  };
  http::router inner;
  inner.get("/{id}", tells({"id"})).use(marks("c"));
  http::router routes;
  routes.use(marks("a")).get("/", tells()).mount("/v/{version}/", inner).use(marks("b"));
  on_runtime({}, [&]() -> task<> {
    expect_eq(co_await summary(ask(routes, "GET", "/")), "200 abGET /");
    expect_eq(co_await summary(ask(routes, "GET", "/v/1/x")), "200 abcGET /v/{version}/{id}|x");
    expect_eq(co_await summary(ask(routes, "GET", "/x")), "404 abNot Found\n");
  });
}

TEST_CASE("users' text cannot split a header") {
  http::headers fields{{"A", " 1 "}, {"b", "x, Close"}, {"a", ""}};
  for (const std::string_view bad : {"x\r\nSet-Cookie: y", "x\n", "x\r", "\x7f"}) {
    CHECK_THROWS_AS(fields.set("a", bad), std::system_error);
    CHECK_THROWS_AS(http::response::redirect(bad), std::system_error);
  }
  for (const char* bad : {"", "a b", "a:", ":path"}) CHECK_THROWS_AS(fields.add(bad, "x"), std::system_error);
  CHECK(*fields.get("a") == "1");
  CHECK(fields.has_token("B", "close"));
  for (int round = 0; round < 20; ++round) fields.add("copy", *fields.get("b"));
  fields.set("A", *fields.get("copy"));
  CHECK(*fields.get("a") == "x, Close");
  CHECK(std::distance(fields.begin(), fields.end()) == 22);
}

TEST_CASE("queries and forms are decoded") {
  const http::request asked("GET", "/p?a=1+2&b&&a=%26%3d&c=%4");
  CHECK(asked.path() == "/p");
  CHECK(asked.query().get_all("a") == std::vector<std::string_view>{"1 2", "&="});
  CHECK((asked.query("b") && asked.query("b").empty() && !asked.query("d")));
  CHECK(*asked.query("c") == "%4");
  CHECK(http::percent_encode("a/é ~") == "a%2F%C3%A9%20~");
  on_runtime({}, []() -> task<> {
    http::request posted("POST", "/", {}, "x=%C3%A9");
    expect_eq((co_await ending_of(posted.form())).code.value(), 415);
    posted.headers().add("Content-Type", "application/x-www-form-urlencoded; charset=utf-8");
    const http::form form = co_await posted.form();
    expect_eq(*form.get("x"), "é");
    expect((co_await ending_of(posted.body())).misuse);
  });
}

struct folder {
  folder() {
    namespace fs = std::filesystem;
    std::string name = fs::temp_directory_path() / "plait-http-XXXXXX";
    top = ::mkdtemp(name.data());
    fs::create_directories(top / "root/sub");
    for (const char* file : {"secret", "root/.env", "root/a.txt", "root/sub/index.html"})
      std::ofstream(top / file) << "0123456789";
    std::ofstream(top / "root/big") << pattern(700'000);
    fs::create_symlink("../secret", top / "root/out");
    fs::create_symlink(top / "secret", top / "root/absolute");
    fs::create_symlink("../a.txt", top / "root/sub/in");
    ::mkfifo((top / "root/fifo").c_str(), 0600);
    routes.get("/*", [this](http::request& asked) { return http::response::file(top / "root", asked.param("*")); });
  }
  ~folder() { std::filesystem::remove_all(top); }

  std::filesystem::path top;
  http::router routes;
};

TEST_CASE("no file comes from outside its root") {
  const folder files;
  on_runtime({}, [&]() -> task<> {
    const std::vector<std::string> hidden{
        "/../secret", "/%2e%2e%2fsecret", "/out",    "/absolute", "/.env",
        "/fifo",      "/a.txt%00",        "/a.txt/", "/",         "/" + (files.top / "secret").string()};
    for (const std::string& target : hidden)
      expect_eq(co_await summary(ask(files.routes, "GET", target)), "404 Not Found\n");
    for (const char* target : {"/a.txt", "/sub/in", "/sub/"})
      expect_eq(co_await summary(ask(files.routes, "GET", target)), "200 0123456789");
    const http::response moved = co_await ask(files.routes, "GET", "/sub?x");
    expect_eq(*moved.header("Location"), "./sub/?x");
  });
}

TEST_CASE("a file answers ranges and conditions") {
  const folder files;
  on_runtime({}, [&]() -> task<> {
    const http::response whole = co_await ask(files.routes, "GET", "/a.txt");
    expect_eq(*whole.header("Content-Type"), "text/plain; charset=utf-8");
    const std::string tag(whole.header("ETag"));
    const std::string date(whole.header("Last-Modified"));
    const std::vector<std::pair<http::headers, std::string>> cases{
        {{{"Range", "bytes=2-4"}}, "206 234"},
        {{{"Range", "bytes=-3"}}, "206 789"},
        {{{"Range", "bytes=8-99999999999999999999999"}}, "206 89"},
        {{{"Range", "bytes=10-"}}, "416 "},
        {{{"Range", "bytes=-0"}}, "416 "},
        {{{"Range", "bytes=4-2"}}, "200 0123456789"},
        {{{"Range", "bytes=0-1,4-5"}}, "200 0123456789"},
        {{{"Range", "bytes=9-"}, {"If-Range", tag}}, "206 9"},
        {{{"Range", "bytes=9-"}, {"If-Range", "\"old\""}}, "200 0123456789"},
        {{{"If-None-Match", "\"x\", W/" + tag}}, "304 "},
        {{{"If-None-Match", "\"x\""}, {"If-Modified-Since", date}}, "200 0123456789"},
        {{{"If-Modified-Since", date}}, "304 "},
        {{{"If-Modified-Since", "Sun Nov  6 08:49:37 1994"}}, "200 0123456789"},
        {{{"If-Unmodified-Since", "Sunday, 06-Nov-94 08:49:37 GMT"}}, "412 "},
        {{{"If-Match", "W/" + tag}}, "412 "}};
    for (const auto& [fields, expected] : cases)
      expect_eq(co_await summary(ask(files.routes, "GET", "/a.txt", fields)), expected);
  });
  const http::headers range{{"Range", "bytes=1000-"}};
  on_each_protocol(files.routes, [&](site& server, http::client& web) -> task<> {
    http::response part = co_await web.get(server.url + "/big", range);
    expect_eq(*part.header("Content-Range"), "bytes 1000-699999/700000");
    expect(co_await part.body() == pattern(700'000).substr(1000));
  });
}

}  // namespace
}  // namespace plait::test
