// `getaddrinfo` cannot be interrupted, so it runs on detached threads that belong to no runtime. A task that stops
// waiting leaves its look-up behind, and neither it nor its runtime's shutdown is held up.
#include "address/resolver.hpp"

#include <plait/io/resolve.hpp>
#include <plait/runtime/blocking.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/doorbell.hpp>
#include <plait/runtime/this_task.hpp>

#include <netdb.h>
#include <pthread.h>

#include <deque>
#include <mutex>
#include <thread>

#include "address/socket_address.hpp"
#include "syscall/system.hpp"

namespace plait::io_detail {
namespace {

struct lookup {
  explicit lookup(host_name wanted) : name(std::move(wanted)) {}

  void perform() noexcept {
    const addrinfo hints{.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    const int code = ::getaddrinfo(name.host.c_str(), nullptr, &hints, &first);
    if (code != 0) {
      status = status_of_resolver(code);
      return;
    }
    try {
      for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        const address next = socket_address(entry->ai_addr, entry->ai_addrlen).ip().with_port(name.port);
        if (std::ranges::find(found, next) == found.end()) found.push_back(next);
      }
    } catch (const std::bad_alloc&) {
      status = io_status(ENOMEM);
    }
    ::freeaddrinfo(first);
  }

  static io_status status_of_resolver(int code) noexcept {
    if (code == EAI_SYSTEM && errno != 0) return last_status();
    if (code == EAI_MEMORY) return io_status(ENOMEM);
    const bool unknown = code == EAI_NONAME || code == EAI_NODATA || code == EAI_ADDRFAMILY;
    return unknown ? io_errc::host_not_found : io_errc::resolver_failed;
  }

  std::system_error failure() const { return io_error(status, "resolve", name.host); }

  host_name name;
  std::vector<address> found;
  io_status status;
  lowlevel::doorbell done;  // rung by the resolver's thread, after it has written `found` and `status`
};

/// Each thread ends as soon as the queue is empty.
class resolver_threads {
 public:
  /// It is never destroyed: its threads may outlast `main`.
  static resolver_threads& instance() {
    static resolver_threads* only = [] {                 // NOLINT(*-non-const-global-variables)
      auto* const made = new resolver_threads(nullptr);  // NOLINT(*-owning-memory)
      // The child of a fork has none of the threads, and the queue is its parent's.
      lowlevel::after_fork([] { only = new resolver_threads(only); });  // NOLINT(*-owning-memory, *-exception-at-new)
      return made;
    }();
    return *only;
  }

  io_status submit(const std::shared_ptr<lookup>& query) {
    const std::lock_guard guard(mutex_);
    if (queue_.size() >= sweep_at_) {
      std::erase_if(queue_, [](const std::weak_ptr<lookup>& queued) { return queued.expired(); });
      sweep_at_ = 2 * queue_.size() + most_threads;
    }
    queue_.emplace_back(query);
    if (threads_ == most_threads) return {};
    try {
      std::thread([this] { work(); }).detach();
      ++threads_;
    } catch (const std::system_error& refusal) {
      return do_without(io_status(refusal.code().value()));
    } catch (const std::bad_alloc&) {
      return do_without(io_status(ENOMEM));
    }
    return {};
  }

 private:
  static constexpr std::size_t most_threads = 64;

  explicit resolver_threads(const resolver_threads* parents) : parents_(parents) {}

  /// After a thread has been refused: the newest query waits for another, or fails if there is none.
  io_status do_without(io_status refusal) noexcept {
    if (threads_ != 0) return {};
    queue_.pop_back();
    return refusal;
  }

  void work() noexcept {
    pthread_setname_np(pthread_self(), "plait-resolver");
    while (const std::shared_ptr<lookup> query = next()) {
      query->perform();
      query->done.ring();
    }
  }

  std::shared_ptr<lookup> next() noexcept {
    const std::lock_guard guard(mutex_);
    while (!queue_.empty()) {
      std::shared_ptr<lookup> query = queue_.front().lock();
      queue_.pop_front();
      if (query) return query;
    }
    --threads_;
    return nullptr;
  }

  [[maybe_unused]] const resolver_threads* parents_;  // kept where a leak checker finds it
  std::mutex mutex_;
  std::deque<std::weak_ptr<lookup>> queue_;  // one that nobody waits for any more is skipped
  std::size_t sweep_at_ = most_threads;
  std::size_t threads_ = 0;
};

lowlevel::fallible<std::vector<address>> resolve_text(std::string text) {
  if (this_task::is_cancelled()) lowlevel::throw_cancelled();
  auto parsed = parse_endpoint(text);
  if (const auto* fault = std::get_if<address_fault>(&parsed)) co_return fault->error(text);
  if (const auto* numeric = std::get_if<address>(&parsed)) co_return std::vector<address>(1, *numeric);

  const auto query = std::make_shared<lookup>(std::get<host_name>(std::move(parsed)));
  if (const io_status refusal = resolver_threads::instance().submit(query); refusal.failed())
    co_return io_error(refusal, "start a thread to resolve", text);
  co_await query->done.wait(true);
  if (!query->done.rung()) lowlevel::throw_cancelled();
  if (query->status.failed()) co_return query->failure();
  co_return std::move(query->found);
}

}  // namespace

address resolve_for_binding(std::string_view host_and_port) {
  auto parsed = parse_endpoint(host_and_port);
  if (const auto* fault = std::get_if<address_fault>(&parsed)) throw fault->error(host_and_port);
  if (const auto* numeric = std::get_if<address>(&parsed)) return *numeric;

  lookup query(std::get<host_name>(std::move(parsed)));
  {
    const blocking_region region;
    query.perform();
  }
  if (query.status.failed()) throw query.failure();
  const auto v4 = std::ranges::find_if(query.found, &address::is_v4);
  return v4 != query.found.end() ? *v4 : query.found.front();
}

}  // namespace plait::io_detail

plait::lowlevel::fallible<std::vector<plait::address>> plait::resolve(std::string_view host_and_port) {
  return io_detail::resolve_text(std::string(host_and_port));
}
