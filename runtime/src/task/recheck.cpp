#include <plait/runtime/lowlevel/recheck.hpp>

namespace plait::lowlevel {
namespace {

constinit thread_local int depth = 0;  // NOLINT(*-non-const-global-variables)

}  // namespace

// Never inlined, for the reason given at this_thread().
[[gnu::noinline]] recheck::recheck() noexcept { ++depth; }
[[gnu::noinline]] recheck::~recheck() { --depth; }
[[gnu::noinline]] bool recheck::is_active() noexcept { return depth != 0; }

}  // namespace plait::lowlevel
