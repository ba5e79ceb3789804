#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>

namespace benchmarks::with_threads {

/// A bounded queue between threads.
template <class T>
class queue {
 public:
  explicit queue(std::size_t capacity) : capacity_(capacity) {}

  void push(T value) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [this] { return values_.size() < capacity_; });
    values_.push_back(std::move(value));
    lock.unlock();
    has_value_.notify_one();
  }

  T pop() {
    std::unique_lock lock(mutex_);
    has_value_.wait(lock, [this] { return !values_.empty(); });
    T value = std::move(values_.front());
    values_.pop_front();
    lock.unlock();
    has_room_.notify_one();
    return value;
  }

 private:
  std::size_t capacity_;
  std::mutex mutex_;
  std::condition_variable has_room_;
  std::condition_variable has_value_;
  std::deque<T> values_;
};

}  // namespace benchmarks::with_threads
