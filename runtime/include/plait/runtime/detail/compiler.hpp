#pragma once

// Older compilers destroy temporaries twice in co_await expressions, and no library can guard against that.
#if defined(__clang__) ? __clang_major__ < 17 : __GNUC__ < 13
#error \
    "plait needs Clang 17+ or GCC 13+: older ones miscompile co_await. On Debian 12, install clang-19 and use clang++-19."
#endif

#if __cplusplus < 202002L
#error "plait needs C++20: compile with -std=c++20 or later."
#endif
