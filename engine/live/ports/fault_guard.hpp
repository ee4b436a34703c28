#pragma once

#include <csetjmp>

namespace sluice {

/// When a memif peer goes away, DPDK's interrupt thread unmaps the shared rings without waiting for a burst
/// that is using them. This turns the fault into a failed call.
class FaultGuard {
 public:
  /// Once, before any run(). Faults elsewhere go to the handler that was there before.
  static void install();

  /// False if `call` faulted. It must own nothing that needs destroying.
  template <class Call>
  static bool run(Call call) {
    sigjmp_buf here;
    // NOLINTNEXTLINE(cert-err52-cpp): an exception cannot leave a signal handler
    if (sigsetjmp(here, 0) != 0) return false;
    recovery = &here;
    call();
    recovery = nullptr;
    return true;
  }

 private:
  static inline thread_local sigjmp_buf* volatile recovery = nullptr;
};

}  // namespace sluice
