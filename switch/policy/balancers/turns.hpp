#pragma once

#include "switch/policy/balancer.hpp"

namespace sluice {

/// Round robin over next hops. Each destination edge has its own turn, and another for ACKs and CNPs. With a
/// shared one, streams that interleave regularly would each land on the same port every time.
class Turns {
 public:
  /// They start at random, or every switch would begin with the same spine.
  explicit Turns(BalancerContext context) : turns_(2 * context.edges) {
    for (PortId& turn : turns_) turn = static_cast<PortId>(context.draws.next());
  }

  /// An index into `hops.ports`.
  std::uint32_t take(const Packet& packet, const NextHops& hops) {
    PortId& turn = turns_[2 * hops.edge + (is_control(packet.bth().opcode) ? 1 : 0)];
    const std::uint32_t mine = turn < hops.count() ? turn : turn % hops.count();
    turn = static_cast<PortId>(mine + 1 == hops.count() ? 0 : mine + 1);
    return mine;
  }

 private:
  std::vector<PortId> turns_;
};

}  // namespace sluice
