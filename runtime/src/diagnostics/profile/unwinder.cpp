#include "diagnostics/profile/unwinder.hpp"

#include "diagnostics/profile/sampler.hpp"

#include <cstring>
#include <utility>

namespace plait::detail {
namespace {

constexpr std::size_t most_native_frames = 128;
/// libdw thinks in threads. Each sample is shown to it as this one.
constexpr pid_t sampled_thread = 1;

pid_t only_thread(Dwfl* /*session*/, void* self, void** context) noexcept {
  return std::exchange(*context, self) == nullptr ? sampled_thread : 0;
}

}  // namespace

unwinder::unwinder(const module_list& modules) : session_(modules.loaded(), libdw_session::debug_files::ignored) {
  static constexpr Dwfl_Thread_Callbacks callbacks{only_thread, nullptr, read_stack, set_registers, nullptr, nullptr};
  found_.calls.reserve(most_native_frames);
  // It fails if no module's file can be opened. Each stack then has only its innermost frame.
  libdw().dwfl_attach_state(session_.get(), nullptr, sampled_thread, &callbacks, this);
}

bool unwinder::read_stack(Dwfl* /*session*/, Dwarf_Addr address, Dwarf_Word* word, void* self) noexcept {
  auto& walk = *static_cast<unwinder*>(self);
  const cpu_sample& sample = *walk.sample_;
  if (address < sample.stack_begin) return false;
  const std::size_t offset = address - sample.stack_begin;
  if (offset > sample.stack_size || sample.stack_size - offset < sizeof *word) {
    walk.refused_ = address;
    return false;
  }
  std::memcpy(word, sample.stack.data() + offset, sizeof *word);
  return true;
}

bool unwinder::set_registers(Dwfl_Thread* thread, void* self) noexcept {
  const cpu_sample& sample = *static_cast<unwinder*>(self)->sample_;
  libdw().dwfl_thread_state_register_pc(thread, sample.pc);
  return libdw().dwfl_thread_state_registers(thread, 0, static_cast<unsigned>(sample.register_count),
                                             sample.registers.data());
}

int unwinder::add_frame(Dwfl_Frame* frame, void* self) noexcept {
  std::vector<std::uintptr_t>& calls = static_cast<unwinder*>(self)->found_.calls;
  Dwarf_Addr address = 0;
  bool was_interrupted = false;
  if (!libdw().dwfl_frame_pc(frame, &address, &was_interrupted)) return DWARF_CB_ABORT;
  calls.push_back(was_interrupted ? address : address - 1);  // a call returns to the instruction after it
  return calls.size() < most_native_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

const native_stack& unwinder::unwind(const cpu_sample& sample) {
  sample_ = &sample;
  refused_ = 0;
  found_.calls.clear();
  libdw().dwfl_getthread_frames(session_.get(), sampled_thread, add_frame, this);
  if (found_.calls.empty()) found_.calls.push_back(sample.pc);

  // The copy of a task's stack ends where the scheduler's frame begins, so that frame is the last that can be found.
  const bool reached_scheduler = refused_ != 0 && sample.stack_begin + sample.stack_size == sample.loop_stack;
  if (reached_scheduler && found_.calls.size() > 1) found_.calls.pop_back();
  found_.is_cut = !reached_scheduler && (refused_ != 0 || found_.calls.size() == most_native_frames);
  return found_;
}

}  // namespace plait::detail
