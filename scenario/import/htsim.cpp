// From an htsim connection matrix to a list of flows, on the fabric that htsim_uec builds by default.
#include <fmt/format.h>

#include <cmath>
#include <map>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"
#include "scenario/import/htsim_topology.hpp"
#include "scenario/import/word_file.hpp"
#include "traffic-gen/workload/host_list.hpp"

namespace sluice {
namespace {

class Matrix {
 public:
  Matrix(WordFile& file, const HtsimTree& tree, ScenarioDraft& draft)
      : file_(file), tree_(tree), draft_(draft) {
    while (!file_.at_end()) read_row();
    if (rows_.empty()) file_.fail("there is no connection");
    if (declared_rows_ && *declared_rows_ != std::ssize(rows_))
      draft_.not_carried_over(
          fmt::format("the count of {} connections, which htsim would refuse: the file has {}",
                      *declared_rows_, rows_.size()));
    if (endless_ > 0)
      draft_.assume(fmt::format(
          "the {} connections without a size, which htsim runs until its -end, send 1GiB", endless_));
    settle_starts();
    attach_triggers();
  }

  /// In an order in which each comes after those that it waits for. Any that could never start are left out.
  std::vector<ScenarioDraft::Flow> flows() {
    std::vector<std::size_t> order;
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      if (rows_[index].trigger == 0) order.push_back(index);
    }
    std::vector<ScenarioDraft::Flow> result;
    while (result.size() < order.size()) {
      const Row& row = rows_[order[result.size()]];
      result.push_back(row.flow);
      for (const auto& [id, is_acknowledged] :
           {std::pair(row.when_received, false), std::pair(row.when_sent, true)}) {
        if (id != 0)
          signal(triggers_.at(id), {result.size() - 1, row.flow.from, row.flow.to, is_acknowledged}, order);
      }
    }
    if (result.empty())
      file_.fail_at(rows_[0].line, "every connection waits for a trigger, so none can start");
    if (result.size() < rows_.size())
      draft_.skipped("connections whose triggers never fire", {}, std::ssize(rows_) - std::ssize(result));
    return result;
  }

 private:
  struct Row {
    ScenarioDraft::Flow flow;
    std::size_t line;
    double start = 0;  ///< as it is written
    // Triggers; 0 is none.
    std::int64_t trigger = 0;
    std::int64_t when_sent = 0;
    std::int64_t when_received = 0;
  };

  struct Signal {
    std::size_t flow;
    HostId from;
    HostId to;
    bool is_acknowledged;
  };

  struct Trigger {
    bool is_multishot = false;
    std::size_t needed = 1;
    std::vector<std::size_t> waiting{};
    std::vector<Signal> signals{};
  };

  static constexpr std::int64_t kLargestId = std::int64_t{1} << 53U;

  void read_row() {
    const std::string first = lower_case(file_.word("a row"));
    if (first == "tiers" || first == "podsize")
      file_.fail("this is a topology; give the connection matrix first");
    if (first == "nodes") {
      if (file_.integer("the number of nodes", 0, kLargestId) != tree_.hosts)
        draft_.not_carried_over("the matrix's number of nodes, which is not the topology's");
    } else if (first == "connections") {
      declared_rows_ = file_.integer("the number of connections", 0, kLargestId);
    } else if (first == "triggers" || first == "failures") {
      file_.integer("the number of " + first, 0, kLargestId);
    } else if (first == "trigger") {
      read_trigger();
    } else if (first == "failure") {
      read_failure();
    } else {
      read_connection(first);
    }
    if (file_.line_goes_on())
      file_.fail(fmt::format("\"{}\" does not belong on this row", file_.peek().substr(0, 40)));
  }

  [[nodiscard]] HostId host_in(const std::string& text, const std::string& row) const {
    if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != std::string::npos)
      file_.fail(fmt::format("expected a connection such as 0->1, a trigger or a failure, but found \"{}\"",
                             row.substr(0, 40)));
    if (std::stol(text) >= tree_.hosts)
      file_.fail(fmt::format("there is no node {}; the topology has {}", text, tree_.hosts));
    return static_cast<HostId>(std::stol(text));
  }

  /// A keyword's value stands on its row.
  WordFile& value_of(const std::string& key) {
    if (!file_.line_goes_on()) file_.fail(key + " has no value");
    return file_;
  }

  void read_connection(const std::string& ends) {
    const std::size_t arrow = ends.find("->");
    Row row{{host_in(ends.substr(0, arrow), ends),
             host_in(arrow == std::string::npos ? "" : ends.substr(arrow + 2), ends),
             0,
             {}},
            file_.line()};
    if (row.flow.from == row.flow.to) file_.fail("a connection's source is also its destination");
    const std::map<std::string, std::int64_t*> triggers{{"trigger", &row.trigger},
                                                        {"send_done_trigger", &row.when_sent},
                                                        {"recv_done_trigger", &row.when_received}};
    while (file_.line_goes_on()) {
      const std::string key = lower_case(file_.word("a keyword"));
      if (key == "size") {
        row.flow.size = value_of(key).integer("a size in bytes", 0, kTiB);
      } else if (key == "start") {
        row.start = value_of(key).number("a start", 0, 3.6e15);
      } else if (triggers.contains(key)) {
        *triggers.at(key) = value_of(key).integer("a trigger's id", 1, kLargestId);
      } else {
        skip_keyword(key);
      }
    }
    if (row.flow.size == 0) {
      row.flow.size = kGiB;
      ++endless_;
    }
    rows_.push_back(row);
  }

  /// htsim_uec reads whole microseconds, and the older programs picoseconds.
  void settle_starts() {
    const bool is_older = std::ranges::max(rows_, {}, &Row::start).start >= 1e6;
    if (is_older)
      draft_.assume(
          "the starts are picoseconds, as htsim's NDP and EQDS read them, since one is 1000000 or more");
    for (Row& row : rows_) {
      row.flow.start = is_older ? Time{std::llround(row.start)} : static_cast<std::int64_t>(row.start) * 1us;
      if (!is_older && row.start != std::floor(row.start))
        draft_.skipped("fractions of a microsecond in starts, which htsim_uec drops too",
                       [&] { return fmt::format("{}:{}", file_.path(), row.line); });
    }
  }

  void skip_keyword(const std::string& key) {
    // Forks add keywords. One that is nearly a known one is more likely a slip.
    const std::vector<std::string> known{"size", "start", "trigger", "send_done_trigger",
                                         "recv_done_trigger"};
    if (std::isalpha(static_cast<unsigned char>(key[0])) == 0 || !closest_name(key, known).empty())
      file_.fail(fmt::format("\"{}\" is no keyword of a connection", key.substr(0, 40)));
    if (key == "id" || (file_.line_goes_on() && number_in(file_.peek()))) value_of(key).word("a value");
    if (key != "id") draft_.unused("keywords", key, file_.here());
  }

  void read_trigger() {
    std::int64_t id = 0;
    Trigger trigger;
    while (file_.line_goes_on()) {
      const std::string key = lower_case(file_.word("a keyword"));
      if (key == "id") {
        id = value_of(key).integer("a trigger's id", 1, kLargestId);
      } else if (key == "count") {
        trigger.needed = static_cast<std::size_t>(value_of(key).integer("a barrier's count", 1, kLargestId));
      } else if (key != "oneshot" && key != "multishot" && key != "barrier") {
        file_.fail(
            fmt::format("expected oneshot, multishot or barrier, but found \"{}\"", key.substr(0, 40)));
      }
      trigger.is_multishot |= key == "multishot";
    }
    if (id == 0 || !triggers_.emplace(id, trigger).second) file_.fail("a trigger needs an id of its own");
  }

  void read_failure() {
    std::map<std::string, std::int64_t> numbers{{"switch_id", 0}, {"link_id", 0}};
    std::string type;
    while (file_.line_goes_on()) {
      const std::string key = lower_case(file_.word("a keyword"));
      if (key == "switch_type") {
        type = lower_case(value_of(key).word("a switch's type"));
      } else if (numbers.contains(key)) {
        numbers[key] = value_of(key).integer("a value for " + key, 0, kLargestId);
      } else {
        file_.fail(fmt::format("\"{}\" is no keyword of a failure", key.substr(0, 40)));
      }
    }
    if (type != "agg")
      return draft_.skipped("failures of other switches than AGG, which htsim does not have either",
                            file_.here());
    const auto middle = static_cast<std::size_t>(numbers["switch_id"]);
    const auto uplink = static_cast<std::size_t>(numbers["link_id"]);
    if (middle >= tree_.core_links.size() || uplink >= tree_.core_links[middle].size())
      file_.fail("the topology has no such link from an AGG switch to a core");
    draft_.take_down(tree_.topology, tree_.core_links[middle][uplink], {});
  }

  void attach_triggers() {
    for (std::size_t index = 0; index < rows_.size(); ++index) {
      const Row& row = rows_[index];
      for (const std::int64_t id : {row.trigger, row.when_sent, row.when_received}) {
        if (id != 0 && !triggers_.contains(id))
          file_.fail_at(row.line, fmt::format("trigger {} is not declared", id));
      }
      if (row.trigger != 0) triggers_.at(row.trigger).waiting.push_back(index);
    }
  }

  /// A list of flows has no "whichever ends first", so signals count in the order in which flows are listed.
  void signal(Trigger& trigger, const Signal& fresh, std::vector<std::size_t>& order) {
    trigger.signals.push_back(fresh);
    const std::size_t count = trigger.signals.size();
    if (count > trigger.needed)
      draft_.not_carried_over(
          "which of a trigger's signals comes first: they count in the order of the list");
    if (trigger.is_multishot) {
      if (count <= trigger.waiting.size()) release(trigger.waiting[count - 1], {&fresh, 1}, order);
    } else if (count == trigger.needed) {
      for (const std::size_t index : trigger.waiting) release(index, trigger.signals, order);
    }
  }

  void release(std::size_t index, std::span<const Signal> signals, std::vector<std::size_t>& order) {
    ScenarioDraft::Flow& flow = rows_[index].flow;
    flow.start = {};
    for (const Signal& each : signals) {
      flow.after.push_back(each.flow);
      // A receiver knows of the end before the sender does, and waits for as long as the ACK takes.
      if (each.to == flow.from && each.is_acknowledged)
        flow.start = std::max(flow.start, tree_.one_way_delay(each.to, each.from));
      if (each.to != flow.from && (each.from != flow.from || !each.is_acknowledged))
        draft_.not_carried_over(
            "triggers that act at once on another host: that host hears of them through the fabric");
    }
    order.push_back(index);
  }

  WordFile& file_;
  const HtsimTree& tree_;
  ScenarioDraft& draft_;
  std::optional<std::int64_t> declared_rows_;
  std::int64_t endless_ = 0;
  std::vector<Row> rows_;
  std::map<std::int64_t, Trigger> triggers_;
};

HtsimTree usual_tree_for(WordFile& matrix, ScenarioDraft& draft) {
  while (lower_case(matrix.word("the line Nodes, which gives the size of the topology,")) != "nodes")
    matrix.skip_rest_of_line();
  const std::int64_t hosts = matrix.integer("the number of nodes", 2, kMostHosts / 2);
  matrix.rewind();
  return HtsimTree::usual(hosts, draft);
}

}  // namespace

Import import_htsim(const std::string& matrix_path, const std::optional<std::string>& topology_path) {
  ScenarioDraft draft;
  draft.set_text("nic", "transport", "mrc");
  draft.set_text("nic", "cc", "nscc");
  draft.set_text("nic", "paths", "reps");
  draft.set_text("nic", "base_rtt", "longest");
  for (const char* const chooser : {"paths.reps", "paths.spray"}) draft.set(chooser, "entropies", "64");
  draft.set("paths.reps", "freeze", Time{10ms});
  draft.set("paths.reps", "every_packet", "false");
  draft.set("switch", "trim_share", "1");
  draft.not_carried_over(
      "htsim's command line: this is htsim_uec with NSCC, trimming and REPS; nic.paths can also be spray, or "
      "single for its ecmp");
  draft.not_carried_over(
      "its -linkspeed, and its 64 B of headers: hosts have their links' rate, and frames are real MRC, with "
      "102 B");
  WordFile matrix(matrix_path, true);
  const HtsimTree tree =
      topology_path ? HtsimTree::read(*topology_path, draft) : usual_tree_for(matrix, draft);
  draft.imported("hosts", tree.hosts);
  draft.imported("switches", tree.topology.node_count() - tree.hosts);
  draft.imported("links", std::ssize(tree.topology.links()));
  draft.add_flows(Matrix(matrix, tree, draft).flows(), 3);
  draft.set_topology(tree.topology);
  return draft.finish(file_name_of(matrix_path) +
                      (topology_path ? " and " + file_name_of(*topology_path) : ""));
}

}  // namespace sluice
