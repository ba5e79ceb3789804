// The parameter types of reads and writes. An operation may be stored, or become a task, and so outlive the expression
// that creates it. It therefore takes over a container that it is given as an rvalue, and borrows anything else.
#pragma once

#include <plait/io/buffer.hpp>
#include <plait/runtime/lowlevel/frame_allocated.hpp>

#include <initializer_list>
#include <memory>

namespace plait::io_detail {

/// What an operation has taken over. It lies outside the operation, so that moving that does not move the bytes.
struct storage : lowlevel::frame_allocated {
  storage() noexcept = default;
  storage(const storage&) = delete;
  storage& operator=(const storage&) = delete;
  virtual ~storage() = default;
};
using storage_ptr = std::unique_ptr<storage>;

/// Moves or copies `value` into `owner`, and returns it in its new place.
template <class T>
std::remove_cvref_t<T>& store_in(storage_ptr& owner, T&& value) {
  struct holder final : storage {
    explicit holder(T&& given) : held(std::forward<T>(given)) {}  // NOLINT(*-rvalue-reference-param-not-moved)
    std::remove_cvref_t<T> held;
  };
  auto created = std::make_unique<holder>(std::forward<T>(value));
  std::remove_cvref_t<T>& held = created->held;
  owner = std::move(created);
  return held;
}

/// Copies `bytes` into `owner`, and returns the copy.
const_buffer copy_into(storage_ptr& owner, const_buffer bytes);

template <class Range>
concept movable_container = !std::is_lvalue_reference_v<Range> && byte_container<Range> &&
                            std::constructible_from<std::remove_cv_t<Range>, Range>;

// NOLINTBEGIN(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

/// Whatever converts to a `Buffer`. It is only good as a parameter, since it points to an rvalue until `take`.
template <class Buffer>
class argument {
  static constexpr bool is_read_only = std::same_as<Buffer, const_buffer>;

 public:
  constexpr argument() noexcept = default;
  argument(std::conditional_t<is_read_only, const void*, void*> first PLAIT_LIFETIMEBOUND, std::size_t count) noexcept
      : bytes_(first, count) {}
  template <std::size_t Size>
    requires is_read_only
  consteval argument(const char (&text)[Size]) noexcept : bytes_(text) {}
  template <byte_view View>
    requires std::convertible_to<View, Buffer>
  argument(View bytes PLAIT_LIFETIMEBOUND) noexcept : bytes_(bytes) {}
  template <byte_container Range>
    requires(!movable_container<Range> && std::convertible_to<Range, Buffer>)
  argument(Range&& bytes PLAIT_LIFETIMEBOUND) noexcept : bytes_(std::forward<Range>(bytes)) {}
  template <movable_container Range>
    requires std::convertible_to<Range, Buffer>
  argument(Range&& bytes) noexcept : rvalue_(std::addressof(bytes)), store_(&store<Range>) {}
  /// For a type with a conversion of its own.
  template <class T>
    requires(!byte_range<T> && requires(T&& source) { source.operator Buffer(); })
  argument(T&& source PLAIT_LIFETIMEBOUND) : bytes_(source.operator Buffer()) {}

  /// Returns the bytes, which `owner` holds from now on if they were an rvalue.
  Buffer take(storage_ptr& owner) const {
    if (store_ != nullptr) return store_(owner, rvalue_);
    if constexpr (is_read_only) {
      if (bytes_.views_temporary()) return copy_into(owner, bytes_);
    }
    return bytes_;
  }

 private:
  template <class Range>
  static Buffer store(storage_ptr& owner, const void* rvalue) {
    // NOLINTNEXTLINE(*-const-cast): `Range` says whether it was const
    return io_detail::store_in(owner, std::move(*static_cast<Range*>(const_cast<void*>(rvalue))));
  }

  Buffer bytes_;
  const void* rvalue_ = nullptr;
  Buffer (*store_)(storage_ptr&, const void*) = nullptr;
};

using read_argument = argument<mutable_buffer>;
using write_argument = argument<const_buffer>;

/// The parts of a vectored write. A list that is an rvalue is copied, and so are those of its parts that view one.
class parts_argument {
  using parts = std::span<const const_buffer>;

 public:
  parts_argument() noexcept = default;
  parts_argument(const const_buffer* first PLAIT_LIFETIMEBOUND, std::size_t count) noexcept : parts_(first, count) {}
  parts_argument(std::initializer_list<const_buffer> list) noexcept : parts_(list), temporary_(true) {}
  template <std::convertible_to<parts> View>
    requires std::ranges::enable_borrowed_range<View>
  parts_argument(View list PLAIT_LIFETIMEBOUND) noexcept : parts_(list) {}
  template <class List>
    requires(!std::ranges::enable_borrowed_range<std::remove_cv_t<List>> && std::convertible_to<List&, parts>)
  parts_argument(List& list PLAIT_LIFETIMEBOUND) noexcept : parts_(list) {}
  template <class List>
    requires(!std::is_reference_v<List> && !std::ranges::enable_borrowed_range<List> &&
             std::convertible_to<List&, parts>)
  parts_argument(List&& list) noexcept : parts_(list), temporary_(true) {}

  /// As `argument::take`.
  parts take(storage_ptr& owner) const { return temporary_ ? copy(owner) : parts_; }

 private:
  parts copy(storage_ptr& owner) const;

  parts parts_;
  bool temporary_ = false;
};

// NOLINTEND(*-explicit-*, *-missing-std-forward, bugprone-forwarding-reference-overload)

}  // namespace plait::io_detail
