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

/// Writes to `to` whatever `from` gives, until that ends, and says how many bytes. It leaves `to` open, and holds no
/// buffer while `from` is silent. Cancelled: bytes that were read and not yet written are lost.
template <byte_stream From, byte_stream To>
lowlevel::fallible<std::uint64_t> copy(From& from, To& to) {
  return io_detail::copy_stream(io_detail::stream_ref(from), io_detail::stream_ref(to));
}

/// Copies in both directions at once, until both have ended. The end of one stream shuts down writing on the other,
/// which can still answer. A failure, such as a reset, aborts both streams, so that neither peer takes it for the end.
/// Cancelled: both are aborted too.
template <byte_stream First, byte_stream Second>
lowlevel::fallible<copy_counts> copy_both_ways(First& first, Second& second) {
  return io_detail::join_streams(io_detail::stream_ref(first), io_detail::stream_ref(second));
}

}  // namespace plait
