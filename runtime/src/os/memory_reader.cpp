#include "os/memory_reader.hpp"

#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace plait::detail {

memory_reader::memory_reader() noexcept : thread_(gettid()) {}

std::size_t memory_reader::read(std::uintptr_t address, std::span<std::byte> into) const noexcept {
  // The call promises a partial copy only in whole elements, so none of them crosses a page.
  constexpr std::size_t page = 4096;
  std::array<iovec, most_at_once / page + 1> parts{};
  const iovec whole{into.data(), std::min(into.size(), most_at_once)};
  std::size_t count = 0;
  for (std::size_t done = 0; done < whole.iov_len; done += parts[count++].iov_len) {
    const std::uintptr_t next = address + done;
    parts[count] = {reinterpret_cast<void*>(next), std::min(page - next % page, whole.iov_len - done)};
  }
  const long copied = syscall(SYS_process_vm_readv, thread_, &whole, 1UL, parts.data(), count, 0UL);
  return copied > 0 ? static_cast<std::size_t>(copied) : 0;
}

}  // namespace plait::detail
