// Lingering close. Linux answers input on a closed TCP socket, be it unread or late, with a reset, and drops whatever
// it had still to send. So a socket whose peer has not acknowledged every byte stays open in the background, where its
// input is discarded. The kernel announces no acknowledgement, so each socket is polled at growing intervals.
//
// The sockets that a runtime's tasks closed are polled by one shielded task of that runtime, which its destructor
// therefore waits for. A thread polls those closed outside a task, and those past their `shutdown_deadline`. It ends
// when it has none left. `exit` waits for all of them.
#pragma once

#include "closing/closing_socket.hpp"

namespace plait::io_detail {

/// Takes over a socket whose `advance` has returned false.
void linger_on(closing_socket socket) noexcept;

}  // namespace plait::io_detail
