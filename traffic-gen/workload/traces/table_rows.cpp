#include "traffic-gen/workload/traces/table_rows.hpp"

#include <cctype>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "core/spelling.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

/// Follows a row letter by letter. As in RFC 4180, only a quote at the start of a cell opens it: 5" is plain
/// text.
class Quotes {
 public:
  /// Whether the letter is within quotes.
  bool take(char letter) {
    if (letter == '"' && (is_open_ || may_open_)) {
      is_open_ = !is_open_;
      may_open_ = true;
    } else {
      may_open_ = letter == ',' || letter == ';' || letter == '\t' || letter == ' ';
    }
    return is_open_;
  }
  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  bool is_open_ = false;
  bool may_open_ = true;
};

char separator_in(std::string_view line) {
  char best = ' ';
  Quotes quotes;
  for (const char letter : line) {
    if (quotes.take(letter)) continue;
    if (letter == ';') return letter;
    if (letter == '\t' || (letter == ',' && best == ' ')) best = letter;
  }
  return best;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  Quotes quotes;
  for (std::size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && (quotes.take(line[at]) || line[at] != separator)) continue;
    std::string_view cell = trim(line.substr(start, at - start));
    if (cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"'))
      cell = trim(cell.substr(1, cell.size() - 2));
    if (separator != ' ' || !cell.empty()) cells.push_back(cell);
    start = at + 1;
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

}  // namespace

std::string TableRow::plain(std::size_t cell) const {
  std::string result(cells[cell]);
  const std::size_t comma = result.find(',');
  constexpr const char* kDigits = "0123456789";
  if (comma == std::string::npos || result.find_first_not_of(kDigits) != comma) return result;
  const std::size_t decimals =
      std::min(result.find_first_not_of(kDigits, comma + 1), result.size()) - comma - 1;
  if (!has_decimal_commas || (decimals == 3 && !result.starts_with('0')))
    throw InputError("the comma in " + excerpt(result) +
                     " may mark thousands or decimals; leave it out, or use a point");
  result[comma] = '.';
  return result;
}

std::optional<TableColumn> TableRow::find_column(std::initializer_list<std::string_view> names,
                                                 std::initializer_list<std::string_view> units) const {
  std::vector<std::string> headings(cells.begin(), cells.end());
  for (std::string& heading : headings)
    std::erase_if(heading, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter < 0x80; });
  for (const std::string_view name : names) {
    for (std::size_t index = 0; index < headings.size(); ++index) {
      if (lower_case(std::string_view(headings[index]).substr(0, name.size())) != name) continue;
      std::string unit = headings[index].substr(name.size());
      if (lower_case(unit).starts_with("in")) unit.erase(0, 2);
      if (unit.empty() || is_among(lower_case(unit), units)) return TableColumn{index, unit};
    }
  }
  return std::nullopt;
}

std::optional<TableColumn> TableRow::find_sizes() const {
  std::optional<TableColumn> column =
      find_column({"size", "flowsize", "messagesize", "bytes"},
                  {"b", "byte", "bytes", "kb", "mb", "gb", "kib", "mib", "gib", "k", "m", "bit", "bits",
                   "kbit", "mbit", "gbit", "packets", "pkts"});
  if (!column) return std::nullopt;
  if (column->unit.empty() || lower_case(column->unit).starts_with("byte")) column->unit = "B";
  // That refuses what is not bytes, and says why.
  placing_errors([&] { return "the heading " + excerpt(cells[column->index]); },
                 [&] { parse_size("1" + column->unit); });
  return column;
}

std::optional<double> TableRow::number(std::size_t cell) const {
  const std::string digits = plain(cell);
  return number_in(trim(std::string_view(digits).substr(0, digits.size() - (digits.ends_with('%') ? 1 : 0))));
}

void for_each_row(const std::string& path, const std::function<void(const TableRow&)>& visit) {
  TableRow row;
  char separator = ' ';
  Quotes quotes;
  const char* start = nullptr;
  for_each_line(read_plain_text(path, kLargestTrace), path, [&](std::string_view line, std::size_t number) {
    if (!quotes.is_open()) {
      if (trim(line).starts_with('#')) return;
      quotes = {};
      start = line.data();
      row.line = number;
    }
    for (const char letter : line) quotes.take(letter);
    if (quotes.is_open()) return;
    line = {start, line.data() + line.size()};
    row.text = trim(line);
    // A cell of text may hold another separator, so a wide table keeps its own while its rows fit.
    const std::size_t columns = row.cells.size();
    const bool is_wide = columns > 3 && separator != ' ';
    // A tab at the start may stand for an empty cell.
    if (is_wide) split_cells(line, separator, row.cells);
    if (!is_wide || row.cells.size() != columns) {
      separator = separator_in(row.text);
      split_cells(line, separator, row.cells);
    }
    row.has_decimal_commas = separator != ',';
    if (!row.cells.empty()) visit(row);
  });
  if (quotes.is_open())
    throw InputError(path + ":" + std::to_string(row.line) +
                     ": a quote in this row is never closed; is the file truncated?");
}

}  // namespace sluice
