// Other simulators' inputs as scenarios. Each throws InputError, with the file, the line and the cause.
#pragma once

#include <string>
#include <vector>

namespace sluice {

struct Import {
  std::string scenario;            ///< TOML that needs no other file
  std::vector<std::string> notes;  ///< what could not be carried over; the scenario has them as comments
};

/// The HPCC ns-3 simulator's config.txt, or ConWeave's, with the topology and flow files that it names.
Import import_hpcc(const std::string& config_path);

/// A connection matrix and a fat-tree topology of htsim.
Import import_htsim(const std::string& matrix_path, const std::string& topology_path);

}  // namespace sluice
