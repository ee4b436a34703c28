#include "analysis/report/distribution_csv.hpp"

#include "analysis/report/csv_fields.hpp"

namespace sluice {
namespace {

using csv::fields;

/// `start` has the fields before the sizes.
std::string size_row(std::string start, std::optional<Bytes> from, std::optional<Bytes> up_to,
                     const GroupFigures& group) {
  start += "," + fields(from, up_to, group.count, group.unfinished);
  for (const Statistics& statistics : {group.final_time_us(), group.final_slowdown()}) {
    for (const Statistic& each : kStatistics) start += "," + fields(statistics.*each.member);
  }
  return start + '\n';
}

std::string size_rows(const std::string& job, const SizeResults& sizes) {
  std::string text = size_row(job + ",all,", 0, {}, sizes.all);
  if (sizes.short_up_to) {
    text += size_row(job + ",short,", 0, sizes.short_up_to, sizes.short_flows);
    text += size_row(job + ",long,", *sizes.short_up_to + 1, {}, sizes.long_flows);
  }
  for (std::size_t index = 0; index < sizes.buckets.size(); ++index) {
    text +=
        size_row(fmt::format("{},bucket,{}", job, index), index > 0 ? sizes.buckets[index - 1].up_to + 1 : 0,
                 sizes.buckets[index].up_to, sizes.buckets[index]);
  }
  return text;
}

std::string length_rows(const std::string& variant, const std::string& port,
                        const QueueDistribution& lengths) {
  std::string text;
  std::int64_t below = 0;
  for (const QueueDistribution::Step& step : lengths.steps) {
    text += fields(variant, port, step.up_to, step.samples - std::exchange(below, step.samples),
                   static_cast<double>(step.samples) / static_cast<double>(lengths.samples()));
    text += '\n';
  }
  return text;
}

}  // namespace

std::string by_size_csv(std::span<const RunResult> runs) {
  std::string text = "variant,job,group,bucket,from_bytes,up_to_bytes,count,unfinished";
  for (const Statistic& each : kStatistics) text += fmt::format(",fct_{}_us", each.name);
  for (const Statistic& each : kStatistics) text += fmt::format(",slowdown_{}", each.name);
  text += '\n';
  for (const RunResult& run : runs) {
    for (const JobResult& job : run.jobs) {
      if (job.by_size) text += size_rows(fields(run.variant, job.name), *job.by_size);
    }
  }
  return text;
}

std::string incasts_csv(std::span<const RunResult> runs) {
  std::string text =
      "variant,job,to_host,senders,bytes,in_warm_up,start_us,ideal_us,end_us,time_us,slowdown\n";
  for (const RunResult& run : runs) {
    for (const JobResult& job : run.jobs) {
      if (!job.incasts) continue;
      for (const IncastResult& incast : job.incasts->each) {
        const Completion& own = incast.completion;
        text += fmt::format("{},{}\n",
                            fields(run.variant, job.name, incast.to, incast.senders, own.size,
                                   incast.is_in_warm_up ? 1 : 0, incast.start, incast.ideal),
                            own.has_ended ? fields(incast.start + own.time, own.time, own.slowdown) : ",,");
      }
    }
  }
  return text;
}

std::string queue_lengths_csv(std::span<const RunResult> runs) {
  std::string text = "variant,port,up_to_bytes,samples,cumulative_share\n";
  for (const RunResult& run : runs) {
    if (!run.queues) continue;
    text += length_rows(run.variant, "all", run.queues->all);
    for (const QueueDistribution& port : run.queues->busiest)
      text += length_rows(run.variant, port.port, port);
  }
  return text;
}

}  // namespace sluice
