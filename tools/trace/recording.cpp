#include "recording.hpp"

#include <unistd.h>

#include "diagnostics/own_files.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <queue>
#include <utility>

namespace plait_trace {
namespace {

/// Empty if `from` is too short.
template <class T>
std::optional<T> take(std::string_view& from) noexcept {
  if (from.size() < sizeof(T)) return {};
  T value;
  from.copy(reinterpret_cast<char*>(&value), sizeof value);
  from.remove_prefix(sizeof value);
  return value;
}

class input_file {
 public:
  explicit input_file(const std::string& path) : path_(path), file_(std::fopen(path.c_str(), "rbe"), &std::fclose) {
    if (!file_) fail();
  }

  /// False at the end of the file.
  bool append_to(std::string& bytes, std::size_t count) {
    const std::size_t before = bytes.size();
    bytes.resize(before + count);
    bytes.resize(before + std::fread(&bytes[before], 1, count, file_.get()));
    if (std::ferror(file_.get()) != 0) fail();
    return bytes.size() == before + count;
  }

 private:
  [[noreturn]] void fail() const { throw std::system_error(errno, std::generic_category(), "cannot read " + path_); }

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

format::file_header read_header(input_file& file, const std::string& path) {
  std::string bytes;
  file.append_to(bytes, sizeof(format::file_header));
  std::string_view rest = bytes;
  if (!rest.starts_with({format::magic.data(), format::magic.size()}))
    throw std::runtime_error(path + " is not a plait trace" + (rest.empty() ? ": it is empty" : ""));
  const auto header = take<format::file_header>(rest);
  if (!header) throw std::runtime_error(path + " is cut off inside its header");
  if (header->version != format::version) {
    throw std::runtime_error(path + " is a trace of version " + std::to_string(header->version) +
                             ", and this program reads version " + std::to_string(format::version));
  }
  return *header;
}

/// Reading a trace takes about three times its size in memory, and counts its parts in 32 bits.
void check_size(const std::string& path, std::uint64_t size) {
  static const std::uint64_t most = std::min(
      static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE)) / 4,
      std::uint64_t{16} << 30);
  if (size <= most) return;
  const std::string mebibytes = std::to_string(most >> 20);
  throw std::runtime_error(path + " is too large: this machine's memory allows " + mebibytes +
                           " MiB. Read its beginning, which `head -c " + mebibytes +
                           "M` copies, or record less with PLAIT_TRACE_WINDOW");
}

[[noreturn]] void refuse_damaged(const std::string& path, std::size_t offset) {
  const std::string sound = std::to_string(offset);
  throw std::runtime_error(path + " is damaged at byte " + sound + ". What comes before can be read: `head -c " +
                           sound + "` copies it");
}

bool is_whole(format::event_head head) noexcept {
  using enum format::event_kind;
  if (head.kind == name || head.kind == begin_region) return format::slots_for(head.detail) <= head.more;
  if (head.kind == found_running) return head.more >= 2;
  return head.kind != format::event_kind{} && (!head.has_origin() || head.more >= 1);
}

/// Whether the last bytes are an end block, so that the file cannot have been cut off.
bool has_end_block(std::string_view bytes) noexcept {
  constexpr std::size_t size = sizeof(format::block_header) + sizeof(format::end_block);
  bytes.remove_prefix(bytes.size() < size ? bytes.size() : bytes.size() - size);
  const auto header = take<format::block_header>(bytes);
  return header && header->type == format::block_type::end && header->size == sizeof(format::end_block);
}

}  // namespace

format::slot event::slot(std::size_t index) const noexcept {
  format::slot value{};
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

std::string_view event::awaits() const noexcept {
  const format::event_head own = head();
  return std::string_view(bytes + sizeof(format::slot), own.more * sizeof(format::slot))
      .substr(own.first_await() * sizeof(format::slot));
}

recording::recording(const std::string& path) {
  input_file file(path);
  const format::file_header header = read_header(file, path);
  process = header.process;
  begin_ = end_ = header.begin;
  constexpr std::size_t step = 1 << 16;
  std::error_code sizeless;
  if (const auto size = std::filesystem::file_size(path, sizeless); !sizeless) {
    check_size(path, size);
    bytes_.reserve(size + step);
  }
  while (file.append_to(bytes_, step)) check_size(path, bytes_.size());
  read_blocks(path);

  std::ranges::sort(runs_, {}, [](const event_run& each) { return std::pair(each.next.ticks(), each.next.bytes); });
  if (!clocks_.empty() && clocks_.back().ticks > clocks_.front().ticks) {
    nanos_per_tick_ = static_cast<double>(clocks_.back().nanoseconds - clocks_.front().nanoseconds) /
                      static_cast<double>(clocks_.back().ticks - clocks_.front().ticks);
  }
  if (dropped != 0) {
    warnings.push_back(std::to_string(dropped) +
                       " events were dropped for want of memory, so some time is missing or under the wrong cause");
  }
}

nanos recording::time_of(std::uint64_t ticks) const noexcept {
  constexpr double longest = 1e17;  // three years; a damaged file may claim more
  const std::uint64_t since_begin = std::clamp(ticks, begin_, end_) - begin_;
  return static_cast<nanos>(std::min(static_cast<double>(since_begin) * nanos_per_tick_, longest));
}

const site* recording::find_site(std::uint64_t id) const noexcept {
  const auto found = sites_.find(id);
  return found != sites_.end() ? &found->second : nullptr;
}

void recording::for_each_event(const std::function<void(const event&)>& visit) const {
  const auto is_later = [](const event_run& a, const event_run& b) {
    return std::pair(a.next.ticks(), a.next.bytes) > std::pair(b.next.ticks(), b.next.bytes);
  };
  // A run joins the heap only when its time has come, so that holds about one for each thread.
  std::priority_queue<event_run, std::vector<event_run>, decltype(is_later)> begun(is_later);
  for (auto waiting = runs_.begin(); waiting != runs_.end() || !begun.empty();) {
    if (waiting != runs_.end() && (begun.empty() || is_later(begun.top(), *waiting))) begun.push(*waiting++);
    event_run run = begun.top();
    begun.pop();
    visit(run.next);
    run.next.bytes += (1 + run.next.head().more) * sizeof(format::slot);
    run.next.after_gap = false;
    if (run.next.bytes != run.end) begun.push(run);
  }
}

void recording::read_blocks(const std::string& path) {
  for (std::string_view rest = bytes_; !ended_ || !rest.empty();) {
    const std::size_t offset = sizeof(format::file_header) + bytes_.size() - rest.size();
    const auto header = take<format::block_header>(rest);
    const bool whole = header && header->size <= rest.size();
    if (!whole && !ended_ && !has_end_block(bytes_)) {
      if (header && header->type == format::block_type::events) read_events(rest);
      warnings.emplace_back("the trace is cut off, or still being written: this is what it holds");
      return;
    }
    if (!whole || ended_ || !read_block(header->type, rest.substr(0, header->size))) refuse_damaged(path, offset);
    rest.remove_prefix(header->size);
  }
}

bool recording::read_block(format::block_type type, std::string_view body) {
  switch (type) {
    case format::block_type::clock:
      return read_clock(body);
    case format::block_type::site:
      return read_site(body);
    case format::block_type::events:
      return read_events(body);
    case format::block_type::end: {
      const auto last = take<format::end_block>(body);
      if (!last || !body.empty()) return false;
      end_ = std::max(last->ticks, begin_);
      dropped = last->dropped;
      return ended_ = true;
    }
  }
  return false;
}

bool recording::read_clock(std::string_view body) {
  const auto clock = take<format::clock_block>(body);
  if (!clock || !body.empty() || (!clocks_.empty() && clock->nanoseconds < clocks_.back().nanoseconds)) return false;
  clocks_.push_back(*clock);
  return true;
}

bool recording::read_site(std::string_view body) {
  constexpr std::size_t longest_path = 4096;
  const auto where = take<format::site_block>(body);
  if (!where || body.size() > longest_path) return false;
  if (where->id == format::root_site) {
    own_root_ = body;
  } else {
    sites_[where->id] = {std::string(body) + ':' + std::to_string(where->line),
                         plait::detail::is_own_file(body, own_root_)};
  }
  return true;
}

bool recording::read_events(std::string_view body) {
  constexpr std::uint64_t longest_step_back = std::uint64_t{1} << 32;  // a second or more
  const auto source = take<format::events_block>(body);
  if (!source) return false;
  dropped += source->dropped_before;
  const std::size_t own_run = runs_.size();
  std::uint64_t last = 0;
  for (bool gap = source->dropped_before != 0; !body.empty(); gap = false) {
    const char* bytes = body.data();
    const auto first = take<format::slot>(body);
    if (!first || (last > first->first && last - first->first > longest_step_back)) return false;
    const auto head = format::event_head::unpack(first->second);
    if (!is_whole(head) || body.size() < head.more * sizeof(format::slot)) return false;
    body.remove_prefix(head.more * sizeof(format::slot));
    last = first->first;
    if (runs_.size() == own_run) {
      if (last < begin_) continue;
      runs_.push_back({{bytes, source->thread, source->runtime, gap}, bytes});
    }
    runs_.back().end = body.data();
    end_ = std::max(end_, last);
    ++events;
  }
  return true;
}

}  // namespace plait_trace
