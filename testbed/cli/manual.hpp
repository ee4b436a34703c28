// Both come from the declared options, so neither can fall behind them.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

namespace sluice {

std::string man_page(const CLI::App& program);
std::string bash_completion(const CLI::App& program);

}  // namespace sluice
