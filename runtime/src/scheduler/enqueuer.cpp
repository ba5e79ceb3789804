#include "scheduler/enqueuer.hpp"

namespace plait::detail {

std::size_t enqueuer::spill(source from) const noexcept {
  std::array<runnable, tuning::transfer_size> buffer;
  const std::span oldest = home_.queue().take_half(from, buffer);
  shared_.global().push(from == source::woken ? task_class::woken : task_class::ordinary, oldest);
  shared_.searching().wake();
  return oldest.size();
}

bool enqueuer::spill_spawned(submission_id own) const noexcept {
  switch_state& state = home_.state();
  state.spawned = tuning::transfer_size;
  // The rest follows at the next maintenance, or the newest tasks would start first.
  state.spilled = true;
  home_->present_holder()->leave_submission();
  state.until_maintenance = 0;
  spill(source::ready);
  home_->note_relief(monotonic_now());
  return shared_.global().backlog_of(own) > tuning::most_unstarted;
}

void enqueuer::spill_oldest_offer() const noexcept {
  if (const runnable oldest = home_.queue().take_oldest_offer()) shared_.inject(oldest, task_class::ordinary);
}

}  // namespace plait::detail
