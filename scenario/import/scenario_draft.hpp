#pragma once

#include <string>
#include <vector>

#include "core/import_report.hpp"
#include "model/topology.hpp"
#include "scenario/import/importers.hpp"

namespace sluice {

/// A scenario, as an importer builds it up, and the report on that.
class ScenarioDraft : public ImportReport {
 public:
  struct Flow {
    HostId from;
    HostId to;
    Bytes size;
    Time start;
    std::vector<std::size_t> after{};
  };

  /// `value` is TOML. An empty table is the top level.
  void set(const std::string& table, const std::string& key, const std::string& value);
  void set(const std::string& table, const std::string& key, Time time);
  void set(const std::string& table, const std::string& key, Rate rate);
  void set_size(const std::string& table, const std::string& key, Bytes size);
  void set_text(const std::string& table, const std::string& key, const std::string& text);

  /// As a custom one. It comes after any other key of [topology].
  void set_topology(const Topology& topology);
  void take_down(const Topology& topology, LinkId link, Time at);
  /// As one job.
  void add_flows(const std::vector<Flow>& flows, int priority);
  /// `keys` are lines of TOML.
  void add_job(std::string_view name, std::string_view pattern, const std::string& keys);

  /// `source` names the files.
  [[nodiscard]] Import finish(const std::string& source) const;

 private:
  std::map<std::string, std::string> tables_;
  std::string events_;
  std::string jobs_;
};

/// Without the folder.
std::string file_name_of(const std::string& path);

}  // namespace sluice
