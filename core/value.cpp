#include "core/value.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace sluice {
namespace {

std::string quote(const std::string& text) {
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7F) {
      quoted += fmt::format("\\u{:04X}", code);
      continue;
    }
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace

std::string Value::literal() const {
  if (const auto* flag = as<bool>()) return *flag ? "true" : "false";
  if (const auto* integer = as<std::int64_t>()) return std::to_string(*integer);
  if (const auto* number = as<double>()) return fmt::format("{}", *number);
  if (const auto* string = as<std::string>()) return quote(*string);
  std::vector<std::string> items;
  for (const Value& item : std::get<List>(held)) items.push_back(item.literal());
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string Value::text() const {
  const auto* string = as<std::string>();
  return string != nullptr ? *string : literal();
}

std::string key_literal(const std::string& key) {
  const bool bare = !key.empty() && std::ranges::all_of(key, [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '-';
  });
  return bare ? key : Value{key}.literal();
}

}  // namespace sluice
