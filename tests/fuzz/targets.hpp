// A target checks the properties of one parser on one input, and aborts if one does not hold.
#pragma once

#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>

namespace plait::fuzz {

void addresses(std::string_view input);
void cgroups(std::string_view input);
void settings(std::string_view input);
void traces(std::string_view input);
void events(std::string_view input);
void framing(std::string_view input);
void routes(std::string_view input);
void kv_protocol(std::string_view input);

void require(bool holds, std::source_location site = std::source_location::current());

/// `fopen` of a path that starts so opens no file, but reads what `made_up_files` gives for the rest.
constexpr std::string_view made_up_root = "made-up:";
extern std::function<std::optional<std::string_view>(std::string_view path)> made_up_files;

}  // namespace plait::fuzz
