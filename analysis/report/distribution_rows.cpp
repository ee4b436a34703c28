#include "analysis/report/distribution_rows.hpp"

#include <fmt/format.h>

namespace sluice {
namespace {

using GroupOf = std::function<const GroupFigures*(const JobResult&)>;
using OptionalText = std::optional<std::string>;

/// A job of a few flows is told well enough by the rows that every job has, and one of incasts by its own.
const SizeResults* sizes_to_show(const JobResult& job) {
  constexpr std::int64_t kFewestFlows = 100;
  if (job.incasts) return nullptr;
  return job.by_size && job.by_size->all.count + job.by_size->in_warm_up >= kFewestFlows ? &*job.by_size
                                                                                         : nullptr;
}

GroupOf flows_in(GroupFigures SizeResults::*group) {
  return [group](const JobResult& job) {
    const SizeResults* const sizes = sizes_to_show(job);
    return sizes != nullptr && (sizes->*group).count > 0 ? &(sizes->*group) : nullptr;
  };
}

JobRow count_row(const char* label, const GroupOf& group_of) {
  return {label, [group_of](const JobResult& job) -> OptionalText {
            const GroupFigures* const group = group_of(job);
            if (group == nullptr) return std::nullopt;
            return group->unfinished > 0
                       ? fmt::format("{} of {}", group->count - group->unfinished, group->count)
                       : std::to_string(group->count);
          }};
}

JobRow figure_row(const char* label, const GroupOf& group_of, Statistics GroupFigures::*figure,
                  std::optional<double> Statistics::*statistic) {
  return {label, [=](const JobResult& job) -> OptionalText {
            const GroupFigures* const group = group_of(job);
            const std::optional<double> value = group != nullptr ? group->*figure.*statistic : std::nullopt;
            const bool is_time = figure == &GroupFigures::time_us;
            // A bound that holds of anything says nothing.
            if (!value || (group->unfinished > 0 && *value <= (is_time ? 0 : 1))) return std::nullopt;
            return fmt::format("{}{:.{}f}", group->unfinished > 0 ? "at least " : "", *value,
                               is_time ? 1 : 2);
          }};
}

void add_figure_rows(std::vector<JobRow>& rows, const GroupOf& group) {
  rows.insert(rows.end(),
              {figure_row("    slowdown mean", group, &GroupFigures::slowdown, &Statistics::mean),
               figure_row("    slowdown p99", group, &GroupFigures::slowdown, &Statistics::p99),
               figure_row("    slowdown p99.9", group, &GroupFigures::slowdown, &Statistics::p999),
               figure_row("    time mean (us)", group, &GroupFigures::time_us, &Statistics::mean),
               figure_row("    time p99 (us)", group, &GroupFigures::time_us, &Statistics::p99)});
}

OptionalText flows_in_warm_up(const JobResult& job) {
  const SizeResults* const sizes = sizes_to_show(job);
  return sizes != nullptr && sizes->in_warm_up > 0 ? OptionalText(std::to_string(sizes->in_warm_up))
                                                   : std::nullopt;
}

JobRow limit_row(const char* label, GroupFigures SizeResults::*group) {
  return {label, [group_of = flows_in(group)](const JobResult& job) -> OptionalText {
            if (group_of(job) == nullptr) return std::nullopt;
            return fmt::format("{:.1f}", static_cast<double>(job.by_size.value().short_up_to.value()) / kKB);
          }};
}

std::vector<JobRow> make_distribution_rows() {
  std::vector<JobRow> rows{{"  flows in the warm-up", flows_in_warm_up},
                           count_row("  short flows", flows_in(&SizeResults::short_flows)),
                           limit_row("    up to (KB)", &SizeResults::short_flows)};
  add_figure_rows(rows, flows_in(&SizeResults::short_flows));
  rows.push_back(count_row("  long flows", flows_in(&SizeResults::long_flows)));
  rows.push_back(limit_row("    above (KB)", &SizeResults::long_flows));
  add_figure_rows(rows, flows_in(&SizeResults::long_flows));
  const GroupOf incasts = [](const JobResult& job) { return job.incasts ? &job.incasts->measured : nullptr; };
  rows.push_back(count_row("  whole incasts", incasts));
  add_figure_rows(rows, incasts);
  return rows;
}

}  // namespace

const std::vector<JobRow>& distribution_rows() {
  static const std::vector<JobRow> rows = make_distribution_rows();
  return rows;
}

}  // namespace sluice
