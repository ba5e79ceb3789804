// Routes are a tree of path segments, which a request walks depth first, the most specific branch first.
#include <plait/http/router.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "message/text.hpp"
#include "server/server.hpp"

namespace plait::http {
namespace internal {
namespace {

constexpr std::string_view any_method = "*";

struct endpoint : route {
  std::string method;
  std::string pattern;
  erased_handler handle;
};

using endpoints = std::vector<std::shared_ptr<const endpoint>>;

struct node {
  // Children, as indices. Zero is the root, and so stands for none.
  std::map<std::string, std::size_t, std::less<>> literals;
  std::size_t parameter = 0;
  std::size_t wildcard = 0;
  endpoints ends;
};

/// An answer of the router's own.
template <class Answer>
std::shared_ptr<const endpoint> built_in(std::vector<std::string> params, Answer answer) {
  return std::make_shared<endpoint>(endpoint{{"no route", std::move(params)}, {}, {}, erase(answer)});
}

const endpoint* with_method(const endpoints& ends, std::string_view method) noexcept {
  const auto found = std::ranges::find_if(ends, [&](const auto& each) { return each->method == method; });
  return found != ends.end() ? found->get() : nullptr;
}

/// One request's walk. It recurses no deeper than the longest pattern.
class search {
 public:
  search(const std::vector<node>& nodes, std::string_view method, std::vector<std::string>& params) noexcept
      : nodes_(nodes), method_(method), params_(params) {}

  /// `path` is empty, or starts with the slash before the next segment.
  const endpoint* from(const node& here, std::string_view path) {  // NOLINT(misc-no-recursion)
    if (path.empty()) return choose(here.ends);
    const std::string_view raw = path.substr(1, path.find('/', 1) - 1);
    const std::string_view rest = path.substr(1 + raw.size());
    std::string decoded;
    if (raw.find('%') != std::string_view::npos) percent_decode(raw, decoded);
    const std::string_view segment = decoded.empty() ? raw : decoded;

    if (const auto literal = here.literals.find(segment); literal != here.literals.end()) {
      if (const endpoint* found = from(nodes_[literal->second], rest)) return found;
    }
    if (here.parameter != 0 && !segment.empty()) {
      params_.emplace_back(segment);
      if (const endpoint* found = from(nodes_[here.parameter], rest)) return found;
      params_.pop_back();
    }
    const endpoint* found = here.wildcard != 0 ? choose(nodes_[here.wildcard].ends) : nullptr;
    if (found != nullptr) percent_decode(path.substr(1), params_.emplace_back());
    return found;
  }

  /// The methods of the routes that matched but for their method, for `Allow`.
  std::string allowed() const {
    std::string list;
    for (const std::string_view method : allowed_) list.append(list.empty() ? "" : ", ").append(method);
    return list;
  }

 private:
  const endpoint* choose(const endpoints& ends) {
    const endpoint* found = with_method(ends, method_);
    if (found == nullptr && method_ == "HEAD") found = with_method(ends, "GET");
    if (found == nullptr) found = with_method(ends, any_method);
    if (found != nullptr) return found;
    for (const auto& each : ends) {
      allowed_.insert(each->method);
      if (each->method == "GET") allowed_.insert("HEAD");
    }
    return nullptr;
  }

  const std::vector<node>& nodes_;
  std::string_view method_;
  std::vector<std::string>& params_;
  std::set<std::string_view> allowed_;
};

bool has_malformed_escape(std::string_view path) {
  std::string unused;
  return path.find('%') != std::string_view::npos && !percent_decode(path, unused);
}

/// Middleware sees the response as the client will.
task<response> prepared(const erased_handler& handle, request& asked) {
  response given = co_await handle(asked);
  prepare(asked, given);
  co_return std::move(given);
}

}  // namespace

class route_table {
 public:
  void add(std::string_view method, std::string_view pattern, erased_handler handle) {
    const std::string name = (method == any_method ? "" : std::string(method) + ' ') + std::string(pattern);
    const auto require = [&](bool holds, const char* fault) {
      if (!holds) throw_invalid("the route \"" + name + "\" " + fault);
    };
    require(is_token(method), "has a malformed method");
    require(pattern.starts_with('/'), "must start with a slash");
    endpoint made{{name, {}}, std::string(method), std::string(pattern), std::move(handle)};

    std::size_t at = 0;
    for (std::string_view path = pattern; !path.empty();) {
      std::string_view segment = path.substr(1, path.find('/', 1) - 1);
      path.remove_prefix(1 + segment.size());
      if (segment == "*") segment = "{*...}";
      if (!segment.starts_with('{') || !segment.ends_with('}')) {
        require(segment.find_first_of("{}*?") == std::string_view::npos,
                "has a query, or a parameter or a wildcard that is not a whole segment");
        std::string literal;
        require(percent_decode(segment, literal), "has a malformed escape");
        const auto known = nodes_[at].literals.find(literal);
        const std::size_t child = known != nodes_[at].literals.end() ? known->second : add_node();
        at = nodes_[at].literals[literal] = child;
        continue;
      }
      std::string_view param = segment.substr(1, segment.size() - 2);
      const bool is_wildcard = param.ends_with("...");
      if (is_wildcard) param.remove_suffix(3);
      require(is_token(param) && std::ranges::count(made.params, param) == 0, "needs a distinct name in each {}");
      require(!is_wildcard || path.empty(), "goes on after its wildcard");
      made.params.emplace_back(param);
      const auto branch = is_wildcard ? &node::wildcard : &node::parameter;
      const std::size_t child = nodes_[at].*branch != 0 ? nodes_[at].*branch : add_node();
      at = nodes_[at].*branch = child;
    }
    require(with_method(nodes_[at].ends, method) == nullptr, "matches the same requests as an earlier one");
    nodes_[at].ends.push_back(std::make_shared<endpoint>(std::move(made)));
  }

  void mount(std::string_view prefix, const route_table& other) {
    if (prefix.ends_with('/')) prefix.remove_suffix(1);
    const auto copy = std::make_shared<const route_table>(other);
    for (const node& place : copy->nodes_) {
      for (const auto& each : place.ends) {
        add(each->method, std::string(prefix) + each->pattern,
            [copy, &inner = *each](request& asked) { return copy->run(inner, asked); });
      }
    }
  }

  const endpoint& find(std::string_view method, std::string_view path, std::vector<std::string>& params) const {
    params.clear();
    if (path == "*" && method == "OPTIONS") return *whole_server_;
    if (!path.starts_with('/') || has_malformed_escape(path)) return *malformed_;
    search walk(nodes_, method, params);
    if (const endpoint* found = walk.from(nodes_.front(), path)) return *found;
    return params.emplace_back(walk.allowed()).empty() ? *not_found_ : *not_allowed_;
  }

  task<response> run(const endpoint& chosen, request& asked) const {
    return layers.empty() ? chosen.handle(asked) : next(layers, chosen.handle)(asked);
  }

  std::vector<middleware> layers;

 private:
  std::size_t add_node() {
    nodes_.emplace_back();
    return nodes_.size() - 1;
  }

  std::vector<node> nodes_{1};
  std::shared_ptr<const endpoint> whole_server_ = built_in({}, [](request&) { return response(204); });
  std::shared_ptr<const endpoint> malformed_ = built_in({}, [](request&) { return refusal(400); });
  std::shared_ptr<const endpoint> not_found_ = built_in({}, [](request&) { return refusal(404); });
  std::shared_ptr<const endpoint> not_allowed_ =
      built_in({"allowed"}, [](request& asked) { return refusal(405).with_header("Allow", asked.param("allowed")); });
};

std::string_view find_route(const router& routes, request& asked) {
  const route& found = access::table(routes).find(asked.method(), asked.path(), access::params(asked));
  access::route_of(asked) = &found;
  return found.name;
}

task<response> run_route(const router& routes, request& asked) {
  return access::table(routes).run(static_cast<const endpoint&>(*access::route_of(asked)), asked);
}

}  // namespace internal

task<response> next::operator()(request& asked) const {
  return rest_.empty() ? internal::prepared(*last_, asked) : rest_.front()(asked, next(rest_.subspan(1), *last_));
}

router::router() : table_(std::make_unique<internal::route_table>()) {}
router::router(const router& other) : table_(std::make_unique<internal::route_table>(*other.table_)) {}
router::~router() = default;

router& router::operator=(const router& other) {
  if (this != &other) *table_ = *other.table_;
  return *this;
}

router& router::add(std::string_view method, std::string_view pattern, internal::erased_handler f) {
  table_->add(method, pattern, std::move(f));
  return *this;
}

router& router::wrap(middleware f) {
  table_->layers.push_back(std::move(f));
  return *this;
}

router& router::mount(std::string_view prefix, const router& other) {
  table_->mount(prefix, *other.table_);
  return *this;
}

task<response> router::handle(request& asked) const {
  internal::find_route(*this, asked);
  response given = co_await internal::run_route(*this, asked);
  internal::prepare(asked, given);
  co_return std::move(given);
}

}  // namespace plait::http
