#include "engine/live/ports/fault_guard.hpp"

#include <csignal>

namespace sluice {

void FaultGuard::install() {
  static struct sigaction previous {};
  static const bool installed = [] {
    struct sigaction action {};
    action.sa_flags = SA_NODEFER;  // the jump does not restore the signal mask
    action.sa_handler = [](int) {
      sigjmp_buf* const target = recovery;
      recovery = nullptr;
      if (target != nullptr) siglongjmp(*target, 1);  // NOLINT(cert-err52-cpp)
      // Returning faults again, this time into the old handler.
      sigaction(SIGSEGV, &previous, nullptr);
    };
    return sigaction(SIGSEGV, &action, &previous) == 0;
  }();
  (void)installed;
}

}  // namespace sluice
