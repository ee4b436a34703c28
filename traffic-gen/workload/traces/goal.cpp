// Replays a GOAL schedule. A host has one NIC, so a rank with several becomes a server with a host for each.
#include <fmt/format.h>

#include <unordered_map>

#include "core/fifo.hpp"
#include "traffic-gen/workload/traces/goal_file.hpp"

namespace sluice {
namespace {

class GoalReplay {
 public:
  explicit GoalReplay(const TraceRequest& request)
      : request_(request), path_(request.only_file()), file_(GoalFile::read(path_, report_)) {}

  PlacedWorkload read() && {
    number_nics();
    ProgramBuilder program =
        placing_errors([&] { return place_of(file_.heading_line); },
                       [&] { return request_.program_for(std::size_t{file_.ranks} * nics_, nics_); });
    if (nics_ > 1) choose_nics();
    for (const GoalFile::Action& action : file_.actions) add_action(program, action);
    add_dependencies(program);
    if (nics_ > 1)
      report_.assume(fmt::format(
          "each of the schedule's {} ranks is {} hosts in a row, one for each nic; {} dependencies "
          "between them are empty messages",
          file_.ranks, nics_, signals_));
    PlacedWorkload placed = std::move(program).finish(
        request_.repetition, [this](Rank, std::uint32_t line) { return place_of(line); });
    placed.ranks_in_server = nics_;
    return with_report(std::move(placed), report_);
  }

 private:
  [[nodiscard]] std::string place_of(std::size_t line) const { return fmt::format("{}:{}", path_, line); }
  [[nodiscard]] Rank host_of(const GoalFile::Action& action) const {
    return action.rank * nics_ + action.nic;
  }

  /// Only those that send count.
  void number_nics() {
    std::map<std::uint8_t, std::uint8_t> numbers;
    for (const GoalFile::Action& action : file_.actions) {
      if (action.kind == Step::Kind::kSend) numbers[action.nic];
    }
    nics_ = 0;
    for (auto& entry : numbers) entry.second = static_cast<std::uint8_t>(nics_++);
    nics_ = std::max<Rank>(nics_, 1);
    for (GoalFile::Action& action : file_.actions)
      action.nic = action.kind == Step::Kind::kSend ? numbers[action.nic] : 0;
  }

  /// As in LogGOPSim, a message arrives at the NIC with its sender's number. A cpu computes where its first
  /// message is.
  void choose_nics() {
    std::map<std::tuple<Rank, Rank, std::uint32_t>, Fifo<std::uint8_t>> nics_of_sends;
    for (const GoalFile::Action& action : file_.actions) {
      if (action.kind == Step::Kind::kSend)
        nics_of_sends[{action.rank, action.peer, action.tag}].push(action.nic);
    }
    std::map<std::pair<Rank, std::uint8_t>, std::uint8_t> nic_of_cpu;
    for (GoalFile::Action& action : file_.actions) {
      if (action.kind == Step::Kind::kCompute) continue;
      if (action.kind == Step::Kind::kReceive) {
        if (Fifo<std::uint8_t>& sent = nics_of_sends[{action.peer, action.rank, action.tag}]; !sent.empty()) {
          action.nic = sent.front();
          sent.pop();
        }
      }
      nic_of_cpu.try_emplace({action.rank, action.cpu}, action.nic);
    }
    for (GoalFile::Action& action : file_.actions) {
      if (action.kind == Step::Kind::kCompute) action.nic = nic_of_cpu[{action.rank, action.cpu}];
    }
  }

  /// Its op has its own index.
  void add_action(ProgramBuilder& program, const GoalFile::Action& action) const {
    program.set_place(action.line);
    const Rank peer = action.peer * nics_ + action.nic;
    if (action.kind == Step::Kind::kCompute)
      program.compute(host_of(action), 1ns * action.amount, action.cpu);
    if (action.kind == Step::Kind::kSend) program.send(host_of(action), peer, action.amount, action.tag);
    if (action.kind == Step::Kind::kReceive)
      program.receive(host_of(action), peer, action.tag, action.amount);
  }

  /// A step may start with another when it waits for the same things, so those get a join of their own.
  void add_dependencies(ProgramBuilder& program) {
    std::unordered_map<OpId, OpId> start_of;
    for (const GoalFile::Dependency& each : file_.dependencies) {
      if (!each.on_start || start_of.contains(each.earlier)) continue;
      program.set_place(each.line);
      program.order(start_of[each.earlier] = program.join(host_of(file_.actions[each.earlier])),
                    each.earlier);
    }
    for (const GoalFile::Dependency& each : file_.dependencies) {
      OpId first = each.on_start ? start_of.at(each.earlier) : each.earlier;
      const Rank from = host_of(file_.actions[each.earlier]);
      if (const Rank to = host_of(file_.actions[each.later]); from != to) {
        program.set_place(each.line);
        program.order(first, program.send(from, to, 0, signals_));
        first = program.receive(to, from, signals_++);
      }
      program.order(first, start_of.contains(each.later) ? start_of.at(each.later) : each.later);
    }
  }

  const TraceRequest& request_;
  const std::string& path_;
  ImportReport report_;
  GoalFile file_;
  Rank nics_ = 1;
  std::uint32_t signals_ = 0;
};

}  // namespace

PlacedWorkload read_goal(const TraceRequest& request) { return GoalReplay(request).read(); }

}  // namespace sluice
