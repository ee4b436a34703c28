// Runs an MSCCL algorithm as its interpreter does: a piece of every chunk goes through all of a block's
// steps, and then the next piece. A step that sends does not wait for its message to arrive.
#include <fmt/format.h>

#include "core/quantity.hpp"
#include "traffic-gen/workload/traces/msccl_file.hpp"

namespace sluice {
namespace {

class MscclReplay {
 public:
  explicit MscclReplay(const TraceRequest& request)
      : request_(request),
        path_(request.only_file()),
        file_(MscclFile::read(path_, report_)),
        program_(placing_errors([this] { return path_; }, [&] { return request.program_for(file_.gpus); })),
        last_in_block_(file_.blocks) {}

  PlacedWorkload read() && {
    const Bytes size = choose_size();
    const Bytes chunk = size / file_.chunks;
    const std::int64_t pieces = divide_up(chunk, file_.piece);
    if (static_cast<std::size_t>(pieces) * (3 * file_.instructions.size() + 1) > ProgramBuilder::kMostOps)
      throw SettingError("size", fmt::format("{} pieces through {} steps each are more than is possible",
                                             pieces, file_.instructions.size()));
    for (Bytes done = 0; done < chunk; done += file_.piece) add_piece(std::min(file_.piece, chunk - done));

    std::optional<double> bus_bytes;
    if (file_.operation && request_.repetition.interval == Time{})
      bus_bytes = bus_factor(*file_.operation, file_.gpus) * static_cast<double>(size) *
                  static_cast<double>(request_.repetition.all());
    PlacedWorkload placed = std::move(program_).finish(
        request_.repetition, [this](Rank, std::uint32_t line) { return fmt::format("{}:{}", path_, line); },
        bus_bytes);
    check_result(dynamic_cast<const Program&>(*placed.workload));
    return with_report(std::move(placed), report_);
  }

 private:
  Bytes choose_size() {
    const Bytes unit = file_.chunks * kElementSize;
    const Bytes most = file_.most > 0 ? file_.most : kTiB;
    if (const std::optional<Bytes> given = request_.settings.size) {
      if (*given % unit != 0)
        throw SettingError(
            "size", fmt::format("{} B are not {} chunks of whole elements; did you mean \"{}B\"?", *given,
                                file_.chunks, divide_up(*given, unit) * unit));
      if (*given < file_.least || *given > most)
        report_.note(
            fmt::format("MSCCL would not choose it at this size: it is for {} to {} B", file_.least, most));
      return *given;
    }
    const Bytes size =
        std::max(std::min(divide_up(std::max(kMiB, file_.least), unit), most / unit), Bytes{1}) * unit;
    report_.assume(fmt::format("the whole buffer is {}; the job's `size` sets it", format_size(size)));
    return size;
  }

  /// An instruction is a join, with any receive before it and any send after it. The first piece's joins are
  /// the first ops.
  void add_piece(Bytes size) {
    std::vector<OpId> joins;
    joins.reserve(file_.instructions.size());
    for (const MscclFile::Instruction& step : file_.instructions) {
      program_.set_place(step.line);
      joins.push_back(program_.join(step.gpu));
    }
    for (std::size_t index = 0; index < joins.size(); ++index) {
      const MscclFile::Instruction& step = file_.instructions[index];
      program_.set_place(step.line);
      const OpId first = step.receives
                             ? program_.receive(step.gpu, step.from, static_cast<std::uint32_t>(step.sender))
                             : joins[index];
      if (step.waits_for) program_.order(joins[*step.waits_for], first);
      program_.append(last_in_block_[step.block], first);
      if (step.receives) program_.append(last_in_block_[step.block], joins[index]);
      if (step.sends)
        program_.order(joins[index], program_.send(step.gpu, step.to, size * step.count,
                                                   static_cast<std::uint32_t>(index)));
    }
  }

  void check_result(const Program& program) {
    constexpr std::array kDefined{Operation::kAllReduce, Operation::kReduceScatter, Operation::kAllGather,
                                  Operation::kAllToAll};
    if (std::ranges::find(kDefined, file_.operation) == kDefined.end())
      return report_.assume("its result is right, since the file does not define that");
    std::vector<std::size_t> order;
    for (const OpId op : program.order) {
      if (op < file_.instructions.size()) order.push_back(op);
    }
    if (const std::optional<std::string> flaw = flaw_in(file_, order))
      throw InputError(fmt::format("{}: the algorithm is wrong: {}. With coll=\"custom\" it runs unchecked",
                                   path_, *flaw));
    report_.note(fmt::format("followed every chunk through the steps: they make a right {}",
                             name_of(file_.operation.value())));
  }

  const TraceRequest& request_;
  const std::string& path_;
  ImportReport report_;
  MscclFile file_;
  ProgramBuilder program_;
  std::vector<std::optional<OpId>> last_in_block_;
};

}  // namespace

PlacedWorkload read_msccl(const TraceRequest& request) { return MscclReplay(request).read(); }

}  // namespace sluice
