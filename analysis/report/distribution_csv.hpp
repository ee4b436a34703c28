// The tables of figures by flow size, of incasts and of queue lengths.
#pragma once

#include <span>
#include <string>

#include "analysis/results.hpp"

namespace sluice {

std::string by_size_csv(std::span<const RunResult> runs);
std::string incasts_csv(std::span<const RunResult> runs);
std::string queue_lengths_csv(std::span<const RunResult> runs);

}  // namespace sluice
