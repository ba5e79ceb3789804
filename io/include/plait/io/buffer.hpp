// Views of the bytes that an operation reads or writes. They borrow: the bytes must outlive the view.
#pragma once

#include <plait/runtime/lowlevel/compiler.hpp>

#include <concepts>
#include <cstddef>
#include <iterator>
#include <span>
#include <type_traits>

namespace plait {

class mutable_buffer;
class const_buffer;

}  // namespace plait

template <>
inline constexpr bool std::ranges::enable_borrowed_range<plait::mutable_buffer> = true;
template <>
inline constexpr bool std::ranges::enable_borrowed_range<plait::const_buffer> = true;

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

namespace io_detail {

/// A range such as `std::string_view`, whose bytes outlive it.
template <class Range>
concept byte_view = std::ranges::enable_borrowed_range<std::remove_cvref_t<Range>> && byte_range<Range>;

template <class Range>
concept const_char_array =
    std::is_array_v<std::remove_reference_t<Range>> && std::same_as<byte_type_of<Range>, const char>;

/// A range such as `std::string`, whose bytes may end with it.
template <class Range>
concept byte_container =
    !std::ranges::enable_borrowed_range<std::remove_cvref_t<Range>> && byte_range<Range> && !const_char_array<Range>;

template <class Range>
concept writable_bytes = !std::is_const_v<byte_type_of<Range>>;

/// Not `constexpr`, so a call of it is a compile error. Its name is the message.
void write_std_span_for_every_byte_or_std_string_view_for_text();

/// Returns the length of a string literal. The compiler shows this name when the array is none, or is not constant.
template <std::size_t Size>
consteval std::size_t unless_a_string_literal_wrap_the_array_in_std_span_or_std_string_view(const char (&text)[Size]) {
  for (std::size_t at = 0; at < Size; ++at) {
    if ((text[at] == '\0') != (at == Size - 1)) write_std_span_for_every_byte_or_std_string_view_for_text();
  }
  return Size - 1;
}

}  // namespace io_detail

// NOLINTBEGIN(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

/// Room to read into. Any writable `byte_range` converts to it.
class mutable_buffer : public std::span<std::byte> {
 public:
  constexpr mutable_buffer() noexcept = default;
  mutable_buffer(void* first PLAIT_LIFETIMEBOUND, std::size_t count) noexcept
      : span(static_cast<std::byte*>(first), count) {}
  template <class View>
    requires(!std::same_as<View, mutable_buffer> && io_detail::byte_view<View> && io_detail::writable_bytes<View>)
  mutable_buffer(View bytes PLAIT_LIFETIMEBOUND) noexcept
      : mutable_buffer(std::ranges::data(bytes), std::ranges::size(bytes)) {}
  template <io_detail::byte_container Range>
    requires io_detail::writable_bytes<Range>
  mutable_buffer(Range&& bytes PLAIT_LIFETIMEBOUND) noexcept
      : mutable_buffer(std::ranges::data(bytes), std::ranges::size(bytes)) {}
};

/// Bytes to write, with the members of a `std::span<const std::byte>`. Any `byte_range` converts to it, except that an
/// array of `const char` must be a string literal, or a static `constexpr` array whose only NUL is its last element.
/// That NUL is left out. For another array, write `std::span(array)` for every byte, or `std::string_view(array)` for
/// the text before its first NUL.
class const_buffer {
 public:
  constexpr const_buffer() noexcept = default;
  constexpr const_buffer(const void* first PLAIT_LIFETIMEBOUND, std::size_t count) noexcept
      : first_(first), size_(count) {}
  template <std::size_t Size>
  consteval const_buffer(const char (&text)[Size]) noexcept
      : const_buffer(&text[0], io_detail::unless_a_string_literal_wrap_the_array_in_std_span_or_std_string_view(text)) {
  }
  template <class View>
    requires(!std::same_as<View, const_buffer> && io_detail::byte_view<View>)
  const_buffer(View bytes PLAIT_LIFETIMEBOUND) noexcept
      : const_buffer(std::ranges::data(bytes), std::ranges::size(bytes)) {}
  template <io_detail::byte_container Range>
  const_buffer(Range&& bytes PLAIT_LIFETIMEBOUND) noexcept
      : first_(std::ranges::data(bytes)),
        size_(std::ranges::size(bytes)),
        temporary_(!std::is_lvalue_reference_v<Range>) {}

  const std::byte* data() const noexcept { return static_cast<const std::byte*>(first_); }
  constexpr std::size_t size() const noexcept { return size_; }
  constexpr std::size_t size_bytes() const noexcept { return size_; }
  constexpr bool empty() const noexcept { return size_ == 0; }
  const std::byte* begin() const noexcept { return data(); }
  const std::byte* end() const noexcept { return data() + size_; }
  const std::byte& operator[](std::size_t index) const noexcept { return data()[index]; }
  const std::byte& front() const noexcept { return *begin(); }
  const std::byte& back() const noexcept { return *(end() - 1); }

  const_buffer subspan(std::size_t offset, std::size_t count = std::dynamic_extent) const noexcept {
    const_buffer part(data() + offset, count == std::dynamic_extent ? size_ - offset : count);
    part.temporary_ = temporary_;
    return part;
  }
  const_buffer first(std::size_t count) const noexcept { return subspan(0, count); }
  const_buffer last(std::size_t count) const noexcept { return subspan(size_ - count); }

  /// Whether it views an rvalue. An operation that is given such a view copies the bytes.
  constexpr bool views_temporary() const noexcept { return temporary_; }

 private:
  const void* first_ = nullptr;  // not `std::byte`, which a constant expression cannot cast a literal to
  std::size_t size_ = 0;
  bool temporary_ = false;
};

// NOLINTEND(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

}  // namespace plait
