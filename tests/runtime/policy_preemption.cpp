// Tables for what becomes of a task that keeps its thread: policy/preemption.hpp and policy/admission.hpp.
#include "runtime/slices.hpp"
#include "runtime/src/policy/preemption.hpp"
#include "support/catch.hpp"

namespace plait::detail {
namespace {

constexpr nanos soon = tuning::quick_monitor_interval;
constexpr int crowd = tuning::threads_at_first_slice;

constexpr demand woken{.woken = true};
constexpr demand ordinary{.ordinary = true};
constexpr demand threads{.threads = true};
constexpr demand everything{.woken = true, .ordinary = true, .threads = true};

constexpr verdict never_mind{};
constexpr verdict ask{action::ask, soon};
constexpr verdict for_tasks{action::preempt_for_tasks};
constexpr verdict for_thread{action::preempt_for_thread};
constexpr verdict again_in(nanos delay) { return {action::none, delay}; }

struct computing_row {
  const char* rule;
  computing_task task;
  verdict expected;
};

void check_rows(std::initializer_list<computing_row> rows) {
  for (const computing_row& row : rows) {
    CAPTURE(row.rule);
    CHECK(decide(row.task).what == row.expected.what);
    CHECK(decide(row.task).decide_again_in == row.expected.decide_again_in);
  }
}

TEST_CASE("when a computing task is asked to yield") {
  check_rows({
      {"nothing waits", {.ran = second, .overran_before = true, .need_not_ask = true}, never_mind},
      {"woken work waits for one slice", {.waiting = woken, .ran = one_slice - 1, .need_not_ask = true}, again_in(1)},
      {"and no longer", {.waiting = woken, .ran = one_slice}, ask},
      {"the user's slice counts",
       {.time_slice = second, .waiting = woken, .ran = one_slice},
       again_in(second - one_slice)},
      {"ordinary work is patient", {.waiting = ordinary, .ran = one_slice}, again_in(patient_slice - one_slice)},
      {"up to a point", {.waiting = ordinary, .ran = patient_slice, .need_not_ask = true}, ask},
      {"stopped threads are as patient", {.waiting = threads, .ran = patient_slice - 1}, again_in(1)},
      {"up to the same point", {.waiting = threads, .ran = patient_slice}, ask},
      {"woken work does not wait for a task that overran", {.waiting = woken, .overran_before = true}, ask},
      {"ordinary work does", {.waiting = ordinary, .overran_before = true}, again_in(patient_slice)},
  });
}

TEST_CASE("when a computing task is preempted for the first time") {
  check_rows({
      {"it ignored the request", {.waiting = woken, .ran = one_slice, .asked = true}, for_tasks},
      {"there is no time to ask first", {.waiting = woken, .ran = one_slice, .need_not_ask = true}, for_tasks},
      {"it was asked early", {.waiting = woken, .ran = 1, .asked = true}, again_in(one_slice - 1)},
      {"the woken work has gone",
       {.waiting = ordinary, .ran = one_slice, .asked = true},
       again_in(patient_slice - one_slice)},
      {"for ordinary work", {.waiting = ordinary, .ran = patient_slice, .asked = true}, for_tasks},
      {"for a stopped thread", {.waiting = threads, .ran = patient_slice, .asked = true}, for_thread},
      {"tasks go before threads", {.waiting = everything, .ran = patient_slice, .asked = true}, for_tasks},

      {"with no spare it is only asked",
       {.has_spare = false, .waiting = woken, .ran = second, .need_not_ask = true},
       ask},
      {"and then left alone", {.has_spare = false, .waiting = woken, .ran = second, .asked = true}, never_mind},
      {"a stopped thread needs no spare",
       {.has_spare = false, .waiting = everything, .ran = patient_slice, .asked = true},
       for_thread},

      {"among many preempted threads the slice is longer",
       {.preempted_threads = crowd, .waiting = woken, .ran = one_slice, .asked = true},
       again_in(3 * one_slice)},
      {"but it is asked as early",
       {.preempted_threads = crowd, .waiting = woken, .ran = one_slice, .need_not_ask = true},
       ask},
      {"they count for each processor",
       {.procs = 2, .preempted_threads = crowd, .waiting = woken, .ran = one_slice, .asked = true},
       for_tasks},
  });
}

TEST_CASE("when a thread that has been resumed is preempted again") {
  constexpr nanos began = second;
  constexpr nanos ends = began + patient_slice;
  const auto resumed = [](nanos now, demand waiting, nanos outranked_at = never, bool has_spare = true) {
    return computing_task{.now = now,
                          .has_spare = has_spare,
                          .waiting = waiting,
                          .resumed = true,
                          .threads_turn = {.began = began, .ends = ends},
                          .outranked_at = outranked_at};
  };
  check_rows({
      {"nothing waits", resumed(ends, {}, began), never_mind},
      {"ordinary work waits for the turn's end", resumed(began, ordinary), again_in(patient_slice)},
      {"and no longer", resumed(ends, ordinary), for_tasks},
      {"woken work waits less", resumed(began, everything), again_in(short_turn)},
      {"and no longer", resumed(began + short_turn, woken), for_tasks},
      {"with no spare, tasks wait", resumed(ends, everything, never, false), never_mind},
      {"a stopped thread waits until it outranks this one", resumed(began, threads, began + 5), again_in(5)},
      {"and no longer", resumed(began, threads, began), for_thread},
      {"rank counts only if a thread waits", resumed(began, ordinary, began), again_in(patient_slice)},
      {"the earlier of the two counts", resumed(began, everything, began + 5), again_in(5)},
      {"tasks go before threads", resumed(ends, everything, began), for_tasks},
  });
}

TEST_CASE("what becomes of a blocked task's processor") {
  constexpr nanos old = 10 * tuning::monitor_interval;
  const auto [rule, task, expected] = GENERATE_COPY(table<const char*, blocked_task, remedy>({
      {"nobody wants it", {.age = old - 1}, remedy::none},
      {"after a while the monitor wants to sleep", {.age = old}, remedy::retake},
      {"also beside a marked call", {.marked = true, .age = old}, remedy::retake},
      {"woken work wants it", {.waiting = woken}, remedy::retake},
      {"ordinary work wants it", {.marked = true, .waiting = ordinary}, remedy::retake},
      {"a stopped thread wants it", {.waiting = threads}, remedy::retake},
      {"somebody soon will", {.blocking_is_common = true}, remedy::retake},
      {"but marked calls see to that themselves", {.marked = true, .blocking_is_common = true}, remedy::none},
      {"a lock may be free in a moment", {.waits_for_lock = true, .waiting = woken}, remedy::look_again},
      {"or a stopped thread may hold it", {.waits_for_lock = true, .waiting = everything}, remedy::run_stopped_threads},
      {"it has stayed locked", {.waits_for_lock = true, .seen_before = true, .waiting = everything}, remedy::retake},
  }));
  CAPTURE(rule);
  CHECK(decide(task) == expected);
}

TEST_CASE("a thread that keeps yielding is told from one that the kernel keeps waiting") {
  constexpr nanos brief = detail::tuning::yield_run - 1;
  constexpr nanos slice = detail::tuning::yield_run;
  const auto [rule, runs, expected] = GENERATE_COPY(table<const char*, std::vector<nanos>, bool>({
      {"it gives up each CPU that it gets", {brief, brief, brief, brief}, true},
      {"however long it waits for them", {brief, 0, 0, brief, 0, brief, brief, brief, 0}, true},
      {"a few short runs may be chance", {brief, brief, brief, 0, 0}, false},
      {"it has had no CPU", {0, 0, 0, 0, 0}, false},
      {"it computes between them", {brief, brief, slice, brief, brief}, false},
      {"it has gone back to work", {brief, brief, brief, brief, slice}, false},
  }));
  CAPTURE(rule);
  detail::yield_detector detector;
  for (const nanos used : runs) detector.note(used);
  CHECK(detector.keeps_yielding() == expected);
}

TEST_CASE("the first slice grows with the square of the preempted threads") {
  const auto [preempted, procs, slices] = GENERATE_COPY(table<int, int, nanos>({
      {0, 1, 1},
      {crowd - 1, 1, 1},
      {crowd, 1, 4},
      {2 * crowd, 1, 9},
      {8 * crowd - 1, 8, 1},
      {8 * crowd, 8, 4},
  }));
  CAPTURE(preempted, procs);
  CHECK(first_slice(one_slice, preempted, procs) == slices * one_slice);
}

TEST_CASE("the longest first slice does not overflow") {
  constexpr nanos longest = first_slice(1'000'000 * second, 1'000'000, 1);
  CHECK(longest >= 1'000'000 * second);
  CHECK(longest <= never / 2);
}

TEST_CASE("the precise timer ticks less often for a long task, and in a saturated server") {
  const auto [rule, is_long, first, behind, expected] = GENERATE_COPY(table<const char*, bool, nanos, nanos, nanos>({
      {"usually", false, one_slice, 0, one_slice},
      {"a long task", true, one_slice, 0, one_slice + one_slice / 2},
      {"the first slice has begun to grow", false, 4 * one_slice, 0, one_slice},
      {"and has grown further", true, 9 * one_slice, 0, 2 * one_slice},
      {"woken work is a little behind", false, one_slice, 64 * one_slice - 1, one_slice},
      {"and further behind", false, one_slice, 64 * one_slice, 2 * one_slice},
      {"at the most", true, never / 2, never / 2, patient_slice},
  }));
  CAPTURE(rule);
  CHECK(tick_period(one_slice, is_long, first, behind) == expected);
}

TEST_CASE("a task that a coarse clock finds is presumed to have run for most of its round, up to a slice") {
  constexpr nanos usual_round = 2 * tuning::maintenance_period;
  CHECK(presumed_run(0, one_slice) == 0);
  CHECK(presumed_run(usual_round, one_slice) == 0);
  CHECK(presumed_run(usual_round + 1, one_slice) == 1);
  CHECK(presumed_run(second, one_slice) == one_slice);
}

TEST_CASE("how long a submission's long jobs keep the next one waiting") {
  constexpr nanos unit = tuning::admission_delay;
  const auto [rule, long_jobs, procs, job_time, all_blocked, expected] =
      GENERATE_COPY(table<const char*, int, int, nanos, bool, nanos>({
          {"the processor is just full", 1, 1, 0, false, 2 * unit},
          {"it grows with the square", 3, 1, 0, false, 10 * unit},
          {"each processor admits its share", 12, 4, 0, false, 10 * unit / 4},
          {"a job like the last is waited for", 1, 1, second, false, 2 * second},
          {"a short last job changes nothing", 1, 1, 1, false, 2 * unit},
          {"blocked jobs do not make it grow", 100, 1, 0, true, unit},
          {"blocked jobs that keep ending are waited for", 1, 1, 2 * unit, true, 4 * unit},
          {"but not for long", 1, 1, second, true, 10 * unit},
      }));
  CAPTURE(rule);
  CHECK(admission_delay(long_jobs, procs, job_time, all_blocked) == expected);
}

}  // namespace
}  // namespace plait::detail
