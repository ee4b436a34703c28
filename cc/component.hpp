// What algorithms of all kinds have in common.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/setting_kinds.hpp"
#include "core/settings.hpp"

namespace sluice {

struct Variable {
  std::string name;  ///< with its unit, as in "target_gbps"
  std::string help;
};

/// An algorithm of any kind. One is made for each set of settings.
class Component {
 public:
  Component() = default;
  Component(const Component&) = delete;
  Component& operator=(const Component&) = delete;
  virtual ~Component() = default;

  /// One sentence, for `sluice list`.
  [[nodiscard]] virtual std::string summary() const { return ""; }
  virtual void declare(Settings& /*settings*/) {}
  /// What run.sample records of each flow.
  [[nodiscard]] virtual std::vector<Variable> variables() const { return {}; }
};

/// A Component's state for one flow.
class Traced {
 public:
  Traced() = default;
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;
  virtual ~Traced() = default;

  /// The values of its variables(), in their order.
  [[nodiscard]] virtual std::vector<double> trace(Time /*now*/) const { return {}; }
};

}  // namespace sluice
