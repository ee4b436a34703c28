// Each switch's memory: headroom, the shared pool, and where ECN lies against PFC.
#include <fmt/format.h>

#include <bit>
#include <set>

#include "core/quantity.hpp"
#include "scenario/check/inspection.hpp"

namespace sluice {
namespace {

class BufferInspector {
 public:
  BufferInspector(const Experiment& experiment, NodeId node, Inspection& inspection)
      : experiment_(experiment),
        node_(node),
        settings_(*experiment.switches[node]),
        name_(experiment.topology.name_of(node)),
        frame_(experiment.largest_frame),
        loops_(experiment.pause_loops(node)),
        plan_(divide_buffer(settings_.buffer, experiment.loops_to_fit(node), frame_)),
        inspection_(inspection) {}

  void inspect(bool heeds_ecn) {
    if (loops_.empty()) return;
    const PauseLoop& longest = *std::ranges::max_element(
        loops_, {}, [](const PauseLoop& loop) { return loop.rate.bytes_in(loop.round_trip); });
    if (plan_.lossless != 0) settings_.buffer.uses_credits() ? lanes(longest) : headroom(longest);
    if (const auto problem = overcommitment(settings_.buffer, plan_, frame_))
      return add("buffer", Safety::kUnsafe, *problem + ".");
    add("buffer", Safety::kOk,
        fmt::format("{} B, less {} B set aside for {} ports x {} lossless, leaves {} B to share.",
                    settings_.buffer.size, settings_.buffer.size - plan_.shared, loops_.size(),
                    std::popcount(plan_.lossless), plan_.shared));
    if (plan_.lossless == 0) return;
    holds();
    if (!heeds_ecn) return;
    if (settings_.ecn.enabled && (!settings_.marks_by_red() || !settings_.pauses_by_alpha()))
      return add("ecn-before-pfc", Safety::kWarning,
                 "an algorithm sets its thresholds, so this cannot be worked out.");
    std::map<Rate, EcnProfile> latest;  // to mark, of the ports of each rate
    for (PortId port = 0; port < experiment_.topology.port_count(node_); ++port) {
      for_each_priority(plan_.lossless, [&](Priority priority) {
        const EcnProfile own = experiment_.ecn_at({node_, port}, loops_[port].rate, priority);
        EcnProfile& known = latest.try_emplace(loops_[port].rate, own).first->second;
        if (own.kmin > known.kmin) known = own;
      });
    }
    for (const auto& [rate, profile] : latest) ecn(rate, profile);
  }

 private:
  void add(std::string_view check, Safety safety, const std::string& text) {
    inspection_.add(check, safety, text, name_);
  }

  static std::string in_flight(const PauseLoop& loop) {
    return fmt::format("{} x {} there and back ({} B)", format_rate(loop.rate), format_time(loop.round_trip),
                       loop.rate.bytes_in(loop.round_trip));
  }

  void headroom(const PauseLoop& loop) {
    const Bytes needed = headroom_needed(loop, frame_);
    const Bytes has = settings_.buffer.headroom.value_or(needed);
    add("headroom", has >= needed ? Safety::kOk : Safety::kUnsafe,
        fmt::format(
            "{} + 3 frames x {} B + a pause of {} B = {} B can arrive after XOFF, and the port has {} B{}.",
            in_flight(loop), wire_bytes(frame_), wire_bytes(kSmallestFrame), needed, has,
            has >= needed ? "" : fmt::format(": {} B too little", needed - has)));
  }

  void holds() {
    for (const ChosenAlgorithm& each : settings_.algorithms) {
      if (each.traits.longest_hold == Time{}) continue;
      add("held-packets", Safety::kWarning,
          fmt::format("\"{}\" holds packets in the buffer. They can pause the port by which the packet that "
                      "it waits for must come, for up to {}.",
                      each.name, format_time(each.traits.longest_hold)));
    }
  }

  void lanes(const PauseLoop& loop) {
    const Bytes needed = line_rate_buffer(loop, frame_);
    add("headroom", plan_.reserved >= needed ? Safety::kOk : Safety::kWarning,
        fmt::format(
            "credits need none. Line rate takes {} + 2 frames x {} B = {} B a lane, and a lane has {} B{}.",
            in_flight(loop), frame_, needed, plan_.reserved,
            plan_.reserved >= needed ? "" : ": it will run slower, but not drop"));
  }

  /// A queue that one port feeds is the shortest at which PFC can act.
  void ecn(Rate rate, const EcnProfile& profile) {
    if (!settings_.ecn.enabled)
      return add("ecn-before-pfc", Safety::kWarning,
                 "ECN is off, so the controller gets no signal before flow control acts.");

    const auto xoff = [&](std::size_t groups) {
      return settings_.buffer.uses_credits() ? plan_.reserved : plan_.xoff(static_cast<std::int64_t>(groups));
    };
    const bool is_first = profile.kmin < xoff(loops_.size());
    const char* const fault =
        profile.kmin < xoff(1) ? ", so it comes first when many are" : ", which comes first";
    const std::string limit =
        settings_.buffer.uses_credits()
            ? fmt::format("one lane holds {} B", plan_.reserved)
            : fmt::format(
                  "one congested port is paused at {} + {} / (1 + {}) x {} = {} B ({} B if all {} are)",
                  plan_.reserved, plan_.alpha, plan_.alpha, plan_.shared, xoff(1), xoff(loops_.size()),
                  loops_.size());
    add("ecn-before-pfc", is_first ? Safety::kOk : Safety::kWarning,
        fmt::format("at {}, marks begin at {} B and are certain at {} B; {}{}.", format_rate(rate),
                    profile.kmin, profile.kmax, limit, is_first ? "" : fault));
  }

  const Experiment& experiment_;
  NodeId node_;
  const SwitchSettings& settings_;
  std::string name_;
  Bytes frame_;
  std::vector<PauseLoop> loops_;
  BufferPlan plan_;
  Inspection& inspection_;
};

}  // namespace

void inspect_buffers(const Experiment& experiment, Inspection& inspection) {
  const bool heeds_ecn = std::ranges::any_of(
      senders_of(experiment), [](const SenderKind& sender) { return sender.nic->heeds_ecn(); });
  for (const NodeId node : experiment.topology.switch_nodes())
    BufferInspector(experiment, node, inspection).inspect(heeds_ecn);
}

}  // namespace sluice
