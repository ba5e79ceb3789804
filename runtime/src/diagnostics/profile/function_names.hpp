// The names that a profile gives functions: qualified, but without return types, parameters and template arguments.
#pragma once

#include <string>
#include <string_view>

namespace plait::detail {

/// From a declaration, as a demangler or `std::source_location` writes it.
std::string short_name(std::string_view declaration);

/// From a symbol, mangled or not. The parts that a compiler splits a function or a coroutine into have its name.
std::string name_of_symbol(const char* symbol);

}  // namespace plait::detail
