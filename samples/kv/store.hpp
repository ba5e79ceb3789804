// What all connections share. Neither lock is held across an await, so each is a plain std::mutex.
#pragma once

#include <plait/sync/channel.hpp>

#include <algorithm>
#include <array>
#include <bitset>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <unordered_map>

namespace kv {

class store {
  struct text_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

 public:
  using table = std::unordered_map<std::string, std::string, text_hash, std::equal_to<>>;

  /// Returns `use(table)`, with the part of the store that holds `key` to itself.
  template <class Use>
  auto with(std::string_view key, Use use) {
    shard& owner = shards_[shard_of(key)];
    const std::lock_guard guard(owner.mutex);
    return use(owner.entries);
  }

  /// Erases them in one step, so that no client sees some gone and others not. Returns how many there were.
  std::int64_t erase(std::span<const std::string_view> keys) {
    std::bitset<shard_count> needed;
    for (const std::string_view key : keys) needed.set(shard_of(key));
    std::array<std::unique_lock<std::mutex>, shard_count> locks;
    for (std::size_t i = 0; i < shard_count; ++i) {  // always in this order, so that two calls cannot deadlock
      if (needed[i]) locks[i] = std::unique_lock(shards_[i].mutex);
    }
    return std::ranges::count_if(keys, [&](std::string_view key) { return shards_[shard_of(key)].erase(key); });
  }

 private:
  static constexpr std::size_t shard_count = 32;
  static std::size_t shard_of(std::string_view key) noexcept { return text_hash()(key) % shard_count; }

  struct alignas(64) shard {
    bool erase(std::string_view key) {
      const auto found = entries.find(key);
      if (found == entries.end()) return false;
      entries.erase(found);
      if (entries.bucket_count() > 64 + 8 * entries.size()) entries.rehash(0);  // A table never shrinks unasked.
      return true;
    }

    std::mutex mutex;
    table entries;
  };
  std::array<shard, shard_count> shards_;
};

struct message {
  std::string topic;
  std::string text;

  /// About what it costs to keep.
  std::size_t weight() const noexcept { return sizeof(message) + topic.size() + text.size(); }
};

/// A subscriber's unsent messages. One that falls too far behind is cut off, and so holds nobody back.
struct inbox {
  static constexpr std::size_t limit = 8 << 20;

  bool deliver(const std::shared_ptr<const message>& news) {
    if (weight.fetch_add(news->weight(), std::memory_order_relaxed) > limit) messages.close();
    return messages.try_send(news).has_value();
  }

  plait::channel<std::shared_ptr<const message>> messages{plait::unbounded};
  std::atomic<std::size_t> weight{0};
};

class topics {
 public:
  void subscribe(const std::string& topic, inbox& reader) {
    const std::lock_guard guard(mutex_);
    readers_[topic].insert(&reader);
  }

  void unsubscribe(const std::string& topic, inbox& reader) {
    const std::lock_guard guard(mutex_);
    const auto found = readers_.find(topic);
    if (found != readers_.end() && found->second.erase(&reader) != 0 && found->second.empty()) readers_.erase(found);
  }

  /// Says how many got it.
  std::int64_t publish(message news) {
    const auto shared = std::make_shared<const message>(std::move(news));
    const std::lock_guard guard(mutex_);
    const auto found = readers_.find(shared->topic);
    if (found == readers_.end()) return 0;
    return std::ranges::count_if(found->second, [&](inbox* reader) { return reader->deliver(shared); });
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::set<inbox*>> readers_;
};

}  // namespace kv
