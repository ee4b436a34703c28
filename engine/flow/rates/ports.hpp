// The ports that flows have used, as resources of the solver: one for each priority that a job has.
#pragma once

#include "engine/flow/rates/max_min.hpp"
#include "engine/flow/routing/router.hpp"

namespace sluice::flow {

/// A port's place among those in use.
using PortSlot = std::uint32_t;

class Ports {
 public:
  struct Port {
    PortIndex index;
    bool is_nic;
    bool faces_host;
    double answers = 0;       ///< the rate of ACKs and the like, which take what they need
    double most = HUGE_VAL;   ///< that its flows reach together, as measured in packets
    Time wait{};              ///< in its queue, likewise
    bool is_watched = false;  ///< see Network::Regulator
    bool is_stale = false;
    double busy = 0;  ///< picoseconds
  };
  struct Traffic {
    double bytes = 0;  ///< on the wire
    double frames = 0;
  };

  /// All three must outlive it.
  Ports(const Experiment& experiment, const Router& router, MaxMin& solver);

  ResourceId resource_for(PortIndex index, Priority lane);
  [[nodiscard]] std::optional<PortSlot> find(PortIndex index) const {
    const auto found = slots_.find(index);
    return found != slots_.end() ? std::optional(found->second) : std::nullopt;
  }
  [[nodiscard]] PortSlot slot_of(ResourceId resource) const { return resource / lane_count(); }
  [[nodiscard]] ResourceId resource_at(PortSlot slot, std::uint32_t nth) const {
    return slot * lane_count() + nth;
  }
  [[nodiscard]] std::uint32_t lane_count() const { return static_cast<std::uint32_t>(lanes_.size()); }
  [[nodiscard]] Priority lane_of(ResourceId resource) const { return lanes_[resource % lane_count()]; }

  [[nodiscard]] PortSlot count() const { return static_cast<PortSlot>(ports_.size()); }
  [[nodiscard]] Port& operator[](PortSlot slot) { return ports_[slot]; }
  [[nodiscard]] const Port& operator[](PortSlot slot) const { return ports_[slot]; }
  [[nodiscard]] Port& of(ResourceId resource) { return ports_[slot_of(resource)]; }
  [[nodiscard]] const Traffic& traffic(ResourceId resource) const { return traffic_[resource]; }
  /// Over all its priorities.
  [[nodiscard]] double load(PortSlot slot) const;
  /// What it has for data, if no controller holds back.
  [[nodiscard]] double capacity(PortSlot slot) const;
  /// The most that one priority could ever have of it.
  [[nodiscard]] double best_capacity(ResourceId resource) const;

  /// At the link's present rate.
  void book(ResourceId resource, Traffic traffic);

  /// Its capacity, or what its priorities ask of it, has changed.
  void make_stale(PortSlot slot);
  /// Gives the solver the capacities of those.
  void refresh();

 private:
  [[nodiscard]] double room_at(const Port& port, Rate rate) const;
  [[nodiscard]] double share_of(PortSlot slot, std::uint32_t greedy) const;

  const Experiment& experiment_;
  const Router& router_;
  MaxMin& solver_;
  std::vector<Priority> lanes_;  // the highest first
  tsl::robin_map<std::uint64_t, PortSlot, MixedHash> slots_;
  std::vector<Port> ports_;
  std::vector<Traffic> traffic_;  // by resource
  std::vector<PortSlot> stale_;
};

}  // namespace sluice::flow
