#include <plait/runtime/stats.hpp>

#include "task/format.hpp"

namespace plait {

std::string to_prometheus(const runtime_stats& stats) {
  std::string text;
  const auto family = [&](std::string_view name, std::string_view type, std::string_view help) {
    text += fmt::format("# HELP plait_{0} {2}\n# TYPE plait_{0} {1}\n", name, type, help);
  };
  const auto single = [&](std::string_view name, auto value, std::string_view help) {
    family(name, name.ends_with("_total") ? "counter" : "gauge", help);
    text += fmt::format("plait_{} {}\n", name, value);
  };
  single("tasks_spawned_total", stats.tasks_spawned, "Tasks started by spawn, without the children of scopes.");
  single("tasks_finished_total", stats.tasks_finished, "Tasks started by spawn that have ended.");
  single("steals_total", stats.steals, "Times that a processor took work from another.");
  single("handoffs_total", stats.handoffs, "Processors taken from blocked threads.");
  single("preemptions_total", stats.preemptions, "Processors taken from computing threads.");
  single("early_handoffs_total", stats.early_handoffs, "Processors given up as a slow marked call began.");
  single("held_back_total", stats.held_back, "Times that a job waited for long ones that were submitted with it.");
  single("steal_backoffs_total", stats.steal_backoffs, "Times that a thief found no work worth moving.");
  single("owner_only_phases_total", stats.owner_only_phases, "Times that a processor shut thieves out.");
  family("preemption_clock", "gauge", "What interrupts a task that computes.");
  text += fmt::format("plait_preemption_clock{{clock=\"{}\"}} 1\n", to_string(stats.clock));
  single("processors", stats.procs, "Tasks that may run at once.");
  single("idle_processors", stats.idle_procs, "Processors with nothing to run.");
  single("threads", stats.threads, "Worker threads.");
  single("spinning_threads", stats.spinning_threads, "Workers that are looking for work.");
  single("idle_threads", stats.idle_threads, "Workers that sleep for want of work.");
  single("global_queue_length", stats.global_queue, "Runnable tasks in the shared queues.");
  single("local_queue_length", stats.local_queues, "Runnable tasks in the queues of all processors.");
  single("active_tasks", stats.active_tasks, "Tasks that are running or runnable.");

  family("waiting_tasks", "gauge", "Tasks that wait, by what they wait for.");
  for (std::size_t reason = 1; reason < wait_reason_count; ++reason) {
    text += fmt::format("plait_waiting_tasks{{reason=\"{}\"}} {}\n", to_string(static_cast<wait_reason>(reason)),
                        stats.waiting_tasks[reason]);
  }

  family("scheduler_wait_seconds", "histogram", "Time from being ready to running, estimated from samples.");
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < stats.scheduler_wait.counts.size(); ++i) {
    count += stats.scheduler_wait.counts[i];
    text +=
        fmt::format("plait_scheduler_wait_seconds_bucket{{le=\"{}\"}} {}\n",
                    i < wait_histogram::bounds.size() ? fmt::format("{}", wait_histogram::bounds[i]) : "+Inf", count);
  }
  return text + fmt::format("plait_scheduler_wait_seconds_sum {}\nplait_scheduler_wait_seconds_count {}\n",
                            stats.scheduler_wait.total_seconds, count);
}

}  // namespace plait
