#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace sluice {

/// What a user wrote for a setting, free of any file format.
struct Value {
  using List = std::vector<Value>;
  std::variant<bool, std::int64_t, double, std::string, List> held;

  template <class Type>
  [[nodiscard]] const Type* as() const {
    return std::get_if<Type>(&held);
  }

  /// As it would stand in a scenario: text is quoted and escaped.
  [[nodiscard]] std::string literal() const;

  /// Like literal(), but text stays bare.
  [[nodiscard]] std::string text() const;
};

/// As it must be written in a dotted path: bare if it can be, or else quoted.
std::string key_literal(const std::string& key);

}  // namespace sluice
