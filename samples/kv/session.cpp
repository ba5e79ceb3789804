#include "kv/session.hpp"

#include <fnmatch.h>

namespace kv {
namespace {

constexpr std::size_t most_subscriptions = 1024;

bool spells(std::string_view word, std::string_view lower_case) noexcept {
  const auto to_lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(word, lower_case, {}, to_lower);
}

/// A web page can make a browser send a request to this port, with commands in its body. Every such request has one of
/// these at the start of a line before the body.
bool is_http(std::string_view first_word) noexcept { return spells(first_word, "post") || spells(first_word, "host:"); }

void assign(store::table& entries, store::table::iterator place, std::string_view key, std::string_view value) {
  if (place == entries.end()) {
    entries.emplace(key, value);
  } else if (place->second.capacity() > 2 * value.size()) {
    std::string(value).swap(place->second);  // Assigning would keep all the memory of the old value.
  } else {
    place->second = value;
  }
}

}  // namespace

session::~session() {
  for (const std::string& topic : subscribed_) news_.unsubscribe(topic, *inbox_);
}

void session::execute(const words& command) {
  struct verb {
    std::string_view name;
    void (session::*run)(const words&);
    std::size_t fewest;  // words, its own included
    std::size_t most;
    bool for_subscribers = false;
  };
  static constexpr std::array<verb, 12> verbs{{
      {"get", &session::get, 2, 2},
      {"set", &session::set, 3, SIZE_MAX},
      {"incr", &session::incr, 2, 2},
      {"del", &session::del, 2, SIZE_MAX},
      {"ping", &session::ping, 1, 2, true},
      {"echo", &session::echo, 2, 2},
      {"publish", &session::publish, 3, 3},
      {"subscribe", &session::subscribe, 2, SIZE_MAX, true},
      {"unsubscribe", &session::unsubscribe, 1, SIZE_MAX, true},
      {"config", &session::config, 3, SIZE_MAX},
      {"command", &session::describe, 1, SIZE_MAX},
      {"quit", &session::quit, 1, SIZE_MAX, true},
  }};
  if (command.empty()) return;
  over_ = is_http(command[0]);
  if (over_) return;
  if (is_subscribed()) pass_on_pending();
  const auto* known = std::ranges::find_if(verbs, [&](const verb& each) { return spells(command[0], each.name); });
  if (known == verbs.end()) return add_error(out_, "unknown command '" + std::string(command[0].substr(0, 64)) + "'");
  if (command.size() < known->fewest || command.size() > known->most)
    return add_error(out_, "wrong number of arguments for '" + std::string(known->name) + "' command");
  if (is_subscribed() && !known->for_subscribers)
    return add_error(out_, "a subscriber can only SUBSCRIBE, UNSUBSCRIBE, PING and QUIT");
  (this->*known->run)(command);
}

void session::get(const words& command) {
  data_.with(command[1], [&](const store::table& entries) {
    const auto found = entries.find(command[1]);
    found == entries.end() ? add_null(out_) : add_string(out_, found->second);
  });
}

void session::set(const words& command) {
  if (command.size() > 3) return add_error(out_, "syntax error: SET takes a key and one value, and no options");
  const std::string_view key = command[1];
  data_.with(key, [&](store::table& entries) { assign(entries, entries.find(key), key, command[2]); });
  out_.append("+OK\r\n");
}

void session::incr(const words& command) {
  const std::string_view key = command[1];
  data_.with(key, [&](store::table& entries) {
    const auto found = entries.find(key);
    const std::optional<std::int64_t> before = found == entries.end() ? 0 : parse_integer(found->second);
    if (!before) return add_error(out_, "value is not an integer or out of range");
    if (*before == INT64_MAX) return add_error(out_, "increment or decrement would overflow");
    assign(entries, found, key, std::to_string(*before + 1));
    add_number(out_, ':', *before + 1);
  });
}

void session::del(const words& command) { add_number(out_, ':', data_.erase(std::span(command).subspan(1))); }

void session::ping(const words& command) {
  if (!is_subscribed()) return command.size() == 1 ? out_.append("+PONG\r\n") : echo(command);
  add_number(out_, '*', 2);
  add_string(out_, "pong");
  add_string(out_, command.size() == 1 ? "" : command[1]);
}

void session::echo(const words& command) { add_string(out_, command[1]); }

void session::publish(const words& command) {
  add_number(out_, ':', news_.publish({std::string(command[1]), std::string(command[2])}));
}

void session::subscribe(const words& command) {
  if (!inbox_) inbox_ = std::make_unique<inbox>();
  for (const std::string_view topic : std::span(command).subspan(1)) {
    const bool is_one_too_many = subscribed_.size() == most_subscriptions && !subscribed_.contains(std::string(topic));
    if (is_one_too_many || topic.size() > 1024)
      return add_error(out_, "the most is 1024 subscriptions, with names of 1024 bytes");
    news_.subscribe(*subscribed_.emplace(topic).first, *inbox_);
    confirm("subscribe", topic);
  }
}

void session::unsubscribe(const words& command) {
  std::vector<std::string> leaving(command.begin() + 1, command.end());
  if (leaving.empty()) leaving.assign(subscribed_.begin(), subscribed_.end());
  if (leaving.empty()) confirm("unsubscribe", std::nullopt);
  for (const std::string& topic : leaving) {
    if (subscribed_.erase(topic) != 0) {
      news_.unsubscribe(topic, *inbox_);
      pass_on_pending();
    }
    confirm("unsubscribe", topic);
  }
}

void session::confirm(std::string_view kind, std::optional<std::string_view> topic) {
  add_number(out_, '*', 3);
  add_string(out_, kind);
  topic ? add_string(out_, *topic) : add_null(out_);
  add_number(out_, ':', std::ssize(subscribed_));
}

void session::add_message(const message& news) {
  inbox_->weight.fetch_sub(news.weight(), std::memory_order_relaxed);
  add_number(out_, '*', 3);
  add_string(out_, "message");
  add_string(out_, news.topic);
  add_string(out_, news.text);
}

void session::pass_on(std::shared_ptr<const message> first) {
  for (auto news = std::move(first); news; news = inbox_->messages.try_recv().value_or(nullptr)) {
    add_message(*news);
    if (out_.size() >= plait::buffered_writer::default_capacity) return;
  }
}

/// Each publisher was told that its message had been delivered, so the message must precede any later reply.
void session::pass_on_pending() {
  for (std::size_t left = inbox_->messages.size(); left > 0; --left) add_message(**inbox_->messages.try_recv());
}

/// The only settings are those by which redis-benchmark asks how the server saves its data.
void session::config(const words& command) {
  static constexpr std::array<std::pair<const char*, const char*>, 2> settings{{{"save", ""}, {"appendonly", "no"}}};
  if (!spells(command[1], "get")) return add_error(out_, "only CONFIG GET is supported");
  words found;
  for (const auto& [name, value] : settings) {
    const auto matches = [name](std::string_view pattern) {
      return fnmatch(std::string(pattern).c_str(), name, FNM_CASEFOLD) == 0;
    };
    if (std::any_of(command.begin() + 2, command.end(), matches)) found.insert(found.end(), {name, value});
  }
  add_number(out_, '*', std::ssize(found));
  for (const std::string_view word : found) add_string(out_, word);
}

/// redis-cli asks for the commands' documentation, and can do without.
void session::describe(const words& /*command*/) { add_number(out_, '*', 0); }

void session::quit(const words& /*command*/) {
  out_.append("+OK\r\n");
  over_ = true;
}

}  // namespace kv
