// Requests and responses.
#include <plait/http/errors.hpp>

#include "message/access.hpp"
#include "message/text.hpp"

namespace plait::http {

request::request(std::string method, std::string target, http::headers fields, message_body content)
    : method_(std::move(method)),
      target_(std::move(target)),
      path_size_(std::min(target_.find('?'), target_.size())),
      headers_(std::move(fields)),
      content_(std::move(content)) {
  if (path_size_ < target_.size()) query_ = http::form(std::string_view(target_).substr(path_size_ + 1));
}

std::string_view request::route() const noexcept { return route_ != nullptr ? route_->name : std::string_view(); }

std::string_view request::param(std::string_view name) const {
  for (std::size_t index = 0; route_ != nullptr && index < route_->params.size(); ++index) {
    if (route_->params[index] == name) return params_[index];
  }
  throw std::logic_error("the route \"" + std::string(route()) + "\" has no parameter {" + std::string(name) + '}');
}

task<http::form> request::form() {
  std::string_view type = *header("Content-Type");
  if (!internal::same_word(internal::trim(internal::take_until(type, ';')), "application/x-www-form-urlencoded"))
    throw status_error(415);
  const std::string encoded = co_await body();
  co_return http::form(encoded);
}

response::response(int status) { set_status(status); }

response::response(int status, std::string_view content_type, message_body content) : content_(std::move(content)) {
  set_status(status);
  headers_.add("Content-Type", content_type);
}

void response::set_status(int status) {
  if (status < 200 || status > 999)
    internal::throw_invalid("a response needs a status from 200 to 999, not " + std::to_string(status));
  status_ = status;
}

namespace {

/// `type_line` is a whole field, which needs no checking.
response typed(std::string_view type_line, std::string& body, int status) {
  response made(status);
  internal::access::lines(made.headers()) = type_line;
  made.content() = std::move(body);
  return made;
}

}  // namespace

response response::text(std::string body, int status) {
  return typed("Content-Type: text/plain; charset=utf-8\r\n", body, status);
}

response response::html(std::string body, int status) {
  return typed("Content-Type: text/html; charset=utf-8\r\n", body, status);
}

response response::json(std::string body, int status) {
  return typed("Content-Type: application/json\r\n", body, status);
}

response response::redirect(std::string_view location, int status) {
  return response(status).with_header("Location", location);
}

response response::events_from(std::function<task<>(event_writer&)> produce) {
  auto write = [produce = std::move(produce)](body_writer& out) -> task<> {
    event_writer events(out);
    co_await produce(events);
  };
  return response(200, "text/event-stream", message_body::produced_by(std::move(write), std::nullopt, true))
      .with_header("Cache-Control", "no-cache");
}

response internal::refusal(int status) { return response::text(std::string(reason_phrase(status)) + '\n', status); }

void internal::prepare(const request& asked, response& answer) {
  body_source* const source = access::source(answer.content());
  if (source == nullptr) return;
  if (std::optional<message_body> other = source->prepare(asked, answer)) answer.content() = std::move(*other);
}

}  // namespace plait::http
