// A request from start to end: its connection, its retries, its redirects and the decoding of its body.
#include <plait/http/errors.hpp>
#include <plait/runtime/race.hpp>
#include <plait/runtime/timeout.hpp>

#include "client/gzip.hpp"
#include "client/pool.hpp"
#include "message/access.hpp"
#include "message/text.hpp"

namespace plait::http {
namespace internal {
namespace {

/// A body of at most this size goes with its head, and fits in any socket's buffer.
constexpr std::size_t short_body = 16 << 10;
constexpr int most_retries = 3;

bool is_idempotent(const client_request& asked) noexcept {
  constexpr std::array<std::string_view, 6> methods{"GET", "HEAD", "PUT", "DELETE", "OPTIONS", "TRACE"};
  return std::ranges::count(methods, asked.method) != 0 || asked.headers.get("Idempotency-Key");
}

/// One call of `client::send`.
class call {
 public:
  call(connection_pool& pool, client_request& asked)
      : pool_(pool),
        options_(pool.options()),
        asked_(asked),
        where_(url::parse(asked.url)),
        deadline_(lowlevel::deadline_after(asked.timeout.value_or(options_.timeout).span())),
        accepts_gzip_(options_.gzip && !asked.headers.get("Accept-Encoding") && !asked.headers.get("Range")) {
    if (!is_token(asked.method) || asked.method == "CONNECT")
      throw_invalid('"' + asked.method + "\" is not a method that the client can send");
    if (access::source(asked.body) == nullptr) text_ = access::held(asked.body);
  }

  /// Sends the request to where it stands, again if that is safe, until `exchange_` has the head of a response.
  task<> fetch() {
    const std::shared_ptr<origin> home = pool_.origin_of(where_);
    const bool may_repeat = text_ && is_idempotent(asked_);
    for (int retries = 0;; ++retries) {
      exchange_.reset();
      received_.clear();
      if (!home->places) exchange_ = origin::reuse(home, !may_repeat);
      if (!exchange_) co_await acquire(home);
      exchange_->deadline = deadline_;
      exchange_->stall_limit = options_.stall_timeout.span();

      const bool is_short = text_ && text_->size() <= short_body;
      const bool has_body =
          text_ != "" || asked_.method == "POST" || asked_.method == "PUT" || asked_.method == "PATCH";
      exchange_->begin({asked_.method, where_, asked_.headers, accepts_gzip_, has_body, asked_.body.size(),
                        is_short ? text_ : std::nullopt});
      task<result<>> answered = is_short ? exchange_->receive_head(exchange_->wait_limit()) : upload();
      const result<> got = co_await answered;
      if (got) co_return;

      const bool is_stale = exchange_->status == 0 && exchange_->was_stale(got.error());
      if (is_stale) home->drop_idle(time_point::max());  // the others have been idle for longer
      const bool is_safe = (is_stale && may_repeat) || (text_ && got.error() == errc::stream_refused);
      if (!is_safe || retries == most_retries) fail(got.error());
    }
  }

  /// Aims the request at where its response points. False if that is no redirect to follow.
  bool redirect() {
    const int status = exchange_->status;
    const bool keeps_body = status == 307 || status == 308;
    if ((!keeps_body && (status < 301 || status > 303)) || options_.max_redirects == 0) return false;
    const optional_view location = exchange_->fields.get("Location");
    const bool becomes_get = status == 303 ? asked_.method != "HEAD" : !keeps_body && asked_.method == "POST";
    if (!location || (!becomes_get && !text_)) return false;  // a stream cannot be sent twice
    url next = where_.follow(*location);
    if (where_.is_secure && !next.is_secure) return false;
    if (++redirects_ > options_.max_redirects) fail(errc::too_many_redirects);

    if (next.origin != where_.origin) {
      for (const char* name : {"Authorization", "Proxy-Authorization", "Cookie", "Host"}) asked_.headers.remove(name);
    }
    if (becomes_get) {
      asked_.method = "GET";
      asked_.body = {};
      text_ = "";
      for (const char* name : {"Content-Type", "Content-Encoding", "Content-Language"}) asked_.headers.remove(name);
    }
    where_ = std::move(next);
    exchange_->take_received(received_);  // so that its connection can be kept
    return true;
  }

  response finish() {
    response reply(exchange_->status);
    reply.headers() = std::move(exchange_->fields);
    if (exchange_->take_received(received_)) exchange_.reset();
    std::unique_ptr<body_source> rest = std::move(exchange_);
    if (accepts_gzip_ && (rest || !received_.empty()) && same_word(*reply.header("Content-Encoding"), "gzip")) {
      rest = gunzip(std::exchange(received_, {}), std::move(rest));
      reply.headers().remove("Content-Encoding");
      reply.headers().remove("Content-Length");
    }
    reply.content() = access::make_body(std::move(received_), std::move(rest));
    access::set_body_limit(reply, static_cast<std::uint64_t>(options_.max_body_size));
    return reply;
  }

 private:
  [[noreturn]] void fail(std::error_code cause) const {
    throw std::system_error(cause, asked_.method + ' ' + where_.name());
  }

  task<> acquire(std::shared_ptr<origin> home) {
    try {
      semaphore::permit place;
      if (home->places) {
        place = co_await timeout_at(deadline_, home->places->acquire());
        exchange_ = origin::reuse(home, !text_ || !is_idempotent(asked_));
      }
      const time_point until = std::min(deadline_, lowlevel::deadline_after(options_.connect_timeout.span()));
      if (!exchange_) exchange_ = co_await timeout_at(until, pool_.dial(home, where_));
      exchange_->place = std::move(place);
    } catch (const std::system_error& error) {
      // The cause may say more than its code, such as what is wrong with a certificate.
      std::string_view cause = error.what();
      if (const std::string ending = ": " + error.code().message(); cause.ends_with(ending))
        cause.remove_suffix(ending.size());
      if (error.code() == std::errc::timed_out) cause = "connect";
      throw std::system_error(error.code(), asked_.method + ' ' + where_.name() + ": " + std::string(cause));
    }
  }

  /// Sends a long body while it listens, since a server may refuse it early, or answer as it reads.
  task<result<>> upload() {
    const auto first = co_await race(exchange_->upload(text_, asked_.body), listen(), sleep_until(deadline_));
    if (first.index() == 2) co_return std::make_error_code(std::errc::timed_out);
    if (first.index() == 1) co_return std::get<1>(first);
    const result<> sent = std::get<0>(first);
    if (exchange_->status != 0) co_return result<>();
    if (sent.error() == std::errc::timed_out) co_return sent;
    // A server that has stopped reading may have said why.
    const result<> got = co_await exchange_->receive_head(exchange_->wait_limit());
    co_return got || sent ? got : sent;
  }

  /// Returns if the upload should stop. Of an answer that agrees to it, it keeps the body, or both sides would wait.
  task<result<>> listen() {
    const result<> got = co_await exchange_->receive_head(time_point::max());
    if (!got || exchange_->status >= 300) co_return got;
    for (;;) {
      const result<std::string_view> part = co_await exchange_->pull(time_point::max());
      if (!part) co_return part.error();
      if (part->empty()) break;
      if (std::cmp_greater(received_.size() + part->size(), std::int64_t{options_.max_body_size}))
        co_return make_error_code(errc::too_large);
      received_.append(*part);
    }
    co_await sleep_operation();  // for ever: the upload ends the race
    co_return result<>();
  }

  connection_pool& pool_;
  const client_options& options_;
  client_request& asked_;
  url where_;
  time_point deadline_;
  bool accepts_gzip_;
  std::optional<std::string_view> text_;  // the request's body, unless that is a stream
  std::int64_t redirects_ = 0;
  std::unique_ptr<exchange> exchange_;
  std::string received_;  // the start of the response's body
};

task<response> perform(std::shared_ptr<connection_pool> pool, client_request asked) {
  call one(*pool, asked);
  do {
    co_await one.fetch();
  } while (one.redirect());
  co_return one.finish();
}

}  // namespace

task<std::string_view> exchange::next() {
  const time_point until = wait_limit();
  // A server that never pauses must meet the deadline too.
  result<std::string_view> part = std::make_error_code(std::errc::timed_out);
  if (deadline == time_point::max() || steady_clock::now() < deadline) part = co_await pull(until);
  if (!part) throw std::system_error(part.error(), "read the body of a response from " + home->name);
  co_return *part;
}

}  // namespace internal

client::client(client_options settings) : pool_(std::make_shared<internal::connection_pool>(std::move(settings))) {}

task<response> client::send(client_request asked) const { return internal::perform(pool_, std::move(asked)); }

task<response> client::get(std::string_view url, http::headers fields) const {
  return send({"GET", std::string(url), std::move(fields)});
}

task<response> client::post(std::string_view url, message_body body, http::headers fields) const {
  return send({"POST", std::string(url), std::move(fields), std::move(body)});
}

task<response> client::put(std::string_view url, message_body body, http::headers fields) const {
  return send({"PUT", std::string(url), std::move(fields), std::move(body)});
}

task<response> client::del(std::string_view url, http::headers fields) const {
  return send({"DELETE", std::string(url), std::move(fields)});
}

}  // namespace plait::http
