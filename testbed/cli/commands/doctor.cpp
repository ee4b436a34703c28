#include <fmt/format.h>

#include <algorithm>

#include "engine/live/ports/diagnosis.hpp"
#include "testbed/cli/commands.hpp"

namespace sluice {

int doctor_command(const DoctorArguments& arguments) {
  std::vector<Diagnosis> all = examine_machine();
  std::ranges::copy(examine_rdma(), std::back_inserter(all));
  all.push_back(judge_poll_gap(measure_worst_poll_gap()));
  bool loop_works = true;
  if (!arguments.loop.empty()) {
    for (const Diagnosis& direction :
         examine_loop(arguments.loop[0], arguments.loop[1], arguments.eal_arguments)) {
      loop_works &= direction.remedy.empty();
      all.push_back(direction);
    }
  }
  for (const Diagnosis& each : all) {
    fmt::print("{}  {}: {}\n", each.remedy.empty() ? "ok  " : "note", each.subject, each.finding);
    if (!each.remedy.empty()) fmt::print("      remedy: {}\n", each.remedy);
  }
  return loop_works ? kExitFinished : kExitUnfinished;
}

}  // namespace sluice
