// Devices and the cables between them, as the readers of a cluster's files find them. All throw InputError.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "scenario/import/scenario_draft.hpp"

namespace sluice {

class Cabling {
 public:
  /// What is outside carries no traffic of the fabric: a management network, say.
  enum class Role { kUnknown, kHost, kSwitch, kOutside };

  struct Device {
    std::string name;  ///< a host's is that of its server
    Role role = Role::kUnknown;
    Role likely_role = Role::kUnknown;  ///< if neither its name nor those of its ports tell
    std::string adapter{};              ///< if it is only one NIC of that server
  };

  struct End {
    std::size_t device;
    std::string port;  ///< may be empty
  };

  struct Cable {
    std::array<End, 2> ends;
    std::optional<Rate> rate;
    int sightings = 1;
  };

  explicit Cabling(ImportReport& own_report) : report(own_report) {}

  /// The same key gives the same one. A new one has its key for a name.
  std::size_t device(const std::string& key);
  /// A cable that is listed from both its ends counts once.
  void connect(End one, End other, std::optional<Rate> rate, const ImportReport::Place& place);

  ImportReport& report;
  std::vector<Device> devices;
  std::vector<Cable> cables;
  bool is_infiniband = false;

 private:
  std::unordered_map<std::string, std::size_t> device_with_key_;
  std::map<std::pair<std::size_t, std::string>, std::size_t> cable_at_;
};

struct CablingFile {
  std::string path;
  std::string text;
};

void read_dot(const CablingFile& file, Cabling& cabling);
void read_ibnetdiscover(const CablingFile& file, Cabling& cabling);
void read_slurm(const CablingFile& file, Cabling& cabling);
/// Each is one device's, and the others tell what that is called.
void read_lldpctl(std::span<const CablingFile> files, Cabling& cabling);

/// Gives the draft a topology with a host for each cabled port of a server, and a job to try it with.
void set_cabled_topology(Cabling cabling, ScenarioDraft& draft);

}  // namespace sluice
