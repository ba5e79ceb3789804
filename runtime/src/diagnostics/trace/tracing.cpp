// The process's one trace or flight recorder, from its start to its stop.
#include "diagnostics/trace/tracing.hpp"

#include <unistd.h>

#include <plait/runtime/blocking.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>

#include "diagnostics/trace/trace_file.hpp"
#include "os/threads.hpp"

#include <optional>

namespace plait {
namespace detail {
namespace {

void log_trace_failure() noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    lowlevel::log(lowlevel::log_level::error, error.what());
  }
}

/// Owns the recorder.
class recording {
 public:
  recording(trace_options settings, bool overwrite) {
    if (settings.memory < std::size_t{64} << 10 || settings.memory > std::size_t{64} << 30)
      throw_error(std::make_error_code(std::errc::invalid_argument), "a trace's memory must be 64 KiB to 64 GiB");
    recorder::start(settings.memory, overwrite);
    since = recorder::read_both_clocks();
  }
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;
  ~recording() {
    stop();
    recorder::discard();
  }

  void stop() noexcept {
    if (!std::exchange(stopped_, true)) recorder::stop();
  }

  trace_format::clock_block since{};

 private:
  bool stopped_ = false;
};

/// A thread moves the events to the file, so that no worker waits for the disk.
class file_trace {
 public:
  file_trace(const std::string& path, trace_options settings) : file_(path), events_(settings, false) {
    file_.write_header(events_.since.ticks, events_.since);
    file_.write_snapshot(take_snapshot(events_.since.ticks));
    writer_ = start_service_thread("plait-trace", [this] { write_until_stopped(); });
    ++observer_threads;
  }
  file_trace(const file_trace&) = delete;
  file_trace& operator=(const file_trace&) = delete;
  ~file_trace() { stop_writer(); }

  trace_totals finish() {
    stop_writer();
    events_.stop();
    write_out(false);
    if (failure_) std::rethrow_exception(failure_);
    return file_.write_end(recorder::ticks(), recorder::present_status().dropped);
  }

  /// With `all`, also the chunks that are still being filled.
  void write_out(bool all) noexcept {
    const std::scoped_lock guard(mutex_);
    if (all) recorder::close_chunks();
    chunk_list full = recorder::take_full();
    while (!full.empty()) {
      std::array<trace_chunk*, 16> batch{};
      std::size_t count = 0;
      while (count < batch.size() && !full.empty()) batch[count++] = full.pop_front();
      try {
        if (!failure_) file_.write_chunks(std::span(batch).first(count));
      } catch (const std::exception&) {
        failure_ = std::current_exception();
      }
      for (trace_chunk* each : std::span(batch).first(count)) recorder::give_back(*each);
    }
  }

 private:
  void write_until_stopped() noexcept {
    constexpr nanos most_lost_by_a_crash = 200 * millisecond;
    for (nanos due = never;;) {
      const std::uint32_t seen = recorder::news().read();
      if (stopping_) return;
      const nanos now = monotonic_now();
      write_out(now >= due);
      if (now >= due || due == never)
        due = recorder::present_status().any_unwritten ? now + most_lost_by_a_crash : never;
      recorder::news().wait(seen, due);
    }
  }

  void stop_writer() noexcept {
    if (!writer_.joinable()) return;
    --observer_threads;
    stopping_ = true;
    recorder::news().signal();
    writer_.join();
  }

  trace_file file_;
  recording events_;
  std::mutex mutex_;
  std::exception_ptr failure_;
  std::atomic<bool> stopping_{false};
  std::thread writer_;
};

class flight_recorder {
 public:
  flight_recorder(std::chrono::duration<double> window, trace_options settings)
      : window_(window), events_(settings, true) {}

  trace_totals save(const std::string& path) const {
    trace_file file(path);
    const trace_format::clock_block& since = events_.since;
    const trace_format::clock_block now = recorder::read_both_clocks();
    const double share = window_ / std::chrono::nanoseconds(now.nanoseconds - since.nanoseconds + 1);
    const std::uint64_t wanted =
        now.ticks - static_cast<std::uint64_t>(std::min(share, 1.0) * static_cast<double>(now.ticks - since.ticks));

    // The snapshot comes first, so that the file also has the spawning of every task that it finds.
    const trace_snapshot snapshot = take_snapshot(now.ticks);
    recorder::close_chunks();
    const std::vector<trace_chunk> copies = recorder::copy_full(wanted);
    const recorder::status status = recorder::present_status();
    std::vector<const trace_chunk*> chunks;
    chunks.reserve(copies.size());
    for (const trace_chunk& each : copies) chunks.push_back(&each);

    file.write_header(std::min(std::max(wanted, status.overwritten_until), now.ticks), since);
    file.write_snapshot(snapshot);
    file.write_chunks(chunks);
    return file.write_end(now.ticks, status.dropped);
  }

 private:
  std::chrono::duration<double> window_;
  recording events_;
};

struct trace_session {
  std::mutex mutex;
  std::optional<file_trace> to_file;
  std::optional<flight_recorder> in_flight;
  std::string configured_path;  // empty unless the environment started the present one

  void require_none() const {
    if (to_file || in_flight) throw_misuse("a trace or flight recorder is already running: call stop_trace first");
  }

  void start_flight(std::chrono::duration<double> window, trace_options settings) {
    if (!(window.count() > 0))
      throw_error(std::make_error_code(std::errc::invalid_argument), "a flight recorder's window must be positive");
    in_flight.emplace(window, settings);
  }

  void start_configured(const std::string& path, nanos window) {
    if (window == 0) {
      to_file.emplace(path, trace_options{});
    } else {
      const trace_file writable(path);
      start_flight(std::chrono::nanoseconds(window), {});
    }
    configured_path = path;
  }

  void update_configured() noexcept {
    try {
      if (configured_path.empty()) return;
      if (to_file) to_file->write_out(true);
      if (in_flight) in_flight->save(configured_path);
    } catch (const std::exception&) {
      log_trace_failure();
    }
  }

  trace_totals stop() {
    configured_path.clear();
    in_flight.reset();
    try {
      const trace_totals totals = to_file ? to_file->finish() : trace_totals{};
      to_file.reset();
      return totals;
    } catch (...) {
      to_file.reset();
      throw;
    }
  }
};

/// Holds the session, whose work may block. The session is never destroyed, since runtimes may outlast `main`.
class session_access {
 public:
  session_access() : guard_(session().mutex) {}
  trace_session* operator->() const { return &session(); }

 private:
  static trace_session& session() {
    static trace_session* const only = [] {
      auto* made = new trace_session;
      std::ignore = std::atexit(finish_at_exit);
      lowlevel::after_fork(
          [] { std::construct_at(&session()); });  // the trace is the parent's, and so is not destroyed
      return made;
    }();
    return *only;
  }

  static void finish_at_exit() noexcept {
    try {
      const session_access held;
      held->update_configured();
      held->stop();
    } catch (const std::exception&) {
      log_trace_failure();
    }
  }

  blocking_region region_;
  std::scoped_lock<std::mutex> guard_;
};

constinit std::atomic<bool> trace_was_configured{false};

}  // namespace

void trace_as_configured(const observation_settings& chosen) {
  if (chosen.trace_path.empty()) return;
  const session_access session;
  if (trace_was_configured || session->to_file || session->in_flight) return;
  try {
    session->start_configured(chosen.trace_path, chosen.trace_window);
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::device_or_resource_busy) throw;
    // Most likely this is a child process, which has inherited the variable.
    session->start_configured(chosen.trace_path + '.' + std::to_string(getpid()), chosen.trace_window);
  }
  trace_was_configured = true;
}

void update_configured_trace() noexcept {
  if (trace_was_configured) session_access()->update_configured();
}

}  // namespace detail

void start_trace(const std::string& path, trace_options settings) {
  const detail::session_access session;
  session->require_none();
  session->to_file.emplace(path, settings);
}

void start_flight_recorder(std::chrono::duration<double> window, trace_options settings) {
  const detail::session_access session;
  session->require_none();
  session->start_flight(window, settings);
}

trace_totals save_flight_recording(const std::string& path) {
  const detail::session_access session;
  if (!session->in_flight) detail::throw_misuse("no flight recorder is running: call start_flight_recorder first");
  return session->in_flight->save(path);
}

trace_totals stop_trace() { return detail::session_access()->stop(); }

}  // namespace plait
