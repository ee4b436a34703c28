// A CSV flow list: a header row that names the columns, and then a flow in each row.
#include <fmt/format.h>

#include <filesystem>

#include "core/shallow_json.hpp"
#include "core/spelling.hpp"
#include "traffic-gen/workload/arrivals.hpp"
#include "traffic-gen/workload/traces/table_rows.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

/// A run keeps only a sample of a job's many messages, and its summary says of how many.
void note_any_sample(const std::string& path, const std::string& variant, ImportReport& report) {
  const std::string summary = std::filesystem::path(path).replace_filename("summary.json");
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(summary, ignored))
    return report.assume(
        "these are all the flows of their run; it may have kept only a sample, which its summary.json "
        "would tell if that were beside them");
  try {
    const nlohmann::json all = parse_shallow_json(read_plain_text(summary, kLargestTrace));
    for (const nlohmann::json& run : all.at("runs")) {
      for (const nlohmann::json& job : run.at("jobs")) {
        if (run.at("variant") != variant || job.at("flows_kept") >= job.at("flows_finished")) continue;
        report.not_carried_over(
            fmt::format("most of job {}: the file has a sample of {} of its {} flows, which moved {} B; run "
                        "it again with a larger keep_flows",
                        job.at("name").dump(), job.at("flows_kept").dump(), job.at("flows_finished").dump(),
                        job.at("bytes").dump()));
      }
    }
  } catch (const nlohmann::json::exception&) {
    throw InputError(summary +
                     ": this is no summary of Sluice's, so it does not tell whether the flows are a sample");
  }
}

class FlowTable {
 public:
  explicit FlowTable(const TraceRequest& request)
      : path_(request.only_file()), hosts_(request.placement.place(request.cluster)) {}

  PlacedWorkload read() && {
    for_each_row(path_, [this](const TableRow& row) { read_row(row); });
    if (!columns_)
      throw InputError(path_ + ": no row names the columns; expected a header such as from,to,size,start_us");
    if (flows_.empty()) throw InputError(path_ + ": it lists no flows");
    report_.imported("flows", std::ssize(flows_));
    for (const std::string& heading : columns_->unused)
      report_.unused("columns", heading, [&] { return fmt::format("{}:{}", path_, columns_->line); });
    if (!columns_->start && !columns_->unused.empty())
      report_.assume("all flows start together, since no column is called start");
    if (columns_->is_of_run && variant_) note_any_sample(path_, *variant_, report_);

    // Only the hosts that appear take part.
    std::vector<Rank> ends;
    for (const Arrival& flow : flows_) ends.insert(ends.end(), {flow.from, flow.to});
    const HostSet used(std::move(ends));
    for (Arrival& flow : flows_)
      std::tie(flow.from, flow.to) = std::pair(used.rank_of(flow.from), used.rank_of(flow.to));
    std::vector<HostId> hosts = used.hosts();
    for (HostId& host : hosts) host = hosts_[host];
    return with_report({hosts, std::make_shared<Arrivals>(std::move(flows_), hosts.size())}, report_);
  }

 private:
  struct Columns {
    TableColumn from;
    TableColumn to;
    TableColumn size;
    std::optional<TableColumn> start;
    std::optional<TableColumn> variant;
    std::optional<TableColumn> size_unit;
    bool is_of_run;  ///< it is Sluice's own flows.csv
    std::size_t count;
    std::size_t line;
    std::vector<std::string> unused{};
  };

  void skip(std::string_view what, const TableRow& row) {
    report_.skipped(what, [&] { return fmt::format("{}:{}", path_, row.line); });
  }

  void read_row(const TableRow& row) {
    if (flows_.empty() && !variant_ && read_header(row)) return;
    if (!row.is_comment) return columns_ ? add_flow(row, *columns_) : skip("lines above the header", row);
    if (columns_ && row.cells.size() > std::max(columns_->size.index, columns_->from.index) &&
        integer_in(row.cells[columns_->from.index]))
      skip("rows that a # makes comments", row);
  }

  bool read_header(const TableRow& row) {
    const auto from = row.find_column({"from", "fromhost", "src", "source", "sender"});
    const auto to = row.find_column({"to", "tohost", "dst", "dest", "destination", "receiver"});
    const auto size = from && to ? row.find_sizes() : std::nullopt;
    if (!from || !to || !size || (row.is_comment && columns_)) return false;
    const auto start = row.find_column({"start", "starttime", "time", "arrival", "arrivaltime", "timestamp"},
                                       {"s", "ms", "us", "µs", "ns", "ps", "sec", "msec", "usec", "nsec"});
    const auto variant = row.find_column({"variant"});
    const auto unit = row.find_column({"sizeunit", "unit"});
    columns_ = {
        *from,   *to, *size, start, variant, unit, variant && row.find_column({"idealus"}), row.cells.size(),
        row.line};
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      const auto is_it = [index](const std::optional<TableColumn>& column) {
        return column && column->index == index;
      };
      if (std::ranges::none_of(std::array{from, to, size, start, variant, unit}, is_it))
        columns_->unused.emplace_back(row.cells[index]);
    }
    return true;
  }

  static Value cell_of(const TableRow& row, const TableColumn& column) {
    if (column.index >= row.cells.size() || row.cells[column.index].empty())
      throw InputError(fmt::format("column {} is missing from {}; is the file truncated?", column.index + 1,
                                   excerpt(row.text)));
    std::string text = row.plain(column.index);
    if (column.unit == "B" && number_in(text) && text.size() > 4 && text[text.size() - 4] == '.')
      throw InputError("the point in " + excerpt(text) +
                       " may mark thousands; write a whole number of bytes");
    return {number_in(text) ? text + column.unit : text};
  }

  [[nodiscard]] Rank rank_in(const TableRow& row, const TableColumn& column) const {
    const std::string text = lower_case(cell_of(row, column).text());
    const std::size_t length = text.size() - (text.ends_with(".0") ? 2 : 0);
    const std::optional<std::int64_t> number =
        integer_in(std::string_view(text).substr(0, length).substr(text.starts_with("host") ? 4 : 0));
    if (!number || *number < 0) throw InputError("expected a host's number, but found " + excerpt(text));
    if (*number >= std::ssize(hosts_))
      throw InputError(
          fmt::format("rank {} is beyond the topology: the job has {} hosts", *number, hosts_.size()));
    return static_cast<Rank>(*number);
  }

  void add_flow(const TableRow& row, const Columns& columns) {
    if (row.cells.size() > columns.count)
      throw InputError(
          fmt::format("{} has {} cells, and the header has {}; write numbers without commas or spaces",
                      excerpt(row.text), row.cells.size(), columns.count));
    if (columns.variant) {
      const std::string variant = cell_of(row, *columns.variant).text();
      if (!variant_) variant_ = variant;
      if (variant != *variant_) return skip("flows of variants other than the first", row);
    }
    TableColumn size = columns.size;
    if (columns.size_unit) size.unit = cell_of(row, *columns.size_unit).text();
    const Arrival flow{
        columns.start ? kind::Duration{0ns, kind::kLongestTime}.parse(cell_of(row, *columns.start)) : Time{},
        kind::Size{0, kLargestMessage}.parse(cell_of(row, size)), rank_in(row, columns.from),
        rank_in(row, columns.to)};
    if (flow.from == flow.to) return skip("flows from a host to itself", row);
    if (flows_.size() == Arrivals::kMostFlows)
      throw InputError(fmt::format("a job can have at most {} flows", Arrivals::kMostFlows));
    flows_.push_back(flow);
  }

  const std::string& path_;
  std::vector<HostId> hosts_;
  std::optional<Columns> columns_;
  std::optional<std::string> variant_;
  std::vector<Arrival> flows_;
  ImportReport report_;
};

}  // namespace

PlacedWorkload read_flow_table(const TraceRequest& request) {
  if (request.repetition.all() > 1)
    throw SettingError("iterations", "a flow list has its own times, and runs once");
  return FlowTable(request).read();
}

}  // namespace sluice
