#pragma once

#include <functional>
#include <type_traits>

#include "core/random.hpp"

namespace sluice::flow {

/// Tells kinds apart. A pointer stands for the settings that it points to.
template <class... Parts>
std::uint64_t fingerprint(Parts... parts) {
  const auto word_of = []<class Part>(Part part) {
    if constexpr (std::is_pointer_v<Part>) {
      return std::uint64_t{std::hash<const void*>{}(part)};
    } else {
      return static_cast<std::uint64_t>(part);
    }
  };
  std::uint64_t hash = 0;
  ((hash = mix_bits(hash + word_of(parts) + 1)), ...);
  return hash;
}

}  // namespace sluice::flow
