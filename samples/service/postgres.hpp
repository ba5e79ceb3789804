// PostgreSQL through libpq's non-blocking calls: all the glue that the service needs.
#pragma once

#include <libpq-fe.h>

#include <plait/io.hpp>
#include <plait/sync.hpp>

namespace postgres {

/// The server could not be reached, or has gone. Any other failure of a query is a `std::runtime_error`.
struct unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Each value as text.
using rows = std::vector<std::vector<std::string>>;

class connection {
 public:
  /// `settings` is a connection string or a URI.
  static plait::task<connection> open(std::string settings);

  /// Cancelled: the query goes on in the server, until `recover`.
  plait::task<rows> query(const std::string& sql, const std::vector<std::string>& arguments);
  /// Cancels the query that is running, if there is one. True if the connection can be used again.
  plait::task<bool> recover();
  /// Whether the server has not hung up on this idle connection.
  bool is_alive();

 private:
  using result = std::unique_ptr<PGresult, decltype(&PQclear)>;

  [[noreturn]] void fail() const { throw unavailable(PQerrorMessage(native_.get())); }
  /// The last result of the query that is running.
  plait::task<result> finish();

  std::unique_ptr<PGconn, decltype(&PQfinish)> native_{nullptr, PQfinish};
  plait::fd_watch socket_;  // after `native_`, so that it is forgotten before it is closed
};

/// A pool of connections. A query that is cancelled is cancelled in the server too.
class database {
 public:
  database(std::string settings, plait::quantity connections)
      : pool_({.most = connections, .clean = &connection::recover, .check = &connection::is_alive},
              [settings = std::move(settings)] { return connection::open(settings); }) {}

  /// The arguments stand for $1, $2 and so on, and are never part of the SQL's text.
  template <class... Text>
  plait::task<rows> query(std::string sql, const Text&... arguments) {
    return run(std::move(sql), {std::string(arguments)...});
  }

 private:
  plait::task<rows> run(std::string sql, std::vector<std::string> arguments);

  plait::resource_pool<connection> pool_;
};

}  // namespace postgres
