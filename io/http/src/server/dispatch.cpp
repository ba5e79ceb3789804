// What happens between a parsed request and its response, in either version of HTTP.
#include <plait/http/errors.hpp>
#include <plait/runtime/lowlevel/failure.hpp>
#include <plait/runtime/race.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/timeout.hpp>

#include "message/text.hpp"
#include "server/route_metrics.hpp"
#include "server/server.hpp"

namespace plait::http {
namespace internal {
namespace {

task<response> within(duration limit, task<response> work, spawn_site site) {
  const time_point end = lowlevel::deadline_after(limit);
  try {
    co_return co_await timeout_at(end, std::move(work), site);
  } catch (const std::system_error& error) {
    // An earlier time-out is the handler's own failure.
    if (error.code() != std::errc::timed_out || steady_clock::now() < end) throw;
  }
  co_return refusal(503);
}

/// Whether the exception being handled only says that the running task is cancelled.
bool follows_from_cancellation() noexcept {
  if (!this_task::is_cancelled()) return false;
  try {
    throw;
  } catch (const std::system_error& error) {
    return error.code() == std::errc::operation_canceled;
  } catch (...) {
    return lowlevel::is_cancellation(std::current_exception());
  }
}

}  // namespace

void report_failure(const request& asked) noexcept {
  if (follows_from_cancellation()) return;
  std::string context;
  try {
    context = "answering " + std::string(asked.route());
    if (asked.peer() != address()) context += " for " + asked.peer().to_string();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is logged without them
  }
  // The observer adds the task-local values that the exception was thrown under.
  if (lowlevel::failure_observer* observer = lowlevel::failure_observer::current())
    return observer->log_current_exception(context);
  lowlevel::log_current_exception(context);
}

task<response> answer(const server& owner, request& asked) {
  counted_request counted(*access::route_of(asked));
  try {
    const duration limit = owner.options.request_timeout.span();
    task<response> work = run_route(owner.routes, asked);
    if (limit != duration::max()) work = within(limit, std::move(work), owner.site);
    response given = co_await work;
    prepare(asked, given);
    co_return counted.answered(std::move(given));
  } catch (const status_error& error) {
    co_return counted.answered(error.text().empty() ? refusal(error.status())
                                                    : response::text(std::string(error.text()), error.status()));
  } catch (...) {
    if (follows_from_cancellation()) lowlevel::throw_cancelled();
    report_failure(asked);
  }
  co_return counted.answered(refusal(500));
}

task<bool> write_body(const server& owner, const request& asked, message_body& content, body_writer& out,
                      std::function<bool()> writer_failed) {
  try {
    if (const body_source* source = access::source(content); source != nullptr && source->is_endless) {
      static_cast<void>(co_await race(content.write_to(out), owner.listener.closed(), owner.site));
    } else {
      co_await content.write_to(out);
    }
    co_return !writer_failed();
  } catch (const status_error&) {  // NOLINT(bugprone-empty-catch): it is too late for the status
  } catch (const std::system_error&) {
    if (!writer_failed()) report_failure(asked);
  } catch (...) {
    report_failure(asked);
  }
  co_return false;
}

std::optional<std::uint64_t> length_of(const request& asked, response& given) noexcept {
  if (is_bodiless(given.status())) return std::nullopt;
  const std::optional<std::uint64_t> size = given.content().size();
  // A handler of HEAD, or the server behind a proxy, may name the length of a body that it has left out.
  if (size == 0U && asked.method() == "HEAD") return parse_number(*given.header("Content-Length")).value_or(0);
  return size;
}

task<std::string_view> request_source::next() {
  const time_point began = steady_clock::now();
  const result<std::string_view> part = co_await pull(lowlevel::later(began, allowance_));
  if (!part) throw status_error(part.error() == std::errc::timed_out ? 408 : 400);
  if (const duration most = options_.stall_timeout.span(); options_.min_body_rate != 0 && most != duration::max()) {
    const std::chrono::duration<double> earned(static_cast<double>(part->size()) /
                                               static_cast<double>(options_.min_body_rate));
    allowance_ = std::min(most, lowlevel::clamp_span(allowance_ - (steady_clock::now() - began) + earned));
  }
  co_return *part;
}

}  // namespace internal

middleware deadline(time_limit limit) {
  return [limit](request& asked, next rest) { return internal::within(limit.span(), rest(asked), PLAIT_HERE); };
}

}  // namespace plait::http
