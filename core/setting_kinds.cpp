#include "core/setting_kinds.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <optional>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"

namespace sluice::kind {
namespace {

[[noreturn]] void refuse(const Value& value, const std::string& accepted) {
  throw InputError(fmt::format("{} is not allowed; expected {}", value.literal(), accepted));
}

template <class Kind, class Type>
Type within_range(const Kind& kind, const Value& value, Type parsed) {
  if (!(parsed >= kind.min && parsed <= kind.max)) refuse(value, kind.describe());
  return parsed;
}

/// Numbers in quotes count too.
std::optional<double> number_in(const Value& value) {
  const std::string text = value.text();
  if (value.as<std::string>() != nullptr) refuse_comma(text);
  std::string_view digits = trim(text);
  const bool percent = digits.ends_with('%');
  if (percent) digits = trim(digits.substr(0, digits.size() - 1));
  double number = 0;
  const auto [rest, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || rest != digits.data() + digits.size()) return std::nullopt;
  return percent ? number / 100 : number;
}

}  // namespace

bool Flag::parse(const Value& value) {
  const std::string text = lower_case(value.text());
  if (text == "true" || text == "on" || text == "yes") return true;
  if (text == "false" || text == "off" || text == "no") return false;
  refuse(value, describe());
}

std::string Text::parse(const Value& value) {
  if (value.as<Value::List>() != nullptr || value.text().empty()) refuse(value, "some text");
  return value.text();
}

std::int64_t Integer::parse(const Value& value) const {
  if (const auto* integer = value.as<std::int64_t>()) return within_range(*this, value, *integer);
  const std::optional<double> number = number_in(value);
  if (!number || *number != std::floor(*number) || std::abs(*number) > 0x1p53) refuse(value, describe());
  return within_range(*this, value, static_cast<std::int64_t>(*number));
}

std::string Integer::describe() const { return fmt::format("a whole number from {} to {}", min, max); }

double Number::parse(const Value& value) const {
  const std::optional<double> number = number_in(value);
  if (!number) refuse(value, describe());
  return within_range(*this, value, *number);
}

std::string Number::describe() const { return fmt::format("a number from {} to {}", min, max); }

Time Duration::parse(const Value& value) const {
  return within_range(*this, value, parse_time(value.text()));
}
Value Duration::print(Time time) { return {format_time(time)}; }
std::string Duration::describe() const {
  return fmt::format("a time from {} to {}", format_time(min), format_time(max));
}

Bytes Size::parse(const Value& value) const { return within_range(*this, value, parse_size(value.text())); }
Value Size::print(Bytes size) { return {format_size(size)}; }
std::string Size::describe() const {
  return fmt::format("a size from {} to {}", format_size(min), format_size(max));
}

Rate BitRate::parse(const Value& value) const { return within_range(*this, value, parse_rate(value.text())); }
Value BitRate::print(Rate rate) { return {format_rate(rate)}; }
std::string BitRate::describe() const {
  return fmt::format("a rate from {} to {}", format_rate(min), format_rate(max));
}

std::size_t Name::index_of(const Value& value) const {
  const std::string text = value.text();
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (same_name(names[index], text)) return index;
  }
  throw InputError(fmt::format("{} is not a choice; {}{}", value.literal(), suggest(text, names), hint));
}

std::string Name::describe() const { return fmt::format("{}", fmt::join(names, ", ")); }

}  // namespace sluice::kind
