#include <cxxabi.h>

#include <plait/runtime/lowlevel/throw.hpp>

#include <cstring>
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

std::error_code code_of(const std::exception_ptr& error) noexcept {
  if (!error) return {};
#ifdef __GLIBCXX__
  // The test that a `catch` makes, without the throw. The pointer holds nothing but the exception's address.
  void* thrown = nullptr;
  static_assert(sizeof error == sizeof thrown);
  std::memcpy(static_cast<void*>(&thrown), static_cast<const void*>(&error), sizeof thrown);
  if (!typeid(std::system_error).__do_catch(error.__cxa_exception_type(), &thrown, 1)) return {};
  return static_cast<const std::system_error*>(thrown)->code();
#else
  try {
    std::rethrow_exception(error);
  } catch (const std::system_error& thrown) {
    return thrown.code();
  } catch (...) {
    return {};
  }
#endif
}

}  // namespace plait::lowlevel
