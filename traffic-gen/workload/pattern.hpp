#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/settings.hpp"
#include "traffic-gen/workload/host_list.hpp"
#include "traffic-gen/workload/workload.hpp"

namespace sluice {

struct PlacedWorkload {
  std::vector<HostId> hosts;  ///< by rank
  std::shared_ptr<const Workload> workload;
  std::vector<std::string> notes{};  ///< what was imported, skipped or assumed
  std::optional<Rank> root{};        ///< of a broadcast or a reduce
  std::vector<int> scaling{};        ///< numbers of ranks with which to run it too
};

/// Runs `read`, and lays any fault in the input at the key `file`.
template <class Read>
auto reading_file(Read read) {
  try {
    return read();
  } catch (const SettingError&) {
    throw;
  } catch (const InputError& error) {
    throw SettingError("file", error.what());
  }
}

/// A kind of workload, with its settings. A key `file` is a path, or several, which reach it as absolute
/// ones.
class Pattern {
 public:
  virtual ~Pattern() = default;

  /// Its keys stand in the [[job]] beside those that all jobs have.
  virtual void declare(Settings& settings) = 0;

  /// Throws SettingError if the settings do not fit the cluster.
  [[nodiscard]] virtual PlacedWorkload place(const Cluster& cluster) const = 0;
};

std::vector<std::string> pattern_names();
/// `name` is one of pattern_names().
std::unique_ptr<Pattern> make_pattern(const std::string& name);

/// `name` is one of operation_names().
std::unique_ptr<Pattern> make_collective_pattern(const std::string& name);
std::unique_ptr<Pattern> make_checkpoint();
std::unique_ptr<Pattern> make_flow_list();
std::unique_ptr<Pattern> make_flows();
std::unique_ptr<Pattern> make_inference();
std::unique_ptr<Pattern> make_permutation();
std::unique_ptr<Pattern> make_poisson();
std::unique_ptr<Pattern> make_trace();
std::unique_ptr<Pattern> make_training();

}  // namespace sluice
