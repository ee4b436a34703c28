// The kinds of value that a setting can hold. Each has three members:
//   parse(Value)  the typed value, or an InputError that says what would be right
//   print(typed)  a Value that parses back to the same
//   describe()    what it accepts, for the reference page
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "core/units.hpp"
#include "core/value.hpp"

namespace sluice::kind {

struct Flag {
  static bool parse(const Value& value);
  static Value print(bool flag) { return {flag}; }
  static std::string describe() { return "true or false"; }
};

struct Text {
  static std::string parse(const Value& value);
  static Value print(const std::string& text) { return {text}; }
  static std::string describe() { return "text"; }
};

struct Integer {
  std::int64_t min;
  std::int64_t max;
  [[nodiscard]] std::int64_t parse(const Value& value) const;
  static Value print(std::int64_t integer) { return {integer}; }
  [[nodiscard]] std::string describe() const;
};

/// Also reads a percentage, such as "0.1%".
struct Number {
  double min;
  double max;
  [[nodiscard]] double parse(const Value& value) const;
  static Value print(double number) { return {number}; }
  [[nodiscard]] std::string describe() const;
};

struct Duration {
  Time min;
  Time max;
  [[nodiscard]] Time parse(const Value& value) const;
  static Value print(Time time);
  [[nodiscard]] std::string describe() const;
};

struct Size {
  Bytes min;
  Bytes max;
  [[nodiscard]] Bytes parse(const Value& value) const;
  static Value print(Bytes size);
  [[nodiscard]] std::string describe() const;
};

struct BitRate {
  Rate min = kSlowestLink;
  Rate max = kFastestLink;
  [[nodiscard]] Rate parse(const Value& value) const;
  static Value print(Rate rate);
  [[nodiscard]] std::string describe() const;
};

/// One of a list of names.
struct Name {
  std::vector<std::string> names;
  const char* hint = "";  ///< added to a refusal
  [[nodiscard]] std::size_t index_of(const Value& value) const;
  [[nodiscard]] std::string parse(const Value& value) const { return names[index_of(value)]; }
  static Value print(const std::string& name) { return {name}; }
  [[nodiscard]] std::string describe() const;
};

/// An enumeration, by the names of its enumerators in their order.
template <class Enum>
struct Choice : Name {
  Choice(std::initializer_list<std::string> in_order) : Name{in_order} {}
  [[nodiscard]] Enum parse(const Value& value) const { return static_cast<Enum>(index_of(value)); }
  [[nodiscard]] Value print(Enum choice) const { return {names[static_cast<std::size_t>(choice)]}; }
};

/// A single value stands for a list of one.
template <class Item, class ItemKind>
struct ListOf {
  ItemKind item;

  [[nodiscard]] std::vector<Item> parse(const Value& value) const {
    const auto* list = value.as<Value::List>();
    std::vector<Item> items;
    for (const Value& each : list != nullptr ? *list : Value::List{value}) {
      items.push_back(static_cast<Item>(item.parse(each)));
    }
    return items;
  }

  [[nodiscard]] Value print(const std::vector<Item>& items) const {
    Value::List list;
    for (const Item& each : items) list.push_back(item.print(each));
    return {list};
  }

  [[nodiscard]] std::string describe() const { return "a list, each " + item.describe(); }
};

using Integers = ListOf<int, Integer>;
using Texts = ListOf<std::string, Text>;

inline constexpr Number kProbability{0, 1};

/// The latest instant that a scenario can name.
inline constexpr Time kLongestTime = 3600s;

}  // namespace sluice::kind
