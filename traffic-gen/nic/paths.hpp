#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "traffic-gen/nic/nic_resources.hpp"

namespace sluice {

class Pacer;

/// Where one requester's packets go: its planes, and in each a path chooser. All calls to those go through
/// it.
class Paths {
 public:
  /// The source port of an ACK that speaks of no packet in particular.
  static constexpr std::uint16_t kNoEcho = kFirstDynamicPort - 1;

  /// `pacer` is for a controller that picks paths, and need not be made yet.
  Paths(const Connection& connection, const NicResources& nic, const SenderAccess& access, Pacer& pacer);

  [[nodiscard]] bool sprays() const { return !choosers_.empty(); }
  /// Those that it may send on; never none.
  [[nodiscard]] PlaneMask planes() const { return planes_; }
  [[nodiscard]] Plane first_plane() const { return static_cast<Plane>(__builtin_ctz(planes_)); }
  /// Over all those whose link is up.
  [[nodiscard]] Rate line_rate() const;
  void follow_links();
  /// After a timeout, a queue pair that keeps to one plane tries the next.
  void leave_plane();
  [[nodiscard]] bool has_left_home() const { return plane_ != home_; }
  [[nodiscard]] Plane home() const { return home_; }
  void move_to(Plane plane) {
    plane_ = plane;
    choose_plane();
  }

  void prefetch() const {
    for (const auto& chooser : choosers_) prefetch_lines(chooser.get(), 3);
  }

  Entropy choose(Plane plane, Time now);
  /// What puts a packet on that path.
  [[nodiscard]] RoceExtras extras_for(Plane plane, Entropy entropy) const;
  [[nodiscard]] std::optional<Entropy> entropy_of(std::uint16_t echoed_port) const;
  void report(Plane plane, const PathFeedback& feedback, Time now);

  [[nodiscard]] Time next_probe_at() const { return next_probe_at_; }
  /// Once that has come.
  std::pair<Plane, Entropy> take_probe(Time now);

  /// Summed over the planes.
  [[nodiscard]] std::vector<double> trace(Time now) const;

 private:
  void choose_plane();
  [[nodiscard]] Entropy checked(Entropy entropy) const;
  [[noreturn]] void refuse(Entropy entropy) const;

  boost::container::small_vector<std::unique_ptr<PathChooser>, 1> choosers_;  // by plane
  PlaneMask planes_ = 0;
  // Unless it sprays: the plane that it was given, and the one that it uses while that link is up.
  Plane home_;
  Plane plane_;
  bool probes_;
  bool is_source_routed_;
  std::uint16_t first_port_;
  Time next_probe_at_ = kNever;
  std::span<const EgressPort> ports_;
  const NicSettings& settings_;
  const NicResources& nic_;
  HostId remote_host_;
};

}  // namespace sluice
