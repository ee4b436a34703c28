#pragma once

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "core/units.hpp"

namespace sluice {

/// Has the next so many bytes of this thread's heap come on transparent huge pages. A large fabric's nodes
/// otherwise miss the TLB at nearly every step. It takes no memory until they are used.
inline void reserve_huge_heap(Bytes size) {
  // glibc must take the block from its heap, and not give it back.
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread is at work
  constexpr int kUsualMaps = 65536;
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_MMAP_MAX, 0);
  auto* const block = static_cast<char*>(std::malloc(static_cast<std::size_t>(size)));
  mallopt(M_MMAP_MAX, kUsualMaps);
  // NOLINTEND(concurrency-mt-unsafe)
  if (block == nullptr) return;
  const auto into_page = reinterpret_cast<std::uintptr_t>(block) % static_cast<std::uintptr_t>(getpagesize());
  madvise(block - into_page, static_cast<std::size_t>(size), MADV_HUGEPAGE);
  std::free(block);
}

}  // namespace sluice
