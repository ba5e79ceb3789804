#pragma once

#include <plait/sync/mutex.hpp>

#include <deque>
#include <map>
#include <mutex>

#include "client/exchange.hpp"

namespace plait::http::internal {

/// The connections to one scheme, host and port. Exchanges share it, and so may outlive the client. Threads: any.
struct origin {
  origin(std::shared_ptr<const client_options> chosen, const url& where);

  /// An exchange on a connection that exists, or null. With `must_be_live`, it asks the kernel whether that has closed.
  static std::unique_ptr<exchange> reuse(const std::shared_ptr<origin>& self, bool must_be_live);
  /// Keeps an HTTP/1.1 connection for the next request, if there is room.
  void keep(std::unique_ptr<transport> connection) noexcept;
  void add(std::shared_ptr<http2_connection> connection);
  /// Closes those that have been idle since before that time. True if it has no connection left.
  bool drop_idle(time_point before) noexcept;
  /// Closes every connection, once its exchanges have ended.
  void close() noexcept;

  const std::shared_ptr<const client_options> options;
  const std::string name;
  std::optional<semaphore> places;
  /// While a new connection may turn out to be one that all can share, requests take turns to make it.
  std::atomic<bool> may_multiplex;
  plait::mutex dialing;

 private:
  std::mutex mutex_;
  std::deque<std::unique_ptr<transport>> idle_;  // the latest last
  std::vector<std::shared_ptr<http2_connection>> shared_;
  bool is_closed_ = false;
};

/// What the copies of one client share.
class connection_pool {
 public:
  explicit connection_pool(client_options chosen);
  connection_pool(const connection_pool&) = delete;
  connection_pool& operator=(const connection_pool&) = delete;
  ~connection_pool();

  const client_options& options() const noexcept { return *options_; }
  std::shared_ptr<origin> origin_of(const url& where);
  /// An exchange on a new connection, or on one that another request has just made. The caller bounds the time.
  task<std::unique_ptr<exchange>> dial(std::shared_ptr<origin> home, const url& where);

 private:
  /// Made on first use, since reading the system's authorities takes milliseconds.
  tls_client secure();
  template <class Stream>
  task<std::unique_ptr<exchange>> establish(std::shared_ptr<origin> home, const url& where, Stream stream);

  std::shared_ptr<const client_options> options_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<origin>> origins_;
  time_point next_sweep_;
  std::mutex tls_mutex_;
  std::optional<tls_client> tls_;
};

}  // namespace plait::http::internal
