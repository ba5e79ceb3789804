#include "diagnostics/profile/stack_table.hpp"

#include <optional>

namespace plait::detail {
namespace {

/// What a node of a map takes besides its value, with the heap's own words.
constexpr std::size_t node_overhead = 96;

/// A string that is part of a module's image.
std::optional<std::string> read_literal(const module_list& modules, const char* text) {
  const auto address = reinterpret_cast<std::uintptr_t>(text);
  if (modules.find(address).in == nullptr) return std::nullopt;
  std::array<char, 2048> buffer{};
  const std::string_view read(buffer.data(), memory_reader().read(address, std::as_writable_bytes(std::span(buffer))));
  return std::string(read.substr(0, read.find('\0')));
}

/// Its module may be unloaded at any moment.
std::optional<profile_frame> read_await(const module_list& modules, module_address code, std::uintptr_t location) {
  struct location_record {  // what a `std::source_location` points to, in both standard libraries
    const char* file;
    const char* function;
    unsigned line;
  };
  const copy_of<location_record> where(memory_reader(), reinterpret_cast<const void*>(location));
  if (!where) return std::nullopt;
  auto function = read_literal(modules, where->function);
  auto file = read_literal(modules, where->file);
  if (!function || !file) return std::nullopt;
  return profile_frame{profile_frame::kind::await, code, std::move(*function), std::move(*file), where->line};
}

}  // namespace

stack_table::stack_table(const module_list& modules, std::size_t memory)
    : modules_(modules), room_(memory), dropped_(&stacks_[{{dropped}, {}, {}}]) {
  for (const char* text : {"(dropped)", "(frames left out)", "(unknown code)", "(blocking call)"})
    frames_.push_back({.is = profile_frame::kind::remark, .function = text});
}

bool stack_table::take_room(std::size_t size) noexcept {
  if (size + node_overhead > room_) return false;
  room_ -= size + node_overhead;
  return true;
}

std::uint32_t stack_table::add_frame(frame_key key, profile_frame frame) {
  if (!take_room(2 * sizeof frame + frame.function.size() + frame.file.size())) return dropped;
  frames_.push_back(std::move(frame));
  return frame_positions_[key] = static_cast<std::uint32_t>(frames_.size() - 1);
}

void stack_table::add_native(profile_stack& stack, std::uintptr_t address) {
  const module_address code = modules_.find(address);
  if (!code.is_code()) return stack.frames.push_back(unknown_code);
  const frame_key key{code.in, code.offset, 0};
  const auto known = frame_positions_.find(key);
  stack.frames.push_back(known != frame_positions_.end() ? known->second : add_frame(key, {.code = code}));
}

bool stack_table::add_await(profile_stack& stack, await_frame await) {
  const module_address code = modules_.find(await.code);
  const module_address location = modules_.find(await.location);
  if (!code.is_code() || location.in != code.in || location.offset == 0) return false;
  const frame_key key{code.in, code.offset, location.offset};
  if (const auto known = frame_positions_.find(key); known != frame_positions_.end()) {
    stack.frames.push_back(known->second);
    return true;
  }
  std::optional<profile_frame> frame = read_await(modules_, code, await.location);
  if (frame) stack.frames.push_back(add_frame(key, std::move(*frame)));
  return frame.has_value();
}

void stack_table::add_awaits(profile_stack& stack, const task_glimpse& task) {
  for (const await_frame each : task.awaits()) {
    if (!add_await(stack, each)) return;
  }
  if (task.awaits().size() == task_glimpse::most_awaits) stack.frames.push_back(cut);
}

void stack_table::count(const profile_stack& stack, stack_weight weight) {
  auto entry = stacks_.find(stack);
  if (entry == stacks_.end()) {
    const std::size_t size = sizeof *entry + stack.frames.size() * sizeof(std::uint32_t) + stack.task.size();
    if (!take_room(size)) return count_dropped(weight);
    entry = stacks_.try_emplace(stack).first;
  }
  entry->second.samples += weight.samples;
  entry->second.waited += weight.waited;
}

void stack_table::count_dropped(stack_weight weight) noexcept {
  dropped_->samples += weight.samples;
  dropped_->waited += weight.waited;
}

}  // namespace plait::detail
