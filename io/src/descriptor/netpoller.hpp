// Both pollers take readiness from edge-triggered epoll, which belongs to no thread. They differ in how the ready
// receives and sends are made: one by one, or a round's worth in one entry to the thread's io_uring.
#pragma once

#include <plait/io/detail/transfer.hpp>

namespace plait::io_detail {

/// Puts a held descriptor in the running task's epoll set, which then reports its present state too.
io_status watch_descriptor(descriptor_ref target, bool with_output) noexcept;

/// Whether a socket call of the running task should wait for a batch, because other tasks are about to add calls to it.
bool worth_deferring() noexcept;

/// `lowlevel::defer`.
bool defer_call(socket_call& call) noexcept;

}  // namespace plait::io_detail
