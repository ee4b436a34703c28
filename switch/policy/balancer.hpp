#pragma once

#include "core/random.hpp"
#include "core/registry.hpp"
#include "switch/policy/switch_view.hpp"

namespace sluice {

/// The ports that lie on equally short paths to a frame's destination.
struct NextHops {
  std::span<const PortId> ports;  ///< at least two
  std::uint32_t edge;             ///< the destination's edge switch, below BalancerContext::edges

  [[nodiscard]] std::uint32_t count() const { return static_cast<std::uint32_t>(ports.size()); }
};

/// One switch's way of spreading frames over its equal paths.
class Balancer {
 public:
  virtual ~Balancer() = default;

  /// One of `hops.ports`.
  virtual PortId choose(const Packet& packet, const NextHops& hops, const SwitchView& view) = 0;
};

struct BalancerContext {
  const SwitchSettings& settings;
  std::size_t edges;        ///< how many switches have hosts
  std::uint64_t hash_salt;  ///< for flow_hash()
  RandomStream draws;       ///< its own
};

/// A value of switch.balance. Checks, ideal times and findings go by these traits.
struct BalancerKind {
  const char* summary;  ///< for the setting's help

  /// It is plain ECMP, which the switch does without a Balancer. A flow's path can then be worked out.
  bool follows_hash = false;
  /// It moves a flow from port to port packet by packet. It gets only RoCE, since TCP and the like would take
  /// the reordering for loss; those are hashed.
  bool sprays = false;
  bool moves_flowlets = false;  ///< it moves a flow only after a gap of switch.flowlet_gap
  bool avoids_queues = false;   ///< it prefers the ports with less load
  bool is_oblivious = false;  ///< it never looks at a queue or a port's load, which lets the switch save time

  /// Null for ECMP, and for a SwitchAlgorithm.
  std::unique_ptr<Balancer> (*make)(const BalancerContext&) = nullptr;
};

/// For BalancerKind::make.
template <class Type>
std::unique_ptr<Balancer> make_balancer(const BalancerContext& context) {
  return std::make_unique<Type>(context);
}

}  // namespace sluice
