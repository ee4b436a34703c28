#include "switch/policy/dcbx.hpp"

#include <fmt/format.h>

#include <set>

#include "switch/policy/switch_settings.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice {
namespace {

using AppSelector = ApplicationPriority::Selector;

PriorityMask paused_priorities(const SwitchSettings& settings) {
  return settings.buffer.uses_credits() ? 0 : settings.buffer.lossless_mask();
}

/// The percentages must add up to 100, so what rounding leaves goes to the largest remainders.
EtsTables ets_of(const SwitchSettings& settings) {
  const SchedulerSettings& scheduler = settings.scheduler;
  const PriorityMask weighted = 0xFFU & ~mask_of(scheduler.strict);
  EtsTables tables{.class_of_priority = settings.buffer.lane_map()};
  std::int64_t total = 0;
  for_each_priority(weighted, [&](Priority each) { total += scheduler.weights[each]; });
  PerPriority<std::int64_t> remainders{};
  int left = weighted != 0 ? 100 : 0;
  for_each_priority(weighted, [&](Priority each) {
    const std::int64_t share = std::int64_t{100} * scheduler.weights[each];
    tables.algorithm[each] = EtsTables::kWeighted;
    tables.percent[each] = static_cast<std::uint8_t>(share / total);
    remainders[each] = share % total;
    left -= tables.percent[each];
  });
  for (; left > 0; --left) {
    const auto largest = static_cast<std::size_t>(std::ranges::max_element(remainders) - remainders.begin());
    ++tables.percent[largest];
    remainders[largest] = 0;
  }
  return tables;
}

/// NICs have room for few entries, so not for all 64.
std::set<unsigned> dscps_to_announce(const SwitchSettings& settings, const RoceClasses& roce) {
  if (settings.trust != Trust::kDscp) return {};
  std::set<unsigned> dscps(roce.dscps.begin(), roce.dscps.end());
  for (const std::vector<int>& pair : settings.dscp_map) dscps.insert(static_cast<unsigned>(pair[0]));
  return dscps;
}

std::optional<std::string> pfc_mismatch(const Dcbx& theirs, PriorityMask own) {
  if (!theirs.pfc && theirs.has_cee)
    return "speaks only the older CEE form of DCBX, and so takes nothing from the switch";
  if (!theirs.pfc || theirs.pfc->enabled == own) return std::nullopt;
  return fmt::format("has PFC on {}, but the switch has it on {}; {}",
                     describe_priorities(theirs.pfc->enabled), describe_priorities(own),
                     theirs.pfc->is_willing ? "it is willing, but has not taken that over"
                                            : "it is not willing to take that over");
}

std::optional<std::string> dscp_mismatch(const Dcbx& theirs, const SwitchSettings& settings) {
  const Classifier classifier = settings.classifier();
  std::vector<ApplicationPriority> odd;
  std::ranges::copy_if(theirs.applications, std::back_inserter(odd), [&](const ApplicationPriority& each) {
    return each.selector == AppSelector::kDscp && each.protocol < classifier.priority_of_dscp.size() &&
           classifier.priority_of_dscp[each.protocol] != classifier.priority_of_tag[each.priority];
  });
  if (odd.empty() || settings.trust != Trust::kDscp) return std::nullopt;
  return fmt::format("gives DSCP {} priority {}, but the switch gives it {}{}", odd[0].protocol,
                     odd[0].priority, classifier.priority_of_dscp[odd[0].protocol],
                     odd.size() > 1 ? fmt::format("; {} DSCPs differ in all", odd.size()) : "");
}

}  // namespace

Dcbx dcbx_of(const SwitchSettings& settings, const RoceClasses& roce) {
  const EtsTables ets = ets_of(settings);
  Dcbx dcbx{.pfc = PfcConfiguration{.enabled = paused_priorities(settings)},
            .ets = ets,
            .recommended_ets = ets,
            .applications = {{AppSelector::kUdpPort, kRocePort, roce.data_priority}}};
  const Classifier classifier = settings.classifier();
  for (const unsigned dscp : dscps_to_announce(settings, roce))
    dcbx.applications.push_back({AppSelector::kDscp, low16(dscp), classifier.priority_of_dscp[dscp]});
  return dcbx;
}

std::vector<std::string> dcbx_mismatches(const Dcbx& theirs, const SwitchSettings& settings,
                                         const RoceClasses& roce) {
  const PriorityMask lossless = paused_priorities(settings);
  std::vector<std::string> texts;
  if (const std::optional<std::string> text = pfc_mismatch(theirs, lossless)) texts.push_back(*text);
  const auto astray = std::ranges::find_if(theirs.applications, [&](const ApplicationPriority& each) {
    return each.is_roce() && each.priority != roce.data_priority && !contains(lossless, each.priority);
  });
  if (astray != theirs.applications.end())
    texts.push_back(fmt::format("sends RoCE in priority {}, but the switch expects it in {}",
                                astray->priority, roce.data_priority));
  if (const std::optional<std::string> text = dscp_mismatch(theirs, settings)) texts.push_back(*text);
  return texts;
}

}  // namespace sluice
