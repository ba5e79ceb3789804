#include "scheduler/picker.hpp"

#include "probes/probes.hpp"

namespace plait::detail {
namespace {

constexpr source source_of(pick chosen) noexcept {
  constexpr std::array sources{source::woken, source::ready, source::offers, source::intake};
  return chosen <= pick::intake ? sources[static_cast<std::size_t>(chosen)] : source::none;
}

constexpr pick pick_of(source served) noexcept { return static_cast<pick>(static_cast<int>(served) - 1); }
static_assert(source_of(pick_of(source::ready)) == source::ready && pick_of(source::intake) == pick::intake);

}  // namespace

task_record* take_woken(const scheduler& shared, lowlevel::wake_list& wakes) noexcept {
  task_record* task = wakes.pop();
  // A socket may be in the epoll sets of several runtimes, and the first to hear of it wakes whoever waits.
  for (; task != nullptr && task->runtime_id().load(std::memory_order_relaxed) != shared.id(); task = wakes.pop())
    lowlevel::schedule(*task, false);
  if (task == nullptr) return nullptr;
  note_ready(*task);
  prefetch_to_write(task->resume.address(), 64);
  return task;
}

void picker::start() const noexcept {
  switch_state& state = home_.state();
  state.until_maintenance = 0;
  state.switches = 0;
  state.serving = source::none;
  state.has_offered = false;
}

bool picker::queue_woken(lowlevel::wake_list& wakes) const noexcept {
  if (wakes.empty()) return false;
  while (task_record* task = take_woken(shared_, wakes)) enqueuer(shared_, home_).push_woken(runnable(*task));
  home_.state().serving = source::none;
  if (home_->queue().size() > 1) shared_.searching().wake();
  return true;
}

bool picker::poll() const noexcept {
  if (shared_.pool().sleepers() > 0) return false;
  lowlevel::wake_list wakes;
  const reactor::poll_result result = shared_.events().wait(false, wakes);
  const bool must_search = result.alarm && shared_.handle_alarm(wakes);
  // We have consumed a wake-up that was meant for an idle worker. Take back its count, and send another.
  if (result.wake_up) shared_.searching().add(-1);
  if (result.wake_up || must_search) shared_.searching().wake();
  return queue_woken(wakes);
}

bool picker::should_poll(nanos now, bool overdue) const noexcept {
  // What does not fit stays with the kernel, which keeps it in order.
  if (home_->queue().size(source::woken) > tuning::ring_capacity / 2) return false;
  // A searcher may have been woken for a processor that was then taken by another thread. Until somebody receives that
  // wake-up, the reactor seems to have events.
  return shared_.poll_is_due(now, tuning::poll_interval) || (overdue && shared_.searching().count() > 0);
}

bool picker::ordinary_work_waits() const noexcept {
  const run_queue& queue = home_->queue();
  const global_queue& global = shared_.global();
  return queue.has(source::ready) || queue.has(source::offers) || queue.has(source::intake) ||
         global.has(task_class::ordinary) || global.has(task_class::background);
}

bool picker::has_row_of_jobs() const noexcept {
  if (home_->queue().size(source::ready) <= tuning::most_slow_jobs) return false;
  const submission_id first = home_.queue().peek(source::ready, 0).submission();
  return is_submission(first) && home_.queue().peek(source::ready, tuning::most_slow_jobs).submission() == first;
}

void picker::maintain(nanos now) const noexcept {
  switch_state& state = home_.state();
  const nanos time_slice = shared_.config().time_slice;
  const nanos took = home_->round_age(now);
  const bool overdue = home_.maintenance_is_requested() || state.switches == 0;
  const std::uint32_t switches = std::exchange(state.switches, 0);
  const bool is_slow_again = state.round_limit == 1 && switches == 1 && took > time_slice;
  state.round_limit = next_round_limit(state.round_limit, switches, took);
  if (switches >= tuning::most_switches_per_round && took < switches * tuning::owner_only_switch &&
      home_.queue().try_enter_owner_only()) {
    add_unshared(home_->counters().owner_only_phases, 1);
    shared_.searching().wake_unless_backing_off();
  }
  // A row of slow jobs would hold up whatever joins the ring behind them. In the global queue, that can pass them.
  if (std::exchange(state.spilled, false) || (is_slow_again && has_row_of_jobs())) {
    while (enqueuer(shared_, home_).spill(source::ready) != 0) {
    }
  }

  lowlevel::wake_list wakes;
  home_->timers().expire(now, wakes);
  bool woke = queue_woken(wakes);
  nanos end = now;
  const bool polls = shared_.pool().sleepers() == 0 && should_poll(now, overdue);
  if (polls) {
    shared_.note_poll(now);
    woke = poll() || woke;
    end = monotonic_now();
  }
  refill(task_class::woken);
  const bool woken_waits = home_->queue().has(source::woken);
  if (!woken_waits && home_->calls().empty()) {
    if (!home_->queue().has_next()) state.inherited_wakes = 0;
    if (polls || shared_.pool().sleepers() > 0 || shared_.events().poller() == nullptr) home_->note_caught_up(now);
  }
  if (took > time_slice && (woke || woken_waits) && shared_.alert().note_delay(now))
    shared_.pool().apply([](pool_state& pool) { pool.alarm().ring(); });

  const bool served_ordinary = state.chain_is_new && state.chain_source != source::woken;
  if (served_ordinary) state.last_ordinary = pick_of(state.chain_source);
  turn& ordinary = state.ordinary_turn;
  if (served_ordinary || switches == 0 || !ordinary_work_waits())
    ordinary.passed_over_since = std::max(ordinary.passed_over_since, now);
  ordinary = ordinary.renewed(now, time_slice);
  end_chain_if_long(now, now - took);
  free_buried_offer(now);

  state.calls_are_due = true;
  state.serving = source::none;
  state.until_maintenance = state.round_limit - 1;
  home_.begin_round(end);
}

/// Tasks that keep waking each other share one time slice, and woken work does not wait even for that.
void picker::end_chain_if_long(nanos now, nanos round_began) const noexcept {
  switch_state& state = home_.state();
  if (std::exchange(state.chain_is_new, false)) state.chain_began = round_began;
  const bool woken_waits = home_->queue().has(source::woken) || !home_->calls().empty();
  const bool slice_is_over = now - state.chain_began >= shared_.config().time_slice;
  const bool is_outranked = woken_waits && state.chain_source != source::woken;
  const bool must_end = is_outranked || (slice_is_over && (woken_waits || ordinary_work_waits()));
  if (!must_end) return;
  state.has_offered = false;
  const runnable next = home_.queue().take_next();
  if (!next) return;
  state.round_limit = 1;  // the next chain may have longer tasks
  enqueuer(shared_, home_).push_ready(next);
  shared_.searching().wake_for(home_);
}

/// Offers are taken from the new end, so one that lies under a long tree of others would wait for all of them.
void picker::free_buried_offer(nanos now) const noexcept {
  switch_state& state = home_.state();
  const auto depth = static_cast<nanos>(home_->queue().size(source::offers));
  const std::int64_t oldest = depth != 0 ? home_.queue().oldest_offer_position() : -1;
  if (std::exchange(state.oldest_offer, oldest) != oldest) state.oldest_offer_seen = now;
  // Each that starts out of turn is another path down the tree, so a deep tree waits longer.
  if (depth == 0 || now - state.oldest_offer_seen < 10 * millisecond * (1 + depth / 8)) return;
  if (const runnable offer = home_.queue().take_oldest_offer()) enqueuer(shared_, home_).push_ready(offer);
  shared_.searching().wake_for(home_);
}

/// Takes about as many as a round has, so that slow tasks stay where other processors and later submissions reach them.
void picker::refill(task_class from) const noexcept {
  if (!shared_.global().has(from)) return;
  std::array<runnable, tuning::transfer_size> buffer;
  const auto most = std::min<std::size_t>(2 * static_cast<std::size_t>(home_.state().round_limit) - 1, buffer.size());
  const bool woken = from == task_class::woken;
  const std::span taken = shared_.global().take(from, woken ? buffer : std::span(buffer).first(most));
  const enqueuer local(shared_, home_);
  for (const runnable task : taken) woken ? local.push_woken(task) : local.push(source::intake, task);
  for (const runnable task : taken.first(std::min<std::size_t>(taken.size(), 8))) prefetch_to_write(task.task());
  if (taken.size() > 1 || (!taken.empty() && home_->queue().size() > 1)) shared_.searching().wake_for(home_);
}

runnable picker::take_elsewhere() const noexcept {
  switch_state& state = home_.state();
  // A branch that waits leaves its siblings on offer, and they go on in its chain.
  if (std::exchange(state.has_offered, false)) {
    if (const runnable offer = home_.queue().pop(source::offers)) return offer;
  }
  if (state.serving == source::none) return {};
  if (state.serving == source::intake && !home_->queue().has(source::intake)) refill(task_class::ordinary);
  return begin_chain(state.serving);
}

/// The first few tasks that a woken task spawns are woken work too. The rest must not pass them.
bool picker::queue_spans_classes() const noexcept {
  if (!home_->queue().has(source::woken) || !home_->queue().has(source::ready)) return false;
  const submission_id first = home_.queue().peek(source::woken, 0).submission();
  return is_submission(first) && first == home_.queue().peek(source::ready, 0).submission();
}

pick picker::choose_again() const noexcept {
  switch_state& state = home_.state();
  const run_queue& queue = home_->queue();
  const global_queue& global = shared_.global();
  refill(task_class::woken);
  pick_state now{.woken = queue.has(source::woken),
                 .ready = queue.has(source::ready) || queue.has_next(),
                 .offers = queue.has(source::offers),
                 .intake = queue.has(source::intake) || global.has(task_class::ordinary),
                 .calls = !home_->calls().empty() || !shared_.stray_calls().empty(),
                 .threads = shared_.pool().has_stopped_threads(),
                 .background = global.has(task_class::background),
                 .calls_are_due = std::exchange(state.calls_are_due, false),
                 .last_ordinary = state.last_ordinary};
  // The round's start is recent enough, and saves reading the clock.
  const nanos time = home_->round_began();
  now.ordinary_has_turn = state.ordinary_turn.lasts(time, true, shared_.config().time_slice) && !queue_spans_classes();
  if (state.yielded_at && queue.waiting_since(*state.yielded_at) != source::woken) state.yielded_at.reset();
  if (state.yielded_at && now.ordinary_has_turn) {
    // The turn lasts only until the task that yielded would run again.
    const int ahead = queue.ready_before(*state.yielded_at);
    now.ordinary_has_turn = ahead > 0;
    if (ahead > 0) state.until_maintenance = std::min(state.until_maintenance, ahead - 1);
  }
  now.background_is_due = now.background && shared_.background_is_due(time);
  now.threads_have_turn = now.threads && shared_.pool().apply(&pool_state::threads_have_turn, *home_, now.woken);
  const pick chosen = choose(now);
  state.serving = source_of(chosen);
  return chosen;
}

bool picker::hold_back_if_closed(runnable task) const noexcept {
  if (!shared_.global().is_closed(task.submission())) return false;
  std::array<runnable, 3 * tuning::transfer_size> tasks;
  std::size_t count = 0;
  tasks[count++] = task;
  const run_queue::owner queue = home_.queue();
  for (const source from : {source::intake, source::woken, source::ready}) {
    while (count < tasks.size() && home_->queue().has(from) && queue.peek(from, 0).submission() == task.submission()) {
      const runnable next = queue.pop(from);
      if (next.submission() == task.submission()) {
        tasks[count++] = next;
      } else if (next) {  // a thief has taken the one that we looked at
        enqueuer(shared_, home_).push(from, next);
      }
    }
  }
  home_->counters().held_back.fetch_add(count, std::memory_order_relaxed);
  shared_.global().hold_back(std::span(tasks).first(count));
  shared_.searching().wake_if_needed();  // the submission may have opened again
  return true;
}

}  // namespace plait::detail
