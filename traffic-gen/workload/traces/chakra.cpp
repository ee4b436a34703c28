// Chakra execution traces, read as ASTRA-sim reads them: a rank's CPU and its GPU each run one node at a
// time.
#include <fmt/format.h>

#include <unordered_map>

#include "traffic-gen/workload/traces/chakra_file.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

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

class ChakraReader {
 public:
  explicit ChakraReader(const TraceRequest& request) : request_(request) {
    for (const auto& [rank, path] : chakra_files(request.files))
      traces_[rank] = {rank, path, read_chakra_file(path)};
  }

  PlacedWorkload read() && {
    const std::size_t ranks = rank_count();
    ProgramBuilder program =
        placing(traces_.rbegin()->second.path, [&] { return request_.program_for(ranks); });
    if (ranks > traces_.size()) {
      report_.assume(
          fmt::format("the {} ranks without a file do what rank {} does, with peers moved along alike",
                      ranks - traces_.size(), traces_.begin()->first));
    }
    std::map<std::string, std::vector<Rank>> members;
    for (Rank rank = 0; rank < ranks; ++rank) {
      for (const ChakraNode& node : trace_of(rank).nodes) {
        if (node.type != ChakraNode::kCollective) continue;
        std::vector<Rank>& group = members[node.pg_name];
        if (group.empty() || group.back() != rank) group.push_back(rank);
      }
    }
    for (const auto& [name, group] : members) groups_[name] = {program.group(group), group};
    for (Rank rank = 0; rank < ranks; ++rank) add_rank(program, rank);
    return report_.attach_to(std::move(program).finish(
        request_.repetition, [this](Rank rank, std::uint32_t index) { return place_of(rank, index); }));
  }

 private:
  struct RankTrace {
    Rank rank;
    std::string path;
    std::vector<ChakraNode> nodes;
  };

  struct ProcessGroup {
    ProgramBuilder::GroupId id;
    std::vector<Rank> ranks;
  };

  template <class Action>
  static std::invoke_result_t<Action> placing(const std::string& place, Action action) {
    try {
      return action();
    } catch (const SettingError&) {
      throw;
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", place, error.what()));
    }
  }

  /// As many as the job lists, or else as the files name. One file alone stands for eight.
  [[nodiscard]] std::size_t rank_count() const {
    std::int64_t highest = traces_.rbegin()->first;
    for (const auto& entry : traces_) {
      for (const ChakraNode& node : entry.second.nodes) {
        if (node.type == ChakraNode::kSend) highest = std::max(highest, node.comm_dst.value_or(0));
        if (node.type == ChakraNode::kReceive) highest = std::max(highest, node.comm_src.value_or(0));
      }
    }
    const std::size_t hosts = request_.placement.host_count(request_.cluster);
    const std::size_t wanted =
        request_.placement.hosts ? hosts : std::min<std::size_t>(hosts, traces_.size() == 1 ? 8 : 0);
    return std::max(static_cast<std::size_t>(highest) + 1, wanted);
  }

  [[nodiscard]] const RankTrace& trace_of(Rank rank) const {
    return (traces_.contains(rank) ? traces_.find(rank) : traces_.begin())->second;
  }

  [[nodiscard]] std::string place_of(Rank rank, std::size_t index) const {
    return fmt::format("{}: node {}", trace_of(rank).path, trace_of(rank).nodes[index].id);
  }

  /// Copies of a file are not counted again.
  void skip(Rank rank, std::size_t index, std::string_view what) {
    if (traces_.contains(rank)) report_.skipped(what, [&] { return place_of(rank, index); });
  }
  OpId count(Rank rank, std::string_view what, OpId op) {
    if (traces_.contains(rank)) report_.imported(what);
    return op;
  }
  /// What depends on a node that is skipped still waits for its parents.
  OpId pass_over(ProgramBuilder& program, Rank rank, std::size_t index, std::string_view what) {
    skip(rank, index, what);
    return program.join(rank);
  }

  void add_rank(ProgramBuilder& program, Rank rank) {
    const std::vector<ChakraNode>& nodes = trace_of(rank).nodes;
    std::unordered_map<std::uint64_t, OpId> op_of;
    std::size_t index = 0;
    try {
      for (; index < nodes.size(); ++index) {
        program.set_place(index);
        if (!op_of.emplace(nodes[index].id, add_node(program, rank, index)).second)
          throw InputError("an earlier node has the same id");
      }
    } catch (const InputError&) {
      placing(place_of(rank, index), [] { throw; });
    }
    // Chakra's converter folds the order into the data dependencies, and leaves the call tree in the others.
    const bool has_data =
        std::ranges::any_of(nodes, [](const ChakraNode& node) { return !node.data_parents.empty(); });
    for (index = 0; index < nodes.size(); ++index) {
      for (const std::uint64_t parent : has_data ? nodes[index].data_parents : nodes[index].control_parents) {
        if (const auto found = op_of.find(parent); found != op_of.end()) {
          program.order(found->second, op_of.at(nodes[index].id));
        } else {
          skip(rank, index, "dependencies on a missing parent node");
        }
      }
    }
  }

  OpId add_node(ProgramBuilder& program, Rank rank, std::size_t index) {
    const ChakraNode& node = trace_of(rank).nodes[index];
    if (node.type == ChakraNode::kCompute) {
      if (std::cmp_greater(node.microseconds, kind::kLongestTime / 1us))
        throw InputError("it computes for over an hour, which is the most possible");
      return count(rank, "compute nodes",
                   program.compute(rank, 1us * static_cast<std::int64_t>(node.microseconds),
                                   node.is_cpu_op.value_or(0) != 0 ? 1 : 0));
    }
    if (node.type == ChakraNode::kCollective) return add_collective(program, rank, index);
    if (node.type != ChakraNode::kSend && node.type != ChakraNode::kReceive)
      return pass_over(program, rank, index, "nodes that neither compute nor communicate");

    const bool is_send = node.type == ChakraNode::kSend;
    const std::optional<std::int64_t> named = is_send ? node.comm_dst : node.comm_src;
    if (!named || (is_send && !node.comm_size))
      return pass_over(program, rank, index, "sends or receives without a peer or a comm_size");
    if (*named < 0) throw InputError(fmt::format("its peer is {}, which is no rank", *named));
    const auto peer = static_cast<Rank>(wrap_around(*named + rank - trace_of(rank).rank, program.ranks()));
    const auto tag = static_cast<std::uint32_t>(node.comm_tag.value_or(0));
    return is_send ? count(rank, "sends", program.send(rank, peer, node.comm_size.value(), tag))
                   : count(rank, "receives", program.receive(rank, peer, tag));
  }

  OpId add_collective(ProgramBuilder& program, Rank rank, std::size_t index) {
    const ChakraNode& node = trace_of(rank).nodes[index];
    if (!node.comm_type || (!node.comm_size && node.comm_type != kChakraBarrier))
      return pass_over(program, rank, index,
                       "collectives without a comm_type and a comm_size, such as the CPU's side of one");
    const auto type = static_cast<std::size_t>(*node.comm_type);
    const std::optional<Operation> operation =
        type < kChakraOperations.size() ? kChakraOperations[type] : std::nullopt;
    if (!operation) return pass_over(program, rank, index, "gathers, scatters and unknown collectives");

    const ProcessGroup& group = groups_.at(node.pg_name);
    Bytes size = node.comm_type == kChakraBarrier ? kElementSize : node.comm_size.value();
    // comm_size is a rank's input.
    if (operation == Operation::kAllGather && size > 0 && size <= kTiB) size *= std::ssize(group.ranks);
    return count(
        rank, "collectives",
        program.collective(group.id, std::ranges::lower_bound(group.ranks, rank) - group.ranks.begin(),
                           {*operation, size}));
  }

  const TraceRequest& request_;
  std::map<Rank, RankTrace> traces_;
  std::map<std::string, ProcessGroup> groups_;
  ImportReport report_;
};

}  // namespace

PlacedWorkload read_chakra(const TraceRequest& request) { return ChakraReader(request).read(); }

}  // namespace sluice
