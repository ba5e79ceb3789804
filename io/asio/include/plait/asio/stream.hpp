// A plait stream as an Asio stream. Each operation is tried on the spot, and only one that has to wait needs a task:
// the one that awaits it, by `use_task`, or else one of its own.
#pragma once

#include <plait/asio/detail/completion.hpp>
#include <plait/asio/use_task.hpp>
#include <plait/io/errors.hpp>
#include <plait/io/stream.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/select.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace plait {
inline namespace PLAIT_ASIO_FLAVOUR {
namespace asio_detail {

/// A transfer of at least one byte, in Asio's terms.
struct transfer {
  transfer(error_code failure) noexcept : error(failure) {}  // NOLINT(*-explicit-*)
  transfer(const result<std::size_t>& ended, net::error::basic_errors if_closed) noexcept : count(ended.value_or(0)) {
    const std::error_code& code = ended.error();
    if (ended) {
      if (count == 0) error = net::error::eof;
    } else if (code == io_errc::closed) {
      error = if_closed;
    } else if (code.category() == std::system_category() || code.category() == std::generic_category()) {
      error.assign(code.value(), net::error::get_system_category());
    } else {
      error = code;
    }
  }

  error_code error;
  std::size_t count = 0;
};

template <class Operation>
task<transfer> await_transfer(Operation operation, detail::activity& context) {
  try {
    const auto first = co_await select(as_result(std::move(operation)), context.stopping());
    if (first.index() == 0) co_return transfer(std::get<0>(first), net::error::operation_aborted);
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the same as the context's end
  }
  co_return error_code(net::error::operation_aborted);
}

template <class Completion>
task<> complete_transfer([[maybe_unused]] detail::activity::share share, [[maybe_unused]] std::vector<std::byte> kept,
                         task<transfer> waiting, Completion given) {
  Completion done = std::move(given);  // a local goes before the share
  const transfer ended = co_await waiting;
  done.dispatch(ended.error, ended.count);
}

template <class Operation, class Handler, class Executor>
void transfer_in_new_task(Operation operation, std::vector<std::byte> kept, Handler& handler,
                          const Executor& executor) {
  asio_context& context = net::query(executor, net::execution::context);
  detail::activity::share share = context.enter();
  if (share.owner() == nullptr) return;
  const auto slot = net::get_associated_cancellation_slot(handler);
  task<transfer> waiting = await_transfer(std::move(operation), *share.owner());
  spawn_cancellable(context.scheduler(), slot, net::cancellation_type::all,
                    complete_transfer(std::move(share), std::move(kept), std::move(waiting),
                                      completion(std::move(handler), executor)),
                    PLAIT_HERE);
}

/// An errand. If the task is needed for something else first, a new one takes over, with a `spare` of the operation.
template <class Operation, class Handler, class Executor>
task<> transfer_in_place(detail::mailbox& box, Operation operation, Operation spare, std::vector<std::byte> kept,
                         Handler handler, Executor executor) {
  if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected()) slot.clear();
  std::optional<transfer> ended;
  try {
    if (box.errand_revoked()) {
      ended.emplace(net::error::operation_aborted);
    } else {
      const auto first = co_await select(as_result(std::move(operation)), detail::mailbox::news_operation(box));
      if (first.index() == 0) ended.emplace(std::get<0>(first), net::error::operation_aborted);
    }
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): it comes back by the slot, if it is meant to
  }
  if (ended) {
    std::move(handler)(ended->error, ended->count);
  } else {
    transfer_in_new_task(std::move(spare), std::move(kept), handler, executor);
  }
}

inline bool would_block(const result<std::size_t>& tried) noexcept {
  return !tried && tried.error() == std::errc::operation_would_block;
}

/// Fills `parts` with the first buffers of a sequence that are not empty, and gives those.
template <class AsioBuffer, class Part, std::size_t Most, class Buffers>
std::span<const Part> collect(const Buffers& buffers, std::array<Part, Most>& parts) {
  std::size_t count = 0;
  const auto end = net::buffer_sequence_end(buffers);
  for (auto each = net::buffer_sequence_begin(buffers); each != end && count < Most; ++each) {
    const AsioBuffer buffer(*each);
    if (buffer.size() != 0) parts[count++] = Part(buffer.data(), buffer.size());
  }
  return std::span(parts).first(count);
}

/// Copies as much of `parts` as fits.
inline const_buffer join(std::span<const const_buffer> parts, std::span<std::byte> room) noexcept {
  std::size_t used = 0;
  for (const const_buffer& part : parts) {
    const std::size_t count = std::min(part.size(), room.size() - used);
    std::copy_n(part.data(), count, room.data() + used);
    used += count;
  }
  return room.first(used);
}

template <class Stream>
result<std::size_t> try_write_vectored(Stream& stream, std::span<const const_buffer> parts) {
  auto operation = as_result(stream.write_vectored(parts));
  if (operation.try_complete()) return operation.take();
  return std::make_error_code(std::errc::operation_would_block);
}

}  // namespace asio_detail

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
    const result<std::size_t> tried = stream_.try_read(room);
    if (!asio_detail::would_block(tried)) return finish({tried, asio_detail::net::error::bad_descriptor}, handler);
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
      const result<std::size_t> tried =
          whole ? stream_.try_write(bytes) : asio_detail::try_write_vectored(stream_, parts);
      if (!asio_detail::would_block(tried)) return finish({tried, net::error::bad_descriptor}, handler);
    }
    std::vector<std::byte> kept;
    if (joins) bytes = kept = std::vector(bytes.begin(), bytes.end());
    wait_for([&] { return stream_.write(bytes); }, std::move(kept), handler);
  }

  template <class Handler>
  void finish(asio_detail::transfer ended, Handler& handler) {
    asio_detail::completion(std::move(handler), executor_).post(ended.error, ended.count);
  }

  template <class MakeOperation, class Handler>
  void wait_for(MakeOperation make, std::vector<std::byte> kept, Handler& handler) {
    namespace net = asio_detail::net;
    if constexpr (std::same_as<net::associated_executor_t<Handler, Executor>, asio_detail::task_executor>) {
      if (detail::mailbox& box = net::get_associated_executor(handler, executor_).box(); box.takes_errand()) {
        if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected())
          slot.assign([&box](net::cancellation_type /*any*/) { box.revoke_errand(); });
        return box.give_errand(
            asio_detail::transfer_in_place(box, make(), make(), std::move(kept), std::move(handler), executor_));
      }
    }
    asio_detail::transfer_in_new_task(make(), std::move(kept), handler, executor_);
  }

  Executor executor_;
  Stream stream_;
};

template <byte_stream Stream>
asio_stream(asio_context&, Stream) -> asio_stream<Stream>;

}  // namespace PLAIT_ASIO_FLAVOUR
}  // namespace plait
