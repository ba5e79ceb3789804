#include "diagnostics/trace/trace_file.hpp"

#include <unistd.h>

#include "diagnostics/own_files.hpp"
#include "diagnostics/snapshot.hpp"
#include "scheduler/scheduler.hpp"

namespace plait::detail {
namespace {

using trace_format::block_type;

template <class T>
std::string_view bytes_of(std::span<const T> items) noexcept {
  return {reinterpret_cast<const char*>(items.data()), items.size_bytes()};
}

void add_sample(std::vector<trace_format::slot>& slots, std::uint64_t time, task_tree tree, const task_sample& task,
                std::uint64_t runtime) {
  namespace origin = trace_format::origin;
  using enum trace_format::event_kind;
  const auto add = [&](trace_format::event_head head, const trace_format::slot* more) {
    slots.push_back({time, head.pack()});
    slots.insert(slots.end(), more, more + head.more);
  };
  const task_record* parent = task.parent == task_sample::none ? nullptr : tree[task.parent].record;
  std::array<trace_format::slot, 2> more{
      trace_origin(task.record->site.get(), parent, task.is_body ? origin::body : 0)};
  if (const auto& on = task.runs_on) {
    more[0].second |= (on->has_processor ? 0 : origin::no_processor) | (on->in_syscall ? origin::in_syscall : 0);
    more[1] = {static_cast<std::uint64_t>(on->thread), runtime};
    add({found_running, 2, static_cast<unsigned>(on->processor), trace_id(task.record)}, more.data());
  } else {
    await_slots awaits;
    for (const std::source_location each : task.awaits) {
      if (!awaits.add(each)) break;
    }
    const unsigned reason = task.waits_for ? static_cast<unsigned>(*task.waits_for) : trace_format::yielded;
    slots.push_back({time, trace_format::event_head{found, 1 + awaits.size(), reason, trace_id(task.record)}.pack()});
    slots.push_back(more[0]);
    slots.insert(slots.end(), awaits.data(), awaits.data() + awaits.size());
  }
  if (task.name) with_text_event(name, task.record, *task.name, add);
}

}  // namespace

trace_snapshot take_snapshot(std::uint64_t time) {
  trace_snapshot snapshot;
  registration::for_each([&](scheduler& each) {
    for_each_task_tree(each, [&](task_tree tree) {
      for (const task_sample& task : tree) {
        if (snapshot.empty() || snapshot.back().size() >= trace_chunk::capacity) snapshot.emplace_back();
        if (!task.held) add_sample(snapshot.back(), time, tree, task, each.serial());
      }
    });
  });
  return snapshot;
}

trace_file::trace_file(const std::string& path) : file_("trace", path) {}

template <class Block>
void trace_file::add_block(block_type type, const Block& block, std::string_view rest) {
  const trace_format::block_header header{type, static_cast<std::uint32_t>(sizeof block + rest.size())};
  pending_.append(bytes_of(std::span(&header, 1))).append(bytes_of(std::span(&block, 1))).append(rest);
  if (pending_.size() >= std::size_t{256} << 10) flush();
}

void trace_file::flush() {
  file_.write(pending_);
  pending_.clear();
}

void trace_file::add_site(std::uint64_t id) {
  if (id == 0 || std::exchange(recent_sites_[id / 8 % recent_sites_.size()], id) == id || !sites_.insert(id).second)
    return;
  const auto site = std::bit_cast<std::source_location>(id);
  add_block(block_type::site, trace_format::site_block{id, site.line()}, site.file_name());
}

void trace_file::add_events(trace_format::events_block source, std::span<const trace_format::slot> slots) {
  // Copying comes first, since it brings the slots into the cache faster than the walk would.
  if (!slots.empty()) add_block(block_type::events, source, bytes_of(slots));
  for (std::size_t at = 0; at < slots.size(); ++events_) {
    const auto head = trace_format::event_head::unpack(slots[at].second);
    if (head.has_origin()) add_site(slots[at + 1].first);
    for (const trace_format::slot& pair : slots.subspan(at + 1, head.more).subspan(head.first_await())) {
      add_site(pair.first);
      add_site(pair.second);
    }
    at += 1 + head.more;
  }
}

void trace_file::write_header(std::uint64_t begin, trace_format::clock_block since) {
  const trace_format::file_header header{trace_format::magic, trace_format::version,
                                         static_cast<std::uint32_t>(getpid()), begin};
  pending_ = bytes_of(std::span(&header, 1));
  add_block(block_type::clock, since);
  add_block(block_type::site, trace_format::site_block{trace_format::root_site, 0}, own_root());
  add_block(block_type::clock, recorder::read_both_clocks());
  flush();
}

void trace_file::write_snapshot(const trace_snapshot& snapshot) {
  for (const std::vector<trace_format::slot>& block : snapshot) add_events({}, block);
  flush();
}

void trace_file::write_chunks(std::span<const trace_chunk* const> chunks) {
  if (chunks.empty()) return;
  add_block(block_type::clock, recorder::read_both_clocks());
  for (const trace_chunk* each : chunks) add_events(each->source, each->contents());
  flush();
}

trace_totals trace_file::write_end(std::uint64_t time, std::uint64_t dropped) {
  add_block(block_type::clock, recorder::read_both_clocks());
  add_block(block_type::end, trace_format::end_block{time, dropped});
  flush();
  return {events_, dropped};
}

}  // namespace plait::detail
