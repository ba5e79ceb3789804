#include "scheduler/timer_signal.hpp"

namespace plait::detail {

constinit lowlevel::signal_handler timer_signal_handler;

}  // namespace plait::detail
