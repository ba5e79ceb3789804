#pragma once

#include <plait/http/request.hpp>
#include <plait/http/response.hpp>
#include <plait/io/time_limit.hpp>

#include <span>

namespace plait::http {

class next;

/// A callable that takes a `request&`, and returns a `task<response>` or, if it never waits, a `response`. One object
/// serves all requests, from several threads at once.
template <class F>
concept handler = std::invocable<F&, request&> && (std::same_as<std::invoke_result_t<F&, request&>, task<response>> ||
                                                   std::same_as<std::invoke_result_t<F&, request&>, response>);

/// Wraps handlers: it may answer by itself, or await `next(request)` and change the response or catch its exception.
using middleware = std::function<task<response>(request&, next)>;

namespace internal {

using erased_handler = std::function<task<response>(request&)>;
class route_table;

template <class F>
task<response> call_plain_handler(F& plain, request& asked) {
  co_return plain(asked);
}

/// Its frame keeps `rest` for middleware that takes it by reference.
template <class F, class Next>
task<response> call_middleware(F& layer, request& asked, Next rest) {
  co_return co_await layer(asked, std::move(rest));
}

template <handler F>
erased_handler erase(F f) {
  if constexpr (std::same_as<std::invoke_result_t<F&, request&>, response>) {
    return shared([plain = std::move(f)](request& asked) mutable { return call_plain_handler(plain, asked); });
  } else {
    return shared(std::move(f));
  }
}

}  // namespace internal

/// The rest of the middleware, and then the handler.
class next {
 public:
  next(std::span<const middleware> rest, const internal::erased_handler& last) noexcept : rest_(rest), last_(&last) {}
  task<response> operator()(request& asked) const;

 private:
  std::span<const middleware> rest_;
  const internal::erased_handler* last_;
};

/// Middleware that cancels a handler after `limit`, and answers 503. The handler sees it as `this_task::deadline()`.
middleware deadline(time_limit limit);

/// Chooses a handler by method and path. In a pattern, `{name}` matches one segment that is not empty, and a final
/// `{name...}` matches the rest of the path; `*` is short for `{*...}`. Segment by segment, literal text is preferred
/// to the first, and that to the second. Copies share their handlers. Threads: any number, once it is no longer
/// changed.
class router {
 public:
  router();
  /// Sends every request to one handler.
  template <handler F>
  router(F only) : router() {  // NOLINT(*-explicit-*)
    any("/*", std::move(only));
  }
  router(const router& other);
  router& operator=(const router& other);
  ~router();

  /// Throws `std::system_error(invalid_argument)` if the pattern is malformed, or the route exists already.
  template <handler F>
  router& route(std::string_view method, std::string_view pattern, F f) {
    return add(method, pattern, internal::erase(std::move(f)));
  }

  // clang-format off
  /// It answers HEAD too, unless that has a route of its own.
  template <handler F> router& get(std::string_view pattern, F f) { return route("GET", pattern, std::move(f)); }
  template <handler F> router& post(std::string_view pattern, F f) { return route("POST", pattern, std::move(f)); }
  template <handler F> router& put(std::string_view pattern, F f) { return route("PUT", pattern, std::move(f)); }
  template <handler F> router& patch(std::string_view pattern, F f) { return route("PATCH", pattern, std::move(f)); }
  /// DELETE, whose own name is a keyword.
  template <handler F> router& del(std::string_view pattern, F f) { return route("DELETE", pattern, std::move(f)); }
  /// For every method that has no route of its own with this pattern.
  template <handler F> router& any(std::string_view pattern, F f) { return route("*", pattern, std::move(f)); }
  // clang-format on

  /// Wraps all of its routes, earlier and later, and its 404 and 405. The first to be added is the outermost.
  template <std::invocable<request&, next> F>
  router& use(F f) {
    return wrap(internal::shared([layer = std::move(f)](request& asked, next rest) mutable {
      return internal::call_middleware(layer, asked, rest);
    }));
  }

  /// Adds the present routes of `other` below `prefix`, each inside the middleware of `other`.
  router& mount(std::string_view prefix, const router& other);

  /// Answers one request, as a server does, except that a handler's exception passes through.
  task<response> handle(request& asked PLAIT_LIFETIMEBOUND) const PLAIT_LIFETIMEBOUND;

 private:
  friend internal::access;

  router& add(std::string_view method, std::string_view pattern, internal::erased_handler f);
  router& wrap(middleware f);

  std::unique_ptr<internal::route_table> table_;
};

}  // namespace plait::http
