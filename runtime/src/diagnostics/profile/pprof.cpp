#include "diagnostics/profile/pprof.hpp"

#include <protozero/pbf_writer.hpp>

#include "diagnostics/profile/function_names.hpp"
#include "diagnostics/profile/symbols.hpp"
#include "task/tasks.hpp"

#include <unordered_map>

namespace plait::detail {
namespace {

using protozero::pbf_writer;

// The numbers of the fields in pprof's profile.proto.
namespace proto {
struct profile {
  enum : std::uint8_t { sample_type = 1, sample, mapping, location, function, string_table };
  enum : std::uint8_t { time_nanos = 9, duration_nanos, period_type, period, comment, default_sample_type };
};
struct value_type {
  enum : std::uint8_t { type = 1, unit };
};
struct sample {
  enum : std::uint8_t { location_id = 1, value, label };
};
struct label {
  enum : std::uint8_t { key = 1, str };
};
struct mapping {
  enum : std::uint8_t { id = 1, memory_start, memory_limit, file_offset, filename, build_id, has_functions };
  enum : std::uint8_t { has_filenames = 8, has_line_numbers, has_inline_frames };
};
struct location {
  enum : std::uint8_t { id = 1, mapping_id, address, line };
};
struct line {
  enum : std::uint8_t { function_id = 1, number };
};
struct function {
  enum : std::uint8_t { id = 1, name, system_name, filename };
};
}  // namespace proto

struct described_frame {
  std::vector<source_line> lines;  // innermost first
  std::uint64_t mapping = 0;
  bool is_coroutine = false;
  bool is_plumbing = false;                  // it may stand between two coroutines, and says nothing there
  std::array<std::uint64_t, 2> locations{};  // with and without what was inlined; zero until it is written
};

described_frame describe_frame(const profile_frame& frame, module_symbols& symbols) {
  const bool is_await = frame.is == profile_frame::kind::await;
  described_frame made;
  if (is_await) {
    made.lines.push_back({{}, frame.file, frame.line});
  } else {
    made.lines = symbols.lines_at(frame.code.offset);
  }
  std::string& name = made.lines.back().function;
  // An await is named by its symbol too, so that a coroutine is one function whether it runs or awaits.
  const char* const found = symbols.symbol_at(frame.code.offset);
  const std::string& path = frame.code.in->path;
  if (found != nullptr) {
    name = name_of_symbol(found);
  } else {
    name = is_await ? short_name(frame.function) : '[' + path.substr(path.rfind('/') + 1) + ']';
  }

  const std::string_view symbol = found != nullptr ? found : "";
  const auto has = [&](std::string_view part) { return symbol.find(part) != std::string_view::npos; };
  made.is_coroutine = is_await || has(".resume") || has(".actor");  // by Clang, and by GCC
  made.is_plumbing = name.starts_with("plait::detail::") || name.starts_with("plait::lowlevel::") ||
                     name.ends_with("coroutine_handle::resume") || has("await_suspend");
  return made;
}

class pprof_writer {
 public:
  explicit pprof_writer(const stack_table& table) : table_(table), frames_(table.frames().size()) {
    string_id("");
    for (std::size_t at = 0; at < frames_.size(); ++at) frames_[at].lines = {{table.frames()[at].function, {}, 0}};
  }

  void add_header(profile_times times) {
    add_value_type(proto::profile::sample_type, "samples", "count");
    add_value_type(proto::profile::sample_type, "cpu", "nanoseconds");
    add_value_type(proto::profile::sample_type, "wait", "nanoseconds");
    add_value_type(proto::profile::period_type, "cpu", "nanoseconds");
    const std::uint64_t cpu = string_id("cpu");
    profile_.add_uint64(proto::profile::default_sample_type, cpu);
    profile_.add_int64(proto::profile::period, times.period);
    profile_.add_int64(proto::profile::time_nanos, times.began);
    profile_.add_int64(proto::profile::duration_nanos, times.duration);
  }

  /// Describes the frames that are in it. Readers take the first module for the program.
  void add_module(const code_module& subject) {
    const auto is_inside = [&](const profile_frame& frame) { return frame.code.in == &subject; };
    if (mappings_ != 0 && std::ranges::none_of(table_.frames(), is_inside)) return;
    module_symbols symbols(subject);
    ++mappings_;
    for (std::size_t at = 0; at < frames_.size(); ++at) {
      const profile_frame& frame = table_.frames()[at];
      if (!is_inside(frame)) continue;
      frames_[at] = describe_frame(frame, symbols);
      if (frame.is == profile_frame::kind::native) frames_[at].mapping = mappings_;
    }

    const std::uint64_t path = string_id(subject.path);
    const std::uint64_t build = string_id(symbols.build_id());
    using field = proto::mapping;
    pbf_writer mapping(profile_, proto::profile::mapping);
    mapping.add_uint64(field::id, mappings_);
    mapping.add_uint64(field::memory_start, subject.start + subject.code_begin);
    mapping.add_uint64(field::memory_limit, subject.start + subject.code_end);
    mapping.add_uint64(field::file_offset, subject.code_in_file);
    mapping.add_uint64(field::filename, path);
    mapping.add_uint64(field::build_id, build);
    // Or a reader would look for them in a file of the same name, or ask the server.
    mapping.add_bool(field::has_functions, true);
    mapping.add_bool(field::has_filenames, true);
    mapping.add_bool(field::has_line_numbers, true);
    mapping.add_bool(field::has_inline_frames, true);
  }

  void add_sample(const profile_stack& stack, stack_weight weight, nanos period) {
    const std::vector<std::uint64_t> locations = locations_of(stack);
    const auto count = static_cast<std::int64_t>(weight.samples);
    const std::array values{count, count * period, weight.waited};
    const std::array labels{std::pair(string_id("task"), string_id(escape_controls(stack.task))),
                            std::pair(string_id("reason"), string_id(std::string(stack.reason)))};
    pbf_writer sample(profile_, proto::profile::sample);
    sample.add_packed_uint64(proto::sample::location_id, locations.begin(), locations.end());
    sample.add_packed_int64(proto::sample::value, values.begin(), values.end());
    for (const auto& [key, text] : labels) {
      if (text == 0) continue;
      pbf_writer label(sample, proto::sample::label);
      label.add_uint64(proto::label::key, key);
      label.add_uint64(proto::label::str, text);
    }
  }

  std::string take() noexcept { return std::move(bytes_); }

 private:
  /// A coroutine's caller is on the native stack until it first suspends, with the code that has resumed it between
  /// them, and is an await afterwards. Leaving that code out makes both the same stack.
  std::vector<std::uint64_t> locations_of(const profile_stack& stack) {
    std::vector<std::uint64_t> locations;
    bool is_caller = false;  // of a coroutine
    for (const std::uint32_t position : stack.frames) {
      const described_frame& frame = frames_[position];
      const bool is_await = table_.frames()[position].is == profile_frame::kind::await;
      if (frame.is_plumbing && (is_caller || is_await)) continue;
      locations.push_back(location_id(position, is_caller));
      is_caller = frame.is_coroutine;
    }
    if (locations.empty()) locations.push_back(location_id(stack.frames.front(), false));
    return locations;
  }

  // Each of these three writes its entry when it is first asked for, so no other message may be open.

  std::uint64_t string_id(const std::string& text) {
    const auto [entry, is_new] = strings_.try_emplace(text, strings_.size());
    if (is_new) profile_.add_string(proto::profile::string_table, text);
    return entry->second;
  }

  std::uint64_t function_id(const source_line& line) {
    const std::uint64_t name = string_id(line.function);
    const std::uint64_t file = string_id(line.file);
    const auto [entry, is_new] = functions_.try_emplace({name, file}, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer function(profile_, proto::profile::function);
    function.add_uint64(proto::function::id, entry->second);
    function.add_uint64(proto::function::name, name);
    function.add_uint64(proto::function::filename, file);
    return entry->second;
  }

  std::uint64_t location_id(std::uint32_t position, bool without_inlined) {
    described_frame& frame = frames_[position];
    const auto lines = std::span(frame.lines).last(without_inlined ? 1 : frame.lines.size());
    std::uint64_t& id = frame.locations[lines.size() == frame.lines.size() ? 0 : 1];
    if (id != 0) return id;
    std::vector<std::uint64_t> functions;
    for (const source_line& each : lines) functions.push_back(function_id(each));

    pbf_writer location(profile_, proto::profile::location);
    location.add_uint64(proto::location::id, id = ++locations_);
    if (frame.mapping != 0) {
      const module_address code = table_.frames()[position].code;
      location.add_uint64(proto::location::mapping_id, frame.mapping);
      location.add_uint64(proto::location::address, code.in->start + code.offset);
    }
    for (std::size_t at = 0; at < lines.size(); ++at) {
      pbf_writer line(location, proto::location::line);
      line.add_uint64(proto::line::function_id, functions[at]);
      line.add_uint64(proto::line::number, lines[at].line);
    }
    return id;
  }

  void add_value_type(protozero::pbf_tag_type field, const char* type, const char* unit) {
    const std::uint64_t type_id = string_id(type);
    const std::uint64_t unit_id = string_id(unit);
    pbf_writer value(profile_, field);
    value.add_uint64(proto::value_type::type, type_id);
    value.add_uint64(proto::value_type::unit, unit_id);
  }

  const stack_table& table_;
  std::vector<described_frame> frames_;
  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::unordered_map<std::string, std::uint64_t> strings_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> functions_;
  std::uint64_t mappings_ = 0;
  std::uint64_t locations_ = 0;
};

}  // namespace

std::string encode_pprof(const stack_table& table, const module_list& modules, profile_times times) {
  pprof_writer writer(table);
  writer.add_header(times);
  for (const code_module& each : modules.known()) writer.add_module(each);
  for (const auto& [stack, weight] : table.stacks()) {
    if (weight.samples != 0 || weight.waited != 0) writer.add_sample(stack, weight, times.period);
  }
  return writer.take();
}

}  // namespace plait::detail
