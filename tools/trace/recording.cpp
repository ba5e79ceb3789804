#include "recording.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>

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

bool is_whole(format::event_head head) noexcept {
  using enum format::event_kind;
  if (head.kind == name || head.kind == begin_region) return format::slots_for(head.detail) <= head.more;
  if (head.kind == found_running) return head.more >= 2;
  return head.kind != format::event_kind{} && (!head.has_origin() || head.more >= 1);
}

}  // namespace

format::slot event::slot(std::size_t index) const noexcept {
  format::slot value{};
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

recording::recording(const std::string& path) {
  input_file file(path);
  const format::file_header header = read_header(file, path);
  process = header.process;
  begin_ = end_ = header.begin;
  constexpr std::size_t step = 1 << 16;
  std::error_code sizeless;
  if (const auto size = std::filesystem::file_size(path, sizeless); !sizeless) bytes_.reserve(size + step);
  while (file.append_to(bytes_, step)) {
  }
  events.reserve(bytes_.size() / sizeof(format::slot));
  read_blocks();

  std::ranges::sort(events, {}, [](const event& each) { return std::pair(each.ticks, each.bytes); });
  if (!ended_ && !events.empty()) end_ = events.back().ticks;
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
  return static_cast<nanos>(std::min(static_cast<double>(std::min(ticks, end_) - begin_) * nanos_per_tick_, longest));
}

void recording::read_blocks() {
  std::string_view rest = bytes_;
  while (!ended_) {
    const std::size_t offset = sizeof(format::file_header) + bytes_.size() - rest.size();
    const auto header = take<format::block_header>(rest);
    const bool whole = header && header->size <= rest.size();
    const bool sound = header && read_block(header->type, rest.substr(0, header->size));
    if (!whole) {
      warnings.emplace_back("the trace is cut off, or still being written: this is what it holds");
      return;
    }
    if (!sound) {
      warnings.push_back("the trace is damaged at byte " + std::to_string(offset) + ": this is what comes before");
      return;
    }
    rest.remove_prefix(header->size);
  }
}

bool recording::read_block(format::block_type type, std::string_view body) {
  switch (type) {
    case format::block_type::clock: {
      const auto clock = take<format::clock_block>(body);
      if (clock) clocks_.push_back(*clock);
      return clock.has_value();
    }
    case format::block_type::site: {
      const auto site = take<format::site_block>(body);
      if (site) sites[site->id] = std::string(body) + ':' + std::to_string(site->line);
      return site.has_value();
    }
    case format::block_type::events:
      return read_events(body);
    case format::block_type::end: {
      const auto last = take<format::end_block>(body);
      if (!last) return false;
      end_ = std::max(last->ticks, begin_);
      dropped = last->dropped;
      return ended_ = true;
    }
  }
  return false;
}

bool recording::read_events(std::string_view body) {
  const auto source = take<format::events_block>(body);
  if (!source) return false;
  dropped += source->dropped_before;
  for (bool gap = source->dropped_before != 0; !body.empty(); gap = false) {
    const char* bytes = body.data();
    const auto first = take<format::slot>(body);
    if (!first) return false;
    const auto head = format::event_head::unpack(first->second);
    if (!is_whole(head) || body.size() < head.more * sizeof(format::slot)) return false;
    body.remove_prefix(head.more * sizeof(format::slot));
    if (first->first >= begin_) events.push_back({first->first, bytes, source->thread, source->runtime, gap});
  }
  return true;
}

}  // namespace plait_trace
