#pragma once

#include <algorithm>
#include <vector>

#include "switch/policy/buffer_plan.hpp"
#include "switch/policy/priority_counters.hpp"
#include "switch/policy/switch_record.hpp"

namespace sluice {

/// Accounts for queued bytes. Each `threshold` is called with the free bytes of the pool, and is a
/// BufferPolicy's.
///
/// A lossless frame is charged to its group, which is its ingress port and priority: first to the group's
/// reserve, then to the shared pool up to the threshold, then to its headroom. A lossy frame is charged to
/// the pool, and limited by its egress queue.
class SharedBuffer {
 public:
  enum class Admission { kAdmit, kAdmitAndPause, kDrop };

  explicit SharedBuffer(BufferPlan plan)
      : plan_(std::move(plan)),
        free_(plan_.shared),
        groups_(plan_.headroom.size() * kPriorities),
        headroom_peaks_(groups_.size()) {}

  /// Takes the thresholds of another plan, which divides the buffer in the same way.
  void retune(const BufferPlan& plan) {
    plan_.alpha = plan.alpha;
    plan_.xon_offset = plan.xon_offset;
  }

  /// For a port that has become faster. Returns how much more that sets aside.
  Bytes widen_headroom(PortId port, Bytes headroom) {
    const Bytes more = std::max<Bytes>(headroom - plan_.headroom[port], 0);
    plan_.headroom[port] += more;
    return more * std::popcount(plan_.lossless);
  }

  void shrink_pool(Bytes by) {
    plan_.shared -= by;
    free_ -= by;
  }

  [[nodiscard]] bool is_lossless(Priority priority) const { return contains(plan_.lossless, priority); }

  void prefetch(PriorityMask priorities) const {
    for_each_priority(priorities & plan_.lossless, [this](Priority priority) {
      for (std::size_t group = priority; group < groups_.size(); group += kPriorities)
        prefetch_lines(&groups_[group]);
    });
  }

  template <class Threshold>
  Admission admit_lossless(PortId ingress, Priority priority, Bytes size, Threshold threshold) {
    Group& group = groups_[ingress * kPriorities + priority];
    const Bytes shared_after = shared_part(group.held + size);
    const Bytes growth = shared_after - shared_part(group.held);
    if (growth == 0 || (growth <= free_ && shared_after <= threshold(free_))) [[likely]] {
      group.held += size;
      group.peak = std::max(group.peak, group.held);
      free_ -= growth;
      return Admission::kAdmit;
    }
    if (group.in_headroom + size > plan_.headroom[ingress]) return Admission::kDrop;
    group.in_headroom += size;
    Bytes& peak = headroom_peaks_[ingress * kPriorities + priority];
    peak = std::max(peak, group.in_headroom);
    return pause(group) ? Admission::kAdmitAndPause : Admission::kAdmit;
  }

  /// After a kDrop, says whether to pause all the same. Without that, too little headroom would turn PFC off.
  /// A group that holds nothing is left running, since no departure would ever resume it.
  bool pause_after_drop(PortId ingress, Priority priority) {
    Group& group = groups_[ingress * kPriorities + priority];
    return group.held > 0 && pause(group);
  }

  /// Says whether the group's pause should end.
  template <class Threshold>
  bool release_lossless(PortId ingress, Priority priority, Bytes size, Threshold threshold) {
    Group& group = groups_[ingress * kPriorities + priority];
    const Bytes from_headroom = std::min(group.in_headroom, size);
    const Bytes shared_before = shared_part(group.held);
    group.in_headroom -= from_headroom;
    group.held -= size - from_headroom;
    const Bytes shared = shared_part(group.held);
    free_ += shared_before - shared;
    // Resuming only with empty headroom leaves all of it for the next pause.
    if (!group.paused || group.in_headroom > 0) return false;
    group.paused = shared > 0 && shared + plan_.xon_offset > threshold(free_);
    if (!group.paused) --paused_groups_;
    return !group.paused;
  }

  // For a pool that is so empty that it needs no thresholds, while no group is paused.

  [[nodiscard]] Bytes pool() const { return plan_.shared; }
  [[nodiscard]] bool has_paused_group() const { return paused_groups_ > 0; }
  /// `catch_up` discharges all that has left by now, in case the group is at its peak. The calls with
  /// thresholds
  /// need a recount() after either of these.
  template <class CatchUp>
  void charge(PortId ingress, Priority priority, Bytes size, CatchUp catch_up) {
    if (!is_lossless(priority)) [[unlikely]] {
      lossy_ += size;
      return;
    }
    Group& group = groups_[ingress * kPriorities + priority];
    if ((group.held += size) <= group.peak) [[likely]] {
      return;
    }
    catch_up();
    group.peak = std::max(group.peak, group.held);
  }
  void discharge(PortId ingress, Priority priority, Bytes size) {
    (is_lossless(priority) ? groups_[ingress * kPriorities + priority].held : lossy_) -= size;
  }
  void recount() {
    Bytes free = plan_.shared - lossy_;
    for_each_priority(plan_.lossless, [&](Priority priority) {
      for (std::size_t group = priority; group < groups_.size(); group += kPriorities)
        free -= shared_part(groups_[group].held);
    });
    free_ = free;
  }

  template <class Threshold>
  bool admit_lossy(Bytes egress_queue, Bytes size, Threshold threshold) {
    // A pool that paused data has filled must not cost the CNPs and ACKs that would relieve it.
    const bool is_guaranteed = size <= kLargestControlFrame && egress_queue + size <= kControlReserve;
    if ((size > free_ || egress_queue > threshold(free_)) && !is_guaranteed) return false;
    free_ -= size;
    lossy_ += size;
    return true;
  }

  void release_lossy(Bytes size) {
    free_ += size;
    lossy_ -= size;
  }

  [[nodiscard]] Bytes bytes_in_use() const {
    Bytes used = lossy_;
    for (const Group& group : groups_) used += group.held + group.in_headroom;
    return used;
  }

  [[nodiscard]] bool is_paused(PortId ingress, Priority priority) const {
    return groups_[ingress * kPriorities + priority].paused;
  }

  /// Fills in what it knows.
  void read_group(PortId ingress, Priority priority, PriorityCounters& counters) const {
    const Group& group = groups_[ingress * kPriorities + priority];
    counters.group_bytes = group.held + group.in_headroom;
    counters.since_clear.group = group.peak;
    counters.since_clear.headroom = headroom_peaks_[ingress * kPriorities + priority];
  }

  void clear_watermarks() {
    earlier_peaks_ = peaks();
    for (Group& group : groups_) group.peak = group.held;
    std::ranges::transform(groups_, headroom_peaks_.begin(), &Group::in_headroom);
  }

  [[nodiscard]] BufferOccupancy occupancy() const {
    const std::vector<Bytes> all = peaks();
    const Bytes peak = all.empty() ? 0 : std::ranges::max(all);
    const std::int64_t groups = std::ranges::count_if(all, [peak](Bytes each) { return 4 * each >= peak; });
    return {peak, groups, plan_.xoff(groups)};
  }

 private:
  static constexpr Bytes kLargestControlFrame = 256;
  static constexpr Bytes kControlReserve = 4 * kKiB;  // of each lossy queue, for those

  struct Group {
    Bytes held = 0;  // in the reserve and the pool
    Bytes peak = 0;  // of that
    Bytes in_headroom = 0;
    bool paused = false;
  };

  [[nodiscard]] Bytes shared_part(Bytes held) const { return std::max<Bytes>(held - plan_.reserved, 0); }

  /// Of the whole run, by group.
  [[nodiscard]] std::vector<Bytes> peaks() const {
    std::vector<Bytes> all = earlier_peaks_;
    all.resize(groups_.size());
    for (std::size_t group = 0; group < all.size(); ++group)
      all[group] = std::max(all[group], groups_[group].peak);
    return all;
  }

  /// False if it was paused already.
  bool pause(Group& group) {
    if (std::exchange(group.paused, true)) return false;
    ++paused_groups_;
    return true;
  }

  BufferPlan plan_;
  Bytes free_;       // in the shared pool
  Bytes lossy_ = 0;  // in it
  int paused_groups_ = 0;
  std::vector<Group> groups_;
  std::vector<Bytes> headroom_peaks_;  // by group; apart, so that two groups fit a cache line
  std::vector<Bytes> earlier_peaks_;   // by group, from before the watermarks were last cleared
};

}  // namespace sluice
