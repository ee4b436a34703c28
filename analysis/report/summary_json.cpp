#include "analysis/report/summary_json.hpp"

#include <nlohmann/json.hpp>

#include "analysis/report/distribution_json.hpp"
#include "wire/format/lldp_text.hpp"

namespace sluice {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kResultFormat = 1;

template <class Type>
Json or_null(const std::optional<Type>& value) {
  return value ? Json(*value) : Json();
}

Json latencies_json(const std::optional<LatencyTimes>& latencies) {
  if (!latencies) return {};
  return {{"count", latencies->count},    {"mean", to_us(latencies->mean)}, {"p50", to_us(latencies->p50)},
          {"p99", to_us(latencies->p99)}, {"p999", to_us(latencies->p999)}, {"max", to_us(latencies->max)}};
}

Json parallelism_json(const ModelStepResult& model) {
  Json json;
  for (std::size_t kind = 0; kind < kParallelismNames.size(); ++kind) {
    json[kParallelismNames[kind]] = {{"exposed_us", to_us(model.exposed[kind])},
                                     {"buffer_bytes", std::llround(model.plan.buffers[kind])},
                                     {"sent_bytes", std::llround(model.plan.sent[kind])}};
  }
  return json;
}

Json step_json(const std::optional<StepResult>& step) {
  if (!step) return {};
  const auto of_model = [&](const std::function<Json(const ModelStepResult&)>& figure) {
    return step->model ? figure(*step->model) : Json();
  };
  return {{"time_us", to_us(step->time)},
          {"compute_us", to_us(step->compute)},
          {"exposed_us", to_us(step->exposed)},
          {"slowest_rank", step->slowest_rank},
          {"tokens_per_s", of_model(&ModelStepResult::tokens_per_s)},
          {"mfu", of_model(&ModelStepResult::mfu)},
          {"parameters", of_model([](const ModelStepResult& model) { return model.plan.parameters; })},
          {"parallelism", of_model(parallelism_json)}};
}

Json collectives_json(const std::vector<CollectiveChoice>& choices) {
  Json json;
  for (const CollectiveChoice& each : choices) {
    json.push_back({{"operation", name_of(each.operation)},
                    {"size_bytes", each.size},
                    {"ranks", each.ranks},
                    {"servers", each.servers},
                    {"algorithm", each.name.algorithm},
                    {"protocol", each.name.protocol},
                    {"channels", each.channels},
                    {"calls", each.calls}});
  }
  return json;
}

Json gap_json(const std::optional<GapResult>& gap) {
  if (!gap) return {};
  return {{"paused", to_us(gap->paused)},
          {"rate_limited", to_us(gap->rate_limited)},
          {"retransmitting", to_us(gap->retransmitting)},
          {"waiting", to_us(gap->waiting)},
          {"skipped", to_us(gap->skipped)}};
}

Json capture_json(const std::optional<CaptureResult>& capture) {
  if (!capture) return {};
  return {{"file", capture->file},
          {"frames", capture->frames},
          {"missed", capture->missed},
          {"over_limit", capture->over_limit}};
}

Json scaling_json(const std::vector<ScalingPoint>& points) {
  Json json;
  for (const ScalingPoint& point : points)
    json.push_back(
        {{"gpus", point.gpus}, {"step", step_json(point.step)}, {"efficiency", or_null(point.efficiency)}});
  return json;
}

Json alone_json(const std::optional<AloneResult>& alone) {
  if (!alone) return {};
  return {{"time_us", to_us(alone->time)},
          {"slowdown", or_null(alone->slowdown)},
          {"latency_us", latencies_json(alone->latency)}};
}

Json bounds_json(const LowerBounds& bounds, bool has_p999) {
  Json json{{"mean", or_null(bounds.mean)}, {"p50", or_null(bounds.p50)}, {"p99", or_null(bounds.p99)}};
  if (has_p999) json["p999"] = or_null(bounds.p999);
  json["max"] = or_null(bounds.max);
  return json;
}

Json unfinished_json(const JobResult& whole) {
  const std::optional<UnfinishedJob>& job = whole.unfinished;
  if (!job) return {};
  const Json latencies = bounds_json(job->latency_us, true);
  return {{"flows", job->flows},
          {"at_least",
           {{"time_us", job->least_time ? Json(to_us(*job->least_time)) : Json()},
            {"fct_us", bounds_json(job->fct_us, false)},
            {"slowdown", bounds_json(job->slowdown, false)},
            {"iteration_us", job->has_requests ? Json() : latencies},
            {"latency_us", job->has_requests ? latencies : Json()},
            {"by_size", by_size_json(whole.by_size, Certainty::kAtLeast)},
            {"incasts", incasts_json(whole.incasts, Certainty::kAtLeast)}}},
          {"at_most", {{"share_met", or_null(job->most_share_met)}}}};
}

/// Of a job that was cut off, only the count is known.
Json latencies_json(const JobResult& job, bool of_requests) {
  const std::optional<LatencyTimes>& latencies = of_requests ? job.latency : job.iteration;
  if (latencies || !job.unfinished || job.unfinished->has_requests != of_requests ||
      job.unfinished->timed_finished == 0)
    return latencies_json(latencies);
  Json json{{"count", job.unfinished->timed_finished}};
  json.update(bounds_json({}, true));
  return json;
}

Json stream_json(const StreamFigures& stream) {
  const FrameLatencies& all = stream.latencies;
  const auto measured = [&](const auto& time_of) {
    return all.count() > 0 ? Json(to_us(time_of())) : Json();
  };
  return {{"sent", or_null(stream.sent)},
          {"received", or_null(stream.received)},
          {"lost", or_null(stream.lost)},
          {"loss_share", or_null(stream.loss_share())},
          {"reordered", or_null(stream.reordered)},
          {"duplicates", or_null(stream.duplicates)},
          {"marked", or_null(stream.marked)},
          {"sent_gbps", or_null(stream.sent_gbps)},
          {"received_gbps", or_null(stream.received_gbps)},
          {"latency_us",
           {{"min", measured([&] { return all.least(); })},
            {"mean", measured([&] { return all.mean(); })},
            {"p50", measured([&] { return all.percentile(500); })},
            {"p99", measured([&] { return all.percentile(990); })},
            {"p999", measured([&] { return all.percentile(999); })},
            {"max", measured([&] { return all.most(); })}}},
          {"timestamps", stream.timestamps ? Json(timestamps_name(*stream.timestamps)) : Json()}};
}

Json streams_json(const std::vector<StreamResult>& streams) {
  constexpr std::size_t kBinWidth = 8;  // 16 bins to a doubling
  Json list = Json::array();
  for (const StreamResult& stream : streams) {
    Json& own = list.emplace_back(Json{{"from", stream.from}, {"to", stream.to}});
    own.update(stream_json(stream));
    Json& histogram = own["histogram"];
    for (const FrameLatencies::Bin& bin : stream.latencies.bins(kBinWidth))
      histogram.push_back({{"from_us", to_us(bin.from)}, {"to_us", to_us(bin.until)}, {"frames", bin.count}});
  }
  return list;
}

Json job_json(const JobResult& job) {
  const auto fct = [&](Time CompletionTimes::*which) {
    return job.fct ? Json(to_us(*job.fct.*which)) : Json();
  };
  const auto slowdown = [&](double Distribution<double>::*which) {
    return job.slowdown ? Json(*job.slowdown.*which) : Json();
  };
  return {{"name", job.name},
          {"pattern", job.pattern},
          {"ranks", job.ranks},
          {"bytes", job.total_bytes},
          {"fabric_bytes", job.fabric_bytes},
          {"inside_bytes", job.inside_bytes},
          {"time_us", job.time ? Json(to_us(*job.time)) : Json()},
          {"ideal_us", to_us(job.ideal)},
          {"share_of_ideal", or_null(job.share_of_ideal)},
          {"gap_us", gap_json(job.gap)},
          {"busbw_gbps", or_null(job.busbw_gbps)},
          {"goodput_gbps", or_null(job.goodput_gbps)},
          {"steady_gbps", or_null(job.steady_gbps)},
          {"wrong", or_null(job.wrong)},
          {"flows_finished", job.flows_finished},
          {"flows_kept", job.flows.size()},
          {"fct_us",
           {{"mean", fct(&CompletionTimes::mean)},
            {"p50", fct(&CompletionTimes::p50)},
            {"p99", fct(&CompletionTimes::p99)},
            {"max", fct(&CompletionTimes::max)}}},
          {"slowdown",
           {{"mean", slowdown(&Distribution<double>::mean)},
            {"p50", slowdown(&Distribution<double>::p50)},
            {"p99", slowdown(&Distribution<double>::p99)},
            {"max", slowdown(&Distribution<double>::max)}}},
          {"fairness", or_null(job.fairness)},
          {"iteration_us", latencies_json(job, false)},
          {"latency_us", latencies_json(job, true)},
          {"share_met", job.latency ? Json(job.latency->share_met) : Json()},
          {"step", step_json(job.step)},
          {"collectives", collectives_json(job.collectives)},
          {"scaling", scaling_json(job.scaling)},
          {"alone", alone_json(job.alone)},
          {"notes", job.notes},
          {"cc", or_null(job.cc)},
          {"unfinished", unfinished_json(job)},
          {"stream", job.streams ? stream_json(job.streams->total) : Json()},
          {"streams", job.streams ? streams_json(job.streams->each) : Json()},
          {"by_size", by_size_json(job.by_size, Certainty::kFinal)},
          {"incasts", incasts_json(job.incasts, Certainty::kFinal)},
          {"packet_share", job.trust ? Json(job.trust->packet_share) : Json()},
          {"likely_error", job.trust ? Json(job.trust->likely_error) : Json()}};
}

Json totals_json(const RunResult& run) {
  const Totals& totals = run.totals;
  Json causes;
  for (std::size_t cause = 0; cause < run.drop_causes().size(); ++cause)
    causes[kDropCauseNames[cause]] = totals.drops_by_cause[cause];
  Json json{{"packet_hops", totals.packet_hops},
            {"drops", totals.drops},
            {"drops_by_cause", causes},
            {"trims", totals.trims},
            {"link_replays", totals.link_replays},
            {"ecn_marks", totals.ecn_marks},
            {"pauses", totals.pauses},
            {"pause_frames", totals.pause_frames},
            {"pause_lapses", totals.pause_lapses},
            {"longest_pause_refresh_gap_us",
             totals.longest_refresh_gap ? Json(to_us(*totals.longest_refresh_gap)) : Json()},
            {"credit_frames", totals.credit_frames},
            {"storms", totals.storms},
            {"storms_ended", totals.storms_ended},
            {"queue_p99_bytes", or_null(totals.queue_p99)},
            {"queue_peak_bytes", or_null(totals.queue_peak)}};
  for (const NicCounterField& field : kNicCounterFields) json[field.name] = totals.nics.*field.member;
  for (Json* const figures : {&json["drops_by_cause"], &json}) {
    for (const auto& entry : figures->items()) {
      const bool has_some = entry.value().is_number() && entry.value() != 0;
      if (!run.has_measured(entry.key(), has_some)) entry.value() = Json();
    }
  }
  return json;
}

Json timing_json(const LiveTiming& timing) {
  return {{"worst_poll_gap_us", to_us(timing.worst_poll_gap)},
          {"lost_share", timing.lost_share},
          {"late_share", timing.late_share},
          {"behind_share", timing.behind_share},
          {"suggested_dilate", timing.kept_up() ? Json() : Json(timing.suggested_dilation)}};
}

Json verbs_json(const VerbsRecord& verbs) {
  return {{"device", verbs.device}, {"gid", verbs.gid}, {"hardware_counters", verbs.hardware_counters}};
}

Json convergence_json(const Dynamics& dynamics) {
  Json epochs = Json::array();
  for (const Epoch& epoch : dynamics.epochs) {
    epochs.push_back({{"start_us", to_us(epoch.start)},
                      {"end_us", to_us(epoch.end)},
                      {"flows", epoch.flows},
                      {"time_us", epoch.convergence ? Json(to_us(*epoch.convergence)) : Json()}});
  }
  return {{"period_us", to_us(dynamics.period)}, {"epochs", epochs}};
}

Json trial_json(const Advice& advice, const AdviceTrial& trial) {
  Json jobs = Json::array();
  for (const AdviceTrial::JobEffect& job : trial.jobs)
    jobs.push_back({{"name", job.name},
                    {"time_us", job.after ? Json(to_us(*job.after)) : Json()},
                    {"ratio", or_null(job.ratio)}});
  return {{"set", advice.settings}, {"helps", trial.helps}, {"text", trial.verdict}, {"jobs", jobs}};
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", finding.kind}, {"text", finding.in_full()}, {"cost_us", to_us(finding.cost)},
            {"try", Json::array()}, {"or_else", Json::array()},  {"trials", Json::array()}};
  for (const Advice* advice : finding.offered()) {
    if (json["try"].empty()) {
      json["try"] = advice->settings;
    } else {
      json["or_else"].push_back(advice->settings);
    }
  }
  for (const Advice& advice : finding.advice) {
    if (advice.trial) json["trials"].push_back(trial_json(advice, *advice.trial));
  }
  return json;
}

Json lldp_neighbours_json(const RunResult& run) {
  Json neighbours = Json::array();
  for (const PortResult& port : run.ports) {
    for (const LldpNeighbour& each : port.detail->lldp.neighbours) {
      Json json{{"node", port.node}, {"port", port.port}, {"peer", port.peer}, {"present", each.is_present}};
      json.update(lldp_json(each.said));
      json["mismatches"] = each.mismatches;
      neighbours.push_back(std::move(json));
    }
  }
  return neighbours;
}

const char* clock_name(const RunResult& run) {
  if (run.verbs) return "verbs";
  return run.live ? "live" : "virtual";
}

Json run_json(const RunResult& run) {
  Json jobs = Json::array();
  for (const JobResult& job : run.jobs) jobs.push_back(job_json(job));
  Json findings = Json::array();
  for (const Finding& finding : run.findings) findings.push_back(finding_json(finding));
  Json changes = Json::array();
  for (const Change& change : run.changes)
    changes.push_back({{"at_us", to_us(change.at)}, {"command", change.command}});
  Json json{
      {"variant", run.variant},
      {"seed", run.seed},
      {"clock", clock_name(run)},
      {"engine", run.verbs ? Json() : Json(run.fluid ? "flow" : "packet")},
      {"trials", run.fluid && run.has_figures()
                     ? Json{{"count", run.fluid->trials}, {"packet_hops", run.fluid->trial_hops}}
                     : Json()},
      {"dilate", run.live ? Json(run.live->dilation) : Json()},
      {"kept_up", run.live ? Json(run.live->timing.kept_up()) : Json()},
      {"timing", run.live ? timing_json(run.live->timing) : Json()},
      {"status", status_name(run.status)},
      {"reason", run.reason.empty() ? Json() : Json(run.reason)},
      {"deadlock",
       run.deadlock ? Json{{"priority", run.deadlock->priority}, {"cycle", run.deadlock->cycle}} : Json()},
      {"waiting", run.waiting},
      {"duration_us", to_us(run.duration)},
      {"jobs", jobs},
      {"totals", totals_json(run)},
      {"queues", queues_json(run.queues)},
      {"verbs", run.verbs ? verbs_json(*run.verbs) : Json()},
      {"convergence", run.dynamics ? convergence_json(*run.dynamics) : Json()},
      {"findings", findings},
      {"capture", capture_json(run.capture)},
      {"replay",
       run.replay ? Json{{"sent", run.replay->sent}, {"delivered", run.replay->delivered}} : Json()},
      {"leaked_mbufs", or_null(run.leaked_mbufs)},
      {"frames_left", or_null(run.frames_left)},
      {"changes", changes},
      {"cost", {{"wall_s", run.cost.wall_s}, {"cpu_s", run.cost.cpu_s}}}};
  if (!run.ports.empty() && run.ports.front().detail) json["lldp"] = lldp_neighbours_json(run);
  return json;
}

}  // namespace

std::string summary_json(std::span<const RunResult> runs, std::span<const std::string> warnings,
                         std::span<const ExpectationResult> expectations) {
  Json summary{{"format", kResultFormat},
               {"version", SLUICE_VERSION},
               {"warnings", Json::array()},
               {"runs", Json::array()},
               {"expectations", Json::array()}};
  for (const std::string& warning : warnings) summary["warnings"].push_back(warning);
  for (const RunResult& run : runs) summary["runs"].push_back(run_json(run));
  for (const ExpectationResult& each : expectations) {
    summary["expectations"].push_back({{"claim", each.claim.empty() ? Json() : Json(each.claim)},
                                       {"variant", each.variant},
                                       {"holds", each.holds},
                                       {"value", or_null(each.value)},
                                       {"text", each.measured}});
  }
  // A warning names the scenario's path, which need not be UTF-8.
  return summary.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice
