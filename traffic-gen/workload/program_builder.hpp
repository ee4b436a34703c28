#pragma once

#include <map>

#include "traffic-gen/lowering/collective_settings.hpp"
#include "traffic-gen/workload/pattern.hpp"
#include "traffic-gen/workload/program.hpp"

namespace sluice {

/// Takes ops in any order, and checks that they can all run. All calls throw InputError.
class ProgramBuilder {
 public:
  using GroupId = std::uint32_t;
  /// Such as "file:12", for an error message.
  using PlaceName = std::function<std::string(Rank rank, std::uint32_t place)>;

  static constexpr std::size_t kMostOps = 50'000'000;

  /// The cluster must outlive it.
  ProgramBuilder(std::vector<HostId> hosts, const Cluster& cluster,
                 std::shared_ptr<const Lowering> lowering = TextbookLowering::usual());

  [[nodiscard]] Rank ranks() const { return static_cast<Rank>(program_->hosts.size()); }
  /// For the ops that follow.
  void set_place(std::size_t place) { place_ = static_cast<std::uint32_t>(place); }

  OpId compute(Rank rank, Time duration, std::uint8_t processor = 0);
  /// It takes no time, and only joins others.
  OpId join(Rank rank);
  /// Sends and receives with the same ends and label match in the order in which they can start.
  OpId send(Rank rank, Rank to, Bytes size, std::uint32_t label = 0);
  /// It takes its send's size. Any that it `expects` is only compared with that.
  OpId receive(Rank rank, Rank from, std::uint32_t label = 0, Bytes expects = 0);

  GroupId group(std::vector<Rank> ranks);
  GroupId group_of_all();
  /// The members' first calls on a group are one collective, then their second calls, and so on. In a group
  /// of one it takes no time.
  OpId collective(GroupId group, Member member, const CollectiveCall& call);

  [[nodiscard]] bool is_in_one_server(GroupId group) const { return program_->groups[group].servers == 1; }
  /// For such a group, under a server model: what the call takes by itself. It is for the caller to spend
  /// that time.
  Time time_inside(GroupId group, Member member, const CollectiveCall& call);
  /// The payload of those calls.
  [[nodiscard]] Bytes bytes_inside() const { return bytes_inside_; }

  /// See Step::exposes. Returns the op.
  OpId exposing(Parallelism kind, OpId op) {
    program_->ops[op].exposes = kind;
    return op;
  }

  /// Both are one rank's.
  void order(OpId first, OpId second) { edges_.emplace_back(first, second); }
  /// Returns `op`, which becomes `last`.
  OpId append(std::optional<OpId>& last, OpId op) {
    if (last) order(*last, op);
    return *(last = op);
  }

  /// The notes tell of any sends that had no receive, or one of another size.
  PlacedWorkload finish(const Repetition& repetition, const PlaceName& name_of = {},
                        std::optional<double> bus_bytes = {}) &&;

 private:
  struct Calls {
    std::vector<std::uint32_t> instances;
    std::vector<std::uint32_t> made;  // by member
    std::vector<std::optional<OpId>> last_in_switches;
  };

  /// Of a call: its operation, its size, and its group's ranks and servers.
  using CallShape = std::tuple<Operation, Bytes, std::int64_t, std::int64_t>;
  struct TimedCall {
    Time time;
    Bytes bytes;
    std::size_t channels;
  };

  OpId add(Program::Op op);
  std::uint32_t instance_for(GroupId group, const CollectiveCall& call);
  void note_choice(const CollectiveCall& call, const RankGroup& group, std::size_t channels);
  /// Returns whether it has any.
  bool note_reductions(const Collective& collective, const Program::Group& group);

  const Cluster& cluster_;
  std::shared_ptr<Program> program_ = std::make_shared<Program>();
  std::vector<std::pair<OpId, OpId>> edges_;
  std::vector<Calls> calls_;                 // by group
  std::vector<std::uint32_t> next_channel_;  // by rank
  std::map<std::tuple<GroupId, Operation, Bytes, Member, std::optional<Time>>, std::uint32_t> collective_of_;
  std::vector<bool> uses_switches_;  // by collective
  std::map<CallShape, CollectiveChoice> choices_;
  std::map<CallShape, TimedCall> timed_calls_;
  std::set<SwitchReduction> reductions_;
  Bytes bytes_inside_ = 0;
  std::uint32_t place_ = 0;
};

struct DryRunFindings {
  std::size_t unreceived = 0;  ///< sends that had no receive, and got one
  std::size_t resized = 0;     ///< receives that expected another size
};

/// Fills in the order of the ops, and which send each receive takes. Throws InputError if some ops could
/// never run.
DryRunFindings dry_run(Program& program, const OpLists& followers, const ProgramBuilder::PlaceName& name_of);

}  // namespace sluice
