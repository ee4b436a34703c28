// libFuzzer's entry points. SLUICE_FUZZ names the target.
#include <cstdint>
#include <cstdlib>

#include "engine/packet/lcores/eal.hpp"
#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  sluice::start_eal({});
  return 0;
}

/// Graphviz does not free what it has built of a graph that it refuses.
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier)
extern "C" const char* __lsan_default_suppressions() { return "leak:libcgraph\nleak:libcdt\n"; }

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("SLUICE_FUZZ");  // NOLINT(concurrency-mt-unsafe)
  static const auto feed = sluice::fuzz::targets().at(name != nullptr ? name : "");
  feed({reinterpret_cast<const char*>(data), size});
  return 0;
}
