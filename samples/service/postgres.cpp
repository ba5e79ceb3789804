#include "service/postgres.hpp"

#include <plait/runtime.hpp>

namespace postgres {

plait::task<connection> connection::open(std::string settings) {
  connection made;
  made.native_.reset(PQconnectStart(settings.c_str()));
  PGconn* const native = made.native_.get();
  if (native == nullptr) throw std::bad_alloc();
  // The default prints to standard error, as when the server says why it is hanging up.
  PQsetNoticeProcessor(native, [](void*, const char*) {}, nullptr);
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(native)) {
    if (PQstatus(native) == CONNECTION_BAD) made.fail();
    // Until it is connected, libpq may replace its socket at any step.
    const auto wait = step == PGRES_POLLING_READING ? plait::wait_readable : plait::wait_writable;
    co_await wait(PQsocket(native));
  }
  if (PQsetnonblocking(native, 1) != 0) made.fail();
  made.socket_ = plait::fd_watch(PQsocket(native));
  co_return std::move(made);
}

plait::task<connection::result> connection::finish() {
  PGconn* const native = native_.get();
  for (result last(nullptr, PQclear);;) {
    const int unsent = PQflush(native);
    if (unsent < 0 || PQstatus(native) == CONNECTION_BAD) fail();
    if (unsent > 0 || PQisBusy(native) != 0) {
      static_cast<void>(co_await plait::select(socket_.readable(), plait::only_if(unsent > 0, socket_.writable())));
      if (PQconsumeInput(native) == 0) {
        socket_.forget();  // libpq has closed it
        fail();
      }
    } else if (PGresult* const next = PQgetResult(native)) {
      last.reset(next);
    } else {
      co_return std::move(last);
    }
  }
}

plait::task<rows> connection::query(const std::string& sql, const std::vector<std::string>& arguments) {
  std::vector<const char*> values;
  for (const std::string& each : arguments) {
    if (each.find('\0') != std::string::npos) throw std::invalid_argument("PostgreSQL's text cannot hold a NUL");
    values.push_back(each.c_str());
  }
  const auto count = static_cast<int>(values.size());
  if (PQsendQueryParams(native_.get(), sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0) == 0) fail();
  const result last = co_await finish();
  if (PQresultStatus(last.get()) == PGRES_FATAL_ERROR) throw std::runtime_error(PQresultErrorMessage(last.get()));

  rows table(static_cast<std::size_t>(PQntuples(last.get())));
  for (int row = 0; auto& cells : table) {
    for (int column = 0; column < PQnfields(last.get()); ++column)
      cells.emplace_back(PQgetvalue(last.get(), row, column));
    ++row;
  }
  co_return table;
}

plait::task<bool> connection::recover() {
  try {
    if (PQtransactionStatus(native_.get()) == PQTRANS_ACTIVE) {
      // A request to cancel is a connection of its own, which libpq makes with blocking calls.
      const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> request(PQgetCancel(native_.get()), PQfreeCancel);
      std::array<char, 256> reason{};
      if (co_await plait::blocking([&] { return PQcancel(request.get(), reason.data(), reason.size()); }) == 0)
        co_return false;
      co_await finish();
    }
  } catch (const unavailable&) {
    co_return false;
  }
  co_return PQtransactionStatus(native_.get()) == PQTRANS_IDLE;
}

bool connection::is_alive() {
  // A server that shuts down says so first: one read takes that, and the next meets the end.
  return PQconsumeInput(native_.get()) != 0 && PQconsumeInput(native_.get()) != 0;
}

plait::task<rows> database::run(std::string sql, std::vector<std::string> arguments) {
  const auto lease = co_await pool_.acquire();
  co_return co_await lease->query(sql, arguments);
}

}  // namespace postgres
