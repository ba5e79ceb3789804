#include "diagnostics/profile/function_names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>

namespace plait::detail {
namespace {

bool drop_prefix(std::string_view& text, std::string_view prefix) noexcept {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

/// Drops the bracket that `text` starts with, and all up to its partner. Inside parentheses, `<` may be a comparison.
void drop_brackets(std::string_view& text) noexcept {
  int round = 0;
  int others = 0;
  do {
    const char next = text.front();
    text.remove_prefix(1);
    if (next == '(' || next == ')') round += next == '(' ? 1 : -1;
    if (round == 0 && (next == '<' || next == '[')) ++others;
    if (round == 0 && (next == '>' || next == ']')) --others;
  } while (!text.empty() && (round > 0 || others > 0));
}

void drop_qualifiers(std::string_view& text) noexcept {
  for (const char* each : {" const", " volatile", " &&", " &", " mutable"}) {
    // A function's name may begin like one, after its return type.
    std::string_view rest = text;
    if (drop_prefix(rest, each) && (rest.empty() || std::string_view(" :&*").find(rest.front()) != std::string::npos))
      text = rest;
  }
}

/// How much of what follows the word `operator` belongs to its name, though it looks like brackets or another word.
std::size_t length_of_operator(std::string_view text) noexcept {
  using namespace std::string_view_literals;
  constexpr std::array signs{"()"sv, "[]"sv, "<=>"sv, "<<"sv, "<"sv, " new[]"sv, " delete[]"sv};
  for (const std::string_view each : signs) {
    if (text.starts_with(each)) return each.size();
  }
  return text.starts_with(' ') ? std::min(text.find_first_of("(<"), text.size()) : 0;
}

/// The names that a mangled symbol starts with, for one that is newer than the demangler, as those with constraints
/// are.
std::string leading_names(std::string_view symbol) {
  std::string names;
  symbol.remove_prefix(std::min(symbol.find_first_not_of("_ZNKRO"), symbol.size()));
  if (drop_prefix(symbol, "St")) names = "std";
  for (;;) {
    drop_prefix(symbol, "L");  // internal linkage
    std::size_t length = 0;
    const auto [end, error] = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length);
    if (error != std::errc()) return names;
    symbol.remove_prefix(static_cast<std::size_t>(end - symbol.data()));
    const std::string_view name = symbol.substr(0, length);
    symbol.remove_prefix(name.size());
    if (!name.starts_with("_GLOBAL__N")) names.append(names.empty() ? "" : "::").append(name);
  }
}

}  // namespace

std::string short_name(std::string_view declaration) {
  std::string name;
  for (std::string_view rest = declaration; !rest.empty();) {
    const bool starts_word = name.empty() || name.ends_with("::");
    if (rest.starts_with(" [") || rest.starts_with(" (.") || rest.starts_with(" requires ")) break;
    if (drop_prefix(rest, "{anonymous}::")) continue;  // as GCC's `source_location` writes these two
    if (rest.starts_with("<lambda")) name += "{lambda}";
    if (starts_word && drop_prefix(rest, "operator")) {
      const std::size_t length = length_of_operator(rest);
      name.append("operator").append(rest.substr(0, length));
      rest.remove_prefix(length);
      if (rest.starts_with(" <")) rest.remove_prefix(1);
    } else if (rest.starts_with('(') || rest.starts_with('<') || rest.starts_with('[')) {
      drop_brackets(rest);
      if (name.empty() || name.ends_with("::")) drop_prefix(rest, "::");  // it was a scope with no name
      drop_qualifiers(rest);
    } else if (drop_prefix(rest, " ")) {
      name.clear();  // that was the return type
    } else {
      name += rest.front();
      rest.remove_prefix(1);
    }
  }
  return name.empty() ? std::string(declaration) : name;
}

std::string name_of_symbol(const char* symbol) {
  const std::string_view whole = symbol;
  if (!whole.starts_with("_Z")) return short_name(whole.substr(0, whole.find_first_of(".@", 1)));
  struct freer {
    void operator()(char* text) const noexcept { std::free(text); }
  };
  const std::string unversioned(whole.substr(0, whole.find('@')));
  const std::unique_ptr<char, freer> demangled(abi::__cxa_demangle(unversioned.c_str(), nullptr, nullptr, nullptr));
  if (demangled) return short_name(demangled.get());
  const std::string names = leading_names(whole);
  return names.empty() ? unversioned : names;
}

}  // namespace plait::detail
