#include <plait/io/errors.hpp>

#include <array>
#include <string>

#include "syscall/system.hpp"

namespace plait {
namespace {

class io_error_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "plait.io"; }
  std::string message(int code) const override { return meaning_of(code).text; }

  bool equivalent(int code, const std::error_condition& condition) const noexcept override {
    return condition == meaning_of(code).like || condition == default_error_condition(code);
  }

 private:
  struct meaning {
    const char* text;
    std::errc like;
  };

  static meaning meaning_of(int code) noexcept {
    static constexpr std::array<meaning, 9> meanings{{
        {"Closed on this side", std::errc::bad_file_descriptor},
        {"Another task is using the same direction of this stream", std::errc::device_or_resource_busy},
        {"An earlier write_all or read_exact stopped half-way", std::errc::io_error},
        {"The stream ended before the buffer was full", std::errc::io_error},
        {"The buffer is empty", std::errc::invalid_argument},
        {"Malformed address", std::errc::invalid_argument},
        {"Host not found", std::errc::host_unreachable},
        {"The resolver gave no answer", std::errc::host_unreachable},
        {"More bytes than the reader's limit", std::errc::message_size},
    }};
    const auto index = static_cast<std::size_t>(code) - 1;
    return index < meanings.size() ? meanings[index] : meaning{"Unknown error", std::errc::io_error};
  }
};

}  // namespace

const std::error_category& io_category() noexcept {
  // Never destroyed: a runtime with static storage runs its tasks while the program exits.
  alignas(io_error_category) static std::array<std::byte, sizeof(io_error_category)> place;
  static const auto* const category = ::new (place.data()) io_error_category;
  return *category;
}

int io_detail::last_errno() noexcept { return errno; }

std::system_error io_detail::io_error(io_status status, std::string_view operation, std::string_view subject) {
  std::string what(operation);
  if (!subject.empty()) what += ' ';
  for (const char letter : subject) {
    // The message is a C string, which a NUL would cut short of the cause.
    what += letter == '\0' ? std::string_view("\\0") : std::string_view(&letter, 1);
  }
  return {status.code(), what};
}

}  // namespace plait
