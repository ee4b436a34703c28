// A CSV flow list: a header row that names the columns, and then a flow in each row.
#include <fmt/format.h>

#include <cctype>

#include "core/spelling.hpp"
#include "traffic-gen/workload/arrivals.hpp"
#include "traffic-gen/workload/traces/table_rows.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

struct FlowColumn {
  std::size_t index;
  std::string unit;  ///< for bare numbers
};

/// A heading is one of the names, the earlier the better, and perhaps a unit: "start_us", "Size (KB)".
std::optional<FlowColumn> find_column(const TableRow& header, std::initializer_list<std::string_view> names,
                                      std::initializer_list<std::string_view> units = {}) {
  for (const std::string_view name : names) {
    for (std::size_t index = 0; index < header.cells.size(); ++index) {
      std::string heading = lower_case(header.cells[index]);
      std::erase_if(heading, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter < 0x80; });
      if (!heading.starts_with(name)) continue;
      const std::string_view rest = std::string_view(heading).substr(name.size());
      if (rest.empty()) return FlowColumn{index, ""};
      for (const std::string_view unit : units) {
        if (rest == lower_case(unit)) return FlowColumn{index, std::string(unit)};
      }
    }
  }
  return std::nullopt;
}

class FlowTable {
 public:
  explicit FlowTable(const TraceRequest& request)
      : path_(request.only_file()), hosts_(request.placement.place(request.cluster)) {}

  PlacedWorkload read() && {
    for_each_row(path_,
                 [this](const TableRow& row) { columns_ ? add_flow(row, *columns_) : look_for_header(row); });
    if (!columns_)
      throw InputError(path_ + ": no row names the columns; expected a header such as from,to,size,start_us");
    if (flows_.empty()) throw InputError(path_ + ": it lists no flows");
    report_.imported("flows", std::ssize(flows_));

    // Only the hosts that appear take part.
    std::vector<Rank> ends;
    for (const Arrival& flow : flows_) ends.insert(ends.end(), {flow.from, flow.to});
    const HostSet used(std::move(ends));
    for (Arrival& flow : flows_)
      std::tie(flow.from, flow.to) = std::pair(used.rank_of(flow.from), used.rank_of(flow.to));
    std::vector<HostId> hosts = used.hosts();
    for (HostId& host : hosts) host = hosts_[host];
    return report_.attach_to({hosts, std::make_shared<Arrivals>(std::move(flows_), hosts.size())});
  }

 private:
  struct Columns {
    FlowColumn from;
    FlowColumn to;
    FlowColumn size;
    std::optional<FlowColumn> start;
    std::optional<FlowColumn> variant;  ///< in a run's own flows.csv
    std::size_t count;
  };

  void skip(std::string_view what, const TableRow& row) {
    report_.skipped(what, [&] { return fmt::format("{}:{}", path_, row.line); });
  }

  void look_for_header(const TableRow& row) {
    const auto from = find_column(row, {"from", "fromhost", "src", "source", "sender"});
    const auto to = find_column(row, {"to", "tohost", "dst", "dest", "destination", "receiver"});
    const auto size =
        find_column(row, {"size", "bytes", "sizebytes"}, {"B", "KB", "MB", "GB", "KiB", "MiB", "GiB"});
    if (!from || !to || !size) return skip("lines above the header", row);
    columns_ = {*from,
                *to,
                *size,
                find_column(row, {"start", "starttime", "time"}, {"s", "ms", "us", "µs", "ns", "ps"}),
                find_column(row, {"variant"}),
                row.cells.size()};
    if (columns_->size.unit.empty()) columns_->size.unit = "B";
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      if (index != from->index && index != to->index && index != size->index &&
          !(columns_->start && index == columns_->start->index))
        skip("column called " + excerpt(row.cells[index]), row);
    }
  }

  static Value cell_of(const TableRow& row, const FlowColumn& column) {
    if (column.index >= row.cells.size() || row.cells[column.index].empty())
      throw InputError(fmt::format("column {} is missing from {}; is the file truncated?", column.index + 1,
                                   excerpt(row.text)));
    std::string text = row.plain(column.index);
    if (column.unit == "B" && number_in(text) && text.size() > 4 && text[text.size() - 4] == '.')
      throw InputError("the point in " + excerpt(text) +
                       " may mark thousands; write a whole number of bytes");
    return {number_in(text) ? text + column.unit : text};
  }

  [[nodiscard]] Rank rank_in(const TableRow& row, const FlowColumn& column) const {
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
    const Arrival flow{
        columns.start ? kind::Duration{0ns, kind::kLongestTime}.parse(cell_of(row, *columns.start)) : Time{},
        kind::Size{0, kLargestMessage}.parse(cell_of(row, columns.size)), rank_in(row, columns.from),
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
