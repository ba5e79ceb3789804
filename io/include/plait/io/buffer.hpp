// Views of the bytes that an operation reads or writes. They borrow: the bytes must outlive the operation.
#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>

namespace plait {
namespace io_detail {

template <class Range>
using byte_type_of = std::remove_pointer_t<decltype(std::ranges::data(std::declval<Range&>()))>;

template <class T>
concept byte_like = std::same_as<T, char> || std::same_as<T, unsigned char> || std::same_as<T, std::byte>;

}  // namespace io_detail

/// A contiguous range of `char`, `unsigned char` or `std::byte`.
template <class Range>
concept byte_range = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     io_detail::byte_like<std::remove_const_t<io_detail::byte_type_of<Range>>>;

// NOLINTBEGIN(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

/// Room to read into. Any writable `byte_range` converts to it.
class mutable_buffer : public std::span<std::byte> {
 public:
  constexpr mutable_buffer() noexcept = default;
  mutable_buffer(void* first, std::size_t count) noexcept : span(static_cast<std::byte*>(first), count) {}
  template <byte_range Range>
    requires(!std::is_const_v<io_detail::byte_type_of<Range>>)
  mutable_buffer(Range&& bytes) noexcept : mutable_buffer(std::ranges::data(bytes), std::ranges::size(bytes)) {}
};

/// Bytes to write. Any `byte_range` converts to it. An array of `const char` is taken for a string literal, and loses
/// its last byte if that is NUL.
class const_buffer : public std::span<const std::byte> {
 public:
  constexpr const_buffer() noexcept = default;
  const_buffer(const void* first, std::size_t count) noexcept : span(static_cast<const std::byte*>(first), count) {}
  template <byte_range Range>
  const_buffer(Range&& bytes) noexcept : const_buffer(std::ranges::data(bytes), length(bytes)) {}

 private:
  template <class Range>
  static std::size_t length(Range& bytes) noexcept {
    const std::size_t count = std::ranges::size(bytes);
    if constexpr (std::is_array_v<Range> && std::same_as<io_detail::byte_type_of<Range>, const char>) {
      if (bytes[count - 1] == '\0') return count - 1;
    }
    return count;
  }
};

// NOLINTEND(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

}  // namespace plait
