#include "scheduler/scheduler.hpp"

#include <plait/runtime/errors.hpp>

#include "task/upcalls.hpp"

namespace plait::detail {

scheduler::scheduler(settings given)
    : config_(std::move(given)),
      simulation_(config_.simulated ? std::make_unique<simulation>(*config_.simulated) : nullptr),
      pool_(global_, config_.time_slice, [this](processor* vacated) {
        if (vacated != nullptr) share_out(*vacated);
        searchers_.wake_if_needed();
      }) {
  prepare_fences();
  resize(config_.procs);
  entry_.publish(*this);
}

void scheduler::resize(int procs) {
  pool_.resize(procs);
  global_.set_procs(procs);
  searchers_.wake_if_needed();
}

void scheduler::require_own() const {
  if (is_inherited()) throw_inherited();
}

void scheduler::require_open() const {
  require_own();
  if (stage() == life_stage::closed) throw_shut_down();
}

void scheduler::throw_shut_down() {
  throw_error(std::make_error_code(std::errc::operation_canceled), "the runtime has been shut down");
}

void scheduler::inject(runnable task, task_class as, bool new_root) noexcept {
  if (is_inherited()) [[unlikely]]
    return;  // the task is the parent's, and so is the worker that this would wake
  bool first = false;
  // The task keeps the runtime alive until the lock is left, and the count of visitors from then on.
  global_.push(as, task, [&](bool is_first) {
    if (new_root) roots_.count_injected();
    first = is_first;
    if (first) entry_.add_visitor();
  });
  // Else the rule of waking holds already: the queue stays occupied until somebody has taken this task too.
  if (!first) return;
  searchers_.wake();
  entry_.remove_visitor();
}

void scheduler::share_out(processor& vacated) noexcept {
  if (!vacated.has_work()) return;
  // It may have a holder again. If that one is already in owner-only mode, it keeps the tasks.
  if (const run_queue::thief queue(vacated.queue()); queue.admitted()) {
    std::array<runnable, 32> tasks{};  // few, because the timer signal's handler may be on a small alternate stack
    for (const source from : {source::woken, source::intake, source::ready, source::offers}) {
      const task_class as = from == source::woken ? task_class::woken : task_class::ordinary;
      for (std::size_t left = vacated.queue().size(from); left > 0;) {
        const std::span taken = queue.take(from, tasks);
        global_.push(as, taken);
        left -= std::clamp<std::size_t>(taken.size(), 1, left);
      }
    }
    if (const runnable task = queue.take_next()) global_.push(task_class::ordinary, {&task, 1});
  }
  for (lowlevel::deferred_call* call = vacated.calls().take(); call != nullptr;)
    stray_calls_.push(*std::exchange(call, call->next_call));
}

bool scheduler::handle_alarm(lowlevel::wake_list& wakes) noexcept {
  const nanos now = monotonic_now();
  nanos next = never;
  for (processor* each : pool_.processors()) {
    each->timers().expire(now, wakes);
    next = std::min(next, each->timers().next_deadline());
  }
  events_.set_alarm_by(std::max(next, now + tuning::least_alarm_gap));
  return searchers_.end_backoff(now);
}

demand scheduler::queued_demand(processor& subject, const holder& self, nanos now) noexcept {
  const bool surplus = subject.index() >= pool_.procs();
  const bool local = subject.queue().has_ordinary();
  const bool global = global_.has_ordinary_besides(self.is_long() ? self.submission() : no_submission);
  const bool background = global_.has(task_class::background) && background_is_due(now);
  const nanos lately = std::max(now - tuning::patient_slices * config_.time_slice, subject.round_began());
  const run_queue& queue = subject.queue();
  const bool ready_is_served = subject.last_relieved() > lately && queue.size() == queue.size(source::ready);
  return {.woken = surplus || subject.queue().has(source::woken) || !subject.calls().empty() ||
                   global_.has(task_class::woken) || !stray_calls_.empty(),
          .ordinary = local || global || background,
          .threads = pool_.has_stopped_threads(),
          .ordinary_is_served = pool_.procs() > 1 && !background && (!global || global_.last_served() > lately) &&
                                (!local || ready_is_served)};
}

}  // namespace plait::detail
