// Stages that compute for each item, and pass it on over a bounded channel.
#include <plait/sync.hpp>
#include <vector>

#include "support/work.hpp"
#include "workloads/workload.hpp"

namespace benchmarks {
namespace {

template <long Stages>
plait::task<double> pipeline(long work_nanoseconds) {
  const pipeline_plan plan(Stages, work_nanoseconds);
  std::vector<plait::channel<long>> links;
  for (long i = 1; i < Stages; ++i) links.emplace_back(pipeline_plan::capacity);
  const auto start = steady_clock::now();
  co_await each(Stages, [&](long stage) -> plait::task<> {
    for (long item = 0; item < plan.items; ++item) {
      if (stage > 0) check(co_await links[stage - 1].recv() == item);
      compute(plan.steps);
      if (stage < Stages - 1) co_await links[stage].send(item);
    }
  });
  co_return nanoseconds_per_item(start, plan.items);
}

const workload two_stages_workload("pipeline-2", 1000, "ns/item", pipeline<2>);
const workload three_stages_workload("pipeline-3", 1000, "ns/item", pipeline<3>);
const workload four_stages_workload("pipeline-4", 1000, "ns/item", pipeline<4>);

}  // namespace
}  // namespace benchmarks
