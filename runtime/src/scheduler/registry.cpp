#include "scheduler/registry.hpp"

#include <plait/runtime/errors.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/backoff.hpp>

#include "os/guarded.hpp"
#include "scheduler/scheduler.hpp"
#include "task/upcalls.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <memory>
#include <system_error>

namespace plait::detail {
namespace {

/// An entry changes only with `registry` locked, and `find` reads those that cannot change.
constinit std::array<registration*, UINT16_MAX + 1> entries{};
/// Changes only while the process has one thread.
constinit std::bitset<entries.size()> inherited_ids;

struct registry_state {
  std::uint64_t last_serial = 0;
  std::size_t highest_id = 0;
};
constinit guarded<registry_state> registry;

[[gnu::constructor]] void mend_registry_after_fork() {
  lowlevel::after_fork([] { registration::mark_inherited(); });
}

}  // namespace

registration::registration() {
  {
    const auto state = registry.lock();
    auto* const vacant = std::find(entries.begin() + 1, entries.end(), nullptr);
    if (vacant != entries.end()) {
      *vacant = this;
      id_ = static_cast<std::uint16_t>(vacant - entries.begin());
      serial_ = ++state->last_serial;
      state->highest_id = std::max<std::size_t>(state->highest_id, id_);
      return;
    }
  }
  throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                          "a process may have 65,535 runtimes at once");
}

registration::~registration() {
  {
    const auto state = registry.lock();
    entries[id_] = nullptr;
    while (state->highest_id > 0 && entries[state->highest_id] == nullptr) --state->highest_id;
  }
  for (lowlevel::backoff waiting; visitors_.load(std::memory_order_acquire) != 0;) waiting.pause();
}

void registration::publish(scheduler& owner) noexcept {
  const auto state = registry.lock();
  owner_ = &owner;
}

void registration::mark_inherited() noexcept {
  const auto state = registry.seize();
  for (const registration* each : std::span(entries).first(state->highest_id + 1)) {
    if (each == nullptr || each->owner_ == nullptr) continue;
    each->owner_->advance_to(life_stage::inherited);
    inherited_ids[each->id_] = true;
  }
}

bool is_inherited_runtime(std::uint16_t id) noexcept { return inherited_ids[id]; }

void throw_inherited() { throw_misuse("this runtime belongs to the parent process: after a fork, create another"); }

scheduler& registration::find(std::uint16_t id) noexcept { return *entries[id]->owner_; }

void registration::for_each(const std::function<void(scheduler&)>& visit) {
  const auto leave = [](registration* visited) { visited->remove_visitor(); };
  for (std::size_t id = 1;; ++id) {
    std::unique_ptr<registration, decltype(leave)> visited;
    {
      const auto state = registry.lock();
      if (id > state->highest_id) return;
      if (entries[id] == nullptr || entries[id]->owner_ == nullptr || entries[id]->owner_->is_inherited()) continue;
      visited.reset(entries[id]);
      visited->add_visitor();
    }
    visit(*visited->owner_);
  }
}

}  // namespace plait::detail
