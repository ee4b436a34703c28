// Algorithms by name, with the traits that they declare.
#pragma once

#include <algorithm>
#include <map>
#include <stdexcept>

#include "core/setting_kinds.hpp"
#include "core/spelling.hpp"

namespace sluice {

/// All the algorithms of one kind. `Kind` is a plain struct: an algorithm's traits, and how to make it.
/// Its own file adds it with one line at namespace scope:
///
///     const bool kMine = Registry<BalancerKind>::add("mine", {.summary = "...", .make = ...});
template <class Kind>
class Registry {
 public:
  using Entry = std::pair<const std::string, Kind>;

  static bool add(const std::string& name, Kind kind) {
    if (find(name) != nullptr) throw std::logic_error("two algorithms are called " + name);
    return entries().emplace(name, std::move(kind)).second;
  }

  /// However the user spelt it. Null if there is none.
  static const Entry* find(std::string_view name) {
    const auto found =
        std::ranges::find_if(entries(), [&](const Entry& each) { return same_name(each.first, name); });
    return found == entries().end() ? nullptr : &*found;
  }

  /// `name` is one of names().
  static const Entry& at(std::string_view name) {
    const auto found = entries().find(name);
    if (found == entries().end()) throw std::out_of_range("no algorithm is called " + std::string(name));
    return *found;
  }

  static Kind& change(const std::string& name) { return entries().at(name); }

  /// In alphabetical order.
  static std::vector<std::string> names() {
    return names_if([](const Kind&) { return true; });
  }

  /// For a message: those with a trait, as "a" or "b".
  static std::string quoted_names(bool Kind::*trait) {
    std::string text;
    for (const std::string& name : names_if([trait](const Kind& kind) { return kind.*trait; }))
      text += (text.empty() ? "\"" : " or \"") + name + '"';
    return text;
  }

  /// For the help of the setting that chooses one: each name with its summary.
  static std::string summaries() {
    std::string text;
    for (const auto& [name, kind] : entries()) text += " " + name + ": " + kind.summary;
    return text;
  }

 private:
  template <class Test>
  static std::vector<std::string> names_if(Test test) {
    std::vector<std::string> names;
    for (const auto& [name, kind] : entries()) {
      if (test(kind)) names.push_back(name);
    }
    return names;
  }

  static std::map<std::string, Kind, std::less<>>& entries() {
    static std::map<std::string, Kind, std::less<>> all;
    return all;
  }
};

/// A setting that names an algorithm. Other code asks for its traits, as in `settings.balance->sprays`.
template <class Kind>
class Chosen {
 public:
  explicit Chosen(std::string_view name) : entry_(&Registry<Kind>::at(name)) {}

  const Kind* operator->() const { return &entry_->second; }
  [[nodiscard]] const std::string& name() const { return entry_->first; }

  /// For Settings::add().
  struct Choices : kind::Name {
    Choices() : Name{Registry<Kind>::names()} {}
    static Value print(const Chosen& chosen) { return {chosen.name()}; }
  };

 private:
  const typename Registry<Kind>::Entry* entry_;
};

}  // namespace sluice
