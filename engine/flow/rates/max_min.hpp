// Weighted max-min fair rates, kept up to date as flows come and go.
//
// A flow's rate is right if it is at its own limit, or if the flow has a bottleneck: a full resource on which
// no other flow is faster (Bertsekas and Gallager, Data Networks, section 6.5.2). After a change, only the
// flows that it touches are solved again, by progressive filling. Any other flow whose bottleneck no longer
// holds then joins them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sluice::flow {

using ResourceId = std::uint32_t;
using FlowId = std::uint32_t;
inline constexpr std::uint32_t kNone = ~std::uint32_t{0};

/// A flow takes its rate times the weight.
struct Use {
  ResourceId resource;
  float weight;
};

class MaxMin {
 public:
  /// A change of rate that is smaller than this share is not passed on to other flows.
  static constexpr double kTolerance = 1e-3;

  struct User {
    FlowId flow;
    float weight;
    std::uint32_t entry;  ///< among the flow's
  };

  ResourceId add_resource(double capacity);
  void set_capacity(ResourceId id, double capacity);

  /// No resource may come twice. The limit is finite. Numbers of flows that were removed are used again.
  FlowId add(std::span<const Use> uses, double limit);
  void remove(FlowId id);
  void set_limit(FlowId id, double limit);

  [[nodiscard]] bool has_changes() const { return !changed_flows_.empty() || !changed_resources_.empty(); }
  void solve();
  // Of the last solve().
  [[nodiscard]] std::span<const FlowId> solved_flows() const { return solving_; }
  [[nodiscard]] std::span<const ResourceId> touched_resources() const { return touched_; }

  [[nodiscard]] double rate(FlowId id) const { return flows_[id].rate; }
  [[nodiscard]] double limit(FlowId id) const { return flows_[id].limit; }
  /// kNone if it is at its limit.
  [[nodiscard]] ResourceId bottleneck(FlowId id) const { return flows_[id].bottleneck; }

  [[nodiscard]] double capacity(ResourceId id) const { return resources_[id].capacity; }
  [[nodiscard]] double load(ResourceId id) const { return resources_[id].load; }
  /// Of all its users.
  [[nodiscard]] double weight(ResourceId id) const { return resources_[id].weight; }
  [[nodiscard]] bool is_bottleneck(ResourceId id) const { return resources_[id].held > 0; }
  [[nodiscard]] std::span<const User> users(ResourceId id) const { return resources_[id].users; }

 private:
  struct Entry {
    ResourceId resource;
    float weight;
    std::uint32_t place;  // among the resource's users
  };

  struct Flow {
    std::vector<Entry> entries;
    double rate = 0;
    double limit = 0;
    ResourceId bottleneck = kNone;
    bool is_live = false;
    bool is_solving = false;
    bool is_fixed = false;
  };

  struct Resource {
    std::vector<User> users;
    double capacity = 0;
    double load = 0;
    double weight = 0;
    std::uint32_t held = 0;  // flows whose bottleneck it is
    // Of the flows that are being solved.
    std::uint32_t solving = 0;
    std::uint32_t held_solving = 0;
    std::uint32_t unfixed = 0;
    double unfixed_weight = 0;
    double demand = 0;
    double fastest = 0;
    double level = 0;  // the rate of those that it holds
    bool is_changed = false;
    bool is_touched = false;

    [[nodiscard]] double fair_share() const { return std::max(capacity - load, 0.0) / unfixed_weight; }
  };

  void note_change(ResourceId id);
  void touch(ResourceId id);
  void include(FlowId id);
  void unfix(Flow& flow);
  void fix(Flow& flow, double rate, ResourceId bottleneck);
  void fill();
  void include_those_upset(ResourceId id);

  std::vector<Flow> flows_;
  std::vector<Resource> resources_;
  std::vector<FlowId> spare_flows_;
  std::vector<FlowId> changed_flows_;
  std::vector<ResourceId> changed_resources_;
  std::vector<FlowId> solving_;
  std::vector<ResourceId> touched_;
  // The least first. Resources have their own numbers, and flows at their limit follow them.
  std::vector<std::pair<double, std::uint32_t>> levels_;
};

}  // namespace sluice::flow
