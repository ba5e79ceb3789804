#include "client/gzip.hpp"

#include <plait/http/errors.hpp>
#include <plait/runtime/yield.hpp>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <climits>

namespace plait::http::internal {
namespace {

class gzip_source final : public body_source {
 public:
  gzip_source(std::string start, std::unique_ptr<body_source> rest)
      : start_(std::move(start)), rest_(std::move(rest)), input_(start_) {
    constexpr int gzip_header = 16;
    if (inflateInit2(&state_, MAX_WBITS + gzip_header) != Z_OK) throw std::bad_alloc();
  }
  ~gzip_source() override { inflateEnd(&state_); }

  task<std::string_view> next() override {
    for (;;) {
      co_await checkpoint();  // a little input can be a great deal of work
      if (input_.empty() && !is_full_) {
        if (rest_) input_ = co_await rest_->next();
        if (input_.empty()) break;
      }
      if (const std::size_t count = inflate_some(); count != 0) co_return std::string_view(output_.get(), count);
    }
    rest_.reset();
    if (is_within_member_) throw std::system_error(errc::bad_encoding, "read a body that stops short");
    co_return std::string_view();
  }

 private:
  static constexpr unsigned output_size = 32 << 10;

  std::size_t inflate_some() {
    const auto shown = static_cast<unsigned>(std::min<std::size_t>(input_.size(), INT_MAX));
    state_.next_in = reinterpret_cast<const Bytef*>(input_.data());
    state_.avail_in = shown;
    state_.next_out = reinterpret_cast<Bytef*>(output_.get());
    state_.avail_out = output_size;
    const int returned = inflate(&state_, Z_NO_FLUSH);
    if (returned == Z_MEM_ERROR) throw std::bad_alloc();
    if (returned != Z_OK && returned != Z_STREAM_END && returned != Z_BUF_ERROR)
      throw std::system_error(errc::bad_encoding, std::string("read a body: ") + (state_.msg ? state_.msg : "gzip"));
    input_.remove_prefix(shown - state_.avail_in);
    const std::size_t count = output_size - state_.avail_out;
    is_within_member_ = returned != Z_STREAM_END;
    is_full_ = is_within_member_ && count == output_size;
    if (!is_within_member_) inflateReset(&state_);  // another member may follow
    return count;
  }

  std::string start_;
  std::unique_ptr<body_source> rest_;
  std::string_view input_;
  std::unique_ptr<char[]> output_ = std::make_unique_for_overwrite<char[]>(output_size);
  z_stream state_{};
  bool is_within_member_ = false;
  bool is_full_ = false;  // there may be more output with no more input
};

}  // namespace

std::unique_ptr<body_source> gunzip(std::string start, std::unique_ptr<body_source> rest) {
  return std::make_unique<gzip_source>(std::move(start), std::move(rest));
}

}  // namespace plait::http::internal
