#include "diagnostics/profile/sampler.hpp"

#include <dirent.h>
#include <ucontext.h>
#include <unistd.h>

#include <plait/runtime/log.hpp>
#include <plait/runtime/lowlevel/after_fork.hpp>

#include "diagnostics/thread_list.hpp"
#include "monitor/self_preemption.hpp"
#include "os/kernel_file.hpp"
#include "os/sanitizers.hpp"
#include "os/shared_object.hpp"
#include "probes/profile_probes.hpp"
#include "scheduler/timer_signal.hpp"

#include <charconv>

namespace plait::detail {

struct sample_ring {
  enum class stage : std::uint8_t { empty, being_filled, full };
  struct slot {
    std::atomic<stage> now{stage::empty};
    cpu_sample sample;
  };

  const std::size_t size = std::clamp<std::size_t>(16 * std::thread::hardware_concurrency(), 64, 1024);
  const std::unique_ptr<slot[]> slots = std::make_unique_for_overwrite<slot[]>(size);
  std::atomic<std::size_t> next{0};
  std::atomic<std::uint64_t> lost{0};
};

namespace {

constinit std::atomic<sample_ring*> present_ring{nullptr};  // its address also tells our timers from all others
constinit std::atomic<int> sampling_handlers{0};
constinit event_count sampler_news;

/// A child has none of the timers.
[[gnu::constructor]] void mend_sampler_after_fork() {
  lowlevel::after_fork([] {
    present_ring = nullptr;
    sampling_handlers = 0;
  });
}

/// Returns the stack pointer; zero on a machine whose registers are not known here.
std::uintptr_t copy_registers([[maybe_unused]] const mcontext_t& machine, [[maybe_unused]] cpu_sample& into) noexcept {
#if defined(__x86_64__)
  constexpr std::array order{REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                             REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  into.register_count = order.size();
  std::ranges::transform(order, into.registers.begin(),
                         [&](int each) { return static_cast<std::uint64_t>(machine.gregs[each]); });
  into.pc = static_cast<std::uintptr_t>(machine.gregs[REG_RIP]);
  return static_cast<std::uintptr_t>(machine.gregs[REG_RSP]);
#elif defined(__aarch64__)
  into.register_count = 32;
  *std::ranges::copy(machine.regs, into.registers.begin()).out = machine.sp;
  into.pc = machine.pc;
  return machine.sp;
#else
  return 0;
#endif
}

void copy_stack(const memory_reader& memory, const ucontext_t& context, cpu_sample& into) noexcept {
  constexpr std::uintptr_t red_zone = 128;  // a function may keep registers there, below the stack pointer
  const std::uintptr_t top = copy_registers(context.uc_mcontext, into);
  // glibc keeps a thread's descriptor just above its stack. The main thread's stack ends at a page that is not mapped.
  const std::uintptr_t end = into.loop_stack != 0 ? into.loop_stack : static_cast<std::uintptr_t>(pthread_self());
  into.stack_begin = top - red_zone;
  const std::size_t wanted = std::min<std::size_t>(end - into.stack_begin, into.stack.size());
  into.stack_size = memory.read(into.stack_begin, std::span(into.stack).first(wanted));
}

/// ThreadSanitizer puts a signal off, and by then its context describes frames that are gone.
[[gnu::noinline]] void copy_own_stack(const memory_reader& memory, cpu_sample& into) noexcept {
  ucontext_t here{};
  getcontext(&here);
  copy_stack(memory, here, into);
}

/// Not inlined, or the compiler could compute the thread-local's address ahead of the caller's test.
[[gnu::noinline]] void glimpse_running_task(const memory_reader& memory, cpu_sample& into) noexcept {
  asm volatile("");
  const thread_state& thread = current;
  into.loop_stack = thread.loop_stack;
  if (thread.loop_stack != 0) into.task.take(memory, thread.task, thread.resumed);
}

void add_to_ring(sample_ring& ring, std::uint32_t periods, const ucontext_t& context, bool is_worker) noexcept {
  using stage = sample_ring::stage;
  const std::size_t turn = ring.next.fetch_add(1, std::memory_order_relaxed);
  sample_ring::slot& slot = ring.slots[turn % ring.size];
  // Acquire: drain() has finished with it.
  if (stage seen = stage::empty;
      slot.now.compare_exchange_strong(seen, stage::being_filled, std::memory_order_acquire)) {
    const memory_reader memory;
    slot.sample.periods = periods;
    slot.sample.loop_stack = 0;
    slot.sample.task.clear();
    if (is_worker) glimpse_running_task(memory, slot.sample);
    races_are_checked() ? copy_own_stack(memory, slot.sample) : copy_stack(memory, context, slot.sample);
    slot.now.store(stage::full, std::memory_order_release);
  } else {
    ring.lost.fetch_add(periods, std::memory_order_relaxed);
  }
  if ((turn + 1) % (ring.size / 4) == 0) sampler_news.signal();
}

/// As `pthread_getcpuclockid` makes it, which needs a `pthread_t`.
clockid_t cpu_clock_of(pid_t thread) noexcept {
  constexpr unsigned scheduled_time_of_thread = 6;
  return static_cast<clockid_t>(~static_cast<unsigned>(thread) << 3 | scheduled_time_of_thread);
}

/// A signal for a thread that blocks it would stay pending, and end a later `sigwait` or `pselect`. Inside those calls
/// the kernel shows another mask, so only that of a running thread counts.
bool runs_and_takes_signal(pid_t thread) {
  constexpr std::string_view key = "\nSigBlk:\t";
  const std::string status = read_kernel_file("/proc/self/task/" + std::to_string(thread) + "/status");
  const std::size_t at = status.find(key);
  if (at == std::string::npos || status.find("\nState:\tR") == std::string::npos) return false;
  std::uint64_t blocked = UINT64_MAX;
  std::from_chars(status.data() + at + key.size(), status.data() + status.size(), blocked, 16);
  return (blocked >> (timer_signal - 1) & 1) == 0;
}

std::vector<pid_t> ids_of_threads() {
  struct closer {
    void operator()(DIR* folder) const noexcept { closedir(folder); }
  };
  std::vector<pid_t> threads;
  const std::unique_ptr<DIR, closer> folder(opendir("/proc/self/task"));
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    if (pid_t id = 0; std::from_chars(name.data(), name.data() + name.size(), id).ec == std::errc())
      threads.push_back(id);
  }
  return threads;
}

void require_sampling_allowed() {
#if !defined(__x86_64__) && !defined(__aarch64__)
  throw_error(std::make_error_code(std::errc::not_supported), "profiles need x86-64 or 64-bit Arm");
#endif
  const int probe = 0;
  if (!copy_of<int>(memory_reader(), &probe))
    throw std::system_error(errno, std::system_category(), "start the profile: process_vm_readv");
  install_timer_signal();
  if (!timer_signal_handler.is_reached()) {
    throw_error(std::make_error_code(std::errc::device_or_resource_busy),
                "start the profile: the program has replaced plait's handler of SIGURG; install yours before the first "
                "runtime");
  }
}

}  // namespace

bool take_profile_sample(const siginfo_t& signal, const void* context, bool is_worker) noexcept {
  if (signal.si_code != SI_TIMER || signal.si_value.sival_ptr != &present_ring) return false;
  const int saved = errno;
  ++sampling_handlers;  // either ~sampler sees this, or we see that the ring has gone
  if (sample_ring* ring = present_ring)
    add_to_ring(*ring, 1 + static_cast<std::uint32_t>(signal.si_overrun), *static_cast<const ucontext_t*>(context),
                is_worker);
  --sampling_handlers;
  errno = saved;
  return true;
}

void offer_thread_to_profile() noexcept {
  note_thread_locals_exist();
  if (present_ring != nullptr) sampler_news.signal();
}

event_count& sampler::news() noexcept { return sampler_news; }

sampler::sampler(nanos period) : period_(period), ring_(std::make_unique<sample_ring>()) {
  require_sampling_allowed();
  thread_timer trial;
  if (const int error = start_timer(gettid(), trial); error != 0)
    throw std::system_error(error, std::system_category(), "start the profile: timer_create");
  timer_delete(*trial.timer);
  present_ring = ring_.get();
}

sampler::~sampler() {
  stop_timers();
  present_ring = nullptr;
  // A handler of the program's that has interrupted ours may never return: it may be what has called `exit`.
  const nanos deadline = monotonic_now() + second;
  while (sampling_handlers != 0 && !has_passed(deadline)) sleep_for(100 * microsecond);
  if (sampling_handlers != 0) std::ignore = ring_.release();
}

int sampler::start_timer(pid_t thread, thread_timer& entry) noexcept {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = timer_signal;
  event.sigev_value.sival_ptr = &present_ring;
  event._sigev_un._tid = thread;
  timer_t timer{};
  if (timer_create(cpu_clock_of(thread), &event, &timer) != 0) return errno;
  // The first signals are spread evenly over a period, so that threads which run for less get their share of samples.
  phase_ = (phase_ + period_ * 618 / 1000 + 1) % period_;
  const itimerspec setting{to_timespec(period_), to_timespec(phase_ + 1)};
  timer_settime(timer, 0, &setting, nullptr);
  entry.timer = timer;
  return 0;
}

void sampler::start_timer_or_warn(pid_t thread, thread_timer& entry) {
  const int error = start_timer(thread, entry);
  if (error == 0 || error == EINVAL || std::exchange(has_warned_, true)) return;  // EINVAL: it has ended
  lowlevel::log(lowlevel::log_level::warning,
                "the profile leaves out some threads: timer_create: " + std::system_category().message(error));
}

void sampler::cover_workers() {
  std::vector<pid_t> workers;
  thread_list().for_each([&](const watched_thread& each) { workers.push_back(each.self->hold().thread_id()); });
  for (const pid_t each : workers) {
    if (thread_timer& entry = threads_[each]; !entry.timer) start_timer_or_warn(each, entry);
  }
}

void sampler::cover_other_threads() {
  for (const pid_t each : ids_of_threads()) threads_.try_emplace(each);
  for (auto next = threads_.begin(); next != threads_.end();) {
    auto& [thread, entry] = *next;
    const nanos used = read_clock(cpu_clock_of(thread));
    const nanos before = std::exchange(entry.cpu_time, used);
    if (used == 0 || used < before) {  // it has ended, and perhaps another has its id
      if (entry.timer) timer_delete(*entry.timer);
      next = threads_.erase(next);
      continue;
    }
    if (!entry.timer && used > before && runs_and_takes_signal(thread)) start_timer_or_warn(thread, entry);
    ++next;
  }
}

void sampler::stop_timers() noexcept {
  for (const auto& [thread, entry] : threads_) {
    if (entry.timer) timer_delete(*entry.timer);
  }
  threads_.clear();
}

std::uint64_t sampler::drain(const std::function<void(const cpu_sample&)>& visit) {
  for (sample_ring::slot& each : std::span(ring_->slots.get(), ring_->size)) {
    if (each.now.load(std::memory_order_acquire) != sample_ring::stage::full) continue;
    visit(each.sample);
    each.now.store(sample_ring::stage::empty, std::memory_order_release);
  }
  return ring_->lost.exchange(0, std::memory_order_relaxed);
}

}  // namespace plait::detail
