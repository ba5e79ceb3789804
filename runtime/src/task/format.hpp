// `fmt::format`, from whichever library spdlog was built for: {fmt}, or the standard one. Use only what both have.
#pragma once

#include <spdlog/fmt/fmt.h>

#ifdef SPDLOG_USE_STD_FORMAT
namespace fmt = std;
#endif
