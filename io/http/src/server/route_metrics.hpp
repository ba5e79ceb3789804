// The count and the duration of each route's requests, for the whole process.
#pragma once

#include <plait/runtime/clock.hpp>

#include "message/access.hpp"

namespace plait::http::internal {

/// Until then, a request only tests a flag.
void start_counting_requests() noexcept;

/// In Prometheus's text format.
std::string describe_routes();

/// Counts one request as it ends.
class counted_request {
 public:
  explicit counted_request(const route& chosen) noexcept;
  counted_request(const counted_request&) = delete;
  counted_request& operator=(const counted_request&) = delete;
  ~counted_request();

  /// Passes the response through. Without one, the request counts as given up, under nginx's status for that.
  response&& answered(response&& given) noexcept {
    status_ = given.status();
    return std::move(given);
  }

 private:
  const route* route_ = nullptr;  // null if it is not counted
  steady_clock::time_point began_;
  int status_ = 499;
};

}  // namespace plait::http::internal
