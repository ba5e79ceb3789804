#pragma once

#include <plait/io/detail/layer.hpp>
#include <plait/runtime/lowlevel/fallible.hpp>

namespace plait {

/// How many bytes `copy_both_ways` moved.
struct copy_counts {
  std::uint64_t first_to_second = 0;
  std::uint64_t second_to_first = 0;
};

namespace io_detail {

lowlevel::fallible<std::uint64_t> copy_stream(stream_ref from, stream_ref to);
lowlevel::fallible<copy_counts> join_streams(stream_ref first, stream_ref second);

}  // namespace io_detail

/// Writes to `to` whatever `from` yields, until that ends, and returns how many bytes. It leaves `to` open, and holds
/// no buffer while `from` is silent. Cancelled: if `to` had no room for bytes that were already read, later reads of
/// `from` and writes to `to` fail with `io_errc::partial_transfer`. Otherwise nothing was lost.
template <byte_stream From, byte_stream To>
lowlevel::fallible<std::uint64_t> copy(From& from PLAIT_LIFETIMEBOUND, To& to PLAIT_LIFETIMEBOUND) {
  return io_detail::copy_stream(io_detail::stream_ref(from), io_detail::stream_ref(to));
}

/// Copies in both directions at once, until both have ended. The end of one stream shuts down writing on the other,
/// which can still answer. An error on either stream, such as a reset, ends both: what had arrived from that stream is
/// passed on, for as long as the other peer takes some of it every second, and that peer then gets an error too.
/// Cancelled: each peer gets what was written to it, and then an error.
template <byte_stream First, byte_stream Second>
lowlevel::fallible<copy_counts> copy_both_ways(First& first PLAIT_LIFETIMEBOUND, Second& second PLAIT_LIFETIMEBOUND) {
  return io_detail::join_streams(io_detail::stream_ref(first), io_detail::stream_ref(second));
}

}  // namespace plait
