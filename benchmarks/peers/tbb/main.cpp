// The loop workloads of docs/benchmarks.md on oneTBB. Usage: tbb WORKLOAD PROCS [N]
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/version.h>

#include <iostream>

#include "support/loops.hpp"

namespace {

template <class Body>
[[noreturn]] void fill_in_parallel(const benchmarks::invocation& call) {
  const long n = call.size_or(benchmarks::usual_loop_size);
  const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, static_cast<std::size_t>(call.procs));
  tbb::parallel_for(0, 1000, [](int) {});  // its threads start on first use
  benchmarks::loop_output<Body> output(n);
  for (int round = 0; round < Body::rounds; ++round) {
    tbb::parallel_for(tbb::blocked_range<long>(0, n), [body = output.body()](const tbb::blocked_range<long>& range) {
      for (long i = range.begin(), end = range.end(); i != end; ++i) body(i);
    });
  }
  benchmarks::finish(call.workload, {output.figure(), "ps/item"});
}

}  // namespace

int main(int argc, char** argv) {
  using namespace benchmarks;
  if (argc == 2 && std::string_view(argv[1]) == "--version") {
    std::cout << "oneTBB " << TBB_runtime_version() << '\n';
    return 0;
  }
  const invocation call(argc, argv);
  if (call.workload == "for_even") fill_in_parallel<even_body>(call);
  if (call.workload == "for_uneven") fill_in_parallel<uneven_body>(call);
  if (call.workload == "for_tiny") fill_in_parallel<tiny_body>(call);
  not_applicable(call.workload);
}
