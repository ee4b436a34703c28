#include "traffic-gen/workload/traces/table_rows.hpp"

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "traffic-gen/workload/traces/trace.hpp"

namespace sluice {
namespace {

char separator_in(std::string_view line) {
  char best = ' ';
  bool is_quoted = false;
  for (const char letter : line) {
    if (letter == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (letter == ';') return letter;
    if (letter == '\t' || (letter == ',' && best == ' ')) best = letter;
  }
  return best;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  bool is_quoted = false;
  for (std::size_t start = 0, at = 0; at <= line.size(); ++at) {
    if (at < line.size() && line[at] == '"') is_quoted = !is_quoted;
    if (at < line.size() && (is_quoted || line[at] != separator)) continue;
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

std::optional<double> TableRow::number(std::size_t cell) const {
  const std::string digits = plain(cell);
  return number_in(trim(std::string_view(digits).substr(0, digits.size() - (digits.ends_with('%') ? 1 : 0))));
}

void for_each_row(const std::string& path, const std::function<void(const TableRow&)>& visit) {
  TableRow row;
  char separator = ' ';
  for_each_line(read_plain_text(path, kLargestTrace), path, [&](std::string_view line, std::size_t number) {
    row.text = trim(line);
    row.line = number;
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
    if (!row.cells.empty() && !row.text.starts_with('#')) visit(row);
  });
}

}  // namespace sluice
