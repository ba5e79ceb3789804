// Each route has a set of counters for each CPU that has served it, so requests on different CPUs write no common cache
// line, and take no lock.
#include "server/route_metrics.hpp"

#include <sched.h>

#include <plait/runtime/lowlevel/after_fork.hpp>

#include <map>
#include <mutex>

#include "message/text.hpp"

namespace plait::http::internal {
namespace {

struct latency_bound {
  std::int64_t microseconds;
  std::string_view label;
};

constexpr auto latency_bounds = std::to_array<latency_bound>({{100, "0.0001"},
                                                              {250, "0.00025"},
                                                              {500, "0.0005"},
                                                              {1'000, "0.001"},
                                                              {2'500, "0.0025"},
                                                              {5'000, "0.005"},
                                                              {10'000, "0.01"},
                                                              {25'000, "0.025"},
                                                              {50'000, "0.05"},
                                                              {100'000, "0.1"},
                                                              {250'000, "0.25"},
                                                              {500'000, "0.5"},
                                                              {1'000'000, "1"},
                                                              {2'500'000, "2.5"},
                                                              {5'000'000, "5"},
                                                              {10'000'000, "10"}});

// Further ones count as "other", so that neither a proxy's peers nor routers made at run time can add labels for ever.
constexpr std::size_t most_statuses = 24;
constexpr std::size_t most_routes = 1000;

constinit std::atomic<bool> is_counting_requests{false};

/// Atomic, since a thread may be moved to another CPU at any moment.
struct alignas(64) cpu_counters {
  std::atomic<std::uint64_t> nanoseconds{0};
  std::array<std::atomic<std::uint64_t>, latency_bounds.size() + 1> by_duration{};
  std::array<std::atomic<std::uint64_t>, most_statuses + 1> by_status{};
};

/// Percent-escapes, which mean the same in a pattern, leave nothing that the format would take for its own.
std::string as_label(std::string_view name) {
  std::string label;
  for (const char each : name) {
    const bool is_plain = each >= ' ' && each <= '~' && each != '"' && each != '\\';
    is_plain ? label.push_back(each) : append_escaped(label, each);
  }
  return label;
}

std::string as_seconds(std::uint64_t nanoseconds) {
  constexpr std::uint64_t billion = 1'000'000'000;
  return std::to_string(nanoseconds / billion) + '.' + std::to_string(billion + nanoseconds % billion).substr(1);
}

}  // namespace

/// Never destroyed.
class alignas(64) route_counters {
 public:
  void add(int status, std::chrono::nanoseconds taken) {
    cpu_counters& own = counters_of_this_cpu();
    std::size_t bucket = 0;
    while (bucket < latency_bounds.size() && taken.count() > 1000 * latency_bounds[bucket].microseconds) ++bucket;
    own.nanoseconds.fetch_add(static_cast<std::uint64_t>(taken.count()), std::memory_order_relaxed);
    own.by_duration[bucket].fetch_add(1, std::memory_order_relaxed);
    own.by_status[position_of(status)].fetch_add(1, std::memory_order_relaxed);
  }

  void describe_counts(std::string& page, const std::string& label) const {
    for (std::size_t at = 0; at <= most_statuses; ++at) {
      const std::uint64_t count = total([&](const cpu_counters& each) { return each.by_status[at].load(); });
      if (count == 0) continue;
      page += "plait_http_requests_total{route=\"" + label + "\",code=\"";
      page +=
          (at < most_statuses ? std::to_string(statuses_[at].load()) : "other") + "\"} " + std::to_string(count) + '\n';
    }
  }

  void describe_durations(std::string& page, const std::string& label) const {
    const auto add_line = [&](std::string_view part, const std::string& more_labels, const std::string& value) {
      page.append("plait_http_request_duration_seconds_").append(part);
      page += "{route=\"" + label + '"' + more_labels + "} " + value + '\n';
    };
    std::uint64_t count = 0;
    for (std::size_t at = 0; at <= latency_bounds.size(); ++at) {
      count += total([&](const cpu_counters& each) { return each.by_duration[at].load(); });
      const std::string bound(at < latency_bounds.size() ? latency_bounds[at].label : "+Inf");
      add_line("bucket", ",le=\"" + bound + '"', std::to_string(count));
    }
    add_line("sum", {}, as_seconds(total([](const cpu_counters& each) { return each.nanoseconds.load(); })));
    add_line("count", {}, std::to_string(count));
  }

 private:
  cpu_counters& counters_of_this_cpu() {
    std::atomic<cpu_counters*>& place = by_cpu_[static_cast<std::size_t>(sched_getcpu()) % by_cpu_.size()];
    cpu_counters* known = place.load(std::memory_order_acquire);
    if (known != nullptr) return *known;
    auto made = std::make_unique<cpu_counters>();
    return place.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
  }

  std::size_t position_of(int status) noexcept {
    for (std::size_t at = 0; at < most_statuses; ++at) {
      int known = statuses_[at].load(std::memory_order_relaxed);
      if (known == 0 && statuses_[at].compare_exchange_strong(known, status)) return at;
      if (known == status) return at;
    }
    return most_statuses;
  }

  template <class Read>
  std::uint64_t total(Read read) const noexcept {
    std::uint64_t sum = 0;
    for (const auto& place : by_cpu_) {
      if (const cpu_counters* each = place.load(std::memory_order_acquire)) sum += read(*each);
    }
    return sum;
  }

  std::array<std::atomic<int>, most_statuses> statuses_{};  // in the order of their first use
  std::array<std::atomic<cpu_counters*>, 256> by_cpu_{};
};

namespace {

struct counted_routes {
  std::mutex mutex;
  std::map<std::string, route_counters> by_label;
};

/// Never destroyed, since a server may outlast `main`.
counted_routes& all_counted_routes() {
  static auto* const only = [] {
    // A map that was being changed is left behind. The routers keep their counters, which are then no longer shown.
    lowlevel::after_fork([] {
      counted_routes& all = all_counted_routes();
      all.mutex.try_lock() ? all.mutex.unlock() : static_cast<void>(std::construct_at(&all));
    });
    return new counted_routes;
  }();
  return *only;
}

route_counters& counters_of(const route& chosen) {
  const std::atomic_ref remembered(chosen.counters);
  if (route_counters* known = remembered.load(std::memory_order_acquire)) return *known;
  const std::string label = as_label(chosen.name);
  counted_routes& all = all_counted_routes();
  const std::scoped_lock guard(all.mutex);
  route_counters& found =
      all.by_label[all.by_label.size() < most_routes || all.by_label.contains(label) ? label : "other"];
  remembered.store(&found, std::memory_order_release);
  return found;
}

}  // namespace

void start_counting_requests() noexcept { is_counting_requests.store(true, std::memory_order_relaxed); }

std::string describe_routes() {
  std::vector<std::pair<std::string, const route_counters*>> routes;
  {
    counted_routes& all = all_counted_routes();
    const std::scoped_lock guard(all.mutex);
    for (const auto& [label, counters] : all.by_label) routes.emplace_back(label, &counters);
  }
  std::string page =
      "# HELP plait_http_requests_total Requests that were answered, or given up (499).\n"
      "# TYPE plait_http_requests_total counter\n";
  for (const auto& [label, counters] : routes) counters->describe_counts(page, label);
  page +=
      "# HELP plait_http_request_duration_seconds Time from a request's header to its handler's response.\n"
      "# TYPE plait_http_request_duration_seconds histogram\n";
  for (const auto& [label, counters] : routes) counters->describe_durations(page, label);
  return page;
}

counted_request::counted_request(const route& chosen) noexcept {
  if (!is_counting_requests.load(std::memory_order_relaxed)) return;
  route_ = &chosen;
  began_ = steady_clock::now();
}

counted_request::~counted_request() {
  if (route_ == nullptr) return;
  try {
    counters_of(*route_).add(status_, steady_clock::now() - began_);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the answer matters more than its count
  }
}

}  // namespace plait::http::internal
