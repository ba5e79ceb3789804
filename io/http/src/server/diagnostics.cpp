#include <plait/http/diagnostics.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <plait/http/errors.hpp>
#include <plait/io/file.hpp>
#include <plait/runtime/profile.hpp>
#include <plait/runtime/sleep.hpp>
#include <plait/runtime/stats.hpp>
#include <plait/runtime/this_task.hpp>
#include <plait/runtime/trace.hpp>

#include "message/text.hpp"
#include "server/route_metrics.hpp"

namespace plait::http {
namespace {

/// A file in memory, for the functions that write to a path.
class scratch_file {
 public:
  scratch_file() : descriptor_(memfd_create("plait", MFD_CLOEXEC)) {
    if (descriptor_ < 0) lowlevel::throw_error({errno, std::system_category()}, "memfd_create");
  }
  scratch_file(const scratch_file&) = delete;
  scratch_file& operator=(const scratch_file&) = delete;
  ~scratch_file() { ::close(descriptor_); }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
};

task<response> as_download(const scratch_file& written, std::string name) {
  const std::string path = written.path();
  std::string bytes = co_await read_file(path);
  co_return response(200, "application/octet-stream", std::move(bytes))
      .with_header("Content-Disposition", "attachment; filename=" + name)
      .with_header("Cache-Control", "no-store");
}

/// With that header, `go tool pprof` shows the text.
response profile_refusal(int status, const std::string& why) {
  return response::text(why + '\n', status).with_header("X-Go-Pprof", "1");
}

task<response> take_profile(request& asked) {
  const std::uint64_t count = internal::parse_number(asked.query("seconds").value_or("10")).value_or(0);
  if (count < 1 || count > 300) co_return profile_refusal(400, "seconds must be a whole number from 1 to 300");
  const std::chrono::seconds length(count);
  if (const auto deadline = this_task::deadline(); deadline && *deadline - steady_clock::now() <= length)
    co_return profile_refusal(400, "the request's time limit would end first: ask for fewer seconds");

  const scratch_file written;
  try {
    start_profile(written.path());
  } catch (const std::logic_error&) {
    co_return profile_refusal(409, "another profile is running");
  } catch (const std::system_error& error) {
    co_return profile_refusal(500, error.what());
  }
  std::exception_ptr interruption;
  try {
    co_await sleep(length);
  } catch (...) {
    interruption = std::current_exception();
  }
  stop_profile();
  if (interruption) std::rethrow_exception(interruption);
  co_return co_await as_download(written, "profile");
}

task<response> save_recording(request& /*asked*/) {
  const scratch_file written;
  try {
    save_flight_recording(written.path());
  } catch (const std::logic_error&) {
    throw status_error(409, "no flight recorder is running: call start_flight_recorder, or set PLAIT_TRACE_WINDOW\n");
  }
  co_return co_await as_download(written, "flight.trace");
}

}  // namespace

std::function<task<response>(request&)> metrics_handler() {
  internal::start_counting_requests();
  return internal::erase([](request&) {
    return response(200, "text/plain; version=0.0.4; charset=utf-8",
                    to_prometheus(this_runtime::stats()) + internal::describe_routes());
  });
}

std::function<task<response>(request&)> dump_handler() {
  // Tasks' names may be users' text, which a browser must not take for a page.
  return internal::erase(
      [](request&) { return response::text(this_runtime::dump()).with_header("X-Content-Type-Options", "nosniff"); });
}

std::function<task<response>(request&)> profile_handler() { return take_profile; }

std::function<task<response>(request&)> flight_recording_handler() { return save_recording; }

router diagnostic_routes() {
  router routes;
  routes.get("/metrics", metrics_handler());
  routes.get("/debug/dump", dump_handler());
  routes.get("/debug/pprof/profile", profile_handler());
  routes.get("/debug/trace", flight_recording_handler());
  return routes;
}

}  // namespace plait::http
