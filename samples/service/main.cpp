// A JSON API over PostgreSQL, which asks another service for its prices.
//
//   POST /items {"name": "tea"}     GET /items     GET /items/1     DELETE /items/1     GET /items/1/quote
//   GET /report?seconds=2           GET /metrics
#include <nlohmann/json.hpp>
#include <plait/http.hpp>

#include "service/postgres.hpp"
#include "support/http.hpp"

namespace {

namespace http = plait::http;
using nlohmann::json;
using reply = plait::task<http::response>;
using namespace std::chrono_literals;

/// A whole number from the path or the query.
std::string number(std::string_view text) {
  if (text.empty() || text.size() > 18 || text.find_first_not_of("0123456789") != std::string_view::npos)
    throw http::status_error(400, "expected a whole number\n");
  return std::string(text);
}

json item_of(const std::vector<std::string>& row) { return {{"id", std::stoll(row[0])}, {"name", row[1]}}; }

json only_item(const postgres::rows& found) {
  if (found.empty()) throw http::status_error(404, "no such item\n");
  return item_of(found[0]);
}

reply unless_database_is_down(http::request& request, http::next next) {
  try {
    co_return co_await next(request);
  } catch (const postgres::unavailable&) {
    co_return http::response::text("the database is unavailable\n", 503);
  }
}

plait::task<int> serve(samples::endpoint where, std::string database, std::string prices, bool debug) {
  postgres::database db(database, 16);
  const http::client web({.timeout = 2s});
  co_await plait::timeout(10s, db.query("create table if not exists items (id bigserial primary key, name text)"));

  http::router routes;
  routes.use(unless_database_is_down);
  routes.post("/items", [&](http::request& request) -> reply {
    json given = json::parse(co_await request.body(4096), nullptr, false);
    const std::string name = given.is_object() && given["name"].is_string() ? given["name"].get<std::string>() : "";
    if (name.empty() || name.find('\0') != std::string::npos) throw http::status_error(400, "expected a name\n");
    const auto made = co_await db.query("insert into items (name) values ($1) returning id, name", name);
    co_return http::response::json(only_item(made).dump(), 201).with_header("Location", "/items/" + made[0][0]);
  });
  routes.get("/items", [&](http::request& request) -> reply {
    const std::string after = number(request.query("after").value_or("0"));
    const auto found = co_await db.query("select id, name from items where id > $1 order by id limit 100", after);
    json page = json::array();
    for (const auto& row : found) page.push_back(item_of(row));
    co_return http::response::json(page.dump());
  });
  routes.get("/items/{id}", [&](http::request& request) -> reply {
    const auto found = co_await db.query("select id, name from items where id = $1", number(request.param("id")));
    co_return http::response::json(only_item(found).dump());
  });
  routes.del("/items/{id}", [&](http::request& request) -> reply {
    only_item(co_await db.query("delete from items where id = $1 returning id, name", number(request.param("id"))));
    co_return http::response(204);
  });
  routes.get("/items/{id}/quote", [&](http::request& request) -> reply {
    if (prices.empty()) throw http::status_error(501, "start the service with --prices URL\n");
    json item = only_item(co_await db.query("select id, name from items where id = $1", number(request.param("id"))));
    const std::string url = prices + "?name=" + http::percent_encode(item["name"].get<std::string>());
    auto asked = co_await plait::as_result(web.get(url));
    if (!asked || asked->status() != 200) throw http::status_error(502);
    const auto price = co_await plait::as_result(asked->body(4096));
    item["price"] = json::parse(price.value_or(""), nullptr, false);
    if (!item["price"].is_number()) throw http::status_error(502);
    co_return http::response::json(item.dump());
  });
  // A slow query. When the client leaves, or the deadline comes, it is cancelled in the database too.
  routes.get("/report", [&](http::request& request) -> reply {
    const std::string seconds = number(request.query("seconds").value_or("1"));
    const auto found = co_await db.query("select (select count(*) from items) from pg_sleep($1)", seconds);
    co_return http::response::json(R"({"items":)" + found[0][0] + '}');
  });
  samples::add_diagnostics(routes, debug);
  const http::server_options limits{.request_timeout = 30s};
  co_return co_await samples::serve_until_signal(where, routes, limits);
}

}  // namespace

int main(int argc, char** argv) {
  samples::endpoint where{.port = 8082};
  std::string database;
  std::string prices;
  bool debug = false;
  samples::command_line flags(R"(A JSON API over PostgreSQL. Try: curl localhost:8082/items -d '{"name": "tea"}')");
  flags.endpoint(where);
  flags.option("--database", &database, "A connection string or URI of libpq's").required();
  flags.option("--prices", &prices, "URL of a service that answers ?name=NAME with a number");
  samples::add_debug_flag(flags, debug);
  return flags.run(argc, argv, [&] { return plait::run(serve(where, database, prices, debug)); });
}
