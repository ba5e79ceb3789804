// Reads memory of this process that may be gone. The kernel makes the copy, so a bad address is no fault, and no
// sanitizer sees the access. All of it is async-signal-safe.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace plait::detail {

/// For the thread that created it.
class memory_reader {
 public:
  static constexpr std::size_t most_at_once = std::size_t{64} << 10;

  memory_reader() noexcept;

  /// Copies up to the first page that cannot be read, and returns how many bytes that was.
  std::size_t read(std::uintptr_t address, std::span<std::byte> into) const noexcept;

 private:
  pid_t thread_;
};

/// The bytes of what is probably a `T`. Use only members that accept any bits, and that follow no pointer.
template <class T>
class copy_of {
 public:
  copy_of(const memory_reader& memory, const void* original) noexcept
      : is_whole_(original != nullptr && memory.read(reinterpret_cast<std::uintptr_t>(original), bytes_) == sizeof(T)) {
  }

  explicit operator bool() const noexcept { return is_whole_; }
  const T& operator*() const noexcept { return *operator->(); }
  const T* operator->() const noexcept { return reinterpret_cast<const T*>(bytes_.data()); }

 private:
  alignas(T) std::array<std::byte, sizeof(T)> bytes_{};
  bool is_whole_;
};

}  // namespace plait::detail
