#include <cxxabi.h>

#include <plait/runtime/lowlevel/throw.hpp>

#include <stdexcept>
#include <string>
#include <typeinfo>

namespace plait::lowlevel {

void throw_error(std::error_code code, const char* what) { throw std::system_error(code, what); }
void throw_misuse(const char* what) { throw std::logic_error(std::string("plait: ") + what); }

bool is_cancellation(const std::exception_ptr& error) noexcept {
  if (!error) return false;
#ifdef __GLIBCXX__
  return *error.__cxa_exception_type() == typeid(cancelled);
#else
  try {
    std::rethrow_exception(error);
  } catch (...) {
    return *abi::__cxa_current_exception_type() == typeid(cancelled);
  }
#endif
}

}  // namespace plait::lowlevel
