#include "http/response.hpp"

#include <array>
#include <ctime>
#include <plait/runtime/stats.hpp>

namespace http {
namespace {

struct response {
  std::string_view status;
  std::string_view fields;
  std::string_view body;
};

/// A body that has to be made goes into `made`.
response route(const request& asked, std::string& made) {
  if (!asked.refusal.empty()) return {asked.refusal, "", ""};
  if (asked.path == "/" || asked.path == "/metrics") {
    if (asked.method != "GET" && asked.method != "HEAD") return {"405 Method Not Allowed", "Allow: GET, HEAD\r\n", ""};
    if (asked.path == "/") return {"200 OK", "Content-Type: text/plain\r\n", "Hello, world!\n"};
    made = plait::to_prometheus(plait::this_runtime::stats());
    return {"200 OK", "Content-Type: text/plain; version=0.0.4\r\n", made};
  }
  if (asked.path == "/echo") {
    if (asked.method != "POST") return {"405 Method Not Allowed", "Allow: POST\r\n", ""};
    return {"200 OK", "Content-Type: application/octet-stream\r\n", asked.body};
  }
  return {"404 Not Found", "", ""};
}

/// Never inlined: in a coroutine, a thread-local's address may be that of the thread before the last await.
[[gnu::noinline]] void add_date(plait::buffered_writer& out) {
  thread_local std::time_t written = 0;
  thread_local std::array<char, 48> field{};
  thread_local std::size_t length = 0;
  if (const std::time_t now = std::time(nullptr); now != written) {
    std::tm parts{};
    length = std::strftime(field.data(), field.size(), "Date: %a, %d %b %Y %T GMT\r\n", gmtime_r(&now, &parts));
    written = now;
  }
  out.append({field.data(), length});
}

}  // namespace

void respond(const request& asked, plait::buffered_writer& out) {
  std::string made;
  const response answer = route(asked, made);
  out.append("HTTP/1.1 ");
  out.append(answer.status);
  out.append("\r\nContent-Length: ");
  out.append(std::to_string(answer.body.size()));
  out.append("\r\n");
  out.append(answer.fields);
  add_date(out);
  if (!asked.keep_alive) out.append("Connection: close\r\n");
  if (asked.keep_alive && asked.is_old) out.append("Connection: keep-alive\r\n");
  out.append("\r\n");
  if (asked.method != "HEAD") out.append(answer.body);
}

}  // namespace http
