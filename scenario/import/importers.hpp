// Other tools' inputs as scenarios. Each throws InputError, with the file, the line and the cause.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace sluice {

struct Import {
  std::string source;              ///< its files
  std::string scenario;            ///< TOML
  std::vector<std::string> notes;  ///< what was imported, skipped and assumed

  /// Loads the scenario, and adds what its jobs say of their own files. Throws InputError if Sluice cannot
  /// run it.
  void try_out();
};

/// The config.txt of the HPCC ns-3 simulator or of one that descends from it, with the topology and flow
/// files that it names.
Import import_hpcc(const std::string& config_path);
/// The same, where CC_MODE 3 stands for PowerTCP.
Import import_powertcp(const std::string& config_path);
/// SimAI's topology, and perhaps its SimAI.conf and an AICB workload, in any order.
Import import_simai(const std::vector<std::string>& paths);

/// A connection matrix of htsim, on a fat-tree topology or on the one that htsim builds without.
Import import_htsim(const std::string& matrix_path, const std::optional<std::string>& topology_path);

/// A scenario that replays a trace on one switch. It refers to the files, and its notes tell what they hold.
Import import_trace(const std::vector<std::string>& paths);

/// One switch with the settings of SONiC's config_db.json, qos.json or pg_profile_lookup.ini. Later files
/// override earlier ones.
Import import_sonic(const std::vector<std::string>& paths);

/// A real cluster, from what ibnetdiscover, lldpctl, PTM or Slurm has of its cables.
Import import_cabling(const std::vector<std::string>& paths);

}  // namespace sluice
