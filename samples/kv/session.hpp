#pragma once

#include "kv/protocol.hpp"
#include "kv/store.hpp"

namespace kv {

/// Carries out the commands of one connection, and adds the replies to `out`.
class session {
 public:
  session(store& data, topics& news, plait::buffered_writer& out) noexcept : data_(data), news_(news), out_(out) {}
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  ~session();

  void execute(const words& command);
  /// Whether the connection must end, and execute nothing more.
  bool is_over() const noexcept { return over_; }

  bool is_subscribed() const noexcept { return !subscribed_.empty(); }
  /// Waits for the next message of a subscriber; empty if it has fallen too far behind.
  auto next_message() const noexcept { return inbox_->messages.recv(); }
  /// Passes on `first`, and any others that have come.
  void pass_on(std::shared_ptr<const message> first);

 private:
  void get(const words& command);
  void set(const words& command);
  void incr(const words& command);
  void del(const words& command);
  void ping(const words& command);
  void echo(const words& command);
  void publish(const words& command);
  void subscribe(const words& command);
  void unsubscribe(const words& command);
  void config(const words& command);
  void describe(const words& command);
  void quit(const words& command);
  void confirm(std::string_view kind, std::optional<std::string_view> topic);
  void add_message(const message& news);
  void pass_on_pending();

  store& data_;
  topics& news_;
  plait::buffered_writer& out_;
  std::set<std::string> subscribed_;
  std::unique_ptr<inbox> inbox_;
  bool over_ = false;
};

}  // namespace kv
