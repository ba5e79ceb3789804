// The `jobs` workload of docs/benchmarks.md on a plain thread pool. Usage: threads WORKLOAD PROCS [N]
#include <condition_variable>
#include <deque>
#include <iostream>
#include <mutex>
#include <thread>

#include "support/measure.hpp"

namespace {

class thread_pool {
 public:
  explicit thread_pool(long threads) {
    for (long i = 0; i < threads; ++i) workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }

  void submit(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    arrived_.notify_one();
  }

 private:
  void work(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (arrived_.wait(lock, stop, [this] { return !jobs_.empty(); })) {
      const auto job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any arrived_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> workers_;
};

}  // namespace

int main(int argc, char** argv) {
  using namespace benchmarks;
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "a plain std::thread pool\n";
    return 0;
  }
  const invocation call(argc, argv);
  if (call.workload != "jobs") not_applicable(call.workload);
  thread_pool pool(call.procs);
  finish(call.workload, {time_jobs(call.size_or(1000), [&](auto job) { pool.submit(std::move(job)); }), "ms"});
}
