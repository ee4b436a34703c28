// The path chooser interface: it picks each packet's entropy value, and hears what became of those it picked.
#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <optional>

#include "cc/flow.hpp"
#include "core/random.hpp"
#include "core/units.hpp"

namespace sluice {

/// Stands for a path: it sets the UDP source port, which switches hash, or picks a source route. Two values
/// may mean the same path.
using Entropy = std::uint16_t;
inline constexpr std::uint32_t kEntropies = 1U << 14U;

struct PathContext {
  Time base_rtt;
  Time timeout;
  RandomStream draws;       ///< its own
  std::uint32_t width = 1;  ///< the most links that lie side by side on its way
  FlowIdentity identity{};
  const SenderAccess* access = nullptr;

  /// So many values, each hashed to a link, load those links evenly within a few percent.
  [[nodiscard]] std::uint32_t covering_entropies() const {
    return std::bit_ceil(std::min(width, kEntropies / 256) * 256);
  }
};

struct PathFeedback {
  enum class Signal { kClean, kMarked, kTrimmed, kLost };

  Signal signal;
  std::optional<Entropy> entropy;  ///< a timeout may not tell which
  bool answers_probe = false;
  bool by_timeout = false;    ///< of a loss: no later packet showed it
  std::optional<Time> rtt{};  ///< of that very packet, if its own answer came and it was sent only once
};

/// One queue pair's paths in one plane.
class PathChooser : public Traced {
 public:
  /// Below kEntropies.
  virtual Entropy choose(Time now) = 0;
  virtual void on_feedback(Time /*now*/, const PathFeedback& /*feedback*/) {}
  /// Without one, the queue pair keeps to its other planes, if any of them has.
  [[nodiscard]] virtual bool has_path() const { return true; }

  // While the queue pair has work, the transport tests a path with a packet of its own when asked.
  [[nodiscard]] virtual Time next_probe_at() const { return kNever; }
  /// Must move next_probe_at() on, for that path.
  virtual Entropy take_probe(Time /*now*/) { return 0; }
};

struct PathNeeds {
  bool sprays = true;         ///< or else the NIC asks no chooser, and a queue pair keeps one path
  bool feedback = false;      ///< by default, that takes an ACK for each packet
  bool probes = false;        ///< only the transport "mrc" has them
  bool every_packet = false;  ///< under "mrc", feedback also of the packets that a SACK only covers
};

/// A way to choose paths, with its settings, which stand under [paths.NAME] in a scenario.
class PathAlgorithm : public Component {
 public:
  /// The chooser may refer to this algorithm's settings.
  [[nodiscard]] virtual std::unique_ptr<PathChooser> start_flow(const PathContext& context) const = 0;
  [[nodiscard]] virtual PathNeeds needs() const { return {}; }
};

}  // namespace sluice
