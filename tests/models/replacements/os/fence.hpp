// The real fences, as they are on other CPUs than x86: the checker cannot see into assembly.
#pragma once

#include <atomic>

#pragma push_macro("__x86_64__")
#undef __x86_64__
#include "runtime/src/os/fence.hpp"
#pragma pop_macro("__x86_64__")
