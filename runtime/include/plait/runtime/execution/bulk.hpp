// Runs `bulk` with a parallel policy as a `parallel_for`.
#pragma once

#include <plait/runtime/execution/work_sender.hpp>
#include <plait/runtime/parallel.hpp>

#include <algorithm>

namespace plait::inline PLAIT_SENDERS::execution_detail {

template <class Policy>
inline constexpr bool is_parallel =
    std::same_as<Policy, ex::parallel_policy> || std::same_as<Policy, ex::parallel_unsequenced_policy>;
// stdexec keeps the policy in a wrapper.
template <template <class> class Wrapper, class Policy>
inline constexpr bool is_parallel<Wrapper<Policy>> = is_parallel<Policy>;

/// Only for `decltype`.
template <class Sender>
auto has_parallel_policy(const Sender& bulk) {
  [[maybe_unused]] const auto& [tag, data, child] = bulk;
  [[maybe_unused]] const auto& [policy, shape, function] = data;
  return std::bool_constant<is_parallel<std::remove_cvref_t<decltype(policy)>>>();
}

/// The library turns plain `bulk` into `bulk_chunked`.
template <class Sender>
concept parallel_bulk = (std::same_as<ex::tag_of_t<Sender>, ex::bulk_chunked_t> ||
                         std::same_as<ex::tag_of_t<Sender>, ex::bulk_unchunked_t>) &&
                        decltype(execution_detail::has_parallel_policy(std::declval<Sender>()))::value;

template <bool Chunked, class Shape, class F, class... Values>
task<> run_bulk(Shape shape, F function, Values&... values) {
  if constexpr (Chunked) {
    constexpr std::size_t chunks_per_processor = 16;  // so that uneven ones even out
    const auto count = static_cast<std::size_t>(std::max(shape, Shape()));
    const std::size_t chunks =
        std::min(count, chunks_per_processor * static_cast<std::size_t>(lowlevel::spawner::current().procs()));
    const auto start_of = [=](std::size_t chunk) {
      return static_cast<Shape>(chunk * (count / chunks) + std::min(chunk, count % chunks));
    };
    co_await parallel_for(0, chunks,
                          [&](std::size_t chunk) { function(start_of(chunk), start_of(chunk + 1), values...); });
  } else {
    co_await parallel_for(Shape(), shape, [&](Shape index) { function(index, values...); });
  }
}

/// What `let_value` calls. It keeps the values until the loop has ended.
template <bool Chunked, class Shape, class F>
struct bulk_step {
  template <class... Values>
  auto operator()(Values&... values) {
    return ex::let_value(as_sender(run_bulk<Chunked>(shape, std::move(function), values...)),
                         [&values...] { return ex::just(std::move(values)...); });
  }

  Shape shape;
  F function;
};

struct runtime_domain : ex::default_domain {
  template <parallel_bulk Sender, class Env>
  auto transform_sender(ex::set_value_t /*tag*/, Sender&& bulk, const Env& /*env*/) const {
    [[maybe_unused]] auto [tag, data, child] = std::forward<Sender>(bulk);
    [[maybe_unused]] auto& [policy, shape, function] = data;
    using step = bulk_step<std::same_as<ex::tag_of_t<Sender>, ex::bulk_chunked_t>, std::remove_cvref_t<decltype(shape)>,
                           std::remove_cvref_t<decltype(function)>>;
    return ex::let_value(std::move(child), step{shape, std::move(function)});
  }
};

}  // namespace plait::inline PLAIT_SENDERS::execution_detail
