// The executable and the shared objects of the process. A profile knows an address as a module and an offset, which
// keep their meaning after `dlclose`.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <vector>

namespace plait::detail {

struct code_module {
  enum class kind : std::uint8_t { executable, shared_object, vdso };

  kind is = kind::shared_object;
  std::string path;
  std::string head;  // its first bytes, which tell whether a file is still the one that was loaded; all of the vDSO
  std::uintptr_t start = 0;  // where it was first seen

  // Offsets from its start.
  std::uintptr_t end = 0;
  std::uintptr_t code_begin = 0;
  std::uintptr_t code_end = 0;
  std::uintptr_t code_in_file = 0;
};

struct module_address {
  const code_module* in = nullptr;  // null if the address is in none
  std::uintptr_t offset = 0;

  bool is_code() const noexcept { return in != nullptr && offset >= in->code_begin && offset < in->code_end; }
};

class module_list {
 public:
  struct loaded_module {
    std::uintptr_t start;
    const code_module* what;
  };

  /// Follows `dlopen` and `dlclose`. True if anything has changed.
  bool update();

  module_address find(std::uintptr_t address) const noexcept;
  std::span<const loaded_module> loaded() const noexcept { return loaded_; }
  /// All that were ever loaded, the executable first.
  const std::deque<code_module>& known() const noexcept { return known_; }

 private:
  std::deque<code_module> known_;
  std::vector<loaded_module> loaded_;  // by address
  std::uint64_t changes_ = 0;
};

}  // namespace plait::detail
