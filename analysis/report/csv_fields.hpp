// Values as the fields of an RFC 4180 row. One that was not measured is an empty field.
#pragma once

#include <fmt/compile.h>
#include <fmt/format.h>

#include <optional>
#include <string>

#include "core/units.hpp"

namespace sluice::csv {

inline std::string field(std::string text) {
  // A spreadsheet would run these as formulas.
  if (text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  if (text.find_first_of(",;\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

/// Microseconds, to the picosecond.
inline std::string field(Time time) {
  constexpr std::int64_t kPerMicrosecond = 1'000'000;
  return fmt::format(FMT_COMPILE("{}.{:06}"), time.count() / kPerMicrosecond, time.count() % kPerMicrosecond);
}

template <class Number>
std::string field(Number number) requires std::is_arithmetic_v<Number> {
  return fmt::format(FMT_COMPILE("{}"), number);
}

template <class Type>
std::string field(const std::optional<Type>& value) {
  return value ? field(*value) : "";
}

template <class... Types>
std::string fields(const Types&... values) {
  std::string row;
  (row.append(field(values)).append(1, ','), ...);
  row.pop_back();
  return row;
}

}  // namespace sluice::csv
