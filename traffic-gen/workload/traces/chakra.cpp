// Chakra execution traces, read as ASTRA-sim reads them: a rank's CPU and its GPU each run one node at a
// time.
#include <fmt/format.h>

#include <cmath>
#include <unordered_map>

#include "traffic-gen/workload/traces/chakra_groups.hpp"

namespace sluice {
namespace {

/// By CollectiveCommType. Gather and scatter have none; a barrier is the smallest all-reduce.
constexpr std::array<std::optional<Operation>, 10> kChakraOperations{Operation::kAllReduce,
                                                                     Operation::kReduce,
                                                                     Operation::kAllGather,
                                                                     std::nullopt,
                                                                     std::nullopt,
                                                                     Operation::kBroadcast,
                                                                     Operation::kAllToAll,
                                                                     Operation::kReduceScatter,
                                                                     Operation::kReduceScatter,
                                                                     Operation::kAllReduce};
constexpr std::int64_t kChakraBarrier = 9;

std::optional<Operation> operation_of(const ChakraNode& node) {
  const auto type = static_cast<std::size_t>(node.comm_type.value_or(-1));
  return type < kChakraOperations.size() ? kChakraOperations[type] : std::nullopt;
}

bool is_whole_collective(const ChakraNode& node) {
  return node.type == ChakraNode::kCollective && node.comm_type &&
         (node.comm_size || node.comm_type == kChakraBarrier);
}

class ChakraReader {
 public:
  explicit ChakraReader(const TraceRequest& request) : request_(request) {
    for (const auto& [rank, path] : chakra_files(request.files)) {
      ChakraFile file = ChakraFile::read(path, report_);
      ProcessGroups groups(file, report_);
      traces_.emplace(rank, RankTrace{std::move(file), rank, std::move(groups)});
    }
  }

  PlacedWorkload read() && {
    const std::size_t ranks = rank_count();
    ProgramBuilder program = placing_errors([&] { return traces_.rbegin()->second.path; },
                                            [&] { return request_.program_for(ranks); });
    if (ranks > traces_.size()) copy_for_missing_ranks(ranks);
    find_groups(program);
    for (Rank rank = 0; rank < ranks; ++rank) add_rank(program, rank);
    note_guesses();
    return with_report(
        std::move(program).finish(request_.repetition,
                                  [this](Rank rank, std::uint32_t index) { return place_of(rank, index); }),
        report_);
  }

 private:
  struct RankTrace : ChakraFile {
    Rank rank;
    ProcessGroups groups;
  };

  struct Group {
    std::string name;
    std::size_t listed;  ///< 0 if no file lists its members
    std::vector<Rank> ranks{};
    ProgramBuilder::GroupId id = 0;
    /// By turn: the size that all members give an all-to-all, or nothing if they differ.
    std::vector<std::optional<Bytes>> exchanges{};
  };

  /// A rank's place in a group.
  struct Membership {
    Group* group;  ///< null if it is outside
    std::size_t exchanges = 0;
  };

  /// A node's ops. What it waits for comes before the first.
  struct Ops {
    OpId first;
    OpId last = first;
  };

  /// As many as the job lists, or else as the files name. One file alone that names none stands for eight.
  [[nodiscard]] std::size_t rank_count() const {
    std::int64_t highest = traces_.rbegin()->first;
    std::size_t wanted = 0;
    for (const auto& entry : traces_) {
      wanted = std::max(wanted, entry.second.groups.rank_count());
      for (const ChakraNode& node : entry.second.nodes) {
        if (node.type == ChakraNode::kSend) highest = std::max(highest, node.comm_dst.value_or(0));
        if (node.type == ChakraNode::kReceive) highest = std::max(highest, node.comm_src.value_or(0));
      }
    }
    if (request_.placement.hosts) wanted = std::max(wanted, request_.host_count());
    if (wanted == 0 && traces_.size() == 1) wanted = std::min<std::size_t>(request_.host_count(), 8);
    return std::max(static_cast<std::size_t>(highest) + 1, wanted);
  }

  void copy_for_missing_ranks(std::size_t ranks) {
    const RankTrace& model = traces_.begin()->second;
    if ((ranks - traces_.size()) * model.nodes.size() > ProgramBuilder::kMostOps)
      throw InputError(
          fmt::format("{}: a copy of it for each of {} ranks is over the {} steps that are possible",
                      model.path, ranks, ProgramBuilder::kMostOps));
    report_.assume(fmt::format(
        "the {} ranks without a file do what rank {} does, with peers and groups moved along alike",
        ranks - traces_.size(), model.rank));
  }

  [[nodiscard]] const RankTrace& trace_of(Rank rank) const {
    return (traces_.contains(rank) ? traces_.find(rank) : traces_.begin())->second;
  }

  [[nodiscard]] std::string place_of(Rank rank, std::size_t index) const {
    return fmt::format("{}: node {}", trace_of(rank).path, trace_of(rank).nodes[index].id);
  }

  /// Of those of a node that leaves some out; 0 if none does.
  [[nodiscard]] std::size_t dimension_count() const {
    constexpr std::size_t kMostDimensions = 20;
    std::size_t count = 0;
    for (const auto& entry : traces_) {
      for (const ChakraNode& node : entry.second.nodes) {
        if (is_whole_collective(node) && node.involved_dim.find('0') != std::string::npos)
          count = std::max(count, node.involved_dim.size());
      }
    }
    return std::min(count, kMostDimensions);
  }

  /// Ranks whose collectives have the same key are a group.
  void find_groups(ProgramBuilder& program) {
    const Dimensions dimensions(request_.settings, dimension_count(), program.ranks(), report_);
    memberships_.resize(program.ranks());
    for (Rank rank = 0; rank < program.ranks(); ++rank) {
      for (const ChakraNode& node : trace_of(rank).nodes) {
        if (!is_whole_collective(node) || !operation_of(node)) continue;
        const auto [entry, is_new] = memberships_[rank].try_emplace({node.group, node.involved_dim});
        if (is_new) entry->second.group = join_group(node, rank, dimensions);
        if (entry->second.group != nullptr && operation_of(node) == Operation::kAllToAll)
          note_exchange(entry->second, node.comm_size.value());
      }
      for (auto& entry : memberships_[rank]) entry.second.exchanges = 0;
    }
    for (auto& [key, group] : groups_) {
      group.id = program.group(group.ranks);
      if (group.ranks.size() < group.listed)
        report_.assume(fmt::format("process group {} has only the {} of its {} ranks that make calls in it",
                                   Value{group.name}.literal(), group.ranks.size(), group.listed));
    }
  }

  Group* join_group(const ChakraNode& node, Rank rank, const Dimensions& dimensions) {
    const auto listed =
        trace_of(rank).groups.members(node.group, rank, static_cast<Rank>(memberships_.size()));
    if (listed && listed->key.empty()) return nullptr;
    const std::string part = dimensions.key(node.involved_dim, rank);
    Group& group = groups_
                       .try_emplace({listed.has_value(), listed ? listed->key : node.group, part},
                                    Group{node.group, listed && part.empty() ? listed->count : 0})
                       .first->second;
    if (group.ranks.empty() || group.ranks.back() != rank) group.ranks.push_back(rank);
    return &group;
  }

  static void note_exchange(Membership& membership, Bytes size) {
    std::vector<std::optional<Bytes>>& sizes = membership.group->exchanges;
    const std::size_t turn = membership.exchanges++;
    if (turn == sizes.size()) sizes.emplace_back(size);
    if (sizes[turn] != size) sizes[turn].reset();
  }

  /// Copies of a file are not counted again.
  void skip(Rank rank, std::size_t index, std::string_view what) {
    if (traces_.contains(rank)) report_.skipped(what, [&] { return place_of(rank, index); });
  }
  Ops count(Rank rank, std::string_view what, OpId op) {
    if (traces_.contains(rank)) report_.imported(what);
    return {op};
  }
  /// What depends on a node that is skipped still waits for its parents.
  Ops pass_over(ProgramBuilder& program, Rank rank, std::size_t index, std::string_view what) {
    skip(rank, index, what);
    return {program.join(rank)};
  }

  void add_rank(ProgramBuilder& program, Rank rank) {
    const std::vector<ChakraNode>& nodes = trace_of(rank).nodes;
    std::unordered_map<std::uint64_t, Ops> ops_of;
    std::size_t index = 0;
    placing_errors([&] { return place_of(rank, index); },
                   [&] {
                     for (; index < nodes.size(); ++index) {
                       program.set_place(index);
                       if (!ops_of.emplace(nodes[index].id, add_node(program, rank, index)).second)
                         throw InputError("an earlier node has the same id");
                     }
                   });
    // Chakra's converter folds the order into the data dependencies, and leaves the call tree in the others.
    const bool has_data =
        std::ranges::any_of(nodes, [](const ChakraNode& node) { return !node.data_parents.empty(); });
    for (index = 0; index < nodes.size(); ++index) {
      for (std::size_t left = has_data ? nodes[index].control_parents.size() : 0; left > 0; --left)
        skip(rank, index, "control dependencies, which beside data dependencies are the call tree");
      for (const std::uint64_t parent : has_data ? nodes[index].data_parents : nodes[index].control_parents) {
        if (const auto found = ops_of.find(parent); found != ops_of.end()) {
          program.order(found->second.last, ops_of.at(nodes[index].id).first);
        } else {
          skip(rank, index, "dependencies on a missing parent node");
        }
      }
    }
  }

  Time duration_of(const ChakraNode& node, bool is_counted) {
    const double operations = static_cast<double>(std::max<std::int64_t>(node.num_ops.value_or(0), 0));
    const double picoseconds = node.microseconds > 0 ? 1e6 * static_cast<double>(node.microseconds)
                                                     : operations / request_.settings.teraflops;
    if (picoseconds > static_cast<double>(kind::kLongestTime.count()))
      throw InputError("it computes for over an hour, which is the most possible");
    if (node.microseconds == 0 && is_counted) ++(operations > 0 ? timed_by_operations_ : untimed_);
    return Time{std::llround(picoseconds)};
  }

  Ops add_node(ProgramBuilder& program, Rank rank, std::size_t index) {
    const ChakraNode& node = trace_of(rank).nodes[index];
    if (node.lists_groups) return {program.join(rank)};
    if (node.type == ChakraNode::kCompute)
      return count(rank, "compute nodes",
                   program.compute(rank, duration_of(node, traces_.contains(rank)),
                                   node.is_cpu_op.value_or(0) != 0 ? 1 : 0));
    if (node.microseconds > 0 && node.type >= ChakraNode::kSend && node.type <= ChakraNode::kCollective)
      skip(rank, index, "recorded durations of communication, which here takes what the fabric allows");
    if (node.type == ChakraNode::kCollective) return add_collective(program, rank, index);
    if (node.type != ChakraNode::kSend && node.type != ChakraNode::kReceive)
      return pass_over(program, rank, index, "nodes that neither compute nor communicate");

    const bool is_send = node.type == ChakraNode::kSend;
    const std::optional<std::int64_t> named = is_send ? node.comm_dst : node.comm_src;
    if (!named || (is_send && !node.comm_size))
      return pass_over(program, rank, index, "sends or receives without a peer or a comm_size");
    if (*named < 0) throw InputError(fmt::format("its peer is {}, which is no rank", *named));
    const auto peer = static_cast<Rank>(wrap_around(*named + rank - trace_of(rank).rank, program.ranks()));
    const auto tag = static_cast<std::uint32_t>(node.comm_tag.value_or(0)) % kFirstGroupLabel;
    return is_send ? count(rank, "sends", program.send(rank, peer, node.comm_size.value(), tag))
                   : count(rank, "receives",
                           program.receive(rank, peer, tag, std::max<Bytes>(node.comm_size.value_or(0), 0)));
  }

  Ops add_collective(ProgramBuilder& program, Rank rank, std::size_t index) {
    const ChakraNode& node = trace_of(rank).nodes[index];
    if (!is_whole_collective(node))
      return pass_over(program, rank, index,
                       "collectives without a comm_type and a comm_size, such as the CPU's side of one");
    const std::optional<Operation> operation = operation_of(node);
    if (!operation) return pass_over(program, rank, index, "gathers, scatters and unknown collectives");
    Membership& membership = memberships_[rank].at({node.group, node.involved_dim});
    if (membership.group == nullptr)
      return pass_over(program, rank, index, "collectives in a process group that does not list their rank");

    const Group& group = *membership.group;
    if (group.ranks.size() == 1 && !node.involved_dim.empty())
      return pass_over(program, rank, index, "collectives whose dimensions have one rank");
    Bytes size = node.comm_type == kChakraBarrier ? kElementSize : node.comm_size.value();
    if (operation == Operation::kAllToAll && !group.exchanges[membership.exchanges++])
      return add_uneven_exchange(program, rank, group, size);
    // comm_size is a rank's input.
    if (operation == Operation::kAllGather && size > 0 && size <= kTiB) size *= std::ssize(group.ranks);
    return count(
        rank, "collectives",
        program.collective(group.id, std::ranges::lower_bound(group.ranks, rank) - group.ranks.begin(),
                           {*operation, size, root_of(node, group)}));
  }

  /// A copy of a file has the root's place in its own group.
  static Member root_of(const ChakraNode& node, const Group& group) {
    std::int64_t root = 0;
    if (operation_of(node) == Operation::kBroadcast) root = node.comm_src.value_or(0);
    if (operation_of(node) == Operation::kReduce) root = node.comm_dst.value_or(0);
    const auto found = std::ranges::lower_bound(group.ranks, root);
    return found != group.ranks.end() && *found == root ? found - group.ranks.begin()
                                                        : wrap_around(root, std::ssize(group.ranks));
  }

  Ops add_uneven_exchange(ProgramBuilder& program, Rank rank, const Group& group, Bytes size) {
    const Ops ops{count(rank, "collectives", program.join(rank)).first, program.join(rank)};
    for (const Rank peer : group.ranks) {
      for (const OpId op :
           {program.send(rank, peer, size / std::ssize(group.ranks), kFirstGroupLabel + group.id),
            program.receive(rank, peer, kFirstGroupLabel + group.id)}) {
        program.order(ops.first, op);
        program.order(op, ops.last);
      }
    }
    ++uneven_;
    return ops;
  }

  void note_guesses() {
    if (timed_by_operations_ > 0)
      report_.assume(
          fmt::format("the {} compute nodes with num_ops and no duration run at {:g} TFLOP/s; the job's "
                      "`teraflops` sets that",
                      timed_by_operations_, request_.settings.teraflops));
    if (untimed_ > 0)
      report_.assume(
          fmt::format("the {} compute nodes with neither a duration nor num_ops take no time", untimed_));
    if (uneven_ > 0)
      report_.assume(fmt::format(
          "each rank spreads its own comm_size evenly, in the {} all-to-all nodes whose ranks differ in it",
          uneven_));
  }

  static constexpr std::uint32_t kFirstGroupLabel = 1U << 31U;

  const TraceRequest& request_;
  ImportReport report_;
  std::map<Rank, RankTrace> traces_;
  std::map<std::tuple<bool, std::string, std::string>, Group> groups_;
  std::vector<std::map<std::pair<std::string, std::string>, Membership>>
      memberships_;  // by rank, group and dimensions
  std::int64_t timed_by_operations_ = 0;
  std::int64_t untimed_ = 0;
  std::int64_t uneven_ = 0;
};

}  // namespace

PlacedWorkload read_chakra(const TraceRequest& request) { return ChakraReader(request).read(); }

}  // namespace sluice
