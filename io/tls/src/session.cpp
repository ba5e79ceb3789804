#include "session.hpp"

#include <plait/runtime/as_result.hpp>
#include <plait/runtime/scope.hpp>
#include <plait/runtime/timeout.hpp>
#include <plait/tls/errors.hpp>

namespace plait::io_detail {

namespace {

class either_wait final : public stream_wait {
 public:
  explicit either_wait(stream_ref stream) : in_(stream.watch(direction::in)), out_(stream.watch(direction::out)) {}
  bool begin(lowlevel::ticket wait) noexcept override { return in_->begin(wait) && out_->begin(wait); }
  std::error_code end() noexcept override {
    const std::error_code first = in_->end();
    const std::error_code second = out_->end();
    return first ? first : second;
  }

 private:
  std::unique_ptr<stream_wait> in_;
  std::unique_ptr<stream_wait> out_;
};

}  // namespace

/// Waits for the transport, for the close, or for bytes that another task has brought in from the transport.
class tls_session::transport_wait final : public stream_wait {
 public:
  /// `unmet` is the flag of the session that says that the wait is still needed, or null.
  transport_wait(tls_session& session, direction way, const bool* unmet)
      : transport_wait(session, session.transport_.stream.watch(way), unmet) {}
  transport_wait(tls_session& session, std::unique_ptr<stream_wait> below, const bool* unmet)
      : session_(session), below_(std::move(below)), unmet_(unmet) {}

  bool begin(lowlevel::ticket wait) noexcept override {
    waiter_.bind(wait);
    if (!below_->begin(wait)) return false;
    const lowlevel::spin_guard guard(session_.waiters_lock_);
    if (!session_.is_open() || (unmet_ != nullptr && !*unmet_)) return false;
    session_.waiters_.push_back(waiter_);
    return true;
  }

  std::error_code end() noexcept override {
    const std::error_code failure = below_->end();
    const lowlevel::spin_guard guard(session_.waiters_lock_);
    session_.waiters_.withdraw(waiter_);
    return failure;
  }

  void report_abandoned() noexcept override { below_->report_abandoned(); }

 private:
  tls_session& session_;
  std::unique_ptr<stream_wait> below_;
  lowlevel::waiter waiter_;
  const bool* unmet_;
};

/// The sender's one operation: it lasts until nothing is kept.
struct tls_session::sender_steps {
  result<std::size_t> attempt() {
    lowlevel::wake_list wakes;
    const std::lock_guard guard(session->mutex_);
    awaits_message = !session->send_close_notify(wakes);
    if (awaits_message) return would_block();
    // Two peers that have both closed would each wait for the other to read.
    discards = !session->is_open() && session->wire_.discard_input();
    if (!session->wire_.flush()) return would_block();
    if (session->wire_.lost_bytes_locally()) return session->wire_.write_failure();
    session->sender_ = {};
    session->continue_sending();
    return 0U;
  }
  std::unique_ptr<stream_wait> watch() const {
    if (awaits_message)
      return session->is_open() ? session->watch(direction::out) : session->transport_.stream.watch(direction::in);
    if (discards) return std::make_unique<either_wait>(session->transport_.stream);
    return session->transport_.stream.watch(direction::out);
  }
  static void finish() noexcept {}
  [[noreturn]] void fail(std::error_code cause) const { throw_stream_error(cause, direction::out, session->name()); }
  static void value(std::size_t /*count*/) noexcept {}

  tls_session* session;
  bool discards = false;
  bool awaits_message = false;
};

tls_session::tls_session(std::shared_ptr<const tls_context> context, tls_transport transport)
    : context_(std::move(context)),
      transport_(std::move(transport)),
      wire_(transport_.stream),
      ssl_(allocated(SSL_new(context_->native()))) {
  BIO* bio = wire_.make_bio();
  SSL_set_bio(ssl_.get(), bio, bio);
}

result<std::size_t> tls_session::explain(int returned) noexcept {
  const int kind = SSL_get_error(ssl_.get(), returned);
  if (kind == SSL_ERROR_ZERO_RETURN) return 0U;
  if (kind == SSL_ERROR_WANT_READ) return wire_.read_failure() ? wire_.read_failure() : would_block();
  const bool rejected = ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  reason_ = take_openssl_reason();
  if (rejected) reason_ = X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get()));
  return failure_ = rejected ? tls_errc::certificate_rejected : tls_errc::protocol_error;
}

result<std::size_t> tls_session::shake_hands() {
  const std::lock_guard guard(mutex_);
  if (failure_) return failure_;
  forget_openssl_errors();
  const int returned = SSL_do_handshake(ssl_.get());
  result<std::size_t> outcome = returned == 1 ? result<std::size_t>(0U) : explain(returned);
  if (returned != 1 && outcome) outcome = make_error_code(tls_errc::truncated);
  established_ = returned == 1;
  owes_ticket_ = SSL_is_server(ssl_.get()) == 1;
  continue_sending();
  return wire_.lost_bytes_locally() || (must_wait(outcome) && wire_.write_failure()) ? wire_.write_failure() : outcome;
}

result<std::size_t> tls_session::receive(decltype(&SSL_read_ex) call, mutable_buffer room,
                                         lowlevel::wake_list& wakes) noexcept {
  if (!is_open()) return make_error_code(io_errc::closed);
  if (failure_) return failure_;
  forget_openssl_errors();
  std::size_t count = 0;
  const int returned = call(ssl_.get(), room.data(), room.size(), &count);
  const result<std::size_t> outcome = returned == 1 ? result<std::size_t>(count) : explain(returned);
  note_input(must_wait(outcome), wakes);
  continue_sending();
  return outcome;
}

/// Records what OpenSSL waits for after a call that read, and wakes the tasks whose wait that call has met.
void tls_session::note_input(bool needs_input, lowlevel::wake_list& wakes) noexcept {
  const bool mid_message = needs_input && SSL_in_init(ssl_.get()) == 1;
  if (needs_input == needs_input_ && mid_message == mid_message_) return;
  const lowlevel::spin_guard guard(waiters_lock_);
  if ((needs_input_ && !needs_input) || (mid_message_ && !mid_message))
    waiters_.wake_all(wakes, lowlevel::waiter::state::idle);
  needs_input_ = needs_input;
  mid_message_ = mid_message;
}

/// Reads the rest of a handshake message, such as a session ticket, that the peer has split over several records.
/// Returns no error once OpenSSL can write.
std::error_code tls_session::finish_message(lowlevel::wake_list& wakes) noexcept {
  if (failure_ || SSL_in_init(ssl_.get()) == 0) return failure_;
  forget_openssl_errors();
  const int returned = SSL_do_handshake(ssl_.get());
  const result<std::size_t> outcome = returned == 1 ? result<std::size_t>(0U) : explain(returned);
  note_input(must_wait(outcome), wakes);
  return returned == 1 ? std::error_code() : outcome.error_or(tls_errc::truncated);
}

result<std::size_t> tls_session::read_now(mutable_buffer room) {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  return receive(&SSL_read_ex, room, wakes);
}

result<std::size_t> tls_session::peek_now(mutable_buffer room) {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  return receive(&SSL_peek_ex, room, wakes);
}

result<std::size_t> tls_session::write_now(const_buffer bytes) {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  if (!is_open()) return make_error_code(io_errc::closed);
  if (failure_) return failure_;
  if (!bytes.empty()) {
    if (output_ended_) return std::make_error_code(std::errc::broken_pipe);
    const std::error_code obstacle = finish_message(wakes);
    continue_sending();
    if (obstacle) return obstacle;
  }
  if (!wire_.flush()) return would_block();

  std::size_t count = 0;
  if (!bytes.empty() && !wire_.write_failure()) {
    // A client that only writes would leave a ticket unread. Its close would then be a reset, which drops its last
    // bytes.
    if (std::exchange(owes_ticket_, false)) SSL_new_session_ticket(ssl_.get());
    forget_openssl_errors();
    const std::size_t record = std::min<std::size_t>(bytes.size(), SSL3_RT_MAX_PLAIN_LENGTH);
    if (SSL_write_ex(ssl_.get(), bytes.data(), record, &count) != 1) {
      // With TLS 1.2 the peer's close_notify ends both directions.
      static_cast<void>(explain(0));
      wire_.fail_writes(failure_ ? failure_ : std::make_error_code(std::errc::broken_pipe));
    }
    continue_sending();
  }
  if (wire_.write_failure()) return wire_.write_failure();
  return count;
}

bool tls_session::ready(direction way) {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  if (way == direction::out) {
    const bool has_message = !must_wait(finish_message(wakes));
    continue_sending();
    return has_message && wire_.flush();
  }
  std::byte first{};
  return !must_wait(receive(&SSL_peek_ex, {&first, 1}, wakes));
}

std::unique_ptr<stream_wait> tls_session::watch(direction way) {
  if (way == direction::in) return std::make_unique<transport_wait>(*this, way, &needs_input_);
  const bool mid_message = [this] {
    const lowlevel::spin_guard guard(waiters_lock_);
    return mid_message_;
  }();
  if (mid_message) return std::make_unique<transport_wait>(*this, direction::in, &mid_message_);
  return std::make_unique<transport_wait>(*this, way, nullptr);
}

bool tls_session::peer_has_closed() {
  const std::lock_guard guard(mutex_);
  return failure_ || (SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0 || transport_.stream.peer_has_closed();
}

std::unique_ptr<stream_wait> tls_session::watch_peer() {
  return std::make_unique<transport_wait>(*this, transport_.stream.watch_peer(), nullptr);
}

void tls_session::end_output(lowlevel::wake_list& wakes) noexcept {
  if (std::exchange(output_ended_, true)) return;
  // After half of a `write_all`, the peer is better served by an error.
  owes_close_notify_ =
      established_ && state_of(direction::out).load(std::memory_order_relaxed) == direction_state::free;
  send_close_notify(wakes);
}

/// Sends it if it is owed. False if that must wait for `finish_message`.
bool tls_session::send_close_notify(lowlevel::wake_list& wakes) noexcept {
  if (!owes_close_notify_) return true;
  const std::error_code obstacle = finish_message(wakes);
  if (obstacle == would_block()) return false;
  owes_close_notify_ = false;
  if (!obstacle) SSL_shutdown(ssl_.get());
  forget_openssl_errors();
  return true;
}

void tls_session::shutdown_write() {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  end_output(wakes);
  owes_shutdown_ = true;
  continue_sending();
  if (wire_.lost_bytes_locally()) throw_stream_error(wire_.write_failure(), direction::out, transport_.stream.name());
}

void tls_session::close(close_mode mode) noexcept {
  lowlevel::wake_list wakes;
  const std::lock_guard guard(mutex_);
  if (!mark_closed()) return;
  if (mode == close_mode::abort) {
    give_up(io_errc::closed);
  } else {
    if (!output_ended_) close_mode_ = mode;
    if (mode == close_mode::clean) end_output(wakes);
    continue_sending();
  }
  sender_.cancel();
  const lowlevel::spin_guard waiters_guard(waiters_lock_);
  waiters_.wake_all(wakes, lowlevel::waiter::state::idle);
}

void tls_session::give_up(std::error_code cause) noexcept {
  if (!failure_) failure_ = cause;
  owes_close_notify_ = false;
  wire_.fail_writes(cause);
  transport_.stream.abort();
}

/// After the close, leaves the kept bytes to the lingering close of the socket below. False if there is no such socket.
bool tls_session::hand_over() noexcept {
  if (is_open() || owes_close_notify_ || transport_.stream.as_descriptor() == nullptr || !can_linger(descriptor()))
    return false;
  close_descriptor(descriptor(), close_mode_, wire_.kept());
  wire_.fail_writes(io_errc::closed);
  return handed_over_ = true;
}

/// Restores the invariant, or does to the transport what was waiting for the kept bytes.
void tls_session::continue_sending() noexcept {
  try {
    if (wire_.keeps_bytes() || owes_close_notify_) {
      if (!hand_over() && !sender_.valid()) sender_ = spawn(send_kept(shared_from_this()));
    } else if (!is_open()) {
      // Any transport may simply close after a failure, since the lack of close_notify tells the peer.
      if (close_mode_ == close_mode::clean || !transport_.stream.close_as(close_mode_)) transport_.stream.close();
    } else if (std::exchange(owes_shutdown_, false)) {
      transport_.stream.shutdown_write();
    }
  } catch (...) {
    lowlevel::log_current_exception("the end of a TLS stream could not be sent");
    give_up(std::make_error_code(std::errc::connection_aborted));
  }
}

task<> tls_session::send_kept(std::shared_ptr<tls_session> self) {
  const sender_steps steps{self.get()};
  std::optional<result<>> sent;
  try {
    sent = co_await as_result(layer_operation(steps));
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): by the close, or by the runtime's shutdown
  }
  try {
    const auto position = [&] {
      const std::lock_guard guard(self->mutex_);
      return std::pair(self->wire_.kept().size(), unacknowledged_bytes(self->descriptor()));
    };
    while (!sent) {
      const auto before = position();
      sent = co_await shield(as_result(timeout(stall_limit, layer_operation(steps))));
      if (sent->error() == std::errc::timed_out && position() != before) sent.reset();
    }
  } catch (const std::bad_alloc&) {
    sent = std::make_error_code(std::errc::not_enough_memory);
  }
  if (*sent) co_return;
  // The peer has stopped reading, or memory has run out. It learns of the loss by an error.
  {
    const std::lock_guard guard(self->mutex_);
    self->sender_ = {};
    if (self->handed_over_) co_return;
    self->give_up(sent->error());
  }
  lowlevel::log(sent->error() == io_errc::closed ? lowlevel::log_level::debug : lowlevel::log_level::warning,
                std::system_error(sent->error(), "write to " + self->name()).what());
}

std::string tls_session::name() {
  const std::lock_guard guard(mutex_);
  std::string text = transport_.stream.name();
  if (reason_ != nullptr) text += std::string(" (") + reason_ + ")";
  return text;
}

}  // namespace plait::io_detail
