// Reading, writing and replacing a file in one call.
#include <plait/io/file.hpp>
#include <plait/runtime/as_result.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>

#include "syscall/system.hpp"

namespace plait::io_detail {

struct whole_file {
  static lowlevel::fallible<> write(file_path path, const_buffer bytes, [[maybe_unused]] storage_ptr owned,
                                    open_options settings) {
    auto opened = co_await file::open(std::move(path), settings).unthrown();
    if (auto* failure = std::get_if<std::system_error>(&opened)) co_return std::move(*failure);
    file& target = std::get<file>(opened);
    // Opening has emptied or created the file, so from here on cancellation is ignored, as `wait_blocking` does.
    result<> outcome;
    if (target.waits_) {
      outcome = co_await as_result(target.write_all(bytes));
    } else {
      outcome = lowlevel::wait_blocking(as_result(target.write_all(bytes)));
    }
    if (outcome) outcome = lowlevel::wait_blocking(as_result(target.close()));
    if (!outcome) co_return std::system_error(outcome.error(), "write " + target.path());
    co_return {};
  }
};

namespace {

/// Follows symbolic links in the last part of `path`, also to a file that does not exist yet.
io_status follow_links(std::string& path) {
  constexpr int most_links = 40;  // as in the kernel
  std::array<char, PATH_MAX> text{};
  for (int links = 0; links < most_links; ++links) {
    const std::int64_t length = system_call([&] { return ::readlink(path.c_str(), text.data(), text.size()); });
    if (length < 0) return length == -EINVAL || length == -ENOENT ? io_status() : status_of(length);
    path.resize(text[0] == '/' ? 0 : path.rfind('/') + 1);
    path.append(text.data(), static_cast<std::size_t>(length));
  }
  return io_status(ELOOP);
}

/// A new file beside another, which is removed again unless it has replaced that one.
class replacement {
 public:
  explicit replacement(const std::string& target)
      : target_(target), directory_(target.substr(0, target.rfind('/') + 1) + "./") {}
  replacement(const replacement&) = delete;
  replacement& operator=(const replacement&) = delete;
  ~replacement() {
    if (fd_ >= 0) ::close(fd_);
    if (!path_.empty()) ::unlink(path_.c_str());
  }

  /// `old` is null if the target does not exist.
  io_status create(const struct stat* old) {
    static std::atomic<std::uint64_t> serial{0};
    for (;;) {
      std::string path = directory_ + ".plait-" + std::to_string(::getpid()) + '-' + std::to_string(++serial);
      const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
      const std::int64_t fd = system_call([&] { return ::open(path.c_str(), flags, old != nullptr ? 0600 : 0666); });
      if (fd == -EEXIST) continue;
      if (fd < 0) return status_of(fd);
      fd_ = static_cast<int>(fd);
      path_ = std::move(path);
      if (old == nullptr) return {};
      // Only root may give a file away, but its owner may choose among their own groups.
      const bool same_owner = ::fchown(fd_, old->st_uid, old->st_gid) == 0;
      const bool same_group = same_owner || ::fchown(fd_, static_cast<uid_t>(-1), old->st_gid) == 0;
      const mode_t kept = 0707U | (same_group ? 070U : 0U) | (same_owner ? 07000U : 0U);
      return status_of(system_call([&] { return ::fchmod(fd_, old->st_mode & kept); }));
    }
  }

  io_status write(const_buffer bytes) const noexcept {
    while (!bytes.empty()) {
      const std::int64_t count = system_call([&] { return ::write(fd_, bytes.data(), bytes.size()); });
      if (count <= 0) return count == 0 ? io_status(ENOSPC) : status_of(count);
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
    return status_of(system_call([&] { return ::fsync(fd_); }));
  }

  io_status commit() noexcept {
    if (::close(std::exchange(fd_, -1)) != 0 && errno != EINTR) return last_status();
    if (::rename(path_.c_str(), target_.c_str()) != 0) return last_status();
    path_.clear();
    // The rename lasts once the directory is synced. Some cannot be read, and some file systems cannot sync one.
    const std::int64_t fd = system_call([&] { return ::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); });
    if (fd < 0) return fd == -EACCES ? io_status() : status_of(fd);
    fd_ = static_cast<int>(fd);
    const std::int64_t synced = system_call([&] { return ::fsync(fd_); });
    return synced == -EINVAL ? io_status() : status_of(synced);
  }

 private:
  std::string target_;
  std::string directory_;
  std::string path_;
  int fd_ = -1;
};

io_status replace_now(std::string path, const_buffer bytes) {
  if (path.empty() || path.find('\0') != std::string::npos) return io_status(path.empty() ? ENOENT : EINVAL);
  io_status status = follow_links(path);
  if (status.failed()) return status;
  struct stat old{};
  const bool exists = ::lstat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) return last_status();
  if (exists && !S_ISREG(old.st_mode)) return io_status(S_ISDIR(old.st_mode) ? EISDIR : EOPNOTSUPP);
  replacement next(path);
  status = next.create(exists ? &old : nullptr);
  if (!status.failed()) status = next.write(bytes);
  return status.failed() ? status : next.commit();
}

lowlevel::fallible<> replace(file_path path, const_buffer bytes, [[maybe_unused]] storage_ptr owned) {
  const io_status status = co_await blocking([&] { return replace_now(path.text(), bytes); });
  if (status.failed()) co_return io_error(status, "replace", path.text());
  co_return {};
}

lowlevel::fallible<> start_writing(file_path path, write_argument bytes, open_options settings) {
  storage_ptr owned;
  const const_buffer taken = bytes.take(owned);
  return whole_file::write(std::move(path), taken, std::move(owned), settings);
}

}  // namespace
}  // namespace plait::io_detail

namespace plait {

lowlevel::fallible<std::string> read_file(file_path path, std::size_t most) {
  auto opened = co_await file::open(std::move(path)).unthrown();
  if (auto* failure = std::get_if<std::system_error>(&opened)) co_return std::move(*failure);
  file& source = std::get<file>(opened);
  const auto too_large = [&] {
    return io_detail::io_error(io_detail::io_status(EFBIG), "read at most " + std::to_string(most) + " bytes of",
                               source.path());
  };
  // The size is only a hint: files grow, and those of /proc claim to be empty.
  const std::uint64_t expected = (co_await as_result(source.size())).value_or(0);
  if (expected > most && expected > 4096) co_return too_large();
  std::string contents(std::max<std::size_t>(expected + 1, 512), '\0');
  for (std::size_t filled = 0;;) {
    if (filled == contents.size()) contents.resize(filled + std::min(filled - 1, most - filled) + 1);
    const result<std::size_t> got = co_await as_result(source.read(std::span(contents).subspan(filled)));
    if (!got) co_return std::system_error(got.error(), "read " + source.path());
    filled += *got;
    if (filled > most) co_return too_large();
    if (*got == 0) {
      contents.resize(filled);
      co_return contents;
    }
  }
}

lowlevel::fallible<> write_file(file_path path, io_detail::write_argument bytes) {
  return io_detail::start_writing(std::move(path), bytes,
                                  {.read = false, .write = true, .create = true, .truncate = true});
}

lowlevel::fallible<> append_file(file_path path, io_detail::write_argument bytes) {
  return io_detail::start_writing(std::move(path), bytes, {.read = false, .append = true, .create = true});
}

lowlevel::fallible<> replace_file(file_path path, io_detail::write_argument bytes) {
  io_detail::storage_ptr owned;
  const const_buffer taken = bytes.take(owned);
  return io_detail::replace(std::move(path), taken, std::move(owned));
}

}  // namespace plait
