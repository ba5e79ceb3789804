// Creates the record of a task from a coroutine, or from a callable and its arguments.
#pragma once

#include <plait/runtime/detail/invoke.hpp>

#include <functional>
#include <new>
#include <tuple>

namespace plait::detail {

/// For a call with more arguments than overloads_begin.hpp provides for.
inline constexpr spawn_site unknown_site{std::source_location()};

/// Holds a `T` in place if it is small enough for a record, and else on the heap.
template <class T, bool InPlace = sizeof(T) <= largest_block / 2 - 64 && alignof(T) <= alignof(task_record)>
struct box {
  template <class... Args>
  explicit box(std::in_place_t /*tag*/, Args&&... args) : value(std::forward<Args>(args)...) {}
  T& operator*() noexcept { return value; }
  [[no_unique_address]] T value;
};

template <class T>
struct box<T, false> {
  template <class... Args>
  explicit box(std::in_place_t /*tag*/, Args&&... args) : value(std::make_unique<T>(std::forward<Args>(args)...)) {}
  T& operator*() noexcept { return *value; }
  std::unique_ptr<T> value;
};

/// Constructs a `Record` in the pool. It has no references until it is launched.
template <class Record, class... Args>
Record& create_record(spawn_site site, Args&&... args) {
  void* memory = allocate_record(sizeof(Record));
  try {
    auto* record = ::new (memory) Record(std::forward<Args>(args)...);
    record->kind = &Record::this_kind;
    record->site.set(site.where);
    return *record;
  } catch (...) {
    free_record(memory, sizeof(Record));
    throw;
  }
}

template <class Base, class T>
struct result_record : Base {
  using value_type = T;

  explicit result_record(std::uint8_t initial_traits) : result(std::in_place) {
    this->locked = false;
    this->traits = initial_traits;
    this->link = nullptr;
    this->extras = nullptr;
  }
  explicit result_record(task<T>&& body) : result_record(0) { this->resume = body.release(*result); }

  [[no_unique_address]] box<slot<T>> result;

  static void destroy(task_record& record) noexcept { std::destroy_at(&static_cast<result_record&>(record).result); }
  static constexpr auto destroyer = std::is_trivially_destructible_v<box<slot<T>>> ? nullptr : &destroy;
  PLAIT_OWN_TO_EACH_COPY static const task_kind this_kind;
};

template <class Base, class T>
const task_kind result_record<Base, T>::this_kind{nullptr, nullptr, destroyer, sizeof(result_record)};

template <class Base, class F, class... Args>
struct call_record : result_record<Base, call_result<F, Args...>> {
  using base = result_record<Base, call_result<F, Args...>>;
  using call_type = box<std::tuple<F, Args...>>;
  static constexpr bool is_plain = !awaitable<std::invoke_result_t<F, Args...>>;

  template <class... Given>
  explicit call_record(Given&&... given)
      : base(is_plain ? traits::plain : 0), call(std::in_place, std::forward<Given>(given)...) {}
  call_record(const call_record&) = delete;
  call_record& operator=(const call_record&) = delete;
  ~call_record() {}  // NOLINT(*-use-equals-default): `retire` destroys the call

  union {
    call_type call;
  };

  static void start(task_record& record) noexcept {
    auto& self = static_cast<call_record&>(record);
    try {
      if constexpr (is_plain) {
        const auto invoke = [](auto&... parts) -> decltype(auto) { return std::invoke(std::move(parts)...); };
        fill(*self.result, [&]() -> decltype(auto) { return std::apply(invoke, *self.call); });
      } else {
        const auto invoke = [](auto&... parts) { return invoke_as_task(parts...); };
        const resumption body = std::apply(invoke, *self.call).release(*self.result);
        this_thread().next = body;
        return;
      }
    } catch (...) {
      fail_running_task();
    }
    return_to(nullptr);
  }

  static void retire(task_record& record) noexcept { std::destroy_at(&static_cast<call_record&>(record).call); }
  PLAIT_OWN_TO_EACH_COPY static const task_kind this_kind;
};

template <class Base, class F, class... Args>
const task_kind call_record<Base, F, Args...>::this_kind{
    &start, std::is_trivially_destructible_v<call_type> ? nullptr : &retire, base::destroyer, sizeof(call_record)};

template <class Base, class W, class... Args>
auto& make_record(spawn_site site, W&& what, Args&&... args) {
  if constexpr (awaitable<W>) {
    static_assert(sizeof...(Args) == 0, "a task has its arguments already: write spawn(f(x)) or spawn(f, x)");
    return create_record<result_record<Base, await_result<W>>>(site, as_task(std::forward<W>(what)));
  } else {
    static_assert(std::invocable<std::decay_t<W>, std::decay_t<Args>...>,
                  "spawn copies its arguments and passes them as rvalues: use std::ref for a reference parameter");
    return create_record<call_record<Base, std::decay_t<W>, std::decay_t<Args>...>>(site, std::forward<W>(what),
                                                                                    std::forward<Args>(args)...);
  }
}

}  // namespace plait::detail
