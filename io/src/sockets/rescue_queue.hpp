#pragma once

#include <plait/io/listener.hpp>

#include <mutex>
#include <vector>

namespace plait::io_detail {

/// Closing a listener resets the connections in its queue, whose clients may have sent their requests long ago. While
/// anybody serves the listener, they are accepted first and kept here.
class rescue_queue {
 public:
  /// Marks a listener as served while it lives.
  class claim {
   public:
    explicit claim(std::shared_ptr<rescue_queue> owner);
    claim(const claim&) = delete;
    claim& operator=(const claim&) = delete;
    ~claim();

    /// After the listener has closed.
    std::vector<descriptor_handle> take() const;

   private:
    std::shared_ptr<rescue_queue> owner_;
  };

  void rescue(descriptor_ref listener) noexcept;

 private:
  std::mutex mutex_;
  int servers_ = 0;
  std::vector<descriptor_handle> rescued_;
};

}  // namespace plait::io_detail
