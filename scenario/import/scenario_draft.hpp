#pragma once

#include <string>
#include <vector>

#include "model/topology.hpp"
#include "scenario/import/importers.hpp"

namespace sluice {

/// A scenario, as an importer builds it up.
class ScenarioDraft {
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
  void take_down(const Topology& topology, LinkId link, Time at);
  void note(std::string text);

  /// It checks that Sluice accepts the result; `source` names the files in an error and in the heading.
  [[nodiscard]] Import finish(const std::string& source, const std::string& rest) const;
  /// The same, with a custom topology and one list of flows as the rest.
  [[nodiscard]] Import finish(const std::string& source, const Topology& topology,
                              const std::vector<Flow>& flows, int priority) const;

 private:
  std::vector<std::pair<std::string, std::string>> tables_{{"", ""}};
  std::string events_;
  std::vector<std::string> notes_;
};

}  // namespace sluice
