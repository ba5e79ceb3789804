#include "embedding/loops.hpp"

// More than the dynamic linker's whole reserve for initial-exec thread-locals.
thread_local std::array<char, 2048> plugin_scratch{};

extern "C" bool plugin_with_two_loops(plait::test::loop_observer observe) {
  ++plugin_scratch.back();
  return plait::test::with_two_loops(observe);
}
