#pragma once

#include "core/setting_kinds.hpp"

namespace sluice::kind {

/// With the FCS. Testers write it without a unit.
struct FrameSize {
  static Bytes parse(const Value& value) {
    constexpr Bytes kLeast = 64;
    constexpr Bytes kMost = 9216;
    const bool has_unit = value.text().find_first_of("bB") != std::string::npos;
    return has_unit ? Size{kLeast, kMost}.parse(value) : Integer{kLeast, kMost}.parse(value);
  }
  static Value print(Bytes size) { return {size}; }
  static std::string describe() { return "a number of bytes from 64 to 9216"; }
};

}  // namespace sluice::kind
