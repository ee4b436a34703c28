#pragma once

#include "engine/engine.hpp"
#include "scenario/import/perftest_log.hpp"
#include "testbed/cli/commands.hpp"

namespace sluice {

/// Runs the log's test between the first host and the last, and prints both tables side by side. Returns
/// false if a run did not complete.
bool compare_with_perftest(const BusbwArguments& arguments, const PerftestLog& log,
                           std::span<const Bytes> sizes, Engine& engine);

}  // namespace sluice
