// The global queue's lists of submissions by themselves, on a made-up clock.
#include <deque>
#include <vector>

#include "runtime/slices.hpp"
#include "runtime/src/policy/admission.hpp"
#include "runtime/src/queue/submissions.hpp"
#include "support/catch.hpp"

namespace plait::detail {
namespace {

constexpr submission_id earlier = 100;
constexpr submission_id later = 101;

struct lists_fixture {
  lists_fixture() = default;
  lists_fixture(const lists_fixture&) = delete;
  lists_fixture& operator=(const lists_fixture&) = delete;
  ~lists_fixture() {
    lists.set_procs(tuning::max_procs);  // which opens every list
    while (lists.has_work()) take(0);
  }

  void submit(submission_id id, int count) {
    for (int i = 0; i < count; ++i) lists.push_back(runnable(records.emplace_back(), id));
  }
  std::vector<runnable> take(nanos now) {
    std::array<runnable, 64> buffer{};
    const std::span taken = lists.take(buffer, now, one_slice);
    return {taken.begin(), taken.end()};
  }

  std::deque<task_record> records;
  submissions lists;
};

TEST_CASE_METHOD(lists_fixture, "submissions are served for a time slice each, in order, and in growing batches") {
  submit(earlier, 100);
  submit(later, 100);
  CHECK(take(0).at(0).task() == &records[0]);
  CHECK(take(1).size() == 2);
  CHECK(take(one_slice - 1).at(0).task() == &records[3]);

  const std::vector passing = take(one_slice);
  REQUIRE(passing.size() == 1);
  CHECK(passing[0].task() == &records[100]);
  CHECK(take(2 * one_slice).at(0).task() == &records[7]);
}

TEST_CASE_METHOD(lists_fixture, "a submission is closed while its long jobs fill the processors") {
  lists.set_procs(2);
  submit(earlier, 10);
  REQUIRE(lists.add_long_job(earlier, 0));
  CHECK(!lists.any_is_closed());
  REQUIRE(lists.add_long_job(earlier, 0));
  CHECK(lists.is_closed(earlier));
  CHECK(take(0).empty());

  submit(later, 1);
  CHECK(take(0).at(0).submission() == later);

  SECTION("until one ends") { lists.remove_long_job(earlier, millisecond, 0); }
  SECTION("until there are more processors") { lists.set_procs(3); }
  SECTION("until the next job is overdue") {
    const nanos due = admission_delay(2, 2, 0, false);
    lists.admit_overdue(due - 1, false);
    CHECK(lists.is_closed(earlier));
    lists.admit_overdue(due, false);
  }
  CHECK(!lists.any_is_closed());
  CHECK(take(0).at(0).task() == &records[0]);
}

TEST_CASE_METHOD(lists_fixture, "jobs that are held back keep their place") {
  submit(earlier, 10);
  take(0);
  const std::vector held = take(0);
  lists.push_front(held);
  CHECK(take(0).at(0).task() == &records[1]);
}

TEST_CASE_METHOD(lists_fixture, "a long job is not preempted for the jobs behind it, unless they are overdue") {
  lists.set_procs(2);
  submit(earlier, 10);
  CHECK(!lists.has_work_besides(earlier));
  CHECK(lists.has_work_besides(later));
  REQUIRE((lists.add_long_job(earlier, 0) && lists.add_long_job(earlier, 0)));
  lists.admit_overdue(second, false);
  CHECK(lists.has_work_besides(earlier));
}

TEST_CASE_METHOD(lists_fixture, "more submissions than there are lists lose no job") {
  constexpr submission_id count = 500;
  for (submission_id id = earlier; id < earlier + count; ++id) submit(id, 2);
  CHECK(!lists.add_long_job(earlier + count, 0));
  std::size_t taken = 0;
  for (nanos now = 0; lists.has_work(); now += one_slice) taken += take(now).size();
  CHECK(taken == records.size());
  CHECK(!lists.uses_any_of(earlier, earlier + count));
}

}  // namespace
}  // namespace plait::detail
