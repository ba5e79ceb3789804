// Names with values: those of a header, and those of a form.
#include <plait/http/form.hpp>

#include <algorithm>
#include <system_error>

#include "message/text.hpp"

namespace plait::http {

using internal::same_word;

headers::headers(std::initializer_list<field> fields) {
  for (const field& each : fields) add(each.name, each.value);
}

optional_view headers::get(std::string_view name) const noexcept {
  for (const field each : *this) {
    if (same_word(each.name, name)) return optional_view(each.value);
  }
  return {};
}

bool headers::has_token(std::string_view name, std::string_view token) const noexcept {
  for (field each : *this) {
    while (same_word(each.name, name) && !each.value.empty()) {
      if (same_word(internal::trim(internal::take_until(each.value, ',')), token)) return true;
    }
  }
  return false;
}

void headers::add(std::string_view name, std::string_view value) {
  if (!internal::is_token(name)) internal::throw_invalid('"' + std::string(name) + "\" is not the name of a header");
  if (std::ranges::any_of(value, [](char c) { return internal::is_control(c) && c != '\t'; }))
    internal::throw_invalid("the value of the header " + std::string(name) + " has a control character");
  is_plain_ = is_plain_ && !internal::is_hop_by_hop(name) && !same_word(name, "date") && !same_word(name, "host");
  append(name, internal::trim(value));
}

void headers::append(std::string_view name, std::string_view value) {
  const std::size_t start = lines_.size();
  const std::size_t end = start + name.size() + value.size() + 4;
  // `name` and `value` may be views of `lines_`, which must not move until they have been copied.
  std::string larger;
  const bool grows = end > lines_.capacity();
  if (grows) {
    larger.reserve(2 * end);
    larger.assign(lines_);
  }
  std::string& lines = grows ? larger : lines_;
  lines.resize(end);
  char* at = std::ranges::copy(name, lines.data() + start).out;
  *at++ = ':';
  *at++ = ' ';
  at = std::ranges::copy(value, at).out;
  *at++ = '\r';
  *at = '\n';
  if (grows) lines_ = std::move(larger);
}

void headers::set(std::string_view name, std::string_view value) {
  if (!get(name)) return add(name, value);
  headers changed = *this;
  changed.remove(name);
  changed.add(name, value);
  *this = std::move(changed);
}

void headers::remove(std::string_view name) {
  if (!get(name)) return;
  headers kept;
  for (const field each : *this) {
    if (!same_word(each.name, name)) kept.append(each.name, each.value);
  }
  lines_ = std::move(kept.lines_);
}

form::form(std::string_view encoded) {
  if (encoded.size() > UINT32_MAX) internal::throw_invalid("a form is over 4 GiB");
  text_.reserve(encoded.size());
  while (!encoded.empty()) {
    std::string_view value = internal::take_until(encoded, '&');
    if (value.empty()) continue;
    const std::string_view name = internal::take_until(value, '=');
    for (const std::string_view part : {name, value}) {
      internal::percent_decode(part, text_, true);
      ends_.push_back(static_cast<std::uint32_t>(text_.size()));
    }
  }
}

field form::at(std::size_t index) const {
  if (index >= size()) throw std::out_of_range("form::at is past the last field");
  const std::uint32_t start = index == 0 ? 0 : ends_[2 * index - 1];
  const std::uint32_t middle = ends_[2 * index];
  return {{text_.data() + start, middle - start}, {text_.data() + middle, ends_[2 * index + 1] - middle}};
}

optional_view form::get(std::string_view name) const noexcept {
  for (std::size_t index = 0; index < size(); ++index) {
    if (const field each = at(index); each.name == name) return optional_view(each.value);
  }
  return {};
}

std::vector<std::string_view> form::get_all(std::string_view name) const {
  std::vector<std::string_view> values;
  for (std::size_t index = 0; index < size(); ++index) {
    if (const field each = at(index); each.name == name) values.push_back(each.value);
  }
  return values;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    if (internal::is_alphanumeric(c) || c == '-' || c == '.' || c == '_' || c == '~') {
      encoded.push_back(c);
    } else {
      internal::append_escaped(encoded, c);
    }
  }
  return encoded;
}

}  // namespace plait::http
