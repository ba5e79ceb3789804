// Chooses the senders of this translation unit: stdexec's if it has been included, or if the standard library has none.
// The adapter's names lie in an inline namespace for each, so one program may use both.
#pragma once

#include <version>

#if defined(__cpp_lib_senders) && !defined(STDEXEC)
#include <execution>
#include <stop_token>
#define PLAIT_SENDERS with_std_execution
#define PLAIT_SENDERS_NAMESPACE std::execution
#define PLAIT_STOP_TOKENS_NAMESPACE std
#elif __has_include(<stdexec/execution.hpp>)
#include <stdexec/execution.hpp>
#define PLAIT_SENDERS with_stdexec
#define PLAIT_SENDERS_NAMESPACE STDEXEC
#define PLAIT_STOP_TOKENS_NAMESPACE STDEXEC
#else
#error "<plait/execution.hpp> needs NVIDIA's stdexec on the include path, or a standard library with std::execution"
#endif

namespace plait::inline PLAIT_SENDERS::execution_detail {

namespace ex = ::PLAIT_SENDERS_NAMESPACE;
namespace stop = ::PLAIT_STOP_TOKENS_NAMESPACE;

}  // namespace plait::inline PLAIT_SENDERS::execution_detail
