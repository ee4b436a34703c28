// Replays an AICB workload as SimAI does: forward down the file, and backward up it. A GPU waits for each
// collective, except that those of weight gradients run behind its compute, one after another.
#include <fmt/format.h>

#include "traffic-gen/workload/traces/aicb_file.hpp"

namespace sluice {
namespace {

class AicbReplay {
 public:
  explicit AicbReplay(const TraceRequest& request)
      : request_(request),
        path_(request.only_file()),
        file_(AicbFile::read(path_, report_)),
        program_(
            placing_errors([this] { return path_; },
                           [&] { return request.program_for(rank_count(), file_.tensor.value_or(1)); })) {}

  PlacedWorkload read() && {
    report_.imported("rows", std::ssize(file_.layers));
    if (file_.layers.size() * program_.ranks() > ProgramBuilder::kMostOps)
      throw InputError(fmt::format("{}: {} rows on {} GPUs are over the {} steps that are possible", path_,
                                   file_.layers.size(), program_.ranks(), ProgramBuilder::kMostOps));
    placing_errors([this] { return path_; },
                   [this] {
                     for (rank_ = 0; rank_ < program_.ranks(); ++rank_) add_rank();
                   });
    if (file_.stages > 1)
      report_.not_carried_over(
          fmt::format("the pipeline: the rows are one of its {} stages, and the sends between "
                      "those and their bubble are not in them",
                      file_.stages));
    return with_report(std::move(program_).finish(request_.repetition), report_);
  }

 private:
  using Layer = AicbFile::Layer;

  /// `size` ranks that lie `stride` apart.
  struct Shape {
    Rank size;
    Rank stride;
  };

  /// Those of one stage; or as in SimAI, as many as there are.
  std::size_t rank_count() {
    const std::size_t unit = std::size_t{file_.tensor.value_or(1)} * file_.experts;
    const std::size_t hosts = request_.host_count();
    std::size_t wanted = request_.has_topology() ? hosts : std::max<std::size_t>(2 * unit, 8);
    if (file_.gpus && !request_.placement.hosts) wanted = *file_.gpus / file_.stages;
    const std::size_t ranks = std::max<std::size_t>(std::min(wanted, hosts) / unit, 1) * unit;
    if (!file_.gpus) report_.assume(fmt::format("it runs on {} GPUs, where the file does not say", ranks));
    if (file_.gpus && ranks * file_.stages != *file_.gpus)
      report_.not_carried_over(
          fmt::format("all_gpus of {} with a pp of {}: it runs on {} GPUs, in whole groups of {}",
                      *file_.gpus, file_.stages, ranks, unit));
    if (ranks < 2) throw InputError("it is for one GPU, and so has no traffic");
    return ranks;
  }

  /// Tensor groups are neighbours, and the others take like places in them.
  [[nodiscard]] Shape shape_of(AicbFile::Group group) const {
    const Rank ranks = program_.ranks();
    const Rank tensor = file_.tensor.value_or(1);
    if (group == AicbFile::Group::kTensor) return {file_.tensor.value_or(ranks), 1};
    if (group == AicbFile::Group::kData) return {ranks / tensor, tensor};
    if (group == AicbFile::Group::kExpert) return {file_.experts, tensor};
    return {ranks / tensor / file_.experts, tensor * file_.experts};
  }

  ProgramBuilder::GroupId group_for(AicbFile::Group kind, Shape shape, Member member) {
    const Rank first = rank_ - static_cast<Rank>(member) * shape.stride;
    const auto [entry, is_new] = groups_.try_emplace({kind, first});
    if (!is_new) return entry->second;
    std::vector<Rank> ranks(shape.size);
    for (Rank index = 0; index < shape.size; ++index) ranks[index] = first + index * shape.stride;
    return entry->second = program_.group(std::move(ranks));
  }

  void add_rank() {
    last_ = last_behind_ = std::nullopt;
    for (const Layer& layer : file_.layers) add_phase(layer, layer.forward, false);
    for (std::size_t index = file_.layers.size(); index-- > 0;) {
      const Layer& layer = file_.layers[index];
      if (layer.recomputes) recompute_before(index);
      add_phase(layer, layer.input_gradient, false);
      add_phase(layer, layer.weight_gradient, !file_.is_micro_benchmark);
    }
    end_compute();
  }

  void recompute_before(std::size_t end) {
    std::size_t first = end;
    while (first > 0 && !file_.layers[first].is_checkpoint) --first;
    for (; first < end; ++first) add_phase(file_.layers[first], file_.layers[first].forward, false);
  }

  void add_phase(const Layer& layer, const AicbFile::Phase& phase, bool runs_behind) {
    // A time of 1 is a filler.
    if (phase.compute > 1ns) computing_ += phase.compute;
    if (computing_ > kind::kLongestTime) end_compute();
    if (!phase.operation) return;
    const Shape shape = shape_of(phase.group);
    if (rank_ == 0) count(layer, phase, shape);
    if (shape.size == 1) return;
    end_compute();
    const Member member = rank_ / shape.stride % shape.size;
    const OpId op =
        program_.collective(group_for(phase.group, shape, member), member, {*phase.operation, phase.size});
    if (runs_behind && last_) program_.order(*last_, op);
    std::optional<OpId>& last = runs_behind ? last_behind_ : last_;
    program_.append(last, op);
    if (&phase == &layer.weight_gradient && layer.update > 1ns)
      program_.append(last, program_.compute(rank_, layer.update, 1));
  }

  void count(const Layer& layer, const AicbFile::Phase& phase, Shape shape) {
    if (shape.size == 1)
      return report_.skipped("collectives in a group of one GPU",
                             [&] { return fmt::format("{}:{}", path_, layer.line); });
    report_.imported("collectives");
    report_.imported("B in their buffers", phase.size);
  }

  void end_compute() {
    if (computing_ > Time{}) program_.append(last_, program_.compute(rank_, std::exchange(computing_, {})));
  }

  const TraceRequest& request_;
  const std::string& path_;
  ImportReport report_;
  AicbFile file_;
  ProgramBuilder program_;
  std::map<std::pair<AicbFile::Group, Rank>, ProgramBuilder::GroupId> groups_;  // by their first rank
  // Of the rank under way.
  Rank rank_ = 0;
  std::optional<OpId> last_;
  std::optional<OpId> last_behind_;
  Time computing_{};
};

}  // namespace

PlacedWorkload read_aicb(const TraceRequest& request) { return AicbReplay(request).read(); }

}  // namespace sluice
