// What algorithms of all kinds have in common.
#pragma once

#include <array>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "core/setting_kinds.hpp"
#include "core/settings.hpp"

namespace sluice {

/// Any plain struct of up to 16 bytes, for an algorithm in another node to read. It starts as all zeros.
class Tag {
 public:
  Tag() = default;
  template <class Content>
  explicit Tag(const Content& content) {
    static_assert(std::is_trivially_copyable_v<Content> && sizeof(Content) <= sizeof bytes_);
    std::memcpy(bytes_.data(), &content, sizeof content);
  }

  template <class Content>
  [[nodiscard]] Content as() const {
    static_assert(std::is_trivially_copyable_v<Content> && sizeof(Content) <= sizeof bytes_);
    Content content;
    std::memcpy(static_cast<void*>(&content), bytes_.data(), sizeof content);
    return content;
  }

 private:
  std::array<std::uint8_t, 16> bytes_{};
};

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
  /// What the report plots, and run.sample records, of each of its flows, switches or receivers.
  [[nodiscard]] virtual std::vector<Variable> variables() const { return {}; }
};

/// A Component's state for one flow, switch or receiver.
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
