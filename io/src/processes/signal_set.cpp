// A signalfd would need the signal blocked in every thread, the user's included. So a handler marks the signal in each
// set that holds it, and writes to that set's eventfd.
#include <plait/io/signal_set.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>
#include <plait/runtime/lowlevel/backoff.hpp>
#include <plait/runtime/lowlevel/signal_handler.hpp>

#include <pthread.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <mutex>
#include <thread>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {

/// A thread that does nothing but leave some signals unblocked. A process inherits its signal mask, and while every
/// thread blocks a signal no handler runs.
class signal_receiver {
 public:
  explicit signal_receiver(const sigset_t& signals) : thread_([this, signals] { receive(signals); }) {}
  signal_receiver(const signal_receiver&) = delete;
  signal_receiver& operator=(const signal_receiver&) = delete;
  ~signal_receiver() {
    if (process_ != ::getpid()) {  // a forked child has no such thread
      std::construct_at(&thread_);
      return;
    }
    stop_.release();
    thread_.join();
  }

 private:
  void receive(const sigset_t& signals) noexcept {
    pthread_setname_np(pthread_self(), "plait-signals");
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    while (::sem_wait(&stop_.count) != 0) {
    }
  }

  /// POSIX's, since a signal interrupts its wait, and ThreadSanitizer runs handlers only then.
  struct semaphore {
    semaphore() noexcept { ::sem_init(&count, 0, 0); }
    void release() noexcept { ::sem_post(&count); }
    sem_t count{};
  };

  pid_t process_ = ::getpid();
  semaphore stop_;
  std::thread thread_;
};

struct signal_subscription {
  std::optional<signal_receiver> receiver;  // for those of `wanted` that the set's creator had blocked
  descriptor_handle notifier;
  int notifier_number = -1;
  std::uint64_t wanted = 0;
  std::atomic<std::uint64_t> pending{0};
  std::atomic<signal_subscription*> next{nullptr};
};

namespace {

constexpr int highest_signal = 64;
constexpr std::uint64_t bit_of_signal(int number) noexcept { return std::uint64_t{1} << (number - 1); }

/// The handler walks the list with no lock. Everything is sequentially consistent: a subscription that has been
/// unlinked, with no handler running at some moment afterwards, is out of every handler's reach.
class signal_registry {
 public:
  static signal_registry& instance() noexcept {
    static constinit signal_registry only;
    return only;
  }

  void add(signal_subscription& added) {
    const std::lock_guard guard(mutex_);
    const std::uint64_t fresh = added.wanted & ~wanted();
    added.next = first_.load();
    first_ = &added;
    // Preemption must not stop a thread in the handler, since `remove` waits for it.
    for_each(fresh, [](int number, signal_handler& handler) {
      handler.install(number, &on_signal, signal_handler::interrupted_by::nothing);
    });
  }

  void remove(signal_subscription& gone) noexcept {
    const std::lock_guard guard(mutex_);
    std::atomic<signal_subscription*>* link = &first_;
    while (link->load() != &gone) link = &link->load()->next;
    *link = gone.next.load();
    for_each(gone.wanted & ~wanted(), [](int /*number*/, signal_handler& handler) { handler.restore(); });
    for (lowlevel::backoff wait; handlers_running_ != 0;) wait.pause();
  }

  /// For the child of a `fork`, which lacks the threads that were in here.
  void mend() noexcept {
    std::construct_at(&mutex_);
    handlers_running_ = 0;
  }

 private:
  using signal_handler = lowlevel::signal_handler;

  static void on_signal(int number, siginfo_t* /*info*/, void* /*context*/) noexcept { instance().deliver(number); }

  void deliver(int number) noexcept {
    const int saved = errno;
    ++handlers_running_;
    for (signal_subscription* set = first_; set != nullptr; set = set->next) {
      if ((set->wanted & bit_of_signal(number)) == 0) continue;
      set->pending |= bit_of_signal(number);
      ::eventfd_write(set->notifier_number, 1);
    }
    --handlers_running_;
    errno = saved;
  }

  std::uint64_t wanted() const noexcept {
    std::uint64_t all = 0;
    for (const signal_subscription* set = first_; set != nullptr; set = set->next) all |= set->wanted;
    return all;
  }

  template <class Visit>
  void for_each(std::uint64_t signals, Visit visit) noexcept {
    for (int number = 1; number <= highest_signal; ++number) {
      if ((signals & bit_of_signal(number)) != 0) visit(number, handlers_[static_cast<std::size_t>(number) - 1]);
    }
  }

  std::mutex mutex_;  // among those who change the list
  std::atomic<signal_subscription*> first_{nullptr};
  std::atomic<int> handlers_running_{0};
  std::array<signal_handler, highest_signal> handlers_{};
};

[[gnu::constructor]] void mend_signal_sets_after_fork() {
  lowlevel::after_fork([] { signal_registry::instance().mend(); });
}

const char* objection_to_signal(int number) noexcept {
  // The C library keeps those just below SIGRTMIN.
  if (number < 1 || number > highest_signal || (number > SIGSYS && number < SIGRTMIN)) return "(there is none)";
  if (number == SIGKILL || number == SIGSTOP) return "(it cannot be caught)";
  if (number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL) return "(it reports a fault)";
  return number == SIGURG ? "(preemption uses it)" : nullptr;
}

void receive_blocked_signals(signal_subscription& set, std::initializer_list<int> numbers) {
  sigset_t mask;
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  sigemptyset(&blocked);
  bool any = false;
  for (const int number : numbers) {
    if (sigismember(&mask, number) != 1) continue;
    sigaddset(&blocked, number);
    any = true;
  }
  if (any) set.receiver.emplace(blocked);
}

}  // namespace

signal_operation::signal_operation(std::shared_ptr<signal_subscription> source) noexcept : source_(std::move(source)) {
  if (source_) set_target(source_->notifier.ref(), direction::in, access::shared);
}

bool signal_operation::attempt() noexcept {
  // The notifier is never read: each write is a new edge, and its count cannot fill.
  if (!begin_call(true)) return true;
  std::uint64_t pending = source_->pending;
  while (pending != 0 && !source_->pending.compare_exchange_weak(pending, pending & (pending - 1))) {
  }
  const bool came = pending != 0;
  if (came) number_ = std::countr_zero(pending) + 1;
  end_call(came ? call_outcome::open : call_outcome::exhausted, came);
  return came;
}

}  // namespace plait::io_detail

namespace plait {

signal_set::signal_set(std::initializer_list<int> numbers)
    : subscription_(std::make_shared<io_detail::signal_subscription>()) {
  for (const int number : numbers) {
    if (const char* objection = io_detail::objection_to_signal(number))
      throw io_detail::io_error(io_detail::io_status(EINVAL), "catch signal " + std::to_string(number), objection);
    subscription_->wanted |= io_detail::bit_of_signal(number);
  }
  subscription_->notifier = {::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), io_detail::descriptor_kind::pipe, {}, "signals"};
  if (subscription_->notifier.empty()) throw io_detail::io_error(io_detail::last_status(), "make a signal_set", {});
  subscription_->notifier_number = subscription_->notifier.number();
  io_detail::signal_registry::instance().add(*subscription_);
  try {
    io_detail::receive_blocked_signals(*subscription_, numbers);
  } catch (...) {
    io_detail::signal_registry::instance().remove(*subscription_);
    throw;
  }
}

signal_set::~signal_set() {
  if (!subscription_) return;
  subscription_->receiver.reset();  // first, or it could take a signal after the handler has gone
  io_detail::signal_registry::instance().remove(*subscription_);
  subscription_->notifier.close();
}

}  // namespace plait
