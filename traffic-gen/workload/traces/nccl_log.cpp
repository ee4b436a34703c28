// Replays an NCCL debug log. It has no times, so each GPU makes its calls one after another; only sends and
// receives in a row run together, as in an ncclGroup.
#include <fmt/format.h>

#include <numeric>
#include <set>

#include "core/text_file.hpp"
#include "traffic-gen/workload/traces/nccl_lines.hpp"

namespace sluice {
namespace {

using NcclCall = NcclLog::Call;

using NcclCalls = std::vector<const NcclCall*>;

/// A rank's log may have lost some calls, so this looks a little ahead.
std::optional<std::size_t> find_call(const NcclCall& call, const NcclCalls& calls, std::size_t from) {
  constexpr std::size_t kMostLostInARow = 64;
  for (std::size_t index = from; index < std::min(from + kMostLostInARow, calls.size()); ++index) {
    const NcclCall& other = *calls[index];
    if (other.operation == call.operation && other.size == call.size && other.root == call.root) return index;
  }
  return std::nullopt;
}

/// The longer list, with the calls put in that only the shorter has.
NcclCalls merged(NcclCalls longer, NcclCalls shorter) {
  if (shorter.size() > longer.size()) std::swap(longer, shorter);
  NcclCalls both;
  std::size_t next = 0;
  for (const NcclCall* call : shorter) {
    const std::optional<std::size_t> found = find_call(*call, longer, next);
    if (!found) both.push_back(call);
    for (; found && next <= *found; ++next) both.push_back(longer[next]);
  }
  both.insert(both.end(), longer.begin() + static_cast<std::ptrdiff_t>(next), longer.end());
  return both;
}

/// One GPU's calls, in order.
class CallStream {
 public:
  CallStream(ProgramBuilder& program, Rank rank) : program_(program), rank_(rank) {}

  void add_collective(ProgramBuilder::GroupId group, Member member, const NcclCall& call,
                      bool is_made_up = false) {
    program_.set_place(call.line);
    const OpId op =
        program_.append(last_, program_.collective(group, member, {call.operation, call.size, call.root}));
    // Where a lost call stood among the messages is unknown, and a wrong guess could deadlock.
    if (is_made_up) return;
    for (const OpId message : std::exchange(messages_, {})) program_.order(message, op);
  }

  void add_message(bool is_send, Rank peer, const NcclCall& call, std::uint32_t label) {
    program_.set_place(call.line);
    messages_.push_back(is_send ? program_.send(rank_, peer, call.size, label)
                                : program_.receive(rank_, peer, label));
    if (last_) program_.order(*last_, messages_.back());
  }

 private:
  ProgramBuilder& program_;
  Rank rank_;
  std::optional<OpId> last_;
  std::vector<OpId> messages_;
};

class NcclReplay {
 public:
  explicit NcclReplay(const TraceRequest& request)
      : request_(request), log_(NcclLog::read(request.files, report_)) {}

  PlacedWorkload read() && {
    if (log_.calls.empty())
      throw InputError(
          request_.files.front() +
          ": it has no whole COLL lines; run NCCL with NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL");
    placing_errors([this] { return log_.place_of(current_->line); },
                   [this] { find_communicators() ? replay_all() : replay_one(); });
    return with_report(
        std::move(program_.value())
            .finish(request_.repetition, [this](Rank, std::uint32_t line) { return log_.place_of(line); }),
        report_);
  }

 private:
  struct Communicator {
    std::map<Member, std::size_t> handles;
    ProgramBuilder::GroupId group = 0;
    std::vector<Rank> ranks{};
    std::vector<const NcclCall*> collectives{};  // of all its members' logs together
    std::map<std::pair<Member, Member>, std::int64_t> sends{};
  };

  void skip(std::string_view what, const NcclCall& call) {
    report_.skipped(what, [&] { return log_.place_of(call.line); });
  }
  Communicator& communicator_of(const NcclCall& call) {
    return communicators_.at(log_.handles[call.handle].communicator);
  }

  /// Whether the log has every rank of each communicator that is used.
  bool find_communicators() {
    for (const NcclCall& call : log_.calls) {
      if (!log_.handles[call.handle].member) return false;
      communicators_[log_.handles[call.handle].communicator];
    }
    for (std::size_t index = 0; index < log_.handles.size(); ++index) {
      const NcclLog::Handle& handle = log_.handles[index];
      const auto found = communicators_.find(handle.communicator);
      if (found != communicators_.end() &&
          !found->second.handles.emplace(handle.member.value(), index).second)
        return false;
    }
    return std::ranges::all_of(communicators_, [this](const auto& entry) {
      return std::ssize(entry.second.handles) == log_.handles[entry.second.handles.begin()->second].size;
    });
  }

  void start_program(std::size_t ranks) {
    program_.emplace(request_.program_for(ranks));
    for (Rank rank = 0; rank < ranks; ++rank) streams_.emplace_back(*program_, rank);
  }

  /// Ranks are numbered as in the largest communicator.
  void number_ranks() {
    std::vector<Communicator*> by_size;
    for (auto& entry : communicators_) by_size.push_back(&entry.second);
    std::ranges::stable_sort(by_size, std::greater{},
                             [](const Communicator* each) { return each->handles.size(); });
    std::map<std::string, Rank> rank_of;
    for (Communicator* const each : by_size) {
      for (const auto& entry : each->handles)
        each->ranks.push_back(
            rank_of.try_emplace(log_.handles[entry.second].gpu, static_cast<Rank>(rank_of.size()))
                .first->second);
    }
    start_program(rank_of.size());
    for (Communicator* const each : by_size) each->group = program_.value().group(each->ranks);
  }

  void replay_all() {
    number_ranks();
    std::vector<std::vector<const NcclCall*>> logged(log_.handles.size());
    for (const NcclCall& call : log_.calls) {
      if (call.kind == NcclCall::Kind::kCollective) logged[call.handle].push_back(&call);
      if (call.kind == NcclCall::Kind::kSend)
        ++communicator_of(call).sends[{log_.handles[call.handle].member.value(), call.root}];
    }
    for (auto& entry : communicators_) {
      for (const auto& member : entry.second.handles)
        entry.second.collectives = merged(entry.second.collectives, logged[member.second]);
    }

    for (const auto& entry : communicators_) {
      for (const auto& [member, handle] : entry.second.handles) {
        if (logged[handle].size() < entry.second.collectives.size())
          ranks_with_gaps_.insert(entry.second.ranks[static_cast<std::size_t>(member)]);
      }
    }

    made_.resize(log_.handles.size());
    for (const NcclCall& call : log_.calls) {
      current_ = &call;
      call.kind == NcclCall::Kind::kCollective ? replay_collective(call) : replay_message(call);
    }
    for (const auto& entry : communicators_) {
      for (const auto& member : entry.second.handles)
        catch_up(entry.second, member.second, entry.second.collectives.size());
    }
    if (calls_made_ > calls_found_)
      report_.assume(fmt::format("ranks also made the {} calls that only the logs of others show",
                                 calls_made_ - calls_found_));
  }

  /// Where a lost call stood among those of other communicators is unknown, and a wrong guess could deadlock.
  CallStream& stream_of(const Communicator& communicator, Member member) {
    const Rank rank = communicator.ranks[static_cast<std::size_t>(member)];
    if (!ranks_with_gaps_.contains(rank)) return streams_[rank];
    return parted_streams_.try_emplace({rank, communicator.group}, program_.value(), rank).first->second;
  }

  void replay_collective(const NcclCall& call) {
    const Communicator& communicator = communicator_of(call);
    const std::optional<std::size_t> index = find_call(call, communicator.collectives, made_[call.handle]);
    if (!index) return skip("collective calls that are out of step with the other ranks' logs", call);
    report_.imported("collective calls");
    ++calls_found_;
    catch_up(communicator, call.handle, *index);
    catch_up(communicator, call.handle, *index + 1, false);
  }

  void catch_up(const Communicator& communicator, std::size_t handle, std::size_t count,
                bool is_made_up = true) {
    const Member member = log_.handles[handle].member.value();
    for (; made_[handle] < count; ++made_[handle], ++calls_made_)
      stream_of(communicator, member)
          .add_collective(communicator.group, member, *communicator.collectives[made_[handle]], is_made_up);
  }

  void replay_message(const NcclCall& call) {
    Communicator& communicator = communicator_of(call);
    const Member member = log_.handles[call.handle].member.value();
    const bool is_send = call.kind == NcclCall::Kind::kSend;
    if (!is_send && communicator.sends[{call.root, member}]-- <= 0)
      return skip("receives whose send the log lacks", call);
    report_.imported(is_send ? "sends" : "receives");
    stream_of(communicator, member)
        .add_message(is_send, communicator.ranks[static_cast<std::size_t>(call.root)], call,
                     communicator.group);
  }

  /// A communicator of the one GPU, repeated over all ranks.
  struct Tiling {
    Rank size;
    Rank stride;
    std::vector<ProgramBuilder::GroupId> groups{};

    [[nodiscard]] Member member_of(Rank rank) const { return rank / stride % size; }
    [[nodiscard]] ProgramBuilder::GroupId group_of(Rank rank) const {
      return groups[stride == 1 ? rank / size : rank % stride];
    }
    [[nodiscard]] Rank moved(Rank rank, std::int64_t by) const {
      return static_cast<Rank>(rank + (wrap_around(member_of(rank) + by, size) - member_of(rank)) * stride);
    }
  };

  Tiling tile(Rank size, bool of_neighbours) {
    const Rank ranks = program_.value().ranks();
    Tiling tiling{size, of_neighbours ? 1 : ranks / size};
    for (Rank index = 0; index < ranks / size; ++index) {
      std::vector<Rank> members(size);
      for (Rank member = 0; member < size; ++member)
        members[member] = (tiling.stride == 1 ? index * size : index) + member * tiling.stride;
      tiling.groups.push_back(program_.value().group(std::move(members)));
    }
    return tiling;
  }

  /// Leaves only the calls of the GPU that has the most, and returns its name.
  std::string keep_busiest_gpu() {
    std::map<std::string, std::size_t> calls_of;
    for (const NcclCall& call : log_.calls) ++calls_of[log_.handles[call.handle].gpu];
    std::string gpu =
        std::ranges::max_element(calls_of, {}, [](const auto& entry) { return entry.second; })->first;
    std::erase_if(log_.calls, [&](const NcclCall& call) {
      const bool is_another = log_.handles[call.handle].gpu != gpu;
      if (is_another)
        skip("calls of other GPUs, since Init lines do not place them all in their communicators", call);
      return is_another;
    });
    current_ = log_.calls.data();
    return gpu;
  }

  /// Without an Init line, a handle's own rank is the first that is none of its peers.
  void guess_members() {
    std::map<std::size_t, std::set<Member>> peers;
    for (const NcclCall& call : log_.calls) {
      std::set<Member>& own = peers[call.handle];
      if (call.kind != NcclCall::Kind::kCollective) own.insert(call.root);
    }
    for (const auto& [index, own] : peers) {
      Member member = 0;
      while (own.contains(member)) ++member;
      NcclLog::Handle& handle = log_.handles[index];
      handle.member = handle.member.value_or(member % handle.size);
    }
  }

  void replay_one() {
    const std::string gpu = keep_busiest_gpu();
    guess_members();
    std::size_t ranks = 1;
    for (const NcclCall& call : log_.calls)
      ranks = std::min<std::size_t>(std::lcm(ranks, static_cast<std::size_t>(log_.handles[call.handle].size)),
                                    2 * kMostHosts);
    if (const auto& hosts = request_.placement.hosts; hosts && hosts->size() % ranks == 0)
      ranks = hosts->size();
    start_program(ranks);
    report_.assume(
        fmt::format("all {} ranks make the calls of {}; that its first communicator of fewer ranks is one of "
                    "neighbours; and that any later such are spread evenly",
                    ranks, excerpt(gpu)));

    std::map<std::size_t, Tiling> tilings;  // by handle
    bool has_neighbours = false;
    for (const NcclCall& call : log_.calls) {
      current_ = &call;
      const auto size = static_cast<Rank>(log_.handles[call.handle].size);
      if (!tilings.contains(call.handle))
        tilings.emplace(call.handle,
                        tile(size, size > 1 && size < ranks && !std::exchange(has_neighbours, true)));
      replay_everywhere(call, tilings.at(call.handle));
    }
  }

  void replay_everywhere(const NcclCall& call, const Tiling& tiling) {
    if (call.kind == NcclCall::Kind::kReceive)
      return skip("receives, for which the other ranks' copies of the sends stand", call);
    report_.imported(call.kind == NcclCall::Kind::kSend ? "sends" : "collective calls");
    const std::int64_t distance = call.root - log_.handles[call.handle].member.value();
    for (Rank rank = 0; rank < streams_.size(); ++rank) {
      if (call.kind == NcclCall::Kind::kCollective) {
        streams_[rank].add_collective(tiling.group_of(rank), tiling.member_of(rank), call);
      } else {
        streams_[rank].add_message(true, tiling.moved(rank, distance), call, tiling.group_of(rank));
        streams_[rank].add_message(false, tiling.moved(rank, -distance), call, tiling.group_of(rank));
      }
    }
  }

  const TraceRequest& request_;
  ImportReport report_;
  NcclLog log_;
  const NcclCall* current_ = log_.calls.data();
  std::optional<ProgramBuilder> program_;
  std::vector<CallStream> streams_;  // by rank
  std::set<Rank> ranks_with_gaps_;   // in their logs
  std::map<std::pair<Rank, ProgramBuilder::GroupId>, CallStream> parted_streams_;
  std::map<std::string, Communicator> communicators_;
  std::vector<std::size_t> made_;  // by handle: collectives so far
  std::int64_t calls_made_ = 0;
  std::int64_t calls_found_ = 0;
};

}  // namespace

PlacedWorkload read_nccl_log(const TraceRequest& request) { return NcclReplay(request).read(); }

}  // namespace sluice
