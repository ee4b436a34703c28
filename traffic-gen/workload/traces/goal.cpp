// GOAL schedules (Hoefler, Siebert and Lumsdaine, 2009), in the text form that LogGOPSim's txt2bin reads.
#include <fmt/format.h>

#include <unordered_map>

#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

/// In lower case, with blanks for comments, so that every line keeps its number.
std::string without_comments(const std::string& original) {
  std::string text = lower_case(original);
  const std::size_t last_close = text.rfind("*/") == std::string::npos ? 0 : text.rfind("*/");
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos;) {
    std::size_t end = at + 1;
    if (text.compare(at, 2, "//") == 0) end = std::min(text.find_first_of("\r\n", at), text.size());
    // One that is never closed stays, and is refused at its line.
    if (text.compare(at, 2, "/*") == 0 && at + 2 <= last_close) end = text.find("*/", at + 2) + 2;
    if (end > at + 1)
      std::replace_if(
          &text[at], &text[end], [](char letter) { return letter != '\n' && letter != '\r'; }, ' ');
    at = end;
  }
  return text;
}

class GoalReader {
 public:
  explicit GoalReader(const TraceRequest& request) : request_(request), path_(request.only_file()) {}

  PlacedWorkload read() && {
    const std::string text = without_comments(read_plain_text(path_, kLargestTrace));
    for_each_line(text, path_, [this](std::string_view line, std::size_t number) {
      line_ = number;
      split_words(line, " \t:;{", words_);
      for (next_ = 0; next_ < words_.size();) read_statement();
    });
    if (!program_)
      throw InputError(path_ + ": there is no num_ranks line, with which a GOAL schedule starts");
    if (rank_)
      throw InputError(fmt::format("{}:{}: the file is truncated: it ends inside rank {}, with no }}", path_,
                                   line_, *rank_));
    const auto absent = std::count(is_listed_.begin(), is_listed_.end(), false);
    if (absent > 0) {
      report_.assume(
          fmt::format("the {} ranks without a block do nothing; the first is rank {}", absent,
                      std::find(is_listed_.begin(), is_listed_.end(), false) - is_listed_.begin()));
    }
    return report_.attach_to(std::move(*program_).finish(
        request_.repetition, [this](Rank, std::uint32_t line) { return fmt::format("{}:{}", path_, line); }));
  }

 private:
  struct Dependency {
    std::string_view later;
    std::string_view earlier;
    bool on_start;
    std::size_t line;
  };

  [[nodiscard]] std::string_view peek() const { return next_ < words_.size() ? words_[next_] : ""; }

  std::string_view word(std::string_view what) {
    if (next_ == words_.size())
      throw InputError(fmt::format("the line ends where {} should be; is the file truncated?", what));
    return words_[next_++];
  }

  bool take(std::string_view keyword) { return peek() == keyword && ++next_ > 0; }

  std::int64_t integer(std::string_view what, std::int64_t most, char suffix = ' ') {
    std::string_view text = word(what);
    if (text.ends_with(suffix)) text.remove_suffix(1);
    if (text == "-1" && suffix == ' ')
      throw InputError(
          fmt::format("-1 stands for any; Sluice matches messages ahead of the run, and needs {}", what));
    const std::optional<std::int64_t> value = integer_in(text);
    if (!value || *value < 0 || *value > most)
      throw InputError(fmt::format("expected {}, from 0 to {}, but found {}", what, most, excerpt(text)));
    return *value;
  }

  Rank rank() { return static_cast<Rank>(integer("a rank", program_.value().ranks() - 1)); }

  void read_statement() {
    if (peek().starts_with("/*")) throw InputError("this comment is never closed; is the file truncated?");
    if (!program_) return read_heading();
    if (rank_) return take("}") ? end_rank() : read_step(*program_, *rank_);
    if (!take("rank"))
      throw InputError("expected a block such as \"rank 0 {\", but found " + excerpt(peek()));
    rank_ = rank();
    if (is_listed_[*rank_]) throw InputError(fmt::format("rank {} already has a block", *rank_));
    is_listed_[*rank_] = true;
  }

  void read_heading() {
    if (!take("num_ranks")) {
      report_.skipped("lines above num_ranks", [this] { return fmt::format("{}:{}", path_, line_); });
      next_ = words_.size();
      return;
    }
    const auto ranks = static_cast<std::size_t>(integer("the number of ranks", kMostHosts));
    if (ranks == 0) throw InputError("a schedule needs at least one rank");
    program_.emplace(request_.program_for(ranks));
    is_listed_.resize(ranks);
  }

  void read_step(ProgramBuilder& program, Rank own) {
    const auto is_action = [](std::string_view text) {
      return text == "send" || text == "recv" || text == "calc";
    };
    const std::string_view label = is_action(peek()) ? "" : word("a label");
    const std::string_view action = word("send, recv, calc or requires");
    if (action == "requires" || action == "irequires")
      return dependencies_.push_back({label, word("a label"), action == "irequires", line_});
    if (!is_action(action))
      throw InputError("expected send, recv, calc or requires, but found " + excerpt(action));
    program.set_place(line_);
    const OpId op = action == "calc" ? read_calc(program, own) : read_message(program, own, action == "send");
    if (!label.empty() && !op_with_label_.emplace(label, op).second)
      throw InputError(fmt::format("rank {} has two steps called {}", own, excerpt(label)));
  }

  /// Returns the cpu. A rank has one NIC.
  std::uint8_t read_resources() {
    const std::int64_t cpu = take("cpu") ? integer("a cpu", 255) : 0;
    if (take("nic")) integer("a nic", 255);
    return static_cast<std::uint8_t>(cpu);
  }

  OpId read_calc(ProgramBuilder& program, Rank own) {
    const Time duration = 1ns * integer("nanoseconds", kind::kLongestTime / 1ns);
    report_.imported("compute steps");
    return program.compute(own, duration, read_resources());
  }

  OpId read_message(ProgramBuilder& program, Rank own, bool is_send) {
    const Bytes size = integer("a size such as 1024b", kLargestMessage, 'b');
    take("b");
    if (!take(is_send ? "to" : "from"))
      throw InputError(
          fmt::format("expected {} and a rank; is the file truncated?", is_send ? "to" : "from"));
    const Rank peer = rank();
    const auto tag = static_cast<std::uint32_t>(
        take("tag") ? integer("a tag", std::numeric_limits<std::uint32_t>::max()) : 0);
    read_resources();
    report_.imported(is_send ? "sends" : "receives");
    return is_send ? program.send(own, peer, size, tag) : program.receive(own, peer, tag);
  }

  /// A step may start with another when it waits for the same things, so those get a join of their own.
  void end_rank() {
    ProgramBuilder& program = program_.value();
    const auto op_of = [this](std::string_view label, const Dependency& dependency) {
      const auto found = op_with_label_.find(label);
      if (found != op_with_label_.end()) return found->second;
      throw InputError(fmt::format("the rank that ends here has no step {}, which line {} names",
                                   excerpt(label), dependency.line));
    };
    std::unordered_map<OpId, OpId> start_of;
    for (const Dependency& dependency : dependencies_) {
      if (!dependency.on_start || start_of.contains(op_of(dependency.earlier, dependency))) continue;
      const OpId op = op_of(dependency.earlier, dependency);
      program.set_place(dependency.line);
      program.order(start_of[op] = program.join(rank_.value()), op);
    }
    for (const Dependency& dependency : dependencies_) {
      const OpId first = op_of(dependency.earlier, dependency);
      const OpId second = op_of(dependency.later, dependency);
      program.order(dependency.on_start ? start_of.at(first) : first,
                    start_of.contains(second) ? start_of.at(second) : second);
    }
    if (!dependencies_.empty()) report_.imported("dependencies", std::ssize(dependencies_));
    dependencies_.clear();
    op_with_label_ =
        decltype(op_with_label_)();  // clear() would take as long for each small rank as for the largest
    rank_.reset();
  }

  const TraceRequest& request_;
  const std::string& path_;
  std::size_t line_ = 0;
  std::vector<std::string_view> words_;
  std::size_t next_ = 0;
  std::optional<ProgramBuilder> program_;
  std::vector<bool> is_listed_;
  ImportReport report_;
  // Of the block that is open.
  std::optional<Rank> rank_;
  std::unordered_map<std::string_view, OpId> op_with_label_;
  std::vector<Dependency> dependencies_;
};

}  // namespace

PlacedWorkload read_goal(const TraceRequest& request) { return GoalReader(request).read(); }

}  // namespace sluice
