// The files that a scenario reads besides its own, found without reading them.
#pragma once

#include "scenario/document.hpp"

namespace sluice {

/// In order, and of every variant. They need not exist.
std::vector<std::string> input_files(const Entry& document);
/// Those that KEY=VALUE adds. What cannot be parsed adds none.
std::vector<std::string> input_files(const std::vector<std::string>& assignments);
/// Both.
std::vector<std::string> input_files(const Entry& document, const std::vector<std::string>& assignments);

}  // namespace sluice
