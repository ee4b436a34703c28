#pragma once

#include <atomic>
#include <functional>

namespace sluice {

/// Some of EAL's worker lcores, each of which calls the same function once. The destructor waits for them.
class Workers {
 public:
  /// `work` must not throw. Throws RunError if EAL has too few lcores.
  Workers(std::size_t count, std::function<void()> work);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

 private:
  static int enter(void* opaque);

  std::function<void()> work_;
  /// It repeats EAL's ordering of the start and the end where ThreadSanitizer can see it.
  std::atomic<unsigned> handovers_ = 0;
};

}  // namespace sluice
