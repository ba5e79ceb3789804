#include <plait/sync/channel_errors.hpp>

#include <string>

namespace plait {
namespace {

class channel_category final : public std::error_category {
 public:
  const char* name() const noexcept override { return "plait.channel"; }

  std::string message(int code) const override {
    switch (static_cast<channel_errc>(code)) {
      case channel_errc::closed:
        return "the channel is closed";
      case channel_errc::full:
        return "the channel is full";
      case channel_errc::empty:
        return "the channel is empty";
    }
    return "unknown channel error";
  }

  std::error_condition default_error_condition(int code) const noexcept override {
    return code == static_cast<int>(channel_errc::closed) ? std::errc::broken_pipe : std::errc::operation_would_block;
  }
};

}  // namespace

std::error_code make_error_code(channel_errc code) noexcept {
  static const channel_category category;
  return {static_cast<int>(code), category};
}

channel_closed::channel_closed() : std::system_error(make_error_code(channel_errc::closed), "send") {}

void sync_detail::throw_channel_closed() { throw channel_closed(); }

}  // namespace plait
