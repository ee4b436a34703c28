#pragma once

#include <cstddef>

namespace sluice {

inline constexpr std::size_t kCacheLine = 64;

/// Fetches an object's first lines at once, which costs little more than missing one. Any address will do.
inline void prefetch_lines(const void* object, std::size_t lines) {
  for (std::size_t line = 0; line < lines; ++line)
    __builtin_prefetch(static_cast<const char*>(object) + line * kCacheLine, 1);
}

}  // namespace sluice
