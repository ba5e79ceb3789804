// The `mixed` server as Asio handlers, for the Asio peer and for plait's asio_context.
#pragma once

#include "support/asio.hpp"
#include "support/mixed.hpp"

namespace benchmarks::with_asio {

/// `RunMarked` is called with a function that blocks. A connection has one operation at a time, so it needs no strand;
/// each handler passes the connection's ownership to the next.
template <class Executor, class RunMarked>
class mixed_server {
 public:
  mixed_server(const Executor& where, long port, RunMarked run_marked)
      : listener_(where, {asio::ip::address_v4::loopback(), static_cast<asio::ip::port_type>(port)}),
        run_marked_(std::move(run_marked)) {
    accept();
  }

 private:
  using socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
  struct connection {
    socket stream;
    mixed_request request;
  };
  using owner = std::unique_ptr<connection>;

  void accept() {
    listener_.async_accept([this](std::error_code error, socket accepted) {
      check(!error, "cannot accept a connection");
      accept();
      accepted.set_option(asio::ip::tcp::no_delay(true));
      read(std::make_unique<connection>(connection{std::move(accepted), {}}));
    });
  }

  void read(owner client) {
    auto& [stream, request] = *client;
    asio::async_read(stream, asio::buffer(&request, sizeof request),
                     [this, kept = std::move(client)](std::error_code error, std::size_t) mutable {
                       if (!error) handle(std::move(kept));
                     });
  }

  void handle(owner client) {
    compute(client->request.steps);
    const bool is_marked = client->request.is_marked != 0;
    auto block_and_answer = [this, kept = std::move(client)]() mutable {
      kept->request.block();
      answer(std::move(kept));
    };
    is_marked ? run_marked_(std::move(block_and_answer)) : block_and_answer();
  }

  void answer(owner client) {
    auto& [stream, request] = *client;
    asio::async_write(stream, asio::buffer(&request, sizeof request),
                      [this, kept = std::move(client)](std::error_code error, std::size_t) mutable {
                        if (!error) read(std::move(kept));
                      });
  }

  asio::basic_socket_acceptor<asio::ip::tcp, Executor> listener_;
  RunMarked run_marked_;
};

}  // namespace benchmarks::with_asio
