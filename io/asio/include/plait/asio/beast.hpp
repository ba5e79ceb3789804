// The bridge, with Boost.Asio, and what Beast's WebSocket needs in order to close an `asio_stream`.
#pragma once

#ifndef PLAIT_BOOST_ASIO
#ifdef PLAIT_ASIO_FLAVOUR
#error "Beast needs Boost.Asio: include <plait/asio/beast.hpp> before <plait/asio.hpp>, or define PLAIT_BOOST_ASIO."
#endif
#define PLAIT_BOOST_ASIO
#endif

#include <plait/asio.hpp>

#include <boost/asio/compose.hpp>
#include <boost/beast/core/role.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {
namespace asio_detail {

/// The end of a WebSocket's connection: the server hangs up first, and both read until the other has.
template <class Stream>
class teardown {
 public:
  teardown(boost::beast::role_type role, Stream& stream) : role_(role), stream_(&stream) {}

  template <class Self>
  void operator()(Self& self) {
    if (role_ == boost::beast::role_type::server) hang_up();
    (*this)(self, error_code(), 0);
  }

  template <class Self>
  void operator()(Self& self, error_code error, std::size_t /*count*/) {
    if (!error && self.cancelled() != net::cancellation_type::none) error = net::error::operation_aborted;
    if (!error) return stream_->async_read_some(net::buffer(*dropped_), std::move(self));
    if (role_ == boost::beast::role_type::client) hang_up();
    stream_->close();
    self.complete(error == net::error::eof ? error_code() : error);
  }

 private:
  /// A stream that is too broken for this also fails the next read, or is about to be closed.
  void hang_up() {
    static_cast<void>(lowlevel::catch_system_error<void>([this] { stream_->stream().shutdown_write(); }));
  }

  boost::beast::role_type role_;
  Stream* stream_;
  std::unique_ptr<std::array<char, 2048>> dropped_ = std::make_unique<std::array<char, 2048>>();
};

}  // namespace asio_detail

// Beast finds these two by their argument.

template <class Stream, class Executor>
void beast_close_socket(asio_stream<Stream, Executor>& stream) {
  stream.close();
}

template <class Stream, class Executor, class Handler>
void async_teardown(boost::beast::role_type role, asio_stream<Stream, Executor>& stream,
                    Handler&& handler) {  // NOLINT(*-missing-std-forward)
  boost::asio::async_compose<Handler, void(asio_detail::error_code)>(asio_detail::teardown(role, stream), handler,
                                                                     stream);
}

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
