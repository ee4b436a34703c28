#pragma once

#include <span>
#include <string>

#include "analysis/results.hpp"

namespace sluice {

/// One page that needs no other file and no network.
std::string html_report(std::span<const RunResult> runs, const std::string& title);

}  // namespace sluice
