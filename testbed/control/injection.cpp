#include "testbed/control/injection.hpp"

#include <fmt/format.h>

#include "scenario/section.hpp"

namespace sluice {
namespace {

void read_assignments(std::span<const std::string> assignments, const Settings& settings) {
  Entry document{.origin = "inject"};
  for (const std::string& each : assignments) document.merge(parse_assignment(each, "inject"));
  Warnings ignored;
  Section(document, ignored).read(settings);
}

Injection packet_fault(NodeId at, FaultRule rule, std::span<const std::string> assignments) {
  std::int64_t count = 1;
  Settings settings;
  // Delayed packets keep mbufs that the ports need.
  settings.add("count", count,
               kind::Integer{1, rule.action == FaultRule::Action::kDelay ? 1000 : 1'000'000'000},
               "How many packets in a row.");
  settings.add("control", rule.counts_control, kind::Flag{}, "ACKs and CNPs, not data.");
  settings.add("qp", rule.qp, kind::Integer{0, kLow24Bits}, "Only packets to this QP number.");
  if (rule.action == FaultRule::Action::kDelay)
    settings.add("delay", rule.delay, kind::Duration{1ns, 60s}, "Later packets overtake them.");
  read_assignments(assignments, settings);
  return [=](NodeId node, Injector& injector, Time /*now*/) {
    if (node == at) injector.add(rule, count);
  };
}

/// `from` is the end that is to stop sending.
Injection pause_fault(LinkEnd from, std::span<const std::string> assignments, const Experiment& experiment) {
  const LinkEnd to = experiment.topology.peer_of(from);
  // A host's own PFC frames cannot be made here, so the switch's port acts as if they had come.
  const Direction direction = experiment.topology.is_host(to.node) ? Direction::kOut : Direction::kIn;
  const LinkEnd at = direction == Direction::kOut ? from : to;
  const BufferSettings& buffer = experiment.switches[at.node]->buffer;
  if (buffer.uses_credits()) throw InputError("this link has credits, and so no pauses");
  std::vector<int> priorities = buffer.lossless;
  Time duration = 100ms;
  Settings settings;
  settings.add("priority", priorities, kind::Integers{kPriorityKind}, "By default, the lossless ones.");
  settings.add("duration", duration, kind::Duration{1us, kind::kLongestTime}, "How long.");
  read_assignments(assignments, settings);
  if (priorities.empty()) throw InputError("name a priority to pause, as in priority=3");
  if (direction == Direction::kOut && (mask_of(priorities) & ~buffer.lossless_mask()) != 0)
    throw InputError("the switch obeys pauses only of its lossless priorities");
  return [=, mask = mask_of(priorities)](NodeId node, Injector& injector, Time now) {
    for_each_priority(node == at.node ? mask : 0, [&](Priority each) {
      injector.pause({at.port, each}, direction, now + duration, now);
    });
  };
}

}  // namespace

Injection parse_injection(const std::vector<std::string>& words, const Experiment& experiment) {
  // The first four are in the order of FaultRule::Action.
  const kind::Name faults{{"drop", "mark", "delay", "corrupt", "pause", "stop"}};
  if (words.empty()) throw InputError("expected a fault: " + faults.describe());
  const std::size_t index = faults.index_of({words[0]});
  if (faults.names[index] == "stop") {
    if (words.size() > 1) throw InputError("stop calls off every fault, and takes no more words");
    return [](NodeId /*node*/, Injector& injector, Time now) { injector.stop(now); };
  }
  if (words.size() < 3)
    throw InputError(
        fmt::format("expected the link's ends, from and to, as in: inject {} host0 switch0", words[0]));
  // A name may hold an equals sign.
  const auto link_end = std::find_if(words.begin() + 3, words.end(), [](const std::string& word) {
    return word.find('=') != std::string::npos;
  });
  const std::span assignments(link_end, words.end());
  auto [node, rule] = FaultSettings{{words.begin() + 1, link_end}, {}}.resolve(experiment.topology);
  if (faults.names[index] == "pause") {
    const LinkEnd own{node, rule.port};
    return pause_fault(rule.at_ingress ? experiment.topology.peer_of(own) : own, assignments, experiment);
  }
  rule.action = static_cast<FaultRule::Action>(index);
  return packet_fault(node, rule, assignments);
}

}  // namespace sluice
