#pragma once

#include <cstddef>
#include <cstdint>

namespace sluice {

inline constexpr std::size_t kCacheLine = 64;

// Any address will do. The empty statements are side effects: GCC drops a call to a function that only
// prefetches.

inline void prefetch_to_read(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

/// Fetches an object's first lines at once, which costs little more than missing one.
inline void prefetch_lines(const void* object, std::size_t lines = 1, std::size_t offset = 0) {
  // As a number, since nothing may be added to a null pointer.
  const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(object) + offset;
  for (std::size_t line = 0; line < lines; ++line)
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    __builtin_prefetch(reinterpret_cast<const void*>(first + line * kCacheLine), 1);
  asm volatile("");
}

}  // namespace sluice
