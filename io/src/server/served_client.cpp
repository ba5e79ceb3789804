#include <plait/io/serve.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/frame_allocator.hpp>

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

/// An exception does not say which stream it came from. So this remembers, for each kind of error, whether the latest
/// one came from the client.
class client_observer : public lowlevel::failure_observer {
 public:
  explicit client_observer(descriptor_ref connection) noexcept : client_(source_id(connection)) {}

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

  virtual std::string client_name() const = 0;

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
  std::atomic<steady_clock::time_point> last_abandoned_{
      steady_clock::time_point::min()};  // of the waits for the client
  std::atomic<unsigned> clients_kinds_{0};
};

std::string describe(const address& peer) { return peer.to_string(); }
std::string describe(const std::string& listener_path) { return "a client of " + listener_path; }

/// Keeps the one name that its connection has.
template <class Name>
class named_observer final : public client_observer {
 public:
  named_observer(descriptor_ref connection, Name name) : client_observer(connection), name_(std::move(name)) {}
  std::string client_name() const override { return describe(name_); }

 private:
  Name name_;
};

template <class Name>
std::shared_ptr<client_observer> create_observer(descriptor_ref connection, const Name& name) {
  return std::allocate_shared<named_observer<Name>>(lowlevel::frame_allocator<named_observer<Name>>(), connection,
                                                    name);
}

/// Logs the exception being handled. `observer` is null if there was no memory for one.
void report_failure(client_observer* observer) noexcept {
  std::string context;
  try {
    if (observer != nullptr) context = "serving " + observer->client_name();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is logged without the name
  }
  try {
    throw;
  } catch (const std::system_error& error) {
    if (observer != nullptr && observer->client_caused(error.code()))
      return lowlevel::log(lowlevel::log_level::debug, error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): logged below
  }
  const std::string_view shown = context.empty() ? "serving a client" : std::string_view(context);
  if (observer == nullptr) return lowlevel::log_current_exception(shown);
  observer->log_current_exception(shown);
}

}  // namespace

void* served_client::start(const descriptor_stream& connection) {
  started_ = true;
  void* const handler = handler_;
  const descriptor_ref socket = connection.ref();
  // Nobody else has the connection yet, so its names need no lock.
  const descriptor& record = *socket.record;
  std::construct_at(
      &scope_, record.label.empty() ? create_observer(socket, record.where) : create_observer(socket, record.label));
  observing_ = true;
  return handler;
}

served_client::~served_client() {
  if (const std::exception_ptr failure = started_ ? lowlevel::take_child_failure() : nullptr) {
    try {
      std::rethrow_exception(failure);
    } catch (...) {
      report_failure(observing_ ? static_cast<client_observer*>(lowlevel::failure_observer::current()) : nullptr);
    }
  }
  if (observing_) std::destroy_at(&scope_);
}

}  // namespace plait::io_detail
