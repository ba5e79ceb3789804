// The part of a `resource_pool` that does not depend on the resource's type.
//
// Whoever creates, uses or cleans a resource holds one of `most` permits, and creates one only if none is idle. A
// resource becomes idle, or is destroyed, before its permit goes back. So no more than `most` exist at once.
#pragma once

#include <plait/runtime/clock.hpp>
#include <plait/sync/event.hpp>
#include <plait/sync/semaphore.hpp>
#include <plait/sync/wait_group.hpp>

#include <memory>
#include <stop_token>

namespace plait::sync_detail {

/// The base of a resource and its place in the list of idle ones.
struct pool_item : lowlevel::list_links {
  pool_item() noexcept = default;
  pool_item(const pool_item&) = delete;
  pool_item& operator=(const pool_item&) = delete;
  virtual ~pool_item() = default;

  steady_clock::time_point idle_since;
};

class pool_state;

/// A permit and its resource. Destroying it destroys the resource.
class pool_loan {
 public:
  pool_loan() noexcept = default;
  pool_loan(pool_loan&&) noexcept = default;
  pool_loan& operator=(pool_loan&&) = delete;
  ~pool_loan();

  void swap(pool_loan& other) noexcept;
  /// Null once the loan has ended.
  pool_item* item() const noexcept { return item_.get(); }

  /// Each ends the loan, and does nothing if it has ended.
  void give_back() noexcept;
  void clean_or_drop() noexcept;
  void drop() noexcept;

 private:
  friend class pool_state;
  pool_loan(std::shared_ptr<pool_state> pool, semaphore::permit permit);

  std::shared_ptr<pool_state> pool_;
  semaphore::permit permit_;
  std::unique_ptr<pool_item> item_;
};

/// The pool, its loans and its clean-ups share it. Threads: any.
class pool_state {
 public:
  struct limits {
    quantity most;
    std::chrono::duration<double> idle_timeout;
    std::chrono::duration<double> clean_timeout;
  };

  explicit pool_state(const limits& given);
  pool_state(const pool_state&) = delete;
  pool_state& operator=(const pool_state&) = delete;
  virtual ~pool_state() = default;

  static task<pool_loan> lend(std::shared_ptr<pool_state> self);
  void close() noexcept;

  const wait_group& loans() const noexcept { return loans_; }
  std::size_t in_use() const noexcept { return static_cast<std::size_t>(most_ - permits_.available()); }
  std::size_t idle() const noexcept;

 private:
  friend class pool_loan;

  virtual task<std::unique_ptr<pool_item>> create() = 0;
  virtual bool check(pool_item& item) = 0;
  virtual bool can_clean() const noexcept = 0;
  virtual task<bool> clean(pool_item& item) = 0;

  static task<> clean_up(pool_loan loan);
  std::unique_ptr<pool_item> take_usable();
  void keep(std::unique_ptr<pool_item> item) noexcept;

  std::int64_t most_;
  steady_clock::duration idle_timeout_;
  steady_clock::duration clean_timeout_;
  semaphore permits_;
  wait_group loans_;
  event closed_;
  std::stop_source stop_cleaning_;
  mutable lowlevel::spin_lock lock_;          // guards the rest
  lowlevel::intrusive_list<pool_item> idle_;  // owns them; the longest idle is first
  std::size_t idle_count_ = 0;
};

}  // namespace plait::sync_detail
