#include "observe/observers.hpp"

#include <plait/runtime/errors.hpp>

#include "observe/layout.hpp"
#include "observe/tracing.hpp"

namespace plait::detail {
namespace {

constinit std::mutex runtimes_mutex;
constinit lowlevel::intrusive_list<observers> runtimes;

}  // namespace

void observers::start() {
  publish_layout();
  lookout.start();
  const std::scoped_lock guard(runtimes_mutex);
  runtimes.push_back(*this);
  listed_ = true;
}

void observers::stop() noexcept {
  lookout.stop();
  if (!listed_) return;
  update_configured_trace();
  const std::scoped_lock guard(runtimes_mutex);
  runtimes.remove(*this);
}

void for_each_runtime(const std::function<void(const scheduler&)>& visit) {
  const std::scoped_lock guard(runtimes_mutex);
  for (const observers* each = runtimes.front(); each != nullptr; each = runtimes.after(*each)) visit(each->owner);
}

[[gnu::noinline]] scheduler& observed_scheduler(const char* name) {
  if (current.self == nullptr) {
    throw_misuse((std::string("this_runtime::") + name + " was called outside a task: use runtime::" + name).c_str());
  }
  return current.self->owner;
}

}  // namespace plait::detail
