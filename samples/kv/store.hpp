// What all connections share. Neither lock is held across an await, so each is a plain std::mutex.
#pragma once

#include <plait/sync/channel.hpp>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

namespace kv {

class store {
  struct text_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

 public:
  using table = std::unordered_map<std::string, std::string, text_hash, std::equal_to<>>;

  /// Gives `use(table)`, with the part of the store that holds `key` to itself.
  template <class Use>
  auto with(std::string_view key, Use use) {
    shard& owner = shards_[text_hash()(key) % shards_.size()];
    const std::lock_guard guard(owner.mutex);
    return use(owner.entries);
  }

 private:
  struct alignas(64) shard {
    std::mutex mutex;
    table entries;
  };
  std::array<shard, 64> shards_;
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
