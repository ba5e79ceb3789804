#include "diagnostics/output_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <plait/runtime/lowlevel/sigpipe.hpp>

#include <cerrno>
#include <system_error>

namespace plait::detail {
namespace {

int create(const std::string& path, const std::string& description) {
  // NUL would cut the path short.
  const bool whole = path.find('\0') == std::string::npos;
  const long fd = whole ? TEMP_FAILURE_RETRY(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) : -1;
  if (fd >= 0) return static_cast<int>(fd);
  const int error = whole ? errno : EINVAL;
  throw std::system_error(error, std::system_category(), "create " + description);
}

}  // namespace

output_file::output_file(std::string_view kind, const std::string& path)
    : description_("the " + std::string(kind) + ' ' + path), file_(create(path, description_), "") {
  // A device, such as /dev/null, is there for everybody at once.
  struct stat facts{};
  const bool is_device = fstat(file_.get(), &facts) == 0 && S_ISCHR(facts.st_mode);
  if (!is_device && flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) fail(EBUSY);
  // A pipe or a device has no length.
  if (TEMP_FAILURE_RETRY(ftruncate(file_.get(), 0)) != 0 && errno != EINVAL) fail(errno);
}

output_file::~output_file() {
  // Closing would leave the lock with a forked child's copy of the descriptor.
  if (getpid() == creator_) flock(file_.get(), LOCK_UN);
}

void output_file::fail(int error) const {
  throw std::system_error(error, std::system_category(), "write " + description_);
}

void output_file::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const std::int64_t written = lowlevel::without_sigpipe(bytes.size(), [&] {
      const ssize_t count = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
      return count < 0 ? -errno : count;
    });
    if (written < 0) fail(static_cast<int>(-written));
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

}  // namespace plait::detail
