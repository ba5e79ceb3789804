// The three kinds of exception that plait throws.
#pragma once

#include <plait/runtime/cancelled.hpp>
#include <plait/runtime/lowlevel/compiler.hpp>

#include <exception>
#include <system_error>

namespace plait {
namespace lowlevel {

/// Throws `cancelled`. Inlined, because every frame that an exception crosses adds a third to its cost.
[[noreturn, gnu::always_inline]] inline void throw_cancelled() { throw cancelled{}; }

/// Throws `std::system_error(code, what)`.
[[noreturn]] void throw_error(std::error_code code, const char* what);

/// Throws a `std::logic_error`, for a mistake in the calling program.
[[noreturn]] void throw_misuse(const char* what);

/// Whether `error` is a `plait::cancelled`; false if it is null.
bool is_cancellation(const std::exception_ptr& error) noexcept;

/// The code of `error` if it is a `std::system_error`, and else no error.
std::error_code code_of(const std::exception_ptr& error) noexcept;

}  // namespace lowlevel

namespace detail {
using lowlevel::is_cancellation;
using lowlevel::throw_cancelled;
using lowlevel::throw_error;
using lowlevel::throw_misuse;
}  // namespace detail

}  // namespace plait
