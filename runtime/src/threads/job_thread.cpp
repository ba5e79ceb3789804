#include "threads/job_thread.hpp"

#include "os/threads.hpp"

namespace plait::detail {

bool job_thread::start() noexcept {
  try {
    if (!thread_.joinable()) thread_ = start_service_thread(name_, [this] { run(); });
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void job_thread::stop() noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  changed_.signal();
  if (thread_.joinable()) thread_.join();
}

void job_thread::request(nanos delay) noexcept {
  const nanos wanted = monotonic_now() + delay;
  for (nanos due = due_; wanted < due;) {
    if (due_.compare_exchange_weak(due, wanted)) return changed_.signal();
  }
}

void job_thread::run() noexcept {
  for (;;) {
    const std::uint32_t seen = changed_.read();
    if (stopping_.load(std::memory_order_relaxed)) return;
    if (const nanos due = due_; due > monotonic_now()) {
      changed_.wait(seen, due);
    } else {
      due_ = never;
      job_();
    }
  }
}

}  // namespace plait::detail
