#include "client/pool.hpp"

#include <plait/http/errors.hpp>
#include <plait/runtime/blocking.hpp>

#include "message/limits.hpp"

namespace plait::http::internal {
namespace {

client_options checked(client_options options) {
  require_within("max_connections", options.max_connections, 0, semaphore::most);
  require_within("max_idle_connections", options.max_idle_connections, 0);
  require_within("max_redirects", options.max_redirects, 0);
  require_within("max_header_size", options.max_header_size, least_header_limit, most_header_limit);
  require_within("max_body_size", options.max_body_size, 0);
  require_positive("timeout", options.timeout);
  require_positive("connect_timeout", options.connect_timeout);
  require_positive("stall_timeout", options.stall_timeout);
  require_positive("idle_timeout", options.idle_timeout);
  options.tls.protocols.clear();
  if (options.protocol != protocol::http1) options.tls.protocols.emplace_back("h2");
  if (options.protocol != protocol::http2) options.tls.protocols.emplace_back("http/1.1");
  return options;
}

}  // namespace

origin::origin(std::shared_ptr<const client_options> chosen, const url& where)
    : options(std::move(chosen)),
      name(where.origin),
      may_multiplex(options->protocol == protocol::http2 ||
                    (where.is_secure && options->protocol == protocol::automatic)) {
  if (options->max_connections != 0) places.emplace(options->max_connections);
}

std::unique_ptr<exchange> origin::reuse(const std::shared_ptr<origin>& self, bool must_be_live) {
  for (;;) {
    std::unique_ptr<transport> latest;
    {
      const std::lock_guard guard(self->mutex_);
      for (const auto& each : self->shared_) {
        if (std::unique_ptr<exchange> made = each->try_exchange(self)) return made;
      }
      if (self->idle_.empty()) return nullptr;
      latest = std::move(self->idle_.back());
      self->idle_.pop_back();
    }
    // Whatever an idle connection has to read, its end or bytes that nobody asked for, makes it useless.
    if (steady_clock::now() - latest->idle_since < self->options->idle_timeout.span() &&
        !latest->wire.has_input(must_be_live))
      return http1_exchange(self, std::move(latest), true);
  }
}

void origin::keep(std::unique_ptr<transport> connection) noexcept {
  connection->idle_since = steady_clock::now();
  const std::lock_guard guard(mutex_);
  try {
    if (!is_closed_ && std::ssize(idle_) < options->max_idle_connections) idle_.push_back(std::move(connection));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is closed instead
  }
}

void origin::add(std::shared_ptr<http2_connection> connection) {
  const std::lock_guard guard(mutex_);
  std::erase_if(shared_, [](const auto& each) { return each->is_retired(); });
  shared_.push_back(std::move(connection));
}

bool origin::drop_idle(time_point before) noexcept {
  const std::lock_guard guard(mutex_);
  while (!idle_.empty() && idle_.front()->idle_since < before) idle_.pop_front();
  std::erase_if(shared_, [](const auto& each) { return each->is_retired(); });
  return idle_.empty() && shared_.empty();
}

void origin::close() noexcept {
  const std::lock_guard guard(mutex_);
  is_closed_ = true;
  idle_.clear();
  for (const auto& each : shared_) each->retire();
  shared_.clear();
}

connection_pool::connection_pool(client_options chosen)
    : options_(std::make_shared<const client_options>(checked(std::move(chosen)))) {
  // A file that the user named is reported at once.
  const tls_client_options& tls = options_->tls;
  if (!tls.ca_file.empty() || !tls.identity.certificate_file.empty() || !tls.identity.key_file.empty()) secure();
}

connection_pool::~connection_pool() {
  for (const auto& [name, each] : origins_) each->close();
}

tls_client connection_pool::secure() {
  const blocking_region may_wait;
  const std::lock_guard guard(tls_mutex_);
  if (!tls_) tls_.emplace(options_->tls);
  return *tls_;
}

std::shared_ptr<origin> connection_pool::origin_of(const url& where) {
  const duration idle_limit = options_->idle_timeout.span();
  const time_point now = steady_clock::now();
  const std::lock_guard guard(mutex_);
  // Requests do the tidying, so that a client needs no task of its own.
  if (now >= next_sweep_) {
    next_sweep_ = lowlevel::later(now, std::min<duration>(idle_limit, std::chrono::seconds(5)));
    const time_point stale = now - std::min(idle_limit, now.time_since_epoch());
    std::erase_if(origins_, [&](const auto& each) {
      const bool is_unused = each.second.use_count() == 1;  // read first: nobody can then add a connection
      return each.second->drop_idle(stale) && is_unused;
    });
  }
  if (const auto known = origins_.find(where.origin); known != origins_.end()) return known->second;
  return origins_.emplace(where.origin, std::make_shared<origin>(options_, where)).first->second;
}

template <class Stream>
task<std::unique_ptr<exchange>> connection_pool::establish(std::shared_ptr<origin> home, const url& where,
                                                           Stream stream) {
  const int socket = stream.native_handle();
  bool multiplexes = options_->protocol == protocol::http2;
  std::unique_ptr<transport> connection;
  if (where.is_secure) {
    const std::string endpoint = where.endpoint();
    const tls_client tls = secure();
    tls_stream secured =
        co_await tls.connect(std::move(stream), std::string_view(endpoint).substr(0, endpoint.rfind(':')));
    if (multiplexes && secured.protocol() != "h2")
      throw std::system_error(std::make_error_code(std::errc::protocol_not_supported), "ask for HTTP/2");
    multiplexes = secured.protocol() == "h2";
    connection = std::make_unique<transport>(std::move(secured), socket, *options_);
  } else {
    connection = std::make_unique<transport>(std::move(stream), socket, *options_);
  }
  home->may_multiplex.store(multiplexes, std::memory_order_relaxed);
  if (!multiplexes) co_return http1_exchange(std::move(home), std::move(connection), false);
  co_return co_await http2_connection::start(std::move(connection), std::move(home));
}

task<std::unique_ptr<exchange>> connection_pool::dial(std::shared_ptr<origin> home, const url& where) {
  std::optional<plait::mutex::guard> turn;
  if (home->may_multiplex.load(std::memory_order_relaxed)) {
    turn = co_await home->dialing.lock();
    if (!home->may_multiplex.load(std::memory_order_relaxed)) turn.reset();
    if (std::unique_ptr<exchange> made = origin::reuse(home, true)) co_return std::move(made);
  }
  if (!options_->unix_socket.empty()) {
    unix_stream stream = co_await unix_stream::connect(options_->unix_socket);
    co_return co_await establish(home, where, std::move(stream));
  }
  tcp_stream stream = co_await tcp_stream::connect(where.endpoint());
  co_return co_await establish(home, where, std::move(stream));
}

}  // namespace plait::http::internal
