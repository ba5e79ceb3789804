// The reads and writes of an `asio_stream`. A task that awaits one by `use_task` does it itself, as an inline wait. Any
// other is tried on the spot, and gets a task of its own if it has to wait.
#pragma once

#include <plait/asio/detail/completion.hpp>
#include <plait/asio/detail/mailbox.hpp>
#include <plait/io/buffer.hpp>
#include <plait/io/errors.hpp>
#include <plait/runtime/as_result.hpp>
#include <plait/runtime/select.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail {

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
task<transfer> await_transfer(Operation operation, io_detail::handler_pool& context) {
  try {
    const auto first = co_await select(as_result(std::move(operation)), context.closing());
    if (first.index() == 0) co_return transfer(std::get<0>(first), net::error::operation_aborted);
  } catch (const cancelled&) {  // NOLINT(bugprone-empty-catch): the same as the context's end
  }
  co_return error_code(net::error::operation_aborted);
}

template <class Completion>
task<> complete_transfer([[maybe_unused]] io_detail::handler_pool::share share,
                         [[maybe_unused]] std::vector<std::byte> kept, task<transfer> waiting, Completion given) {
  Completion done = std::move(given);  // a local goes before the share
  const transfer ended = co_await waiting;
  done.dispatch(ended.error, ended.count);
}

template <class Operation, class Handler, class Executor>
void transfer_in_new_task(Operation operation, std::vector<std::byte> kept, Handler& handler,
                          const Executor& executor) {
  io_detail::handler_pool& context = pool_of(net::query(executor, net::execution::context));
  io_detail::handler_pool::share share = context.enter();
  if (share.owner() == nullptr) return;
  const auto slot = net::get_associated_cancellation_slot(handler);
  task<transfer> waiting = await_transfer(std::move(operation), context);
  spawn_cancellable(context.spawner(), slot, net::cancellation_type::all,
                    complete_transfer(std::move(share), std::move(kept), std::move(waiting),
                                      completion(std::move(handler), executor)),
                    PLAIT_HERE);
}

/// A transfer that a posted message ends, with no result. Unlike a `select`, it lets the poller batch the transfer's
/// system call.
template <class Op>
class [[nodiscard]] inline_wait_operation : public lowlevel::driver<inline_wait_operation<Op>, Op::retries> {
 public:
  static constexpr wait_reason reason = Op::reason;
  static constexpr int cost = Op::cost;

  inline_wait_operation(Op&& op, io_detail::mailbox& box) : op_(std::move(op)), posted_(box) {}

  bool defer() noexcept
    requires requires(Op& op) { op.defer(); }
  {
    return op_.defer();
  }
  bool try_complete() { return happened_ = op_.try_complete(); }
  bool begin_wait(lowlevel::ticket wait) {
    if (!op_.begin_wait(wait)) return false;
    interrupted_ = !posted_.begin_wait(wait);
    return !interrupted_;
  }
  bool end_wait() {
    interrupted_ = posted_.end_wait() || interrupted_;
    happened_ = op_.end_wait();
    return happened_ || interrupted_;
  }
  std::optional<transfer> take() {
    if (!happened_) return std::nullopt;
    return transfer(op_.take(), net::error::operation_aborted);
  }

 private:
  Op op_;
  io_detail::mailbox::post_wait posted_;
  bool happened_ = false;
  bool interrupted_ = false;
};

/// An inline wait. If the task is needed for something else first, a new one takes over, with a `spare` of the
/// operation.
template <class Operation, class Handler, class Executor>
task<> transfer_in_place(io_detail::mailbox& box, Operation operation, Operation spare, std::vector<std::byte> kept,
                         Handler handler, Executor executor) {
  if (auto slot = net::get_associated_cancellation_slot(handler); slot.is_connected()) slot.clear();
  std::optional<transfer> ended;
  try {
    if (box.inline_wait_revoked()) {
      ended.emplace(net::error::operation_aborted);
    } else {
      ended = co_await inline_wait_operation(as_result(std::move(operation)), box);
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

/// Fills `parts` with the first buffers of a sequence that are not empty, and returns those.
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

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR::asio_detail
