// Files as responses: opening one within its root, and RFC 9110's conditional and range requests.
#include <plait/http/errors.hpp>
#include <plait/runtime/blocking.hpp>

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "message/access.hpp"
#include "message/text.hpp"
#include "wire/link.hpp"

namespace plait::http {
namespace internal {
namespace {

using io_detail::descriptor_handle;

/// A file, or a range, of at most this size is read at once, and leaves in one write with its head.
constexpr std::uint64_t small_file = 32 << 10;
constexpr std::size_t read_size = 64 << 10;

[[noreturn]] void throw_file_error(const std::string& what) {
  throw std::system_error(errno, std::system_category(), what);
}

std::string_view type_of(std::string_view path) noexcept {
  static constexpr std::pair<std::string_view, std::string_view> types[]{
      {"avif", "image/avif"},
      {"css", "text/css; charset=utf-8"},
      {"csv", "text/csv; charset=utf-8"},
      {"gif", "image/gif"},
      {"gz", "application/gzip"},
      {"htm", "text/html; charset=utf-8"},
      {"html", "text/html; charset=utf-8"},
      {"ico", "image/x-icon"},
      {"jpeg", "image/jpeg"},
      {"jpg", "image/jpeg"},
      {"js", "text/javascript; charset=utf-8"},
      {"json", "application/json"},
      {"md", "text/markdown; charset=utf-8"},
      {"mjs", "text/javascript; charset=utf-8"},
      {"mp3", "audio/mpeg"},
      {"mp4", "video/mp4"},
      {"pdf", "application/pdf"},
      {"png", "image/png"},
      {"svg", "image/svg+xml"},
      {"txt", "text/plain; charset=utf-8"},
      {"wasm", "application/wasm"},
      {"webm", "video/webm"},
      {"webp", "image/webp"},
      {"woff2", "font/woff2"},
      {"xml", "application/xml"},
      {"zip", "application/zip"},
  };
  const std::string_view extension = path.substr(std::min(path.rfind('.'), path.size()));
  for (const auto& [known, type] : types) {
    if (!extension.empty() && same_word(extension.substr(1), known)) return type;
  }
  return "application/octet-stream";
}

/// Hidden names, such as .git and .env, are not for the public. That covers "..".
bool is_public(std::string_view path) noexcept {
  if (path.find('\0') != std::string_view::npos) return false;
  while (!path.empty()) {
    const std::string_view name = take_until(path, '/');
    if (name.starts_with('.') && name != ".well-known") return false;
  }
  return true;
}

/// Empty, with the cause in `errno`, if it cannot be opened. The kernel keeps the walk below `root`, links included.
descriptor_handle open_beneath(const descriptor_handle& root, const std::string& path, struct stat& facts) {
  // With O_NONBLOCK, opening a FIFO does not wait for its writer.
  const open_how how{.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, .mode = 0, .resolve = RESOLVE_BENEATH};
  const auto fd = static_cast<int>(::syscall(SYS_openat2, root.number(), path.c_str(), &how, sizeof how));
  descriptor_handle opened(fd, io_detail::descriptor_kind::disk, {}, path);
  if (!opened.empty() && ::fstat(fd, &facts) != 0) throw_file_error("examine " + path);
  return opened;
}

/// Whether a list of entity tags has `tag`, or is "*".
bool lists_tag(const headers& fields, std::string_view name, std::string_view tag, bool weak_too) {
  for (field each : fields) {
    while (same_word(each.name, name) && !each.value.empty()) {
      std::string_view listed = trim(take_until(each.value, ','));
      if (weak_too && listed.starts_with("W/")) listed.remove_prefix(2);
      if (listed == tag || listed == "*") return true;
    }
  }
  return false;
}

/// The status that a request's conditions call for, in the order of RFC 9110, 13.2.2; 200 if they all hold.
int judge_conditions(const request& asked, std::string_view tag, std::time_t modified) {
  const bool reads = asked.method() == "GET" || asked.method() == "HEAD";
  const auto date = [&](std::string_view name) {
    const optional_view text = asked.header(name);
    return text ? parse_date(*text) : std::nullopt;
  };
  if (asked.header("If-Match") ? !lists_tag(asked.headers(), "If-Match", tag, false)
                               : modified > date("If-Unmodified-Since").value_or(modified))
    return 412;
  if (asked.header("If-None-Match")) {
    if (!lists_tag(asked.headers(), "If-None-Match", tag, true)) return 200;
    return reads ? 304 : 412;
  }
  return reads && modified <= date("If-Modified-Since").value_or(modified - 1) ? 304 : 200;
}

/// From `first` up to, and not including, `end`. One that is empty cannot be satisfied.
struct byte_range {
  std::uint64_t first = 0;
  std::uint64_t end = 0;
};

/// Nothing for a malformed header, or one with several ranges: the whole file then goes, as the RFC allows.
std::optional<byte_range> parse_range(std::string_view text, std::uint64_t size) {
  if (!same_word(take_until(text, '='), "bytes") || text.find('-') == std::string_view::npos) return std::nullopt;
  text = trim(text);
  const std::string_view from = take_until(text, '-');
  const std::optional<std::uint64_t> first = parse_number(from);
  const std::optional<std::uint64_t> last = parse_number(text);
  if (from.empty() && last) return byte_range{size - std::min(*last, size), size};
  if (!first || (!text.empty() && (!last || *last < *first))) return std::nullopt;
  if (*first >= size) return byte_range{};
  return byte_range{*first, std::min(last.value_or(size), size - 1) + 1};
}

class file_source final : public body_source {
 public:
  file_source(descriptor_handle opened, const struct stat& facts, bool is_index) noexcept
      : opened_(std::move(opened)),
        part_{opened_.ref(), 0, static_cast<std::uint64_t>(facts.st_size)},
        modified_(facts.st_mtim.tv_sec),
        is_index_(is_index) {
    size = part_.size;
  }

  task<std::string_view> next() override {
    read(buffer_, std::min<std::uint64_t>(part_.size, read_size));
    co_return buffer_;
  }

  const file_part* as_file() noexcept override { return &part_; }

  std::optional<message_body> prepare(const request& asked, response& answer) override {
    if (std::exchange(is_prepared_, true) || answer.status() != 200) return std::nullopt;
    if (is_index_ && !asked.path().ends_with('/')) {
      // The page's relative links need the slash. A relative target can lead to no other site.
      const std::string_view path = asked.path();
      answer.headers() = {{"Location", "./" + std::string(path.substr(path.rfind('/') + 1)) + '/' +
                                           std::string(asked.target().substr(path.size()))}};
      answer.set_status(301);
      return message_body();
    }
    const std::string tag(answer.header("ETag"));
    answer.set_status(judge_conditions(asked, tag, modified_));
    if (answer.status() == 200) narrow(asked, answer, tag);
    if (answer.status() >= 300) {
      answer.headers().remove("Content-Type");
      return message_body();
    }
    if (part_.size > small_file || asked.method() == "HEAD") return std::nullopt;
    std::string whole;
    read(whole, part_.size);
    return message_body(std::move(whole));
  }

 private:
  void narrow(const request& asked, response& answer, std::string_view tag) {
    if (asked.method() != "GET") return;
    const std::optional<byte_range> range = parse_range(*asked.header("Range"), part_.size);
    const optional_view version = asked.header("If-Range");
    if (!range || (version && *version != tag && parse_date(*version) != modified_)) return;
    const std::string of_all = '/' + std::to_string(part_.size);
    if (range->first == range->end) {
      answer.set_status(416);
      return answer.headers().set("Content-Range", "bytes *" + of_all);
    }
    answer.set_status(206);
    answer.headers().set("Content-Range",
                         "bytes " + std::to_string(range->first) + '-' + std::to_string(range->end - 1) + of_all);
    part_.offset = range->first;
    size = part_.size = range->end - range->first;
  }

  void read(std::string& into, std::uint64_t count) {
    into.resize(static_cast<std::size_t>(count));
    const blocking_region disk;
    for (std::size_t done = 0; done < into.size();) {
      const ssize_t got =
          ::pread(opened_.number(), into.data() + done, into.size() - done, static_cast<off_t>(part_.offset + done));
      if (got == 0) throw std::system_error(io_errc::unexpected_end, "send a file that has shrunk");
      if (got < 0 && errno != EINTR) throw_file_error("read a file that is being sent");
      done += static_cast<std::size_t>(std::max<ssize_t>(got, 0));
    }
    part_.offset += count;
    part_.size -= count;
  }

  descriptor_handle opened_;
  file_part part_;  // what is left
  std::time_t modified_;
  std::string buffer_;
  bool is_index_;
  bool is_prepared_ = false;
};

std::string entity_tag(const struct stat& facts) {
  std::string tag = "\"";
  for (const auto part : {facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec, facts.st_size})
    tag.append(digits(static_cast<std::uint64_t>(part), 16).view()).push_back('-');
  tag.back() = '"';
  return tag;
}

}  // namespace
}  // namespace internal

response response::file(const file_path& root, std::string_view path) {
  using namespace internal;
  path.remove_prefix(std::min(path.find_first_not_of('/'), path.size()));
  if (!is_public(path)) return refusal(404);
  if (root.text().find('\0') != std::string::npos) throw_invalid("the name of a directory to serve has a NUL");

  const blocking_region disk;
  const descriptor_handle directory(::open(root.text().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                                    io_detail::descriptor_kind::disk, {});
  if (directory.empty()) throw_file_error("open the directory " + root.text());
  std::string name(path.empty() ? "." : path);
  struct stat facts{};
  descriptor_handle opened = open_beneath(directory, name, facts);
  const bool is_index = !opened.empty() && S_ISDIR(facts.st_mode);
  if (is_index) {
    opened = {};
    opened = open_beneath(directory, name += "/index.html", facts);
  }
  if (opened.empty()) {
    if (errno == EACCES) return refusal(403);
    constexpr std::array absent{ENOENT, ENOTDIR, EXDEV, ELOOP, ENAMETOOLONG, ENXIO};
    if (std::ranges::count(absent, errno) == 0) throw_file_error("open a file under " + root.text());
  }
  if (opened.empty() || !S_ISREG(facts.st_mode)) return refusal(404);

  response made(200, type_of(name),
                access::make_body({}, std::make_unique<file_source>(std::move(opened), facts, is_index)));
  made.headers().add("ETag", entity_tag(facts));
  made.headers().add("Last-Modified", format_date(facts.st_mtim.tv_sec));
  made.headers().add("Accept-Ranges", "bytes");
  return made;
}

}  // namespace plait::http
