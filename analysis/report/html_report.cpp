// The page's script, page/report.js, draws all of it from the JSON that is made here.
#include "analysis/report/html_report.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "analysis/report/comparison_table.hpp"
#include "analysis/report/distribution_json.hpp"
#include "analysis/report/html_page.hpp"
#include "analysis/report/page/assets.hpp"

namespace sluice {
namespace {

using PageData = nlohmann::json;

/// With the page's own 200 KB and the summaries, it stays under 10 MB.
constexpr std::size_t kMostPlotBytes = 8'000'000;
constexpr std::size_t kMostLinksDrawn = 5000;
constexpr std::size_t kCdfPoints = 200;
constexpr std::size_t kMostCdfs = 16;

double rounded_us(Time time) { return std::round(to_us(time) * 1e3) / 1e3; }
double to_five_digits(double value) {
  double scale = 1;
  while (std::abs(value) * scale < 1e4 && scale < 1e22) scale *= 10;
  return std::round(value * scale) / scale;
}

PageData topology_data(const RunResult& run, const PlotData& plots) {
  const auto load_of = [&](std::size_t link) {
    return std::max(run.ports[plots.links[link][0]].busy_share, run.ports[plots.links[link][1]].busy_share);
  };
  std::vector<std::size_t> drawn(plots.links.size());
  std::iota(drawn.begin(), drawn.end(), 0);
  std::ranges::stable_sort(drawn, std::greater{}, load_of);
  drawn.resize(std::min(drawn.size(), kMostLinksDrawn));

  std::map<NodeId, std::size_t> index_of;
  for (const std::size_t link : drawn)
    index_of.insert({{plots.link_nodes[link][0], 0}, {plots.link_nodes[link][1], 0}});
  PageData data{{"nodes", PageData::array()}, {"links", PageData::array()}, {"total", plots.links.size()}};
  for (auto& [node, index] : index_of) {
    index = data["nodes"].size();
    data["nodes"].push_back(PageData::array({plots.node_names[node], plots.tier_of_node[node]}));
  }
  for (const std::size_t link : drawn) {
    const Time paused = later(run.ports[plots.links[link][0]].paused, run.ports[plots.links[link][1]].paused);
    data["links"].push_back({index_of[plots.link_nodes[link][0]], index_of[plots.link_nodes[link][1]],
                             to_five_digits(100 * load_of(link)), rounded_us(paused)});
  }
  return data;
}

PageData span_data(const std::vector<SpanRow>& rows) {
  PageData data = PageData::array();
  for (const SpanRow& row : rows) {
    PageData spans = PageData::array();
    for (const Spans::Span& span : row.spans)
      spans.push_back({rounded_us(span.from), rounded_us(span.to), std::round(100 * span.share()) / 100});
    data.push_back({{"name", row.name}, {"kind", row.kind}, {"spans", spans}});
  }
  return data;
}

PageData flow_data(const RunResult& run, const FlowTrace& trace) {
  std::map<std::string, std::vector<std::pair<double, double>>> points;
  for_each_value(trace, [&](Time at, const std::string& name, double value) {
    points[name].emplace_back(rounded_us(at), to_five_digits(value));
  });
  return {{"name", fmt::format("{} {}>{}{}", trace.job, run.host_label(trace.from), run.host_label(trace.to),
                               trace.channel > 0 ? fmt::format(" #{}", trace.channel) : "")},
          {"period", rounded_us(trace.period)},
          {"variables", points}};
}

/// By variable, a line for each of the nodes that were busy longest.
PageData node_data(const std::vector<NodeTrace>& traces) {
  constexpr std::size_t kMostNodes = 16;
  constexpr std::size_t kMostPoints = 1024;
  std::vector<std::reference_wrapper<const NodeTrace>> sorted(traces.begin(), traces.end());
  std::ranges::stable_sort(sorted, std::greater{}, [](const NodeTrace& each) {
    return each.log.sampling.period * std::ssize(each.log.samples);
  });
  PageData data = PageData::object();
  for (const NodeTrace& trace : sorted) {
    const auto& [names, sampling, samples, due_at] = trace.log;
    for (std::size_t variable = 0; variable < names.size(); ++variable) {
      PageData& lines = data[names[variable]];
      if (lines.size() == kMostNodes) continue;
      PageData points = PageData::array();
      for (std::size_t index = 0; index < samples.size(); index += samples.size() / kMostPoints + 1) {
        if (variable < samples[index].values.size())
          points.push_back({rounded_us(samples[index].at), to_five_digits(samples[index].values[variable])});
      }
      lines.push_back({{"name", trace.node}, {"points", points}});
    }
  }
  return data;
}

PageData plot_data_of(const RunResult& run, const PlotData& plots) {
  PageData data{{"topology", topology_data(run, plots)}, {"pauses", span_data(plots.pauses)},
                {"ranks", span_data(plots.ranks)},       {"nodes", node_data(run.node_traces)},
                {"queues", PageData::array()},           {"flows", PageData::array()}};
  for (const QueuePlot& queue : plots.queues) {
    PageData& each = data["queues"].emplace_back(
        PageData{{"name", queue.port}, {"period", rounded_us(queue.period)}, {"peaks", queue.peaks}});
    if (queue.ecn) each.update({{"kmin", queue.ecn->kmin}, {"kmax", queue.ecn->kmax}});
    if (queue.pfc) each["pfc"] = *queue.pfc;
  }
  for (const FlowTrace& trace : plots.flows) data["flows"].push_back(flow_data(run, trace));
  return data;
}

/// Evenly in rank, and always with the fastest and the slowest. The times are `percent` of all, so the curve
/// of a job that was cut off stays below 100%.
PageData cdf_data(std::vector<Time> times, double percent) {
  if (percent == 0) return PageData::array();
  std::ranges::sort(times);
  PageData points = PageData::array();
  const std::size_t count = std::min(times.size(), kCdfPoints);
  for (std::size_t point = 0; point < count; ++point) {
    const std::size_t rank = count > 1 ? point * (times.size() - 1) / (count - 1) : 0;
    points.push_back({rounded_us(times[rank]), to_five_digits(percent * static_cast<double>(rank + 1) /
                                                              static_cast<double>(times.size()))});
  }
  return points;
}

PageData cdf_data(const JobResult& job) {
  std::vector<Time> times;
  times.reserve(job.flows.size());
  for (const FlowResult& flow : job.flows) times.push_back(flow.end - flow.start);
  return cdf_data(std::move(times), job.unfinished ? 100 * job.unfinished->share_finished.value_or(0) : 100);
}

PageData cdf_data(const IncastResults& incasts) {
  std::vector<Time> times;
  for (const IncastResult& incast : incasts.each) {
    if (incast.completion.has_ended && !incast.is_in_warm_up) times.push_back(incast.completion.time);
  }
  const double percent =
      100 * static_cast<double>(times.size()) / std::max(static_cast<double>(incasts.measured.count), 1.0);
  return cdf_data(std::move(times), percent);
}

PageData length_data(const QueueDistribution& lengths) {
  PageData data{{"port", lengths.port}, {"steps", PageData::array()}};
  for (const QueueDistribution::Step& step : lengths.steps)
    data["steps"].push_back({step.up_to, step.samples});
  return data;
}

PageData latency_data(const FrameLatencies& latencies) {
  PageData points = PageData::array();
  std::int64_t frames = 0;
  for (const FrameLatencies::Bin& bin : latencies.bins(4)) {
    frames += bin.count;
    points.push_back(
        {rounded_us(earlier(bin.until, latencies.most())),
         to_five_digits(100 * static_cast<double>(frames) / static_cast<double>(latencies.count()))});
  }
  return points;
}

PageData run_data(const RunResult& run, bool has_room) {
  PageData data{{"variant", run.variant},
                {"duration", rounded_us(run.duration)},
                {"has_packets", !run.fluid},
                {"remarks", remarks_of(run)},
                {"jobs", PageData::array()}};
  for (const JobResult& job :
       std::span(run.jobs).first(has_room ? std::min(run.jobs.size(), kMostCdfs) : 0)) {
    PageData& each = data["jobs"].emplace_back(PageData{{"name", job.name}, {"cdf", cdf_data(job)}});
    if (job.incasts) each["incasts"] = cdf_data(*job.incasts);
    if (job.by_size) each["sizes"] = by_size_json(job.by_size, Certainty::kFinal);
    if (job.streams) each["latencies"] = latency_data(job.streams->total.latencies);
    if (job.unfinished && !job.unfinished->has_all_flows) each["cut_off"] = true;
    if (!job.gap) continue;
    each["parts"] = {rounded_us(earlier(job.ideal, job.time.value())), rounded_us(job.gap->paused),
                     rounded_us(job.gap->rate_limited), rounded_us(job.gap->retransmitting),
                     rounded_us(job.gap->waiting)};
    if (run.live) each["parts"].push_back(rounded_us(job.gap->skipped));
  }
  if (run.queues && has_room) {
    data["lengths"] = {{"all", length_data(run.queues->all)},
                       {"busiest", length_data(run.queues->busiest.front())}};
    data["cut_off"] = run.status != Status::kCompleted;
  }
  if (run.plots && has_room) data["plots"] = plot_data_of(run, *run.plots);
  return data;
}

std::string text_of(const PageData& data) {
  return data.dump(-1, ' ', false, PageData::error_handler_t::replace);
}

}  // namespace

std::string html_report(std::span<const RunResult> runs, const std::string& title) {
  const std::string heading =
      text_of({{"title", title}, {"version", SLUICE_VERSION}, {"table", comparison_rows(runs)}});
  std::vector<std::string> variants;
  std::size_t size = heading.size();
  for (const RunResult& run : runs) {
    std::string text = text_of(run_data(run, true));
    if (size + text.size() > kMostPlotBytes) text = text_of(run_data(run, false));
    size += variants.emplace_back(std::move(text)).size();
  }
  return html_page(fmt::format(R"({{"heading":{},"runs":[{}]}})", heading, fmt::join(variants, ",")),
                   page::report());
}

}  // namespace sluice
