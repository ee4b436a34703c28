#include "traffic-gen/workload/traces/nccl_lines.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

constexpr std::string_view kNcclMarker = "nccl info";

/// By ncclDataType_t.
constexpr std::array<Bytes, 12> kNcclTypeSizes{1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};

class NcclLineReader {
 public:
  /// With `heeds_sources`, a GPU is also told by its file and by what a launcher put in front of its lines.
  NcclLineReader(NcclLog& log, ImportReport& report, bool heeds_sources)
      : log_(log), report_(report), heeds_sources_(heeds_sources) {}

  /// The first line that gives a GPU a second rank in one communicator, as containers with one host name do.
  std::optional<std::size_t> clash;

  void read_file(const std::string& path) {
    log_.files.emplace_back(line_, path);
    std::string text = lower_case(read_plain_text(path, kLargestTrace));
    std::ranges::replace(text, '\t', ' ');
    for_each_line(text, path, [this](std::string_view line, std::size_t /*number*/) {
      ++line_;
      // Threads and the application write to one stream, so a record may follow anything, and
      // another it.
      const std::string_view head = line.substr(0, line.find(kNcclMarker));
      if (head.find("[nranks=") != std::string_view::npos || head.find("sendbuff") != std::string_view::npos)
        skip("torn lines");
      for (std::size_t start = 0, at = head.size(); at < line.size();) {
        const std::size_t body = at + kNcclMarker.size();
        const std::size_t next = std::min(line.find(kNcclMarker, body), line.size());
        read_record(line.substr(start, at - start), line.substr(body, next - body));
        start = body;
        at = next;
      }
    });
  }

 private:
  void skip(std::string_view what) {
    report_.skipped(what, [this] { return log_.place_of(line_); });
  }

  [[nodiscard]] std::string_view after(std::string_view key) const {
    const auto found = std::ranges::find(words_, key);
    return words_.end() - found > 1 ? found[1] : "";
  }

  /// `before` ends in "host:process:thread [device]", and perhaps a place in NCCL's source.
  void read_record(std::string_view before, std::string_view body) {
    const bool is_call =
        body.find(": opc") != std::string_view::npos || body.find("sendbuff") != std::string_view::npos;
    if (contains(body, "-> algo"))
      skip("lines on the algorithm that NCCL chose, since Sluice makes its own choice");
    if (!is_call && body.find("- init ") == std::string_view::npos) return;
    split_words(before.substr(0, before.rfind(']')), " :[]", origin_);
    split_words(body, " :[]=", words_);
    if (heeds_sources_) source_ = source_in(before);
    const bool has_origin = origin_.size() >= 4 && integer_in(origin_[origin_.size() - 3]);
    if (!is_call) return has_origin ? read_init() : void();
    if (!has_origin || !read_call()) skip("torn lines");
  }

  /// Without dates and times, and without the thread and the device at its end.
  [[nodiscard]] std::string source_in(std::string_view before) const {
    std::vector<std::string_view> words;
    split_words(before.substr(0, before.rfind(':')), " []", words);
    std::erase_if(words, [](std::string_view word) {
      return word.size() >= 8 && word.find_first_not_of("0123456789-/:.,+tz") == std::string_view::npos;
    });
    return fmt::format("file {}: {}: ", log_.files.size(), fmt::join(words, " "));
  }

  /// What another writer left may be stuck to the front of the host's name.
  [[nodiscard]] std::string handle_key() {
    const std::string_view host = origin_[origin_.size() - 4];
    const std::string key = fmt::format("{}{} {}", source_, origin_[origin_.size() - 3], after("comm"));
    std::vector<std::string>& known = hosts_with_[key];
    if (words_.back() != "start" && words_.back() != "complete") {
      for (std::size_t cut = 0; cut < host.size(); ++cut) {
        if (std::ranges::binary_search(known, host.substr(cut))) return key + std::string(host.substr(cut));
      }
    }
    if (!std::ranges::binary_search(known, host)) known.emplace(std::ranges::lower_bound(known, host), host);
    return key + std::string(host);
  }
  [[nodiscard]] std::string gpu_name(std::string_view device) const {
    return fmt::format("{}{}:{} [{}]", source_, origin_[origin_.size() - 4], origin_[origin_.size() - 3],
                       device);
  }

  void read_init() {
    const std::optional<std::int64_t> member = integer_in(after("rank"));
    const std::optional<std::int64_t> size = integer_in(after("nranks"));
    if (!member || !size || *member < 0 || *member >= *size || *size > kMostHosts) return;
    const bool has_started = words_.back() == "complete" && handle_of_.contains(handle_key()) &&
                             log_.handles[handle_of_[handle_key()]].member == member;
    if (has_started) return;
    NcclLog::Handle handle{gpu_name(after("cudadev")), *size, member,
                           fmt::format("{} {} {}", *size, after("commid"), after("color"))};
    if (!after("commid").empty() && after("color").empty() && !clash &&
        ranks_seen_.try_emplace(handle.gpu + handle.communicator, *member).first->second != *member)
      clash = line_;
    // Older versions name no communicator, but every rank makes them in the same order.
    handle.communicator += fmt::format(" {}", inits_seen_[handle.gpu + handle.communicator]++);
    handle_of_[handle_key()] = log_.handles.size();
    log_.handles.push_back(std::move(handle));
  }

  /// Versions differ in the fields between these, and after them.
  bool has_all_fields() {
    constexpr std::array<std::string_view, 10> kKeys{"opcount", "sendbuff", "recvbuff", "count",  "datatype",
                                                     "op",      "root",     "comm",     "nranks", "stream"};
    std::vector<std::string_view> others;
    std::size_t found = 0;
    for (std::size_t at = 1; at + 1 < words_.size() && found < kKeys.size(); at += 2) {
      const std::string_view key = words_[at];
      if (key == kKeys[found]) {
        ++found;
      } else if (found > 0 && key.front() >= 'a' && std::ranges::count(kKeys, key) == 0) {
        others.push_back(key);
      } else {
        return false;
      }
    }
    if (found < kKeys.size()) return false;
    for (const std::string_view key : others)
      report_.unused("fields", key, [this] { return log_.place_of(line_); });
    return true;
  }

  /// Returns false if the record is not whole.
  bool read_call() {
    if (!has_all_fields()) return false;
    const std::int64_t count = integer_in(after("count")).value_or(-1);
    const std::int64_t type = integer_in(after("datatype")).value_or(-1);
    const std::int64_t root = integer_in(after("root")).value_or(-1);
    const std::int64_t size = integer_in(after("nranks")).value_or(-1);
    if (count < 0 || count > kTiB || type < 0 || root < 0 || root >= size || size > kMostHosts) return false;

    const auto [entry, is_new] = handle_of_.try_emplace(handle_key(), log_.handles.size());
    if (is_new || log_.handles[entry->second].size != size) {
      entry->second = log_.handles.size();
      log_.handles.push_back({gpu_name(origin_.back()), size});
    }
    if (type >= std::ssize(kNcclTypeSizes)) {
      skip("calls with an unknown datatype");
    } else {
      add_call({{}, {}, count * kNcclTypeSizes[static_cast<std::size_t>(type)], root, entry->second, line_},
               size);
    }
    return true;
  }

  void add_call(NcclLog::Call call, std::int64_t members) {
    using Kind = NcclLog::Call::Kind;
    std::string_view name = words_.front();
    // RCCL's name for a call that MSCCL takes over.
    if (constexpr std::string_view kTakenOver = "mscclfunc"; name.starts_with(kTakenOver))
      name.remove_prefix(kTakenOver.size());
    if (name == "send" || name == "recv") {
      call.kind = name == "send" ? Kind::kSend : Kind::kReceive;
      return log_.calls.push_back(call);
    }
    const auto known =
        std::ranges::find_if(operations_, [&](const std::string& each) { return same_name(each, name); });
    if (known == operations_.end())
      return report_.unused("kinds of call", name, [this] { return log_.place_of(line_); });
    call.operation = static_cast<Operation>(known - operations_.begin());
    // For these, NCCL's count is one rank's share.
    if (call.operation == Operation::kAllGather || call.operation == Operation::kReduceScatter ||
        call.operation == Operation::kAllToAll)
      call.size = std::min(call.size, 2 * kTiB) * members;
    log_.calls.push_back(call);
  }

  NcclLog& log_;
  ImportReport& report_;
  bool heeds_sources_;
  std::string source_;
  std::vector<std::string> operations_ = operation_names();
  std::size_t line_ = 0;
  std::vector<std::string_view> origin_;
  std::vector<std::string_view> words_;
  std::unordered_map<std::string, std::size_t> handle_of_;
  std::unordered_map<std::string, std::vector<std::string>> hosts_with_;  // by process and pointer; sorted
  std::unordered_map<std::string, int> inits_seen_;
  std::unordered_map<std::string, std::int64_t> ranks_seen_;
};

/// A thread that drives several GPUs logs all their calls under one device. Without Init lines, it shows in
/// that communicators of one size take turns at making the same calls.
void part_gpus_of_one_thread(NcclLog& log, ImportReport& report) {
  constexpr std::size_t kCallsCompared = 16;
  std::vector<std::vector<const NcclLog::Call*>> first_calls(log.handles.size());
  for (const NcclLog::Call& call : log.calls) {
    if (first_calls[call.handle].size() < kCallsCompared) first_calls[call.handle].push_back(&call);
  }
  const auto take_turns = [&](std::size_t one, std::size_t other) {
    const auto& theirs = first_calls[one];
    const auto [left, right] =
        std::ranges::mismatch(theirs, first_calls[other], [](const auto* mine, const auto* twin) {
          return std::tie(mine->kind, mine->operation, mine->size) ==
                 std::tie(twin->kind, twin->operation, twin->size);
        });
    // A turn is one collective, or the sends and receives of a group.
    const bool is_in_turn = theirs.size() < 2 || theirs.front()->kind != NcclLog::Call::Kind::kCollective ||
                            first_calls[other].front()->line <= theirs[1]->line;
    return (left == theirs.end() || right == first_calls[other].end()) && is_in_turn;
  };
  std::map<std::pair<std::string, std::int64_t>, std::vector<std::size_t>> alike;  // by GPU and size
  for (std::size_t index = 0; index < log.handles.size(); ++index) {
    const NcclLog::Handle& handle = log.handles[index];
    if (handle.member || first_calls[index].empty()) continue;
    std::vector<std::size_t>& twins = alike[{handle.gpu, handle.size}];
    if (twins.empty() || take_turns(twins.front(), index)) twins.push_back(index);
  }
  for (const auto& [key, twins] : alike) {
    if (twins.size() < 2 || key.second % std::ssize(twins) != 0) continue;
    for (std::size_t turn = 1; turn < twins.size(); ++turn)
      log.handles[twins[turn]].gpu += fmt::format(" #{}", turn);
    report.assume(
        "communicators that take turns at the same calls in one thread are ranks of one, on several GPUs");
  }
}

}  // namespace

NcclLog NcclLog::read(const std::vector<std::string>& paths, ImportReport& report) {
  NcclLog log;
  const auto read_all = [&](bool heeds_sources) {
    log = {};
    report = {};
    NcclLineReader reader(log, report, heeds_sources);
    for (const std::string& path : paths) reader.read_file(path);
    return reader.clash;
  };
  if (const std::optional<std::size_t> clash = read_all(false) ? read_all(true) : std::nullopt)
    throw InputError(
        log.place_of(*clash) +
        ": another rank of this communicator has the same host name, process and device; give each "
        "container's log a file of its own");
  part_gpus_of_one_thread(log, report);
  return log;
}

std::string NcclLog::place_of(std::size_t line) const {
  const auto file =
      std::find_if(files.rbegin(), files.rend(), [line](const auto& each) { return each.first < line; });
  return fmt::format("{}:{}", file->second, line - file->first);
}

}  // namespace sluice
