// SQLite from tasks: a pool of connections, calls through blocking(), and a time-out that interrupts the query.
//
//   database shop.db "SELECT count(*) FROM orders" "SELECT max(price) FROM items" --timeout 0.5
#include <plait/sync.hpp>

#include <sqlite3.h>

#include <iostream>
#include <stdexcept>

#include "support/command_line.hpp"

namespace {

using seconds = std::chrono::duration<double>;

/// All of it blocks. Threads: one at a time, though not always the same.
class connection {
 public:
  explicit connection(const std::string& path) {
    sqlite3* opened = nullptr;
    const int status = sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(opened);
    if (status != SQLITE_OK) throw std::runtime_error(path + ": " + sqlite3_errstr(status));
    // SQLite calls these on the thread of the query, and so in its task. Unlike sqlite3_interrupt, they cannot miss a
    // time-out that comes just before a statement starts, and they also end a wait for a lock.
    sqlite3_progress_handler(opened, 1000, [](void*) -> int { return plait::this_task::is_cancelled(); }, nullptr);
    sqlite3_busy_handler(opened, wait_for_lock, nullptr);
  }

  /// Runs the statements of `sql`, and returns their rows, a line each, with '|' between the columns.
  std::string run(const std::string& sql) {
    std::string rows;
    try {
      for (const char* rest = sql.c_str(); *rest != '\0';) run_first(rest, rows);
      if (in_transaction()) throw std::runtime_error("a transaction was left open, and has been rolled back");
    } catch (...) {
      // The next user of this connection must not find itself in our transaction.
      if (in_transaction()) sqlite3_exec(handle_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
      throw;
    }
    return rows;
  }

 private:
  static constexpr std::size_t longest_result = 64 << 20;

  static int wait_for_lock(void* /*unused*/, int /*attempts*/) {
    sqlite3_sleep(1);
    return plait::this_task::is_cancelled() ? 0 : 1;
  }

  bool in_transaction() const noexcept { return sqlite3_get_autocommit(handle_.get()) == 0; }

  void run_first(const char*& sql, std::string& rows) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(handle_.get(), sql, -1, &prepared, &sql) != SQLITE_OK) fail();
    if (prepared == nullptr) return;  // only a comment or spaces
    const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared, sqlite3_finalize);
    for (int status = 0; (status = sqlite3_step(prepared)) != SQLITE_DONE;) {
      if (status != SQLITE_ROW) fail();
      for (int column = 0; column < sqlite3_column_count(prepared); ++column) {
        if (column != 0) rows += '|';
        if (const unsigned char* text = sqlite3_column_text(prepared, column))
          rows.append(text, text + sqlite3_column_bytes(prepared, column));
      }
      rows += '\n';
      if (rows.size() > longest_result) throw std::runtime_error("the result is larger than 64 MiB");
    }
  }

  [[noreturn]] void fail() const {
    const int status = sqlite3_errcode(handle_.get());
    if ((status == SQLITE_INTERRUPT || status == SQLITE_BUSY) && plait::this_task::is_cancelled())
      throw plait::cancelled();
    throw std::runtime_error(sqlite3_errmsg(handle_.get()));
  }

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
};

/// The connections that nobody is using wait in a channel.
class pool {
 public:
  pool(const std::string& path, int size) : idle_(size) {
    connections_.reserve(static_cast<std::size_t>(size));
    for (int i = 0; i < size; ++i) idle_.blocking_send(&connections_.emplace_back(path));
  }

  /// The time counts from when a connection is free.
  plait::task<std::string> query(std::string sql, seconds limit) {
    const auto give_back = [this](connection* used) { idle_.blocking_send(used); };  // there is always room
    const std::unique_ptr<connection, decltype(give_back)> lease(*co_await idle_.recv(), give_back);
    co_return co_await plait::timeout(limit, plait::blocking([&] { return lease->run(sql); }));
  }

 private:
  std::vector<connection> connections_;
  plait::channel<connection*> idle_;
};

struct settings {
  std::string path;
  std::vector<std::string> queries;
  int connections = 4;
  double timeout = 5;
};

plait::task<int> run_queries(const settings& given) {
  if (!(given.timeout > 0)) throw std::invalid_argument("--timeout must be positive");
  pool database(given.path, given.connections);
  std::vector<plait::join_handle<std::string>> answers;
  answers.reserve(given.queries.size());
  for (const std::string& sql : given.queries)
    answers.push_back(plait::spawn(database.query(sql, seconds(given.timeout))));

  int status = 0;
  for (std::size_t i = 0; i < answers.size(); ++i) {
    try {
      const std::string rows = co_await answers[i];
      std::cout << rows << std::flush;
    } catch (const std::exception& error) {
      std::cerr << "query " << i + 1 << ": " << error.what() << '\n';
      status = 1;
    }
  }
  if (!std::cout) throw std::runtime_error("the rows could not be written");
  co_return status;
}

}  // namespace

int main(int argc, char** argv) {
  settings given;
  samples::command_line flags("Runs SQL queries side by side, and prints their rows in the order of the queries.");
  flags.option("file", &given.path, "An SQLite database, which must exist").required();
  flags.option("query", &given.queries, "Statements that run in order on one connection").required();
  flags.option("--connections", &given.connections, "How many queries run at once").within(1, 256);
  flags.option("--timeout", &given.timeout, "Seconds after which a query is interrupted");
  return flags.run(argc, argv, [&] { return plait::run(run_queries(given)); });
}
