// Relacy without <relacy/relacy.hpp>, whose macros replace `new`, `errno` and the memory orders.
//
// It still defines an inline `operator new` of its own. So the checker must use no `std::string` or other template that
// allocates, of which the linker could give this copy to the rest of the program.
#pragma once

#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
// These need the context.
#include <relacy/atomic.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/stdlib/semaphore.hpp>
#include <relacy/var.hpp>
