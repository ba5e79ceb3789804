#include "primitives/harness.hpp"

namespace benchmarks {
namespace {

// The timer stays on this thread while a task moves, so each body runs all its iterations as one batch.
void time_plait(comparison::plait_body body, benchmark::State& state) {
  plait::runtime runtime({.procs = 1});
  while (state.KeepRunningBatch(state.max_iterations)) runtime.block_on(body(state.max_iterations));
}

void time_asio(comparison::asio_body body, benchmark::State& state) {
  asio::io_context context(1);
  while (state.KeepRunningBatch(state.max_iterations)) {
    asio::co_spawn(context, body(context.get_executor(), state.max_iterations), [](const std::exception_ptr& error) {
      if (error) std::rethrow_exception(error);
    });
    context.run();
  }
}

}  // namespace

comparison::comparison(const std::string& operation, plait_body ours, asio_body theirs)
    : comparison(operation, std::bind_front(time_plait, ours), std::bind_front(time_asio, theirs)) {}

comparison::comparison(const std::string& operation, const plain_body& ours, const plain_body& theirs) {
  for (auto* added : {benchmark::RegisterBenchmark((operation + "/plait").c_str(), ours),
                      benchmark::RegisterBenchmark((operation + "/asio").c_str(), theirs)}) {
    added->MeasureProcessCPUTime()->UseRealTime();
  }
}

}  // namespace benchmarks
