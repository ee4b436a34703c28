#include "traffic-gen/workload/traces/goal_file.hpp"

#include <fmt/format.h>
#include <tsl/robin_map.h>

#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

/// In lower case, with blanks for comments, so that every line keeps its number.
std::string without_comments(const std::string& original) {
  std::string text = lower_case(original);
  const std::size_t last_close = text.rfind("*/") == std::string::npos ? 0 : text.rfind("*/");
  for (std::size_t at = 0; (at = text.find('/', at)) != std::string::npos;) {
    std::size_t end = at + 1;
    if (text.compare(at, 2, "//") == 0) end = std::min(text.find('\n', at), text.size());
    // One that is never closed stays, and is refused at its line.
    if (text.compare(at, 2, "/*") == 0 && at + 2 <= last_close) end = text.find("*/", at + 2) + 2;
    if (end > at + 1)
      std::replace_if(
          &text[at], &text[end], [](char letter) { return letter != '\n'; }, ' ');
    at = end;
  }
  return text;
}

class GoalParser {
 public:
  GoalParser(const std::string& path, ImportReport& report) : path_(path), report_(report) {}

  GoalFile read() && {
    const std::string text = without_comments(read_plain_text(path_, kLargestTrace));
    for_each_line(text, path_, [this](std::string_view line, std::size_t number) {
      line_ = static_cast<std::uint32_t>(number);
      split_words(line, " \t:;{", words_);
      for (next_ = 0; next_ < words_.size();) read_statement();
    });
    if (file_.ranks == 0)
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
    return std::move(file_);
  }

 private:
  struct NamedDependency {
    std::string_view later;
    std::string_view earlier;
    bool on_start;
    std::uint32_t line;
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

  Rank rank() { return static_cast<Rank>(integer("a rank", file_.ranks - 1)); }

  void read_statement() {
    if (peek().starts_with("/*")) throw InputError("this comment is never closed; is the file truncated?");
    if (file_.ranks == 0) return read_heading();
    if (rank_) return take("}") ? end_rank() : read_step(*rank_);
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
    file_.ranks = static_cast<Rank>(integer("the number of ranks", kMostHosts));
    file_.heading_line = line_;
    if (file_.ranks == 0) throw InputError("a schedule needs at least one rank");
    is_listed_.resize(file_.ranks);
  }

  void read_step(Rank own) {
    const std::string_view label = is_among(peek(), {"send", "recv", "calc"}) ? "" : word("a label");
    const std::string_view verb = word("send, recv, calc or requires");
    if (verb == "requires" || verb == "irequires")
      return dependencies_.push_back({label, word("a label"), verb == "irequires", line_});
    if (!is_among(verb, {"send", "recv", "calc"}))
      throw InputError("expected send, recv, calc or requires, but found " + excerpt(verb));
    if (file_.actions.size() == ProgramBuilder::kMostOps)
      throw InputError(fmt::format("a schedule can have at most {} steps", ProgramBuilder::kMostOps));
    GoalFile::Action action{.kind = Step::Kind::kCompute, .rank = own, .line = line_};
    if (verb == "calc") {
      action.amount = integer("nanoseconds", kind::kLongestTime / 1ns);
      report_.imported("compute steps");
    } else {
      read_message(action, verb == "send");
    }
    std::int64_t cpu = 0;
    while (is_among(peek(), {"cpu", "nic"})) {
      if (take("cpu")) cpu = integer("a cpu", kMostHosts);
      if (take("nic")) action.nic = static_cast<std::uint8_t>(integer("a nic", 255));
    }
    action.cpu = cpu_number(cpu);
    if (!label.empty() && !action_with_label_.emplace(label, file_.actions.size()).second)
      throw InputError(fmt::format("rank {} has two steps called {}", own, excerpt(label)));
    file_.actions.push_back(action);
  }

  std::uint8_t cpu_number(std::int64_t cpu) {
    const std::size_t number = cpus_.try_emplace(cpu, cpus_.size()).first->second;
    if (number > 255) throw InputError("a rank can have at most 256 cpus");
    return static_cast<std::uint8_t>(number);
  }

  void read_message(GoalFile::Action& action, bool is_send) {
    action.kind = is_send ? Step::Kind::kSend : Step::Kind::kReceive;
    action.amount = integer("a size such as 1024b", kLargestMessage, 'b');
    take("b");
    if (!take(is_send ? "to" : "from"))
      throw InputError(
          fmt::format("expected {} and a rank; is the file truncated?", is_send ? "to" : "from"));
    action.peer = rank();
    std::string_view tag = "0";
    // Generators join several numbers to one tag, so it can have any length.
    if (take("tag")) {
      tag = peek();
      const bool is_number = !tag.empty() && tag.find_first_not_of("0123456789") == std::string_view::npos;
      if (!is_number || !take(tag)) integer("a tag", kTiB);
    }
    tag.remove_prefix(std::min(tag.find_first_not_of('0'), tag.size()));
    action.tag = tags_.try_emplace(tag, tags_.size()).first->second;
    report_.imported(is_send ? "sends" : "receives");
  }

  void end_rank() {
    const auto action_of = [this](std::string_view label, std::uint32_t line) {
      const auto found = action_with_label_.find(label);
      if (found != action_with_label_.end()) return found->second;
      throw InputError(
          fmt::format("the rank that ends here has no step {}, which line {} names", excerpt(label), line));
    };
    for (const NamedDependency& each : dependencies_)
      file_.dependencies.push_back(
          {action_of(each.earlier, each.line), action_of(each.later, each.line), each.on_start, each.line});
    if (!dependencies_.empty()) report_.imported("dependencies", std::ssize(dependencies_));
    dependencies_.clear();
    cpus_.clear();
    // clear() would take as long for each small rank as for the largest.
    action_with_label_ = decltype(action_with_label_)();
    rank_.reset();
  }

  const std::string& path_;
  ImportReport& report_;
  GoalFile file_;
  std::uint32_t line_ = 0;
  std::vector<std::string_view> words_;
  std::size_t next_ = 0;
  std::vector<bool> is_listed_;
  tsl::robin_map<std::string_view, std::uint32_t> tags_;
  // Of the block that is open.
  std::optional<Rank> rank_;
  tsl::robin_map<std::string_view, std::uint32_t> action_with_label_;
  std::map<std::int64_t, std::size_t> cpus_;
  std::vector<NamedDependency> dependencies_;
};

}  // namespace

GoalFile GoalFile::read(const std::string& path, ImportReport& report) {
  return GoalParser(path, report).read();
}

}  // namespace sluice
