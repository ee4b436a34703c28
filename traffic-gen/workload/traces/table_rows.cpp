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
  explicit Quotes(char separator) : spaces_part_(separator == ' ') {}

  /// Whether the letter is within quotes.
  bool take(char letter) {
    if (letter == '"' && (is_open_ || may_open_)) {
      is_open_ = !is_open_;
      may_open_ = true;
    } else {
      may_open_ =
          letter == ',' || letter == ';' || letter == '\t' || (letter == ' ' && (spaces_part_ || may_open_));
    }
    return is_open_;
  }
  [[nodiscard]] bool is_open() const { return is_open_; }

 private:
  bool spaces_part_;
  bool is_open_ = false;
  bool may_open_ = true;
};

/// A spreadsheet's errors start with the same sign.
bool is_comment(std::string_view line) {
  line = trim(line);
  const std::string_view cell = line.substr(0, line.find_first_of(",;\t "));
  return line.starts_with('#') && cell != "#N/A" && !cell.ends_with('!') && !cell.ends_with('?');
}

char separator_in(std::string_view line) {
  char best = ' ';
  Quotes quotes(' ');
  for (const char letter : line) {
    if (quotes.take(letter)) continue;
    if (letter == ';') return letter;
    if (letter == '\t' || (letter == ',' && best == ' ')) best = letter;
  }
  return best;
}

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  Quotes quotes(separator);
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

/// Its symbol, if it is spelled out.
std::string short_unit(const std::string& unit) {
  using Spelling = std::pair<std::string_view, const char*>;
  constexpr std::array<Spelling, 11> kSpellings{{{"byte", "B"},
                                                 {"kbyte", "KB"},
                                                 {"kilobyte", "KB"},
                                                 {"mbyte", "MB"},
                                                 {"megabyte", "MB"},
                                                 {"gbyte", "GB"},
                                                 {"gigabyte", "GB"},
                                                 {"second", "s"},
                                                 {"millisecond", "ms"},
                                                 {"microsecond", "us"},
                                                 {"nanosecond", "ns"}}};
  std::string singular = lower_case(unit);
  if (singular.ends_with('s')) singular.pop_back();
  const auto* const found = std::ranges::find(kSpellings, singular, &Spelling::first);
  return found == kSpellings.end() ? unit : found->second;
}

const std::initializer_list<std::string_view> kSizeUnits{"b",    "kb",   "mb",      "gb",  "kib",  "mib",
                                                         "gib",  "k",    "m",       "bit", "bits", "kbit",
                                                         "mbit", "gbit", "packets", "pkts"};

/// That refuses what is not bytes, and says why.
void check_size_unit(const std::string& unit, std::string_view heading) {
  placing_errors([&] { return "the heading " + excerpt(heading); }, [&] { parse_size("1" + unit); });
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
      unit = short_unit(unit);
      if (unit.empty() || is_among(lower_case(unit), units)) return TableColumn{index, unit};
    }
  }
  return std::nullopt;
}

std::optional<TableColumn> TableRow::find_sizes() const {
  std::optional<TableColumn> column = find_column({"size", "flowsize", "messagesize", "bytes"}, kSizeUnits);
  if (!column) return std::nullopt;
  if (column->unit.empty()) column->unit = "B";
  check_size_unit(column->unit, cells[column->index]);
  return column;
}

std::optional<std::string> TableRow::size_unit_in_title() const {
  constexpr std::size_t kMostInHeading = 4;
  std::vector<std::string_view> words;
  split_words(text, " \t,;:_()[]\"#", words);
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string unit = short_unit(std::string(words[at]));
    const std::string before = at == 0 ? "" : lower_case(words[at - 1]);
    const bool is_named = words.size() <= kMostInHeading || is_among(before, {"in", "size", "sizes"});
    if (!is_named || number_in(before) || (words[at].size() == 1 && unit != "B") ||
        !is_among(lower_case(unit), kSizeUnits))
      continue;
    check_size_unit(unit, text);
    return unit;
  }
  return std::nullopt;
}

std::optional<double> TableRow::number(std::size_t cell) const {
  const std::string digits = plain(cell);
  return number_in(trim(std::string_view(digits).substr(0, digits.size() - (digits.ends_with('%') ? 1 : 0))));
}

void for_each_row(const std::string& path, const std::function<void(const TableRow&)>& visit) {
  TableRow row;
  char separator = ' ';
  std::size_t columns = 0;  // of the row that chose the separator
  Quotes quotes(separator);
  const char* start = nullptr;
  for_each_line(read_plain_text(path, kLargestTrace), path, [&](std::string_view line, std::size_t number) {
    if (!quotes.is_open()) {
      quotes = Quotes(separator);
      row.is_comment = is_comment(line);
      if (row.is_comment) line.remove_prefix(line.find('#') + 1);
      start = line.data();
      row.line = number;
    }
    for (const char letter : row.is_comment ? "" : line) quotes.take(letter);
    if (quotes.is_open()) return;
    line = {start, line.data() + line.size()};
    row.text = trim(line);
    // A cell of text may hold another separator, so a wide table keeps its own while its rows fit.
    const bool is_wide = columns > 3 && separator != ' ';
    // A tab at the start may stand for an empty cell.
    if (is_wide) split_cells(line, separator, row.cells);
    char own = separator;
    if (!is_wide || row.cells.size() < 3) {
      split_cells(line, own = separator_in(row.text), row.cells);
      if (!row.is_comment && !row.cells.empty())
        std::tie(separator, columns) = std::pair(own, row.cells.size());
    }
    row.has_decimal_commas = own != ',';
    if (!row.cells.empty()) visit(row);
  });
  if (quotes.is_open())
    throw InputError(path + ":" + std::to_string(row.line) +
                     ": a quote in this row is never closed; is the file truncated?");
}

}  // namespace sluice
