#include "engine/flow/rates/max_min.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace sluice::flow {
namespace {

constexpr double kRounding = 1e-9;

}  // namespace

ResourceId MaxMin::add_resource(double capacity) {
  resources_.emplace_back().capacity = capacity;
  return static_cast<ResourceId>(resources_.size() - 1);
}

void MaxMin::set_capacity(ResourceId id, double capacity) {
  if (std::exchange(resources_[id].capacity, capacity) != capacity && !resources_[id].users.empty())
    note_change(id);
}

FlowId MaxMin::add(std::span<const Use> uses, double limit) {
  if (spare_flows_.empty()) {
    spare_flows_.push_back(static_cast<FlowId>(flows_.size()));
    flows_.emplace_back();
  }
  const FlowId id = spare_flows_.back();
  spare_flows_.pop_back();
  Flow& flow = flows_[id];
  flow.is_live = true;
  flow.limit = limit;
  for (const Use& use : uses) {
    Resource& resource = resources_[use.resource];
    flow.entries.push_back({use.resource, use.weight, static_cast<std::uint32_t>(resource.users.size())});
    resource.users.push_back({id, use.weight, static_cast<std::uint32_t>(flow.entries.size() - 1)});
    resource.weight += use.weight;
  }
  changed_flows_.push_back(id);
  return id;
}

void MaxMin::remove(FlowId id) {
  Flow& flow = flows_[id];
  if (flow.bottleneck != kNone) --resources_[std::exchange(flow.bottleneck, kNone)].held;
  for (const Entry& entry : flow.entries) {
    Resource& resource = resources_[entry.resource];
    const User moved = resource.users[entry.place] = resource.users.back();
    flows_[moved.flow].entries[moved.entry].place = entry.place;
    resource.users.pop_back();
    // Starting anew from 0 keeps rounding from adding up.
    resource.load = resource.users.empty() ? 0 : resource.load - entry.weight * flow.rate;
    resource.weight = resource.users.empty() ? 0 : resource.weight - entry.weight;
    note_change(entry.resource);
  }
  flow.entries.clear();
  flow.rate = 0;
  flow.is_live = false;
  spare_flows_.push_back(id);
}

void MaxMin::set_limit(FlowId id, double limit) {
  Flow& flow = flows_[id];
  if (std::exchange(flow.limit, limit) != limit && (flow.bottleneck == kNone || limit < flow.rate))
    changed_flows_.push_back(id);
}

void MaxMin::note_change(ResourceId id) {
  if (!std::exchange(resources_[id].is_changed, true)) changed_resources_.push_back(id);
}

void MaxMin::touch(ResourceId id) {
  if (!std::exchange(resources_[id].is_touched, true)) touched_.push_back(id);
}

void MaxMin::include(FlowId id) {
  if (flows_[id].is_live && !std::exchange(flows_[id].is_solving, true)) solving_.push_back(id);
}

void MaxMin::solve() {
  solving_.clear();
  touched_.clear();
  for (const FlowId id : changed_flows_) include(id);
  for (const ResourceId id : changed_resources_) {
    resources_[id].is_changed = false;
    touch(id);
    include_those_upset(id);
  }
  changed_flows_.clear();
  changed_resources_.clear();

  for (std::size_t solved = 0; solved < solving_.size();) {
    solved = solving_.size();
    fill();
    for (const ResourceId id : touched_) include_those_upset(id);
  }
  for (const FlowId id : solving_) flows_[id].is_solving = false;
  for (const ResourceId id : touched_) {
    Resource& resource = resources_[id];
    resource.is_touched = false;
    resource.solving = resource.held_solving = 0;
    resource.fastest = 0;
  }
}

void MaxMin::unfix(Flow& flow) {
  if (flow.bottleneck != kNone) --resources_[std::exchange(flow.bottleneck, kNone)].held;
  flow.is_fixed = false;
  for (const Entry& entry : flow.entries) {
    Resource& resource = resources_[entry.resource];
    touch(entry.resource);
    resource.load -= entry.weight * flow.rate;
    if (resource.unfixed++ == 0) resource.unfixed_weight = resource.demand = 0;
    resource.unfixed_weight += entry.weight;
    resource.demand += entry.weight * flow.limit;
  }
}

void MaxMin::fix(Flow& flow, double rate, ResourceId bottleneck) {
  flow.is_fixed = true;
  flow.rate = rate;
  flow.bottleneck = bottleneck;
  for (const Entry& entry : flow.entries) {
    Resource& resource = resources_[entry.resource];
    resource.load += entry.weight * rate;
    resource.unfixed_weight -= entry.weight;
    --resource.unfixed;
    resource.fastest = std::max(resource.fastest, rate);
  }
  if (bottleneck == kNone) return;
  ++resources_[bottleneck].held;
  ++resources_[bottleneck].held_solving;
}

/// A resource's fair share only rises as flows are fixed, so its entry in the heap may be mended when it
/// comes up.
void MaxMin::fill() {
  for (const FlowId id : solving_) unfix(flows_[id]);
  levels_.clear();
  for (const ResourceId id : touched_) {
    Resource& resource = resources_[id];
    resource.solving = resource.unfixed;
    resource.held_solving = 0;
    resource.fastest = 0;
    if (resource.unfixed > 0 && resource.load + resource.demand > resource.capacity * (1 + kRounding))
      levels_.emplace_back(resource.fair_share(), id);
  }
  if (levels_.empty()) {
    for (const FlowId id : solving_) fix(flows_[id], flows_[id].limit, kNone);
    return;
  }
  const auto first_flow = static_cast<std::uint32_t>(resources_.size());
  for (const FlowId id : solving_) levels_.emplace_back(flows_[id].limit, first_flow + id);
  std::ranges::make_heap(levels_, std::greater{});

  for (std::size_t left = solving_.size(); left > 0;) {
    std::ranges::pop_heap(levels_, std::greater{});
    const auto [level, id] = levels_.back();
    levels_.pop_back();
    if (id >= first_flow) {
      if (flows_[id - first_flow].is_fixed) continue;
      fix(flows_[id - first_flow], level, kNone);
      --left;
      continue;
    }
    Resource& resource = resources_[id];
    if (resource.unfixed == 0) continue;
    if (const double share = resource.fair_share(); share > level * (1 + kRounding)) {
      levels_.emplace_back(share, id);
      std::ranges::push_heap(levels_, std::greater{});
      continue;
    }
    resource.level = level;
    left -= resource.unfixed;
    for (const User& user : resource.users) {
      if (Flow& flow = flows_[user.flow]; flow.is_solving && !flow.is_fixed) fix(flow, level, id);
    }
  }
}

void MaxMin::include_those_upset(ResourceId id) {
  const Resource& resource = resources_[id];
  if (resource.solving == resource.users.size()) return;
  const bool is_overloaded = resource.load > resource.capacity * (1 + kTolerance);
  const bool has_room = resource.load < resource.capacity * (1 - kTolerance);
  if (!is_overloaded && resource.held == 0) return;
  for (const User& user : resource.users) {
    const Flow& flow = flows_[user.flow];
    const bool is_too_fast = resource.held_solving > 0 && flow.rate > resource.level * (1 + kTolerance);
    const bool is_too_slow =
        flow.bottleneck == id && (has_room || resource.fastest > flow.rate * (1 + kTolerance));
    if (is_overloaded || is_too_fast || is_too_slow) include(user.flow);
  }
}

}  // namespace sluice::flow
