#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/registry.hpp"
#include "core/settings.hpp"
#include "traffic-gen/lowering/collective.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {

/// What NCCL chose for the calls of one kind and size, in groups of one shape.
struct CollectiveChoice {
  Operation operation;
  Bytes size;
  std::int64_t ranks;
  std::int64_t servers;
  AlgorithmName name;
  std::int64_t channels;
  std::int64_t calls;  ///< in an iteration, over all groups

  [[nodiscard]] std::string text() const {
    return name.algorithm + ", " + name.protocol + ", " + std::to_string(channels) +
           (channels == 1 ? " channel" : " channels");
  }
};

/// Ranks that each send the same to themselves on a channel, and get the sum from the switches.
struct SwitchReduction {
  std::vector<Rank> ranks;
  std::uint32_t channel;

  auto operator<=>(const SwitchReduction&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm
};

/// What one step of training a model comes to, over all ranks.
struct ModelStep {
  std::int64_t parameters;
  double tokens;
  double seconds_at_peak;           ///< of its FLOPs, without recomputation
  ByParallelism<double> buffers{};  ///< each rank counts the whole buffer of each call that it makes
  ByParallelism<double> sent{};     ///< that many times the operation's bus factor
  Bytes inside_bytes = 0;           ///< of the collectives that only take their time
};

struct PlacedWorkload {
  std::vector<HostId> hosts;  ///< by rank
  std::shared_ptr<const Workload> workload;
  std::vector<std::string> notes{};  ///< what was imported, skipped or assumed
  std::optional<Rank> root{};        ///< of a broadcast or a reduce
  std::vector<int> scaling{};        ///< numbers of ranks with which to run it too
  LoweringNeeds needs{};
  std::vector<CollectiveChoice> choices{};
  std::set<SwitchReduction> reductions{};
  std::optional<ModelStep> model_step{};
  HostId ranks_in_server = 1;  ///< so many in a row are one server to its input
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
