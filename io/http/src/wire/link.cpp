#include "wire/link.hpp"

#include <plait/runtime/as_result.hpp>
#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/condition_operation.hpp>
#include <plait/runtime/select.hpp>
#include <plait/runtime/shield.hpp>
#include <plait/runtime/timeout.hpp>

#include <poll.h>

namespace plait::http::internal {
namespace {

using namespace std::chrono_literals;

/// The most that is copied at once, and so the least that a peer must take within the stall limit.
constexpr std::size_t piece = 64 << 10;
/// The most that one call hands to the kernel.
constexpr std::size_t longest_call = 256 << 10;

}  // namespace

link::link(io_detail::stream_ref below, int socket, std::size_t header_limit, duration stall_limit)
    : stream(below),
      in(below, std::max(piece, 2 * header_limit)),
      out(below, piece),
      stall_limit_(stall_limit),
      socket_(socket) {}

void link::report(std::error_code failure) const noexcept {
  if (failure && stopped != nullptr &&
      (failure == std::errc::not_enough_memory || failure == std::errc::no_buffer_space))
    lowlevel::log(lowlevel::log_level::warning, "an HTTP connection is dropped: Cannot allocate memory");
}

void link::require_peer_gone() const {
  if (!peer_gone_.load(std::memory_order_acquire)) lowlevel::throw_cancelled();
}

template <class T, class Op>
task<result<T>> link::despite_cancellation(Op op, time_point deadline) {
  if (stopped->is_ready()) lowlevel::throw_cancelled();
  auto first = co_await shield(select_biased(as_result(std::move(op)), sleep_until(deadline),
                                             lowlevel::condition_wait<lowlevel::event_flag>(*stopped)));
  if (first.index() == 2) lowlevel::throw_cancelled();
  if (first.index() == 1) co_return std::make_error_code(std::errc::timed_out);
  co_return std::get<0>(first);
}

task<result<std::size_t>> link::receive(time_point deadline) {
  {
    // Awaited in this way, cancellation throws nothing: every connection that its client closes comes here.
    auto reading = as_result(timeout_at(deadline, in.fill()));
    if (co_await lowlevel::happening(reading)) {
      lowlevel::end_submission();
      const result<std::size_t> got = reading.take();
      report(got.error());
      co_return got;
    }
  }
  require_peer_gone();
  co_return co_await despite_cancellation<std::size_t>(in.fill(), deadline);
}

task<result<>> link::send(std::string_view more) {
  if (write_failure_) co_return write_failure_;
  do {
    std::size_t sent = 0;
    // After a failure, the flush below fails too.
    if (out.size() == 0 && more.size() > piece) sent = stream.try_write(more.substr(0, longest_call)).value_or(0);
    const std::string_view copied = more.substr(sent, sent == longest_call ? 0 : piece);
    out.append(copied);
    more.remove_prefix(sent + copied.size());

    std::optional<result<>> flushed;
    {
      auto flushing = as_result(timeout(stall_limit_, out.flush()));
      if (co_await lowlevel::happening(flushing)) flushed = flushing.take();
    }
    if (!flushed) {
      require_peer_gone();
      flushed = co_await despite_cancellation<void>(out.flush(), lowlevel::deadline_after(stall_limit_));
    }
    if (!*flushed) {
      report(flushed->error());
      out.discard();
      write_failure_ = flushed->error();
      co_return *flushed;
    }
  } while (!more.empty());
  co_return result<>();
}

task<result<>> link::send_file(file_part part) {
  if (const result<> sent = co_await send(); !sent) co_return sent;
  while (part.size != 0) {
    const std::uint64_t wanted = std::min<std::uint64_t>(part.size, longest_call);
    const result<std::uint64_t> sent = co_await despite_cancellation<std::uint64_t>(
        io_detail::send_file_operation(stream.descriptor(), part.file, part.offset, wanted),
        lowlevel::deadline_after(stall_limit_));
    if (!sent) co_return sent.error();
    if (*sent != wanted) co_return make_error_code(io_errc::unexpected_end);  // the file has shrunk
    part.offset += wanted;
    part.size -= wanted;
  }
  co_return result<>();
}

bool link::has_input(bool ask_kernel) {
  return !in.buffered().empty() || in.fill().try_complete() || (ask_kernel && is_readable());
}

bool link::is_readable() const noexcept {
  pollfd query{.fd = socket_, .events = POLLIN, .revents = 0};
  return ::poll(&query, 1, 0) > 0;
}

task<> link::outwait() {
  if (!lowlevel::catch_system_error<void>([this] { stream.shutdown_write(); })) co_return;
  const time_point limit = steady_clock::now() + 2s;
  for (time_point now = steady_clock::now(); now < limit; now = steady_clock::now()) {
    in.consume(in.buffered().size());
    const result<std::size_t> got = co_await receive(now + 250ms);
    if (got.value_or(0) == 0) break;
  }
}

}  // namespace plait::http::internal
