// Other tools' inputs as scenarios. Each throws InputError, with the file, the line and the cause.
#pragma once

#include <string>
#include <vector>

namespace sluice {

struct Import {
  std::string scenario;            ///< TOML
  std::vector<std::string> notes;  ///< what could not be carried over
};

/// The HPCC ns-3 simulator's config.txt, or ConWeave's, with the topology and flow files that it names.
Import import_hpcc(const std::string& config_path);

/// A connection matrix and a fat-tree topology of htsim.
Import import_htsim(const std::string& matrix_path, const std::string& topology_path);

/// A scenario that replays a trace on one switch. It refers to the files, and its notes tell what they hold.
Import import_trace(const std::vector<std::string>& paths);

/// One switch with the settings of SONiC's config_db.json, qos.json or pg_profile_lookup.ini. Later files
/// override earlier ones.
Import import_sonic(const std::vector<std::string>& paths);

}  // namespace sluice
