// What the rest of the runtime tells the profiler. They are implemented in diagnostics/profile/sampler.cpp.
#pragma once

#include <csignal>

namespace plait::detail {

/// For the timer signal's handler. False unless the signal came from a timer of the profile.
bool take_profile_sample(const siginfo_t& signal, const void* context, bool is_worker) noexcept;

/// For a worker's own thread, once it is in the `thread_list`.
void offer_thread_to_profile() noexcept;

}  // namespace plait::detail
