// Refuses unsupported compilers and standard libraries, and hides the differences between the supported ones.
#pragma once

// Older compilers destroy temporaries twice in co_await expressions, and no library can guard against that.
#if defined(__clang__) ? __clang_major__ < 17 : __GNUC__ < 13
#error \
    "plait needs Clang 17+ or GCC 13+: older ones miscompile co_await. On Debian 12, install clang-19 and use clang++-19."
#endif

#if __cplusplus < 202002L
#error "plait needs C++20: compile with -std=c++20 or later."
#endif

#include <version>

// A file that is missing stops the compiler. After an #error it would go on, to an error for each use of what it lacks.
#ifndef __cpp_exceptions
#include <plait needs exceptions, which carry its errors and its cancellation: compile without -fno-exceptions>
#elif !defined(__cpp_lib_jthread) || !defined(__cpp_lib_atomic_ref)
#include <plait needs stop_token and atomic_ref: use libstdc++, libc++ 20+, or libc++ 19 with -fexperimental-library>
#endif

/// Marks a parameter, or `*this`, that the function's result borrows. Clang then warns if the result outlives it.
#if __has_cpp_attribute(clang::lifetimebound)
#define PLAIT_LIFETIMEBOUND [[clang::lifetimebound]]
#else
#define PLAIT_LIFETIMEBOUND
#endif

/// For a slow path that does not throw, so that the fast path beside it saves no registers. The tag keeps it apart from
/// GCC's copy of the function.
#if defined(__clang__) && defined(__x86_64__)
#define PLAIT_KEEPS_REGISTERS [[clang::preserve_most, gnu::visibility("hidden"), gnu::abi_tag("keeps_registers")]]
#else
#define PLAIT_KEEPS_REGISTERS
#endif

/// For an `await_suspend` that must be inlined. Before Clang 19, it could then write to a frame that it has given away.
#if defined(__clang__) && __clang_major__ >= 19
#define PLAIT_INLINE_SUSPEND [[gnu::always_inline]]
#else
#define PLAIT_INLINE_SUSPEND
#endif

/// For a table of functions in a header. GCC would have all of a process's plug-ins share the first one's, which calls
/// that plug-in's copy of plait.
#define PLAIT_OWN_TO_EACH_COPY [[gnu::visibility("hidden")]]

#ifdef __SANITIZE_THREAD__
#define PLAIT_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define PLAIT_THREAD_SANITIZER
#endif
#endif

// ThreadSanitizer would not see how an ordinary plait orders tasks, and would report races that are none. Only a plait
// that was built with it defines this, so the mixture fails to link.
#ifdef PLAIT_THREAD_SANITIZER
extern "C" const char plait_must_also_be_built_with_fsanitize_thread;
namespace plait::detail {
[[gnu::used, gnu::retain]] inline const char* const sanitizer_check = &plait_must_also_be_built_with_fsanitize_thread;
}
#endif
