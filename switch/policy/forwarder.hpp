// Forwarding in two steps: from the destination to its edge switch, and from that to a group of ports.
#pragma once

#include <memory>
#include <vector>

#include "core/prefetch.hpp"
#include "core/random.hpp"
#include "wire/format/address.hpp"
#include "wire/format/roce.hpp"

namespace sluice {

enum class Balance { kEcmp, kSpray, kSprayRandom, kFlowlet, kAdaptive };

inline constexpr PortId kNoPort = 0xFFFF;
inline constexpr std::uint32_t kNotAnEdge = ~std::uint32_t{0};

/// Where a host is plugged in. Edge switches, those with hosts, have numbers of their own.
struct Attachment {
  std::uint32_t edge;
  PortId port;
};

/// By host. All switches share one.
using HostDirectory = std::vector<Attachment>;

/// One switch's shortest paths. Edges that are reached through the same ports share a group.
struct RouteTable {
  std::vector<std::vector<PortId>> groups;
  std::vector<std::uint32_t> group_of_edge;
  std::vector<PortId> flood_ports{};  ///< to its hosts, and along one tree that spans the switches

  [[nodiscard]] const std::vector<PortId>& ports_towards(std::uint32_t edge) const {
    return groups[group_of_edge[edge]];
  }

  [[nodiscard]] bool has_choice() const {
    return std::ranges::any_of(groups, [](const std::vector<PortId>& group) { return group.size() > 1; });
  }

  bool operator==(const RouteTable&) const = default;
};

/// The same for all frames of a flow, and unrelated between switches with different salts.
inline std::uint64_t flow_hash(const std::uint8_t* frame, Layout layout, std::uint64_t salt) {
  const auto word = [frame](unsigned offset) { return le64toh(load_raw<std::uint64_t>(frame + offset)); };
  std::uint64_t addresses = 0;
  if (layout.network == Network::kIpv4) [[likely]] {
    addresses = word(layout.ip + 12U);
  } else if (layout.network == Network::kIpv6) {
    for (unsigned offset = 8; offset < kIpv6Size; offset += 8)
      addresses = mix_bits(addresses ^ word(layout.ip + offset));
  } else {
    addresses = mix_bits(word(0)) ^ word(4);
  }
  const std::uint64_t ports = layout.ports != 0 ? load_be32(frame + layout.ports) : 0;
  return mix_bits((addresses ^ salt) + ports * 0x9E3779B97F4A7C15ULL);
}

class Forwarder {
 public:
  Forwarder(std::shared_ptr<const HostDirectory> hosts, std::uint32_t own_edge,
            std::shared_ptr<const RouteTable> routes, Balance balance, Time flowlet_gap, RandomStream draws)
      : hosts_(std::move(hosts)),
        routes_(std::move(routes)),
        own_edge_(own_edge),
        balance_(balance),
        flowlet_gap_(flowlet_gap),
        draws_(draws),
        salt_(draws_.next()) {
    flatten();
    if (balance_ == Balance::kFlowlet) flowlets_.resize(kFlowlets);
    if (balance_ != Balance::kSpray && balance_ != Balance::kAdaptive) return;
    // Random starting points, or every switch would begin with the same spine.
    turns_.resize(2 * routes_->group_of_edge.size());
    for (PortId& turn : turns_) turn = static_cast<PortId>(draws_.next());
  }

  void reroute(std::shared_ptr<const RouteTable> routes) {
    routes_ = std::move(routes);
    flatten();
  }

  void prefetch() const {
    constexpr std::size_t kMostLines = 16;
    if (group_of_edge_.size_bytes() <= kMostLines * kCacheLine)
      prefetch_lines(group_of_edge_.data(), group_of_edge_.size_bytes() / kCacheLine + 1);
    prefetch_lines(groups_.data(), std::min(groups_.size() * sizeof(PortId) / kCacheLine + 1, kMostLines));
    __builtin_prefetch(group_starts_.data());
  }

  [[nodiscard]] bool is_host(HostId host) const { return host < attachments_.size(); }
  [[nodiscard]] const std::vector<PortId>& flood_ports() const { return routes_->flood_ports; }

  [[nodiscard]] bool leads_straight_to(PortId port, HostId host) const {
    return (*hosts_)[host].edge == own_edge_ && (*hosts_)[host].port == port;
  }

  /// The one of `ports` that ECMP chooses.
  [[nodiscard]] PortId hashed_port(std::span<const PortId> ports, const std::uint8_t* frame,
                                   Layout layout) const {
    return ports[reduce_to(flow_hash(frame, layout, salt_), static_cast<std::uint32_t>(ports.size()))];
  }

  /// kNoPort if there is no way there. `load_at(port)` grades how long the frame would wait there, from 0.
  template <class LoadAt>
  PortId choose_port(HostId host, const std::uint8_t* frame, Layout layout, Time now, LoadAt load_at) {
    if (!is_host(host)) return kNoPort;
    const Attachment destination = attachments_[host];
    if (destination.edge == own_edge_) return destination.port;
    const std::uint32_t* const start = &group_starts_[group_of_edge_[destination.edge]];
    const std::span<const PortId> ports(groups_.data() + start[0], start[1] - start[0]);
    const auto count = static_cast<std::uint32_t>(ports.size());
    if (count <= 1) return count == 1 ? ports[0] : kNoPort;

    // Only RoCE is sprayed: TCP and the like would take the reordering for loss.
    if (balance_ == Balance::kEcmp || (layout.bth == 0 && balance_ != Balance::kFlowlet))
      return hashed_port(ports, frame, layout);
    if (balance_ == Balance::kSprayRandom) return ports[draws_.below(count)];
    if (balance_ == Balance::kFlowlet)
      return ports[reduce_to(flowlet_draw(flow_hash(frame, layout, salt_), now), count)];
    const std::uint32_t turn = take_turn(destination.edge, is_control(Opcode{frame[layout.bth]}), count);
    return balance_ == Balance::kAdaptive ? least_loaded(ports, turn, load_at) : ports[turn];
  }

 private:
  /// Flows share the entries, as they do in hardware.
  static constexpr std::uint32_t kFlowlets = 4096;

  struct Flowlet {
    Time ends_at = -kNever;
    std::uint64_t draw = 0;
  };

  /// Following the table's pointers would miss the cache at each.
  void flatten() {
    attachments_ = *hosts_;
    group_of_edge_ = routes_->group_of_edge;
    groups_.clear();
    group_starts_ = {0};
    for (const std::vector<PortId>& group : routes_->groups) {
      groups_.insert(groups_.end(), group.begin(), group.end());
      group_starts_.push_back(static_cast<std::uint32_t>(groups_.size()));
    }
  }

  std::uint64_t flowlet_draw(std::uint64_t hash, Time now) {
    Flowlet& flowlet = flowlets_[hash % kFlowlets];
    if (now >= flowlet.ends_at) flowlet.draw = draws_.next();
    flowlet.ends_at = now + flowlet_gap_;
    return mix_bits(flowlet.draw ^ hash);
  }

  /// Of equals, the first from `index` on.
  template <class LoadAt>
  [[gnu::noinline]] static PortId least_loaded(std::span<const PortId> ports, std::size_t index,
                                               LoadAt load_at) {
    PortId best = ports[index];
    std::int64_t lowest = load_at(best);
    for (std::size_t tried = 1; tried < ports.size() && lowest > 0; ++tried) {
      index = index + 1 < ports.size() ? index + 1 : 0;
      const std::int64_t load = load_at(ports[index]);
      if (load < lowest) std::tie(best, lowest) = std::pair(ports[index], load);
    }
    return best;
  }

  /// Each destination edge has its own turn, and another for ACKs and CNPs. With a shared one, streams that
  /// interleave regularly would each land on the same port every time.
  std::uint32_t take_turn(std::uint32_t edge, bool control, std::uint32_t count) {
    PortId& turn = turns_[2 * edge + (control ? 1 : 0)];
    const std::uint32_t mine = turn < count ? turn : turn % count;
    turn = static_cast<PortId>(mine + 1 == count ? 0 : mine + 1);
    return mine;
  }

  std::span<const Attachment> attachments_;
  std::span<const std::uint32_t> group_of_edge_;
  std::vector<std::uint32_t> group_starts_;
  std::vector<PortId> groups_;  // end to end
  std::shared_ptr<const HostDirectory> hosts_;
  std::shared_ptr<const RouteTable> routes_;
  std::uint32_t own_edge_;
  Balance balance_;
  Time flowlet_gap_;
  RandomStream draws_;
  std::uint64_t salt_;
  std::vector<PortId> turns_;
  std::vector<Flowlet> flowlets_;
};

}  // namespace sluice
