#include "analysis/findings/findings.hpp"

#include <cctype>

#include "analysis/explanations.hpp"
#include "analysis/findings/evidence.hpp"

namespace sluice {
std::vector<Finding> find_causes(const Experiment& experiment, const RunRecord& record,
                                 const RunResult& result) {
  const Evidence evidence(experiment, record, result);
  Findings findings;
  if (record.fluid) {
    // The others go by counts of packets.
    for (const auto find : {find_overloaded_links, find_incast, find_idle_planes, find_straggler})
      find(evidence, findings);
  } else if (record.is_whole && !result.jobs.empty()) {
    for (const auto find : {find_overloaded_links, find_incast, find_head_of_line_blocking,
                            find_slow_receiver, find_pfc_before_ecn, find_controller_faults, find_idle_planes,
                            find_straggler, find_reordering, find_early_timeouts, find_link_retry})
      find(evidence, findings);
  }
  find_ignored_pauses(evidence, findings);
  find_fast_senders(evidence, findings);
  find_dcbx_mismatches(evidence, findings);
  find_loss(evidence, findings);
  find_unseen_loss(evidence, findings);
  find_pause_storm(evidence, findings);
  std::ranges::stable_sort(findings, std::greater{}, &Finding::cost);

  // These put every other figure in doubt.
  if (const std::int64_t lapses = result.totals.pause_lapses; lapses > 0)
    findings.insert(findings.begin(),
                    {"pause-lapse", describe_lapses(lapses, result.totals.longest_refresh_gap.value())});
  if (result.live && !result.live->timing.kept_up())
    findings.insert(findings.begin(),
                    {"timing", describe_falling_behind(result.live->timing, record.is_whole)});
  return findings;
}

}  // namespace sluice
