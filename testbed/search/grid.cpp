#include "testbed/search/grid.hpp"

#include <fmt/format.h>

#include <set>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/text_file.hpp"

namespace sluice {
namespace {

/// A comma in brackets or quotes belongs to its value.
std::vector<std::string> values_between_commas(std::string_view text) {
  std::vector<std::string> values(1);
  int depth = 0;
  char quote = 0;
  for (const char letter : text) {
    if (quote != 0) {
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else {
      depth +=
          static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
    }
    letter == ',' && depth == 0 && quote == 0 ? (void)values.emplace_back() : values.back().push_back(letter);
  }
  return values;
}

void append_values(std::vector<std::string>& values, std::string_view text) {
  if (text.empty()) throw InputError("a value is empty");
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos || std::isdigit(static_cast<unsigned char>(text[0])) == 0)
    return (void)values.emplace_back(text);
  const std::optional<std::int64_t> first = integer_in(text.substr(0, dots));
  const std::optional<std::int64_t> last = integer_in(text.substr(dots + 2));
  if (!first || !last || *last < *first)
    throw InputError("only rising whole numbers make a range, such as 1..8; list other values with commas");
  if (values.size() + static_cast<std::size_t>(*last - *first) >= Grid::kMostPoints)
    throw InputError(fmt::format("a sweep has at most {} points", Grid::kMostPoints));
  for (std::int64_t step = 0; step <= *last - *first; ++step) values.push_back(std::to_string(*first + step));
}

}  // namespace

void Grid::add_axis(const std::string& text) {
  try {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
      throw InputError("expected KEY=VALUE,VALUE,..., such as nic.cc=dcqcn,hpcc");
    Axis axis{std::string(trim(text.substr(0, equals))), {}};
    if (std::ranges::count(axes_, axis.key, &Axis::key) > 0) throw InputError("this key is varied twice");
    for (const std::string& value : values_between_commas(text.substr(equals + 1)))
      append_values(axis.values, trim(value));
    if (std::set(axis.values.begin(), axis.values.end()).size() < axis.values.size())
      throw InputError("a value is there twice");
    size_ *= axis.values.size();
    if (size_ > kMostPoints)
      throw InputError(fmt::format("that makes {} points, and a sweep has at most {}", size_, kMostPoints));
    axes_.push_back(std::move(axis));
  } catch (const InputError& error) {
    throw InputError(fmt::format("--vary {}: {}", text, error.what()));
  }
}

std::vector<std::string> Grid::values_at(std::size_t point) const {
  std::vector<std::string> values(axes_.size());
  for (std::size_t axis = axes_.size(); axis-- > 0; point /= axes_[axis].values.size())
    values[axis] = axes_[axis].values[point % axes_[axis].values.size()];
  return values;
}

std::vector<std::string> Grid::assignments_at(std::size_t point) const {
  std::vector<std::string> assignments = values_at(point);
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) assignments[axis].insert(0, axes_[axis].key + "=");
  return assignments;
}

}  // namespace sluice
