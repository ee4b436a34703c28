#pragma once

#include <span>
#include <string>

#include "analysis/expectations.hpp"

namespace sluice {

/// What --json prints and summary.json holds. Fields may be added to it, but none may go or change its
/// meaning.
std::string summary_json(std::span<const RunResult> runs, std::span<const std::string> warnings,
                         std::span<const ExpectationResult> expectations = {});

}  // namespace sluice
