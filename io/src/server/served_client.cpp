#include <plait/io/serve.hpp>
#include <plait/runtime/log.hpp>

#include <array>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {
namespace {

/// One bit for each kind of error that a peer can cause; 0 for any other.
unsigned kind_of(std::error_code code) noexcept {
  using enum std::errc;
  constexpr std::array kinds{connection_reset, connection_aborted, broken_pipe,        not_connected,
                             timed_out,        host_unreachable,   network_unreachable};
  if (code.category() == io_category()) return code == io_errc::unexpected_end ? 1U << kinds.size() : 0;
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    if (code == kinds[index]) return 1U << index;
  }
  return 0;
}

}  // namespace

/// An exception does not say which stream it came from. So this remembers, for each kind of error, whether the latest
/// one came from the client.
class client_observer final : public lowlevel::failure_observer {
 public:
  /// Nobody else has the connection yet, so its names need no lock.
  explicit client_observer(descriptor_ref connection)
      : client_(source_id(connection)), where_(connection.record->where), listener_path_(connection.record->label) {}

  void on_error(std::uint64_t source, std::error_code error) noexcept override {
    blame(kind_of(error), source == client_);
  }

  void on_wait_abandoned(std::uint64_t source) noexcept override {
    if (source == client_) last_abandoned_.store(steady_clock::now(), std::memory_order_relaxed);
  }

  /// A time-out that runs out in a wait for the client ends that wait, after its deadline.
  void on_timeout(steady_clock::time_point deadline) noexcept override {
    blame(kind_of(std::make_error_code(std::errc::timed_out)),
          last_abandoned_.load(std::memory_order_relaxed) >= deadline);
  }

  bool client_caused(std::error_code error) const noexcept {
    return (clients_kinds_.load(std::memory_order_relaxed) & kind_of(error)) != 0;
  }

  std::string client_name() const {
    return listener_path_.empty() ? where_.to_string() : "a client of " + listener_path_;
  }

 private:
  // Relaxed: an exception reaches the handler's task only after the task that threw it has ended.
  void blame(unsigned kind, bool on_client) noexcept {
    if (on_client) {
      clients_kinds_.fetch_or(kind, std::memory_order_relaxed);
    } else {
      clients_kinds_.fetch_and(~kind, std::memory_order_relaxed);
    }
  }

  std::uint64_t client_;
  address where_;
  std::string listener_path_;
  std::atomic<steady_clock::time_point> last_abandoned_{
      steady_clock::time_point::min()};  // of the waits for the client
  std::atomic<unsigned> clients_kinds_{0};
};

void served_client::observe(descriptor_ref connection) {
  auto observer = std::make_shared<client_observer>(connection);
  scope_.emplace(observer);
  observer_ = observer.get();
}

void served_client::report_failure() const noexcept {
  std::string context;
  try {
    if (observer_ != nullptr) context = "serving " + observer_->client_name();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is logged without the name
  }
  try {
    throw;
  } catch (const std::system_error& error) {
    if (observer_ != nullptr && observer_->client_caused(error.code()))
      return lowlevel::log(lowlevel::log_level::debug, error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): logged below
  }
  const std::string_view shown = context.empty() ? "serving a client" : std::string_view(context);
  if (observer_ == nullptr) return lowlevel::log_current_exception(shown);
  observer_->log_current_exception(shown);
}

}  // namespace plait::io_detail
