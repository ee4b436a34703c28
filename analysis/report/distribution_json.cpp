#include "analysis/report/distribution_json.hpp"

#include <nlohmann/json.hpp>

namespace sluice {
namespace {

using nlohmann::ordered_json;

template <class Number>
ordered_json number_or_null(const std::optional<Number>& number) {
  return number ? ordered_json(*number) : ordered_json();
}

ordered_json statistics_json(const Statistics& statistics) {
  ordered_json json;
  for (const Statistic& each : kStatistics) json[each.name] = number_or_null(statistics.*each.member);
  return json;
}

/// `json` has what comes before the figures.
ordered_json group_json(const GroupFigures& group, Certainty certainty, const char* time_name = "fct_us",
                        ordered_json json = {}) {
  const bool is_final = certainty == Certainty::kFinal;
  if (is_final) {
    json["count"] = group.count;
    json["unfinished"] = group.unfinished;
  }
  json[time_name] = statistics_json(is_final ? group.final_time_us() : group.time_us);
  json["slowdown"] = statistics_json(is_final ? group.final_slowdown() : group.slowdown);
  return json;
}

ordered_json lengths_json(const QueueDistribution& lengths, ordered_json json) {
  for (const Statistic& each : kStatistics) {
    if (each.per_thousand > 0)
      json[std::string(each.name) + "_bytes"] = number_or_null(lengths.percentile(each.per_thousand));
  }
  return json;
}

}  // namespace

ordered_json by_size_json(const std::optional<SizeResults>& sizes, Certainty certainty) {
  if (!sizes) return {};
  ordered_json json;
  if (certainty == Certainty::kFinal) {
    json["in_warm_up"] = sizes->in_warm_up;
    json["short_up_to_bytes"] = number_or_null(sizes->short_up_to);
  }
  json["all"] = group_json(sizes->all, certainty);
  json["short"] = sizes->short_up_to ? group_json(sizes->short_flows, certainty) : ordered_json();
  json["long"] = sizes->short_up_to ? group_json(sizes->long_flows, certainty) : ordered_json();
  ordered_json& buckets = json["buckets"] = ordered_json::array();
  for (const SizeBucket& bucket : sizes->buckets)
    buckets.push_back(group_json(bucket, certainty, "fct_us", {{"up_to_bytes", bucket.up_to}}));
  return json;
}

ordered_json incasts_json(const std::optional<IncastResults>& incasts, Certainty certainty) {
  if (!incasts) return {};
  ordered_json first;
  if (certainty == Certainty::kFinal) first["in_warm_up"] = incasts->in_warm_up;
  return group_json(incasts->measured, certainty, "time_us", std::move(first));
}

ordered_json queues_json(const std::optional<QueueResults>& queues) {
  if (!queues) return {};
  const QueueDistribution& busiest = queues->busiest.front();
  return {{"all", lengths_json(queues->all, {{"ports", queues->ports}})},
          {"busiest", lengths_json(busiest, {{"port", busiest.port}})}};
}

}  // namespace sluice
