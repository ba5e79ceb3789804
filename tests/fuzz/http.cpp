// What plait::http adds to its libraries' parsers: the rules of framing, the router, and the grammars of its text.
#include <algorithm>
#include <plait/http/router.hpp>
#include <plait/runtime.hpp>

#include "fuzz/targets.hpp"
#include "http1/parser.hpp"
#include "message/text.hpp"

namespace plait::fuzz {
namespace {

using namespace http::internal;

/// The messages in `input`, as text, if it arrives `step` bytes at a time.
std::string parse_all(std::string_view input, std::size_t step) {
  constexpr std::size_t limit = 256;
  const bool are_responses = input.starts_with("HTTP/");
  std::string all;
  std::string buffered;
  for (;;) {
    const auto parsing = are_responses ? parser::for_response(limit, false) : parser::for_request(limit);
    std::string body;
    while (!parsing->is_complete && parsing->refusal == 0) {
      // A copy of just that size, so that a read past its end is caught.
      const std::vector<char> exact(buffered.begin(), buffered.end());
      const parser::step done = parsing->feed({exact.data(), exact.size()});
      body += done.body;
      buffered.erase(0, done.used);
      if (done.used != 0 || parsing->refusal != 0) continue;
      require(buffered.size() < limit);
      if (input.empty()) return all;
      buffered += input.substr(0, step);
      input.remove_prefix(std::min(step, input.size()));
    }
    if (parsing->refusal != 0) return all;

    const message_head& head = parsing->head;
    require(!head.length || (!head.fields.get("Transfer-Encoding") && (are_responses || *head.length == body.size())));
    require(are_responses || (is_token(head.method) && (head.target.starts_with('/') || head.target == "*")));
    require(are_responses || head.is_old || head.fields.get("Host"));
    all += head.method + ' ' + head.target + ' ' + std::to_string(head.status) + '\n';
    for (const http::field each : head.fields) {
      http::headers checked;
      checked.add(each.name, each.value);  // throws if it could split a header that it is passed on in
      all.append(each.name).append(":").append(each.value).append("\n");
    }
    all += body;
  }
}

/// The path that a pattern and its parameters stand for, decoded.
std::string rebuild(const http::request& asked, std::string_view pattern) {
  std::string path;
  while (!pattern.empty()) {
    const std::string_view segment = pattern.substr(1, pattern.find('/', 1) - 1);
    pattern.remove_prefix(1 + segment.size());
    path += '/';
    if (segment == "*") {
      path += asked.param("*");
    } else if (segment.starts_with('{')) {
      path += asked.param(segment.substr(1, segment.size() - (segment.ends_with("...}") ? 5 : 2)));
    } else {
      percent_decode(segment, path);
    }
  }
  return path;
}

}  // namespace

void framing(std::string_view input) {
  const std::string whole = parse_all(input, input.size());
  for (const std::size_t step : {1, 7}) require(parse_all(input, step) == whole);
}

/// A target, and then a pattern on each line.
void routes(std::string_view input) {
  static runtime own({.procs = 1});
  require(*http::form("a=" + http::percent_encode(input)).get("a") == input);
  const std::string target(take_until(input, '\n'));
  std::vector<std::string> patterns;
  http::router forward;
  http::router backward;
  const auto add = [](http::router& to, const std::string& pattern) {
    to.get(pattern, [pattern](http::request& asked) {
      std::string decoded;
      require(percent_decode(asked.path(), decoded) && rebuild(asked, pattern) == decoded);
      return http::response(200);
    });
  };
  while (!input.empty()) {
    const std::string pattern(take_until(input, '\n'));
    if (lowlevel::catch_system_error<void>([&] { add(forward, pattern); })) patterns.push_back(pattern);
  }
  std::for_each(patterns.rbegin(), patterns.rend(), [&](const std::string& pattern) { add(backward, pattern); });

  http::request one("GET", target);
  http::request other("HEAD", target);
  require(own.block_on(forward.handle(one)).status() == own.block_on(backward.handle(other)).status());
  require(one.route() == other.route());
}

}  // namespace plait::fuzz
