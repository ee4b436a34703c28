// Runs a program without a clock, to match its messages and to find what would wait for ever.
#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <unordered_map>

#include "core/error.hpp"
#include "traffic-gen/workload/program_builder.hpp"

namespace sluice {
namespace {

class DryRun {
 public:
  DryRun(Program& program, const OpLists& followers, const ProgramBuilder::PlaceName& name_of)
      : program_(program),
        ops_(program.ops),
        followers_(followers),
        name_of_(name_of),
        waits_for_(ops_.size()),
        next_in_line_(ops_.size(), kNoOp),
        is_done_(ops_.size()),
        attendees_(program.instances.size()) {}

  DryRunFindings run() {
    for (OpId id = 0; id < ops_.size(); ++id) {
      waits_for_[id] = static_cast<std::uint32_t>(program_.before.of(id).size());
      if (waits_for_[id] == 0) ready_.push_back(id);
    }
    for (; !ready_.empty(); ready_.pop_front()) start(ready_.front());
    if (program_.order.size() < ops_.size()) throw InputError(explain_blockage());

    std::vector<OpId> unreceived;
    for (const auto& entry : lines_) {
      for (OpId send = entry.second.first; send != kNoOp; send = next_in_line_[send])
        unreceived.push_back(send);
    }
    std::ranges::sort(unreceived);
    for (const OpId send : unreceived) {
      const auto receive = static_cast<OpId>(ops_.size());
      ops_.push_back({.kind = Step::Kind::kReceive, .rank = ops_[send].peer, .peer = ops_[send].rank});
      program_.before.starts.push_back(program_.before.starts.back());
      program_.order.push_back(receive);
      match(send, receive);
    }
    return {unreceived.size(), resized_};
  }

 private:
  using Op = Program::Op;
  using Envelope = std::tuple<Rank, Rank, std::uint32_t>;  // from, to and label
  static constexpr OpId kNoOp = ~OpId{0};

  /// Sends that wait for a receive, or receives that wait for a send.
  struct Line {
    OpId first;
    OpId last;
  };

  static Envelope envelope_of(const Op& op) {
    return op.kind == Step::Kind::kSend ? Envelope{op.rank, op.peer, op.tag}
                                        : Envelope{op.peer, op.rank, op.tag};
  }

  void start(OpId id) {
    const Op& op = ops_[id];
    if (op.kind == Step::Kind::kCompute) return complete(id);
    if (op.kind != Step::Kind::kNested) return post(id);
    std::vector<OpId>& present = attendees_[op.link];
    present.push_back(id);
    if (present.size() < members_of(op).size()) return;
    for (const OpId member : std::exchange(present, {})) complete(member);
  }

  void post(OpId id) {
    const bool is_send = ops_[id].kind == Step::Kind::kSend;
    if (is_send) complete(id);
    const auto [entry, is_first] = lines_.try_emplace(envelope_of(ops_[id]), Line{id, id});
    Line& line = entry->second;
    if (is_first) return;
    const OpId other = line.first;
    if (ops_[other].kind == ops_[id].kind) {
      line.last = next_in_line_[line.last] = id;
      return;
    }
    line.first = next_in_line_[other];
    if (line.first == kNoOp) lines_.erase(entry);
    match(is_send ? id : other, is_send ? other : id);
    complete(is_send ? other : id);
  }

  /// From here on, the two have a tag of their own in place of their label.
  void match(OpId send, OpId receive) {
    std::uint32_t& count = messages_between_[std::uint64_t{ops_[send].rank} << 32U | ops_[send].peer];
    ops_[send].tag = ops_[receive].tag = count;
    count += program_.tags_of(ops_[send]);
    program_.message_tags = std::max(program_.message_tags, count);
    ops_[receive].link = send;
    if (ops_[receive].amount != 0 && ops_[receive].amount != ops_[send].amount) ++resized_;
    ops_[receive].amount = ops_[send].amount;
  }

  void complete(OpId id) {
    is_done_[id] = true;
    program_.order.push_back(id);
    for (const OpId follower : followers_.of(id)) {
      if (--waits_for_[follower] == 0) ready_.push_back(follower);
    }
  }

  [[nodiscard]] const std::vector<Rank>& members_of(const Op& op) const {
    return program_.groups[program_.instances[op.link].group].ranks;
  }
  [[nodiscard]] std::string name_of(OpId id) const {
    return name_of_ ? name_of_(ops_[id].rank, ops_[id].place) : fmt::format("step {}", id);
  }

  /// Follows what waits for what, until it comes round or finds that something is missing.
  [[nodiscard]] std::string explain_blockage() const {
    std::map<Envelope, OpId> pending_sends;
    std::map<std::uint32_t, OpId> latecomers;  // by instance
    for (OpId id = 0; id < ops_.size(); ++id) {
      if (waits_for_[id] > 0 && ops_[id].kind == Step::Kind::kSend)
        pending_sends.emplace(envelope_of(ops_[id]), id);
      if (waits_for_[id] > 0 && ops_[id].kind == Step::Kind::kNested) latecomers.emplace(ops_[id].link, id);
    }
    std::vector<OpId> trail;
    std::vector<bool> is_on_trail(ops_.size());
    auto id = static_cast<OpId>(std::find(is_done_.begin(), is_done_.end(), false) - is_done_.begin());
    while (!is_on_trail[id]) {
      is_on_trail[id] = true;
      trail.push_back(id);
      const Op& op = ops_[id];
      if (waits_for_[id] > 0) {
        const std::span<const OpId> before = program_.before.of(id);
        id = *std::ranges::find_if(before, [this](OpId each) { return !is_done_[each]; });
      } else if (op.kind == Step::Kind::kReceive && pending_sends.contains(envelope_of(op))) {
        id = pending_sends.at(envelope_of(op));
      } else if (op.kind == Step::Kind::kNested && latecomers.contains(op.link)) {
        id = latecomers.at(op.link);
      } else {
        return describe_missing(id);
      }
    }
    return describe_cycle({std::ranges::find(trail, id), trail.end()});
  }

  [[nodiscard]] std::string describe_missing(OpId id) const {
    const Op& op = ops_[id];
    if (op.kind == Step::Kind::kReceive) {
      return fmt::format(
          "{}: unmatched receive: rank {} would wait for ever, since rank {} has no further send to it with "
          "this tag",
          name_of(id), op.rank, op.peer);
    }
    std::vector<Rank> absent = members_of(op);
    for (const OpId present : attendees_[op.link]) std::erase(absent, ops_[present].rank);
    return fmt::format(
        "{}: rank {} would wait for ever in this collective, which rank {} never joins; is its trace "
        "truncated?",
        name_of(id), op.rank, absent.front());
  }

  [[nodiscard]] std::string describe_cycle(std::span<const OpId> cycle) const {
    constexpr std::size_t kMostNamed = 8;
    std::string text =
        fmt::format("{}: a dependency cycle: this step of rank {}", name_of(cycle[0]), ops_[cycle[0]].rank);
    for (const OpId id : cycle.subspan(1, std::min(cycle.size() - 1, kMostNamed)))
      text += fmt::format(" waits for {} (rank {}), which", name_of(id), ops_[id].rank);
    if (cycle.size() > kMostNamed + 1)
      text += fmt::format(", through {} more steps,", cycle.size() - kMostNamed - 1);
    return text + (cycle.size() == 1 ? " waits for itself" : " waits for the first");
  }

  Program& program_;
  std::vector<Op>& ops_;
  const OpLists& followers_;
  const ProgramBuilder::PlaceName& name_of_;
  std::vector<std::uint32_t> waits_for_;
  std::vector<OpId> next_in_line_;
  std::vector<bool> is_done_;
  std::vector<std::vector<OpId>> attendees_;  // by instance
  std::deque<OpId> ready_;
  std::unordered_map<Envelope, Line, boost::hash<Envelope>> lines_;
  std::unordered_map<std::uint64_t, std::uint32_t> messages_between_;
  std::size_t resized_ = 0;
};

}  // namespace

DryRunFindings dry_run(Program& program, const OpLists& followers, const ProgramBuilder::PlaceName& name_of) {
  return DryRun(program, followers, name_of).run();
}

}  // namespace sluice
