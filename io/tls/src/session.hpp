// One TLS connection. OpenSSL runs under `mutex_`, so a reader and a writer may overlap, and it never waits.
//
// Invariant, whenever the mutex is free: if the wire keeps bytes or close_notify is owed, the sender task is running.
// So a reader waits only for bytes and a writer only for room, and what a finished `write` left behind arrives though
// nobody writes again.
#pragma once

#include <plait/io/layered_stream.hpp>
#include <plait/runtime/lowlevel/spin_lock.hpp>
#include <plait/runtime/spawn.hpp>

#include <mutex>

#include "context.hpp"
#include "wire.hpp"

namespace plait::io_detail {

class tls_session final : public stream_core, public std::enable_shared_from_this<tls_session> {
 public:
  tls_session(std::shared_ptr<const tls_context> context, tls_transport transport);

  /// One step of the handshake, which would block until it is over.
  result<std::size_t> shake_hands();

  result<std::size_t> read_now(mutable_buffer room) override;
  result<std::size_t> write_now(const_buffer bytes) override;
  result<std::size_t> peek_now(mutable_buffer room) override;
  bool ready(direction way) override;
  std::unique_ptr<stream_wait> watch(direction way) override;
  bool peer_has_closed() override;
  std::unique_ptr<stream_wait> watch_peer() override;
  void shutdown_write() override;
  void close(close_mode mode) noexcept override;
  descriptor_ref descriptor() const noexcept override { return transport_.stream.descriptor(); }
  std::string name() override;

  /// Returns `ask(ssl)`, with OpenSSL to itself.
  template <class Ask>
  auto inspect(Ask ask) {
    const std::lock_guard guard(mutex_);
    return ask(ssl_.get());
  }

 private:
  class transport_wait;
  struct sender_steps;

  // These need the mutex.
  result<std::size_t> receive(decltype(&SSL_read_ex) call, mutable_buffer room, lowlevel::wake_list& wakes) noexcept;
  result<std::size_t> explain(int returned) noexcept;
  std::error_code finish_message(lowlevel::wake_list& wakes) noexcept;
  void note_input(bool needs_input, lowlevel::wake_list& wakes) noexcept;
  void end_output(lowlevel::wake_list& wakes) noexcept;
  bool send_close_notify(lowlevel::wake_list& wakes) noexcept;
  bool hand_over() noexcept;
  void continue_sending() noexcept;
  void give_up(std::error_code cause) noexcept;

  static task<> send_kept(std::shared_ptr<tls_session> self);

  std::shared_ptr<const tls_context> context_;
  tls_transport transport_;
  std::mutex mutex_;
  tls_wire wire_;
  openssl_ptr<SSL> ssl_;
  join_handle<> sender_;     // valid while it runs
  std::error_code failure_;  // OpenSSL's or the sender's, after which OpenSSL must not be called
  const char* reason_ = nullptr;
  bool owes_ticket_ = false;
  bool established_ = false;  // the handshake is over
  bool output_ended_ = false;
  bool owes_close_notify_ = false;
  bool handed_over_ = false;
  close_mode close_mode_ = close_mode::clean;
  bool owes_shutdown_ = false;  // of the transport, once nothing is kept

  // The transport may outlast `close`, and so cannot be what wakes the pending operations.
  lowlevel::spin_lock waiters_lock_;
  lowlevel::wait_list<> waiters_;
  bool needs_input_ = true;   // OpenSSL had nothing to read when last asked; changing these needs the mutex too
  bool mid_message_ = false;  // it has read part of a handshake message, and writes nothing until it has the rest
};

}  // namespace plait::io_detail
