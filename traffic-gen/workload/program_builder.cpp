#include "traffic-gen/workload/program_builder.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "traffic-gen/lowering/nccl/nccl_settings.hpp"
#include "traffic-gen/workload/inside_time.hpp"

namespace sluice {
namespace {

using Edge = std::pair<OpId, OpId>;

OpLists lists_of(const std::vector<Edge>& edges, std::size_t ops, OpId Edge::*owner, OpId Edge::*item) {
  OpLists lists{std::vector<std::uint32_t>(ops + 1), std::vector<OpId>(edges.size())};
  for (const Edge& edge : edges) ++lists.starts[edge.*owner];
  std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
  std::for_each(edges.rbegin(), edges.rend(),
                [&](const Edge& edge) { lists.items[--lists.starts[edge.*owner]] = edge.*item; });
  return lists;
}

/// The most that always share a home, counting in whole runs from the first.
std::int64_t equal_run(const std::vector<Rank>& ranks, const std::function<std::uint32_t(Rank)>& home_of) {
  std::size_t run = ranks.size();
  for (std::size_t member = 1; member < ranks.size(); ++member) {
    if (home_of(ranks[member]) != home_of(ranks[member - 1])) run = std::gcd(run, member);
  }
  return static_cast<std::int64_t>(run);
}

std::string describe_call(const CollectiveCall& call) {
  return fmt::format("{} of {} with root {}", name_of(call.operation), format_size(call.size), call.root);
}

}  // namespace

ProgramBuilder::ProgramBuilder(std::vector<HostId> hosts, const Cluster& cluster,
                               std::shared_ptr<const Lowering> lowering)
    : cluster_(cluster), next_channel_(hosts.size()) {
  program_->lowering = std::move(lowering);
  program_->hosts = std::move(hosts);
}

OpId ProgramBuilder::add(Program::Op op) {
  if (program_->ops.size() == kMostOps || edges_.size() > 4 * kMostOps)
    throw InputError(fmt::format("an iteration can have at most {} steps and {} dependencies, over all ranks",
                                 kMostOps, 4 * kMostOps));
  const bool is_message = op.kind == Step::Kind::kSend || op.kind == Step::Kind::kReceive;
  if (is_message && op.peer >= ranks())
    throw InputError(fmt::format("there is no rank {}; the ranks are 0-{}", op.peer, ranks() - 1));
  // What a rank sends to itself does not leave it.
  if (is_message && op.peer == op.rank) op = {.kind = Step::Kind::kCompute, .rank = op.rank};
  op.place = place_;
  program_->ops.push_back(op);
  return static_cast<OpId>(program_->ops.size() - 1);
}

OpId ProgramBuilder::compute(Rank rank, Time duration, std::uint8_t processor) {
  if (duration == Time{}) return join(rank);
  return add(
      {.kind = Step::Kind::kCompute, .processor = processor, .rank = rank, .amount = duration.count()});
}

OpId ProgramBuilder::join(Rank rank) { return add({.kind = Step::Kind::kCompute, .rank = rank}); }

OpId ProgramBuilder::send(Rank rank, Rank to, Bytes size, std::uint32_t label) {
  if (size < 0 || size > kLargestMessage)
    throw InputError(fmt::format("a message of {} B is not possible; the most is 1TiB", size));
  return add({.kind = Step::Kind::kSend, .rank = rank, .peer = to, .tag = label, .amount = size});
}

OpId ProgramBuilder::receive(Rank rank, Rank from, std::uint32_t label, Bytes expects) {
  return add({.kind = Step::Kind::kReceive, .rank = rank, .peer = from, .tag = label, .amount = expects});
}

ProgramBuilder::GroupId ProgramBuilder::group(std::vector<Rank> ranks) {
  Program::Group& group = program_->groups.emplace_back();
  group.per_server =
      equal_run(ranks, [this](Rank rank) { return program_->hosts[rank] / cluster_.gpus_per_server; });
  group.per_leaf =
      equal_run(ranks, [this](Rank rank) { return cluster_.leaf_of_host[program_->hosts[rank]]; });
  std::set<HostId> servers;
  for (const Rank rank : ranks)
    servers.insert(group.hosts.emplace_back(program_->hosts[rank]) / cluster_.gpus_per_server);
  group.servers = std::ssize(servers);
  group.gpus_per_server = cluster_.gpus_per_server;
  group.ranks = std::move(ranks);
  calls_.push_back({{}, std::vector<std::uint32_t>(group.ranks.size()), {}});
  if (group.ranks.size() > 1) {
    // Groups that share a rank keep to their own queue pairs.
    for (const Rank rank : group.ranks)
      group.first_channel = std::max(group.first_channel, next_channel_[rank]);
    for (const Rank rank : group.ranks)
      next_channel_[rank] =
          group.first_channel + static_cast<std::uint32_t>(program_->lowering->channels(group));
  }
  return static_cast<GroupId>(calls_.size() - 1);
}

ProgramBuilder::GroupId ProgramBuilder::group_of_all() {
  std::vector<Rank> all(ranks());
  std::iota(all.begin(), all.end(), 0);
  return group(std::move(all));
}

OpId ProgramBuilder::collective(GroupId group, Member member, const CollectiveCall& call) {
  const std::vector<Rank>& ranks = program_->groups[group].ranks;
  const Rank rank = ranks[static_cast<std::size_t>(member)];
  if (call.size < 0 || call.size > kTiB)
    throw InputError(fmt::format("a collective of {} B is not possible; the most is 1TiB", call.size));
  if (ranks.size() == 1) return join(rank);
  Calls& calls = calls_[group];
  const std::uint32_t number = calls.made[static_cast<std::size_t>(member)]++;
  if (number == calls.instances.size()) calls.instances.push_back(instance_for(group, call));
  const std::uint32_t collective = program_->instances[calls.instances[number]].collective;
  const CollectiveCall& agreed = program_->collectives[collective].call();
  if (std::tie(call.operation, call.size, call.root) !=
      std::tie(agreed.operation, agreed.size, agreed.root)) {
    throw InputError(fmt::format("rank {}'s collective number {} is {}, but that of the others is {}", rank,
                                 number + 1, describe_call(call), describe_call(agreed)));
  }
  const OpId op = add({.kind = Step::Kind::kNested,
                       .rank = rank,
                       .peer = static_cast<std::uint32_t>(member),
                       .link = calls.instances[number]});
  if (!uses_switches_[collective]) return op;
  // The switches add packets in the order in which they come, so every member must make its calls in one
  // order.
  calls.last_in_switches.resize(ranks.size());
  return append(calls.last_in_switches[static_cast<std::size_t>(member)], op);
}

Time ProgramBuilder::time_inside(GroupId group_id, Member member, const CollectiveCall& call) {
  const Program::Group& group = program_->groups[group_id];
  if (group.ranks.size() == 1) return Time{};
  const auto [entry, is_new] = timed_calls_.try_emplace({call.operation, call.size, group.per_server, 1});
  TimedCall& timed = entry->second;
  if (is_new) {
    const Collective collective(call, group, *program_->lowering);
    timed = {time_inside_server(collective, cluster_.nccl->servers), collective.total_bytes(),
             collective.plans().size()};
  }
  if (member == 0) {
    bytes_inside_ += timed.bytes;
    note_choice(call, group, timed.channels);
  }
  return timed.time;
}

void ProgramBuilder::note_choice(const CollectiveCall& call, const RankGroup& group, std::size_t channels) {
  const std::int64_t ranks = std::ssize(group.ranks);
  const CallShape shape{call.operation, call.size, ranks, group.servers};
  if (const auto known = choices_.find(shape); known != choices_.end()) {
    ++known->second.calls;
  } else if (const std::optional<AlgorithmName> name = program_->lowering->algorithm_for(call, group)) {
    choices_[shape] = {
        call.operation, call.size, ranks, group.servers, *name, static_cast<std::int64_t>(channels), 1};
  }
}

bool ProgramBuilder::note_reductions(const Collective& collective, const Program::Group& group) {
  bool has_any = false;
  for (std::size_t plan = 0; plan < collective.plans().size(); ++plan) {
    for (const std::vector<Member>& members : collective.plans()[plan]->switch_reductions()) {
      SwitchReduction reduction{{}, group.first_channel + collective.channel_of(plan)};
      for (const Member member : members)
        reduction.ranks.push_back(group.ranks[static_cast<std::size_t>(member)]);
      reductions_.insert(std::move(reduction));
      has_any = true;
    }
  }
  return has_any;
}

std::uint32_t ProgramBuilder::instance_for(GroupId group_id, const CollectiveCall& call) {
  Program::Group& group = program_->groups[group_id];
  if (call.root < 0 || call.root >= std::ssize(group.ranks))
    throw InputError(
        fmt::format("the root is {}, but the group has ranks 0-{}", call.root, group.ranks.size() - 1));
  const auto [entry, is_new] =
      collective_of_.try_emplace({group_id, call.operation, call.size, call.root, call.takes},
                                 static_cast<std::uint32_t>(program_->collectives.size()));
  if (is_new)
    uses_switches_.push_back(
        note_reductions(program_->collectives.emplace_back(call, group, *program_->lowering), group));
  if (!call.takes) note_choice(call, group, program_->collectives[entry->second].plans().size());
  program_->instances.push_back({group_id, entry->second, group.tags});
  group.tags += program_->collectives[entry->second].tags();
  return static_cast<std::uint32_t>(program_->instances.size() - 1);
}

PlacedWorkload ProgramBuilder::finish(const Repetition& repetition, const PlaceName& name_of,
                                      std::optional<double> bus_bytes) && {
  Program& program = *program_;
  program.repetition = repetition;
  program.bus = bus_bytes;
  program.draws = cluster_.draws.fork("jitter");
  program.message_channel = std::ranges::max(next_channel_);
  program.before = lists_of(edges_, program.ops.size(), &Edge::second, &Edge::first);
  const OpLists followers =
      lists_of(std::exchange(edges_, {}), program.ops.size(), &Edge::first, &Edge::second);
  const auto [unreceived, resized] = dry_run(program, followers, name_of);

  program.ops_of_rank.resize(ranks());
  for (const OpId id : program.order) {
    std::vector<OpId>& own = program.ops_of_rank[program.ops[id].rank];
    program.ops[id].index = static_cast<std::uint32_t>(own.size());
    own.push_back(id);
  }
  PlacedWorkload placed{.hosts = program.hosts,
                        .workload = program_,
                        .needs = program.lowering->needs(),
                        .reductions = std::move(reductions_)};
  for (auto& entry : choices_) placed.choices.push_back(std::move(entry.second));
  if (unreceived > 0)
    placed.notes.push_back(fmt::format("assumed a receive for {} of the sends, which had none", unreceived));
  if (resized > 0)
    placed.notes.push_back(
        fmt::format("assumed the size of their send for {} of the receives, which give another", resized));
  return placed;
}

}  // namespace sluice
