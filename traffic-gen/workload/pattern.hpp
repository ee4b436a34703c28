#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/registry.hpp"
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

/// A value of a job's `pattern`.
struct PatternKind {
  std::function<std::unique_ptr<Pattern>()> make;
  /// Its own settings, as KEY=VALUE, that make all ranks compute equally long.
  std::vector<std::string> without_stragglers{};
};

}  // namespace sluice
