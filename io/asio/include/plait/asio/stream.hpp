#pragma once

#include <plait/asio/detail/transfer.hpp>
#include <plait/asio/use_task.hpp>
#include <plait/io/stream.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {

/// Owns a plait stream, and makes it an Asio `AsyncStream`, for `asio::async_read`, Beast and the like. `Executor` is
/// an `asio_executor` or a strand of one. Errors are Asio's: `eof` at the end, and `operation_aborted` for an operation
/// that is cancelled, with any type, or whose stream is closed or destroyed. Threads: as for an Asio socket.
template <byte_stream Stream, class Executor = asio_executor>
class asio_stream {
  using error_code = asio_detail::error_code;

 public:
  using executor_type = Executor;
  using lowest_layer_type = asio_stream;

  asio_stream(Executor executor, Stream stream) : executor_(std::move(executor)), stream_(std::move(stream)) {}
  asio_stream(asio_context& context, Stream stream)
      : asio_stream(Executor(context.get_executor()), std::move(stream)) {}

  executor_type get_executor() const noexcept { return executor_; }
  lowest_layer_type& lowest_layer() noexcept { return *this; }
  Stream& stream() noexcept { return stream_; }
  void close() noexcept { stream_.close(); }

  template <class Buffers, class Token>
  auto async_read_some(const Buffers& buffers, Token&& token) {  // NOLINT(*-missing-std-forward)
    return asio_detail::net::async_initiate<Token, void(error_code, std::size_t)>(initiation<true>{this}, token,
                                                                                  buffers);
  }

  template <class Buffers, class Token>
  auto async_write_some(const Buffers& buffers, Token&& token) {  // NOLINT(*-missing-std-forward)
    return asio_detail::net::async_initiate<Token, void(error_code, std::size_t)>(initiation<false>{this}, token,
                                                                                  buffers);
  }

 private:
  template <bool Reads>
  struct initiation {
    using executor_type = Executor;
    executor_type get_executor() const noexcept { return self->executor_; }

    template <class Handler, class Buffers>
    void operator()(Handler handler, const Buffers& buffers) const {
      if constexpr (Reads) {
        std::array<mutable_buffer, 1> room;
        asio_detail::collect<asio_detail::net::mutable_buffer>(buffers, room);
        self->read(room.front(), handler);
      } else {
        self->write(buffers, handler);
      }
    }

    asio_stream* self;
  };

  template <class Handler>
  void read(mutable_buffer room, Handler& handler) {
    if (room.empty()) return finish(error_code(), handler);
    if (inline_wait_box(handler) == nullptr) {
      const result<std::size_t> tried = stream_.try_read(room);
      if (!asio_detail::would_block(tried)) return finish({tried, asio_detail::net::error::bad_descriptor}, handler);
    }
    wait_for([&] { return stream_.read(room); }, {}, handler);
  }

  /// Short buffers are joined: one plain write is cheaper than a vectored one, and TLS makes one record of it.
  template <class Buffers, class Handler>
  void write(const Buffers& buffers, Handler& handler) {
    namespace net = asio_detail::net;
    constexpr bool vectored = requires(std::span<const const_buffer> parts) { stream_.write_vectored(parts); };
    std::array<const_buffer, 32> list;
    const std::span<const const_buffer> parts = asio_detail::collect<net::const_buffer>(buffers, list);
    if (parts.empty()) return finish(error_code(), handler);

    std::array<std::byte, vectored ? 2048 : 16384> room;  // NOLINT(*-member-init): filled as far as it is used
    const bool joins = parts.size() > 1 && parts.front().size() < room.size();
    const_buffer bytes = joins ? asio_detail::join(parts, room) : parts.front();
    if constexpr (vectored) {
      const bool whole = parts.size() == 1 || bytes.size() < room.size();
      if (!whole || inline_wait_box(handler) == nullptr) {
        const result<std::size_t> tried =
            whole ? stream_.try_write(bytes) : asio_detail::try_write_vectored(stream_, parts);
        if (!asio_detail::would_block(tried)) return finish({tried, net::error::bad_descriptor}, handler);
      }
    }
    std::vector<std::byte> kept;
    if (joins) bytes = kept = std::vector(bytes.begin(), bytes.end());
    wait_for([&] { return stream_.write(bytes); }, std::move(kept), handler);
  }

  template <class Handler>
  void finish(asio_detail::transfer ended, Handler& handler) {
    asio_detail::completion(std::move(handler), executor_).post(ended.error, ended.count);
  }

  template <class Handler>
  static constexpr bool awaited_by_task =
      std::same_as<asio_detail::net::associated_executor_t<Handler, Executor>, asio_detail::task_executor>;

  /// The mailbox of the task that awaits the handler, if there is one and it can do the transfer; else null.
  template <class Handler>
  io_detail::mailbox* inline_wait_box([[maybe_unused]] const Handler& handler) const noexcept {
    if constexpr (awaited_by_task<Handler>) {
      io_detail::mailbox& box = asio_detail::net::get_associated_executor(handler, executor_).box();
      if (box.takes_inline_wait()) return &box;
    }
    return nullptr;
  }

  template <class MakeOperation, class Handler>
  void wait_for(MakeOperation make, std::vector<std::byte> kept, Handler& handler) {
    namespace net = asio_detail::net;
    if constexpr (awaited_by_task<Handler>) {
      if (io_detail::mailbox* box = inline_wait_box(handler)) {
        if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected())
          slot.assign([box](net::cancellation_type /*any*/) { box->revoke_inline_wait(); });
        return box->set_inline_wait(
            asio_detail::transfer_in_place(*box, make(), make(), std::move(kept), std::move(handler), executor_));
      }
    }
    asio_detail::transfer_in_new_task(make(), std::move(kept), handler, executor_);
  }

  Executor executor_;
  Stream stream_;
};

template <byte_stream Stream>
asio_stream(asio_context&, Stream) -> asio_stream<Stream>;

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
