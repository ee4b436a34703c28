#pragma once

#include <cstddef>

namespace sluice {

inline constexpr std::size_t kCacheLine = 64;

// Any address will do. The empty statements are side effects: GCC drops a call to a function that only
// prefetches.

inline void prefetch_to_read(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

/// Fetches an object's first lines at once, which costs little more than missing one.
inline void prefetch_lines(const void* object, std::size_t lines = 1) {
  for (std::size_t line = 0; line < lines; ++line)
    __builtin_prefetch(static_cast<const char*>(object) + line * kCacheLine, 1);
  asm volatile("");
}

}  // namespace sluice
