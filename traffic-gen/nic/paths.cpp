#include "traffic-gen/nic/paths.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "traffic-gen/nic/pacer.hpp"

namespace sluice {
namespace {

class ControllerAsChooser final : public PathChooser {
 public:
  ControllerAsChooser(Pacer& pacer, Plane plane) : pacer_(pacer), plane_(plane) {}

  Entropy choose(Time now) override { return pacer_.choose_path(now, plane_); }
  void on_feedback(Time now, const PathFeedback& feedback) override {
    pacer_.tell(&Controller::on_path_feedback, now, plane_, feedback);
  }

 private:
  Pacer& pacer_;
  Plane plane_;
};

}  // namespace

Paths::Paths(const Connection& connection, const NicResources& nic, const SenderAccess& access, Pacer& pacer)
    : home_(static_cast<Plane>(connection.plane_turn % nic.ports.size())),
      plane_(home_),
      probes_(connection.sender->paths->needs().probes),
      is_source_routed_(connection.sender->settings.routing != Routing::kHash),
      first_port_(source_port_for(connection.local_qp, connection.remote_qp)),
      ports_(nic.ports),
      settings_(connection.sender->settings),
      nic_(nic),
      remote_host_(connection.remote_host) {
  const PathAlgorithm& algorithm = *connection.sender->paths;
  for (Plane plane = 0; algorithm.needs().sprays && plane < static_cast<Plane>(ports_.size()); ++plane)
    choosers_.push_back(connection.sender->controller_picks_paths
                            ? std::make_unique<ControllerAsChooser>(pacer, plane)
                            : algorithm.start_flow({connection.base_rtt, connection.timeout,
                                                    nic.draws.fork(connection.local_qp).fork(plane),
                                                    connection.width, connection.identity(), &access}));
  follow_links();
}

/// As over a bonded NIC: its own plane, or while that is down, one of the others.
void Paths::choose_plane() {
  const auto count = static_cast<std::uint32_t>(ports_.size());
  Plane plane = plane_;
  const auto up = static_cast<std::uint32_t>(std::ranges::count_if(ports_, &EgressPort::is_up));
  if (!ports_[plane].is_up() && up > 0) {
    // The queue pairs of a dead plane spread over all that are left.
    for (std::uint32_t steps = 1 + reduce_to(mix_bits(std::uint64_t{remote_host_} << 16U | first_port_), up);
         steps > 0; steps -= ports_[plane].is_up() ? 1 : 0)
      plane = static_cast<Plane>((plane + 1) % count);
  }
  planes_ = 1U << plane;
}

void Paths::leave_plane() {
  if (sprays()) return;
  for (std::size_t step = 1; step < ports_.size(); ++step) {
    const auto next = static_cast<Plane>((first_plane() + step) % ports_.size());
    if (!ports_[next].is_up()) continue;
    plane_ = next;
    return choose_plane();
  }
}

[[gnu::noinline]] void Paths::follow_links() {
  if (!sprays()) return choose_plane();
  PlaneMask up = 0;
  PlaneMask working = 0;
  next_probe_at_ = kNever;
  for (Plane plane = 0; plane < static_cast<Plane>(ports_.size()); ++plane) {
    if (!ports_[plane].is_up()) continue;
    up |= 1U << plane;
    if (choosers_[plane]->has_path()) working |= 1U << plane;
    next_probe_at_ = earlier(next_probe_at_, choosers_[plane]->next_probe_at());
  }
  planes_ = working != 0 ? working : std::max(up, 1U);
}

Rate Paths::line_rate() const {
  return sprays() ? nic_.rate_of_working_ports() : ports_[first_plane()].rate();
}

Entropy Paths::checked(Entropy entropy) const {
  if (entropy >= kEntropies) refuse(entropy);
  return entropy;
}

[[gnu::noinline]] void Paths::refuse(Entropy entropy) const {
  throw RunError(fmt::format("the path chooser \"{}\" chose {}, but the highest entropy value is {}",
                             settings_.paths_name(), entropy, kEntropies - 1));
}

Entropy Paths::choose(Plane plane, Time now) { return sprays() ? checked(choosers_[plane]->choose(now)) : 0; }

RoceExtras Paths::extras_for(Plane plane, Entropy entropy) const {
  const auto port = static_cast<std::uint16_t>(kFirstDynamicPort | (first_port_ + entropy));
  if (!is_source_routed_) return {.source_port = port};
  return {.source_port = port, .segments = nic_.source_router(remote_host_, plane, port)};
}

std::optional<Entropy> Paths::entropy_of(std::uint16_t echoed_port) const {
  if (echoed_port < kFirstDynamicPort) return std::nullopt;
  return static_cast<Entropy>(static_cast<unsigned>(echoed_port - first_port_) % kEntropies);
}

void Paths::report(Plane plane, const PathFeedback& feedback, Time now) {
  if (!sprays()) return;
  choosers_[plane]->on_feedback(now, feedback);
  // With one plane and no probes, nothing else can have changed.
  if (ports_.size() > 1 || probes_) follow_links();
}

std::pair<Plane, Entropy> Paths::take_probe(Time now) {
  Plane plane = 0;
  while (plane + 1U < ports_.size() && (!ports_[plane].is_up() || choosers_[plane]->next_probe_at() > now))
    ++plane;
  const Entropy entropy = checked(choosers_[plane]->take_probe(now));
  follow_links();
  return {plane, entropy};
}

std::vector<double> Paths::trace(Time now) const {
  std::vector<double> sums;
  for (const auto& chooser : choosers_) {
    const std::vector<double> values = chooser->trace(now);
    sums.resize(std::max(sums.size(), values.size()));
    std::transform(values.begin(), values.end(), sums.begin(), sums.begin(), std::plus{});
  }
  return sums;
}

}  // namespace sluice
