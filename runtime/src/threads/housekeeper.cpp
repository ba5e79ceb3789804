#include "threads/housekeeper.hpp"

#include "os/threads.hpp"

namespace plait::detail {

bool housekeeper::start() noexcept {
  try {
    if (!thread_.joinable()) thread_ = start_service_thread("plait-upkeep", [this] { run(); });
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void housekeeper::stop() noexcept {
  stopping_.store(true, std::memory_order_relaxed);
  changed_.signal();
  if (thread_.joinable()) thread_.join();
}

void housekeeper::request(nanos delay) noexcept {
  nanos unset = never;
  if (due_.compare_exchange_strong(unset, monotonic_now() + delay)) changed_.signal();
}

void housekeeper::run() noexcept {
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
