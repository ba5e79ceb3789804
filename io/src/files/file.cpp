#include <plait/io/detail/layer.hpp>
#include <plait/io/detail/transfer.hpp>
#include <plait/io/file.hpp>
#include <plait/io/readiness.hpp>
#include <plait/runtime/as_result.hpp>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "descriptor/descriptor.hpp"

namespace plait::io_detail {
namespace {

static_assert(sizeof(off_t) == 8, "files over 4 GiB need -D_FILE_OFFSET_BITS=64");

/// Negative if the options contradict each other.
int open_flags(const open_options& settings) noexcept {
  const bool writes = settings.write || settings.append;
  if (!writes && (!settings.read || settings.truncate)) return -1;
  // Without O_NONBLOCK, opening a FIFO would wait for its other end where nothing can cancel it.
  int flags = O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  if (writes) flags |= settings.read ? O_RDWR : O_WRONLY;
  if (settings.append) flags |= O_APPEND;
  if (settings.create) flags |= O_CREAT;
  if (settings.create_new) flags |= O_CREAT | O_EXCL;
  if (settings.truncate) flags |= O_TRUNC;
  return flags;
}

struct opened_file {
  descriptor_handle descriptor;
  io_status status;
  bool too_early = false;  // a FIFO has no reader yet, or somebody's lease is being broken
  bool waits = false;
  bool fifo = false;
};

opened_file open_now(const std::string& path, int flags, unsigned mode) noexcept {
  opened_file opened;
  struct stat facts{};
  const std::int64_t result = system_call([&] { return ::open(path.c_str(), flags, mode); });
  if (result < 0) {
    opened.status = status_of(result);
    opened.too_early =
        result == -EAGAIN || (result == -ENXIO && ::stat(path.c_str(), &facts) == 0 && S_ISFIFO(facts.st_mode));
    return opened;
  }
  const auto fd = static_cast<int>(result);
  opened.status = status_of(system_call([&] { return ::fstat(fd, &facts); }));
  opened.fifo = S_ISFIFO(facts.st_mode);
  opened.waits = opened.fifo || (S_ISCHR(facts.st_mode) && ::lseek(fd, 0, SEEK_CUR) < 0);
  // A few file systems honour the flag, and would fail calls that ought to block.
  if (!opened.waits) ::fcntl(fd, F_SETFL, flags & ~O_NONBLOCK);
  opened.descriptor = {fd, opened.waits ? descriptor_kind::pipe : descriptor_kind::disk, {}, path};
  if (opened.descriptor.empty()) opened.status = last_status();
  if (S_ISDIR(facts.st_mode)) opened.status = io_status(EISDIR);
  return opened;
}

bool reads(file_action action) noexcept { return action == file_action::read || action == file_action::read_at; }

const char* verb_of(file_action action) noexcept {
  constexpr std::array verbs{"read",     "write", "read", "write", "seek in", "get the size of",
                             "truncate", "sync",  "sync", "close"};
  return verbs[static_cast<std::size_t>(action)];
}

}  // namespace

struct file_call::polled_transfer : lowlevel::frame_allocated {
  template <class T>
  polled_transfer(std::in_place_type_t<T> kind, descriptor_ref target, direction way, const_buffer bytes) noexcept
      : transfer(kind, target, way, write_argument(bytes)) {}

  /// Calls `f` with the operation that it has come to.
  template <class F>
  bool at_present(F f) {
    return first_writer ? f(*first_writer) : std::visit(f, transfer);
  }

  // A FIFO reads as ended until its first writer comes, but is not ready until then.
  std::optional<readiness_operation> first_writer;
  std::variant<transfer_operation<void>, transfer_operation<std::size_t>> transfer;
};

void file_call::polled_deleter::operator()(polled_transfer* unused) const noexcept { delete unused; }

bool file_call::is_polled() const noexcept { return file_->waits_ && action_ <= file_action::write; }

bool file_call::await_suspend(lowlevel::task_coroutine coroutine) noexcept {
  if (is_polled()) [[unlikely]]
    return driver::await_suspend(coroutine);
  // If the call loses its processor, this frees the thread too, where `try_complete` has to wait for another.
  struct direct_call : lowlevel::syscall_awaiter<direct_call> {
    explicit direct_call(file_call& what) noexcept : owner(&what) {}
    void call() const noexcept { owner->call(); }
    file_call* owner;
  };
  return direct_call(*this).await_suspend(coroutine);
}

bool file_call::try_complete() noexcept {
  if (!is_polled()) {
    const blocking_region disk;
    if (!over_) call();
    return true;
  }
  try {
    return over_ = try_polled();
  } catch (const std::bad_alloc&) {
    status_ = io_status(ENOMEM);
    return over_ = true;
  }
}

bool file_call::try_polled() {
  if (!polled_) {
    const descriptor_ref target = file_->handle_.ref();
    const direction way = reads(action_) ? direction::in : direction::out;
    polled_.reset(whole_
                      ? new polled_transfer(std::in_place_type<transfer_operation<void>>, target, way, bytes_)
                      : new polled_transfer(std::in_place_type<transfer_operation<std::size_t>>, target, way, bytes_));
    if (way == direction::in && file_->fifo_ && !bytes_.empty()) polled_->first_writer.emplace(target, way);
  }
  if (std::optional<readiness_operation>& first_writer = polled_->first_writer) {
    if (!first_writer->try_complete()) return false;
    status_ = first_writer->status();
    if (status_.failed()) return true;
    first_writer.reset();
  }
  return std::visit(
      [this](auto& operation) {
        if (!operation.try_complete()) return false;
        status_ = operation.status();
        value_ = operation.transferred();
        return true;
      },
      polled_->transfer);
}

bool file_call::begin_wait(lowlevel::ticket wait) noexcept {
  return polled_ && polled_->at_present([&](auto& operation) { return operation.begin_wait(wait); });
}

bool file_call::end_wait() noexcept {
  if (polled_) polled_->at_present([](auto& operation) { return operation.end_wait(); });
  return over_;
}

void file_call::call() noexcept {
  over_ = true;
  if (action_ == file_action::close) {
    status_ = file_->handle_.close();
  } else if (const descriptor_hold hold(file_->handle_.ref()); !hold) {
    status_ = io_errc::closed;
  } else {
    status_ = action_ <= file_action::write_at ? transfer(hold->fd) : control(hold->fd);
  }
}

io_status file_call::transfer(int fd) noexcept {
  if (bytes_.empty()) return reads(action_) && !whole_ ? io_errc::empty_buffer : io_status();
  do {
    auto* data = const_cast<std::byte*>(bytes_.data()) + value_;  // NOLINT(*-const-cast): only a read writes to it
    const std::size_t size = bytes_.size() - value_;
    const auto offset = static_cast<off_t>(offset_ + value_);
    const std::int64_t moved = system_call([&] {
      if (action_ == file_action::read_at) return ::pread(fd, data, size, offset);
      if (action_ == file_action::write_at) return ::pwrite(fd, data, size, offset);
      return action_ == file_action::read ? ::read(fd, data, size) : ::write(fd, data, size);
    });
    if (moved < 0) return status_of(moved);
    if (moved == 0 && whole_) return reads(action_) ? io_errc::unexpected_end : io_status(ENOSPC);
    value_ += static_cast<std::uint64_t>(moved);
  } while (whole_ && value_ < bytes_.size());
  return {};
}

io_status file_call::control(int fd) noexcept {
  const auto offset = static_cast<off_t>(offset_);
  struct stat facts{};
  const std::int64_t outcome = system_call([&]() -> std::int64_t {
    if (action_ == file_action::seek) return ::lseek(fd, offset, SEEK_SET);
    if (action_ == file_action::size) return ::fstat(fd, &facts);
    if (action_ == file_action::truncate) return ::ftruncate(fd, offset);
    return action_ == file_action::sync ? ::fsync(fd) : ::fdatasync(fd);
  });
  value_ = static_cast<std::uint64_t>(facts.st_size);
  return status_of(outcome);
}

void file_call::fail() const { throw io_error(status_, verb_of(action_), file_->path_); }

}  // namespace plait::io_detail

namespace plait {

lowlevel::fallible<file> file::open(file_path path, open_options settings) {
  const std::string& name = path.text();
  const int flags = io_detail::open_flags(settings);
  const io_detail::io_status invalid(EINVAL);
  if (flags < 0) co_return io_detail::io_error(invalid, "open", name + " (these options need write or append)");
  if (name.find('\0') != std::string::npos) co_return io_detail::io_error(invalid, "open", name);
  for (io_detail::back_off other_end;; co_await other_end.pause()) {
    io_detail::opened_file opened = co_await blocking([&] { return io_detail::open_now(name, flags, settings.mode); });
    if (opened.too_early) continue;
    if (opened.status.failed()) co_return io_detail::io_error(opened.status, "open", name);
    file created;
    created.handle_ = std::move(opened.descriptor);
    created.path_ = name;
    created.waits_ = opened.waits;
    created.fifo_ = opened.fifo;
    co_return created;
  }
}

lowlevel::fallible<file> file::create(file_path path) {
  return open(std::move(path), {.write = true, .create = true, .truncate = true});
}

}  // namespace plait
