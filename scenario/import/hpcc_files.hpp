// The files of the HPCC ns-3 simulator and of ConWeave. They are streams of words: a leading count says how
// many records there are, and whatever follows those is never read.
#pragma once

#include <map>
#include <set>

#include "scenario/import/scenario_draft.hpp"
#include "scenario/import/word_file.hpp"

namespace sluice {

/// Experiments start at this time, by convention.
inline constexpr Time kHpccEpoch = 2s;

/// config.txt. Of a key that stands twice, the last counts. It remembers which keys were asked for.
class HpccConfig {
 public:
  explicit HpccConfig(const std::string& path);

  [[nodiscard]] bool has(const std::string& key) const { return values_.contains(key); }
  double number(const std::string& key, double otherwise);
  bool flag(const std::string& key, bool otherwise) { return number(key, otherwise ? 1 : 0) != 0; }
  std::optional<Rate> rate(const std::string& key);
  /// Empty if the key is absent. For a map, it is pairs of a link's rate and a value.
  std::vector<double> numbers(const std::string& key);
  /// The file that a key names, which is looked for from here, and from the config's folder and those above
  /// it.
  std::string path(const std::string& key);

  /// Those that nobody asked for, and words that are no key.
  [[nodiscard]] std::set<std::string> unused() const;
  [[noreturn]] void fail(const std::string& key, const std::string& problem) const;

 private:
  struct Given {
    std::size_t line = 0;
    std::vector<double> numbers{};
    std::optional<Rate> rate{};
    std::string text{};
    bool is_used = false;
  };

  const Given* use(const std::string& key);

  WordFile file_;
  std::map<std::string, Given> values_;
  std::set<std::string> strangers_;
};

struct HpccNetwork {
  Topology topology;
  std::vector<NodeId> node_of_id;
};

/// `usual_loss` is for links that give none.
HpccNetwork read_hpcc_topology(const std::string& path, double usual_loss, ScenarioDraft& draft);

struct HpccFlows {
  std::vector<ScenarioDraft::Flow> flows;
  int priority;
  Time epoch;  ///< what was taken off their starts
};

HpccFlows read_hpcc_flows(const std::string& path, const HpccNetwork& network, ScenarioDraft& draft);

}  // namespace sluice
