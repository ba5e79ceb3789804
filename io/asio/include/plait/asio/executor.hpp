#pragma once

#include <plait/asio/detail/handler_pool.hpp>
#include <plait/asio/flavour.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>

namespace plait::inline PLAIT_ASIO_FLAVOUR {

class asio_context;

namespace asio_detail {

// context.hpp defines these.
io_detail::handler_pool& pool_of(asio_context& context) noexcept;
void on_first_work(asio_context& context) noexcept;

inline asio_context& context_of(const io_detail::handler_pool& pool) noexcept {
  return *static_cast<asio_context*>(pool.context());
}

inline void start_work(io_detail::handler_pool& pool) noexcept {
  pool.add_work();
  if (pool.claim_first_work()) [[unlikely]]
    on_first_work(context_of(pool));
}

/// The properties that are no part of an executor's type.
struct executor_mode {
  enum class blocks : std::uint8_t { possibly, never, always };
  blocks blocking = blocks::possibly;
  bool continues = false;
};

/// A pointer to a pool, with a mode in its low bits. Only with an executor of one word does a strand fit inside an
/// `any_io_executor`, which otherwise allocates several times for each operation.
class pool_pointer {
 public:
  pool_pointer() noexcept = default;
  pool_pointer(io_detail::handler_pool* pool, executor_mode mode) noexcept
      : bits_(reinterpret_cast<std::uintptr_t>(pool) | static_cast<std::uintptr_t>(mode.blocking) |
              (mode.continues ? continues_bit : 0)) {}

  io_detail::handler_pool* operator->() const noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<io_detail::handler_pool*>(bits_ & ~(blocking_bits | continues_bit));
  }
  executor_mode mode() const noexcept {
    return {static_cast<executor_mode::blocks>(bits_ & blocking_bits), (bits_ & continues_bit) != 0};
  }

 private:
  static constexpr std::uintptr_t blocking_bits = 3;
  static constexpr std::uintptr_t continues_bit = 4;

  std::uintptr_t bits_ = 0;
};

/// The same, but it counts as outstanding work.
class tracking_pointer {
 public:
  tracking_pointer(io_detail::handler_pool* pool, executor_mode mode) noexcept : pool_(pool, mode) {
    if (pool != nullptr) start_work(*pool);
  }
  tracking_pointer(const tracking_pointer& other) noexcept : tracking_pointer(other.operator->(), other.mode()) {}
  tracking_pointer(tracking_pointer&& other) noexcept : pool_(std::exchange(other.pool_, {})) {}
  tracking_pointer& operator=(tracking_pointer other) noexcept {
    std::swap(pool_, other.pool_);
    return *this;
  }
  ~tracking_pointer() {
    if (io_detail::handler_pool* pool = operator->()) pool->remove_work();
  }

  io_detail::handler_pool* operator->() const noexcept { return pool_.operator->(); }
  executor_mode mode() const noexcept { return pool_.mode(); }

 private:
  pool_pointer pool_;
};

/// Its memory comes from `Allocator`, or for the default one from the cache of coroutine frames. As Asio promises, that
/// is given back before the function is called.
template <class F, class Allocator>
class function_handler : public io_detail::handler, public lowlevel::frame_allocated {
  static constexpr bool is_cached = std::same_as<Allocator, std::allocator<void>>;
  using traits = typename std::allocator_traits<Allocator>::template rebind_traits<function_handler>;

 public:
  template <class G>
  static handler& create(G&& function, const Allocator& source) {
    if constexpr (is_cached) {
      return *new function_handler(std::forward<G>(function), source);
    } else {
      typename traits::allocator_type rebound(source);
      function_handler* memory = traits::allocate(rebound, 1);
      try {
        return *::new (memory) function_handler(std::forward<G>(function), source);
      } catch (...) {
        traits::deallocate(rebound, memory, 1);
        throw;
      }
    }
  }

 private:
  struct deleter {
    void operator()(function_handler* self) const noexcept {
      if constexpr (is_cached) {
        delete self;
      } else {
        typename traits::allocator_type rebound(self->allocator_);
        std::destroy_at(self);
        traits::deallocate(rebound, self, 1);
      }
    }
  };

  template <class G>
  function_handler(G&& function, const Allocator& source)
      : handler{.finish = &finish_function}, function_(std::forward<G>(function)), allocator_(source) {}

  static void finish_function(handler& base, bool call) {
    std::unique_ptr<function_handler, deleter> self(&static_cast<function_handler&>(base));
    F function(std::move(self->function_));  // it may own the memory that it lies in
    self.reset();
    if (call) std::move(function)();
  }

  F function_;
  [[no_unique_address]] Allocator allocator_;
};

}  // namespace asio_detail

/// The executor of an `asio_context`, with the properties of `asio::thread_pool`'s. It converts to `any_io_executor`,
/// and `make_strand` takes it. An exception that leaves a function is logged. `asio::require` and `asio::prefer` return
/// the other types of this template.
template <class Allocator, bool Tracked>
class basic_asio_executor {
  using blocking = asio_detail::net::execution::blocking_t;
  using relationship = asio_detail::net::execution::relationship_t;
  using work = asio_detail::net::execution::outstanding_work_t;
  using mapping = asio_detail::net::execution::mapping_t;
  template <class Other>
  using allocator = asio_detail::net::execution::allocator_t<Other>;
  using mode = asio_detail::executor_mode;
  using pool = io_detail::handler_pool;

 public:
  explicit basic_asio_executor(asio_context& context) noexcept : pool_(&asio_detail::pool_of(context), {}) {}

  /// Inside one of the context's handlers, it calls `f` at once, unless `blocking.never` is required or calls are
  /// nested 64 deep. With `blocking.always` it returns only after `f` has run, and throws
  /// `system_error(operation_canceled)` if the context has stopped.
  template <class F>
  void execute(F&& f) const {
    const bool waits = pool_.mode().blocking == mode::blocks::always;
    if (waits ? pool_->running_in_this_thread() : pool_.mode().blocking == mode::blocks::possibly && pool_->may_nest())
      return pool_->call(std::decay_t<F>(std::forward<F>(f)));
    auto& made = asio_detail::function_handler<std::decay_t<F>, Allocator>::create(std::forward<F>(f), allocator_);
    if (waits) return pool_->submit_and_wait(made);
    pool_->submit(made, pool_.mode().blocking == mode::blocks::never ? pool::origin::post : pool::origin::dispatch);
  }

  /// Whether the caller is one of the context's handlers.
  bool running_in_this_thread() const noexcept { return pool_->running_in_this_thread(); }

  basic_asio_executor require(blocking::possibly_t /*property*/) const noexcept { return with(mode::blocks::possibly); }
  basic_asio_executor require(blocking::never_t /*property*/) const noexcept { return with(mode::blocks::never); }
  basic_asio_executor require(blocking::always_t /*property*/) const noexcept { return with(mode::blocks::always); }
  basic_asio_executor require(relationship::fork_t /*property*/) const noexcept {
    return {get(), allocator_, {pool_.mode().blocking, false}};
  }
  basic_asio_executor require(relationship::continuation_t /*property*/) const noexcept {
    return {get(), allocator_, {pool_.mode().blocking, true}};
  }
  basic_asio_executor<Allocator, true> require(work::tracked_t /*property*/) const noexcept {
    return {get(), allocator_, pool_.mode()};
  }
  basic_asio_executor<Allocator, false> require(work::untracked_t /*property*/) const noexcept {
    return {get(), allocator_, pool_.mode()};
  }
  template <class Other>
  basic_asio_executor<Other, Tracked> require(allocator<Other> property) const noexcept {
    return {get(), property.value(), pool_.mode()};
  }
  basic_asio_executor<std::allocator<void>, Tracked> require(allocator<void> /*property*/) const noexcept {
    return {get(), {}, pool_.mode()};
  }

  asio_context& query(asio_detail::net::execution::context_t /*property*/) const noexcept { return context(); }
  blocking query(blocking /*property*/) const noexcept {
    if (pool_.mode().blocking == mode::blocks::possibly) return blocking::possibly_t();
    return pool_.mode().blocking == mode::blocks::never ? blocking(blocking::never_t())
                                                        : blocking(blocking::always_t());
  }
  relationship query(relationship /*property*/) const noexcept {
    return pool_.mode().continues ? relationship(relationship::continuation_t()) : relationship(relationship::fork_t());
  }
  static constexpr work query(work /*property*/) noexcept {
    return Tracked ? work(work::tracked_t()) : work(work::untracked_t());
  }
  static constexpr mapping query(mapping /*property*/) noexcept { return mapping::thread_t(); }
  template <class Other>
  Allocator query(allocator<Other> /*property*/) const noexcept {
    return allocator_;
  }
  /// The context's concurrency if it was given one, and else its runtime's `procs`.
  std::size_t query(asio_detail::net::execution::occupancy_t /*property*/) const noexcept { return pool_->occupancy(); }
#ifdef PLAIT_ASIO_HAS_INLINE_EXCEPTION_HANDLING
  static constexpr asio_detail::net::execution::inline_exception_handling_t query(
      asio_detail::net::execution::inline_exception_handling_t /*property*/) noexcept {
    return asio_detail::net::execution::inline_exception_handling_t::capture_t();
  }
#endif

  // The Networking TS's form of the same.
  asio_context& context() const noexcept { return asio_detail::context_of(*get()); }
  void on_work_started() const noexcept { asio_detail::start_work(*get()); }
  void on_work_finished() const noexcept { pool_->remove_work(); }
  template <class F, class Other>
  void dispatch(F&& f, const Other& source) const {
    execute_as(mode::blocks::possibly, std::forward<F>(f), source);
  }
  template <class F, class Other>
  void post(F&& f, const Other& source) const {
    execute_as(mode::blocks::never, std::forward<F>(f), source);
  }
  template <class F, class Other>
  void defer(F&& f, const Other& source) const {
    post(std::forward<F>(f), source);
  }

  bool operator==(const basic_asio_executor& other) const noexcept {
    return get() == other.get() && allocator_ == other.allocator_;
  }

 private:
  template <class, bool>
  friend class basic_asio_executor;

  basic_asio_executor(pool* target, const Allocator& source, mode how) noexcept
      : pool_(target, how), allocator_(source) {}

  pool* get() const noexcept { return pool_.operator->(); }
  basic_asio_executor with(mode::blocks how) const noexcept {
    return {get(), allocator_, {how, pool_.mode().continues}};
  }

  template <class F, class Other>
  void execute_as(mode::blocks how, F&& f, const Other& source) const {
    basic_asio_executor<Other, false>(get(), source, {.blocking = how}).execute(std::forward<F>(f));
  }

  std::conditional_t<Tracked, asio_detail::tracking_pointer, asio_detail::pool_pointer> pool_;
  [[no_unique_address]] Allocator allocator_;
};

using asio_executor = basic_asio_executor<std::allocator<void>, false>;
static_assert(sizeof(asio_executor) == sizeof(void*));

}  // namespace plait::inline PLAIT_ASIO_FLAVOUR
