#include "traffic-gen/workload/traces/size_distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/import_report.hpp"
#include "core/quantity.hpp"
#include "core/setting_kinds.hpp"
#include "traffic-gen/workload/traces/table_rows.hpp"

namespace sluice {
namespace {

/// Rows of a size and a cumulative share. ns-2's and pFabric's have another column in between.
class PointReader {
 public:
  PointReader(const std::string& path, ImportReport& report) : path_(path), report_(report) {}

  void read(const TableRow& row) {
    const auto place = [&] { return fmt::format("{}:{}", path_, row.line); };
    if (row.is_comment && row.cells.size() <= 3 && number_in(row.cells[0]))
      return report_.skipped("rows that a # makes comments", place);
    if (row.is_comment && !points.empty()) return;
    if (points.empty() && (row.is_comment || (!row.number(0) && !has_own_unit(row))))
      return read_title(row, place);
    if (points.empty() && row.cells.size() == 1 && !first_number) {
      first_number = row.number(0);
      return;
    }
    const SizeDistribution::Point point = point_in(row);
    if (row.cells.size() == 3) {
      report_.skipped("cells of a third column", place);
      if (!has_heading_) report_.assume("the sizes are in bytes; some files of three columns count packets");
    }
    const SizeDistribution::Point last = points.empty() ? SizeDistribution::Point{0, 0} : points.back();
    if (point.size < last.size || point.size > kTiB || point.share < last.share)
      throw InputError("sizes and shares must rise from 0, and sizes stay within 1TiB, but found " +
                       excerpt(row.text));
    points.push_back(point);
  }

  std::vector<SizeDistribution::Point> points;
  std::optional<double> first_number;  ///< alone on its line: the mean, or the count of points

 private:
  [[nodiscard]] SizeDistribution::Point point_in(const TableRow& row) const {
    const std::size_t size_column = size_is_last_ ? row.cells.size() - 1 : size_column_;
    const bool has_numbers = row.cells.size() == 2 || (row.cells.size() == 3 && row.number(1));
    const auto number_at = [&](std::size_t cell) {
      return has_numbers && cell < row.cells.size() ? row.number(cell) : std::nullopt;
    };
    const std::optional<double> size =
        has_own_unit(row) ? static_cast<double>(parse_size(row.plain(0))) / unit_ : number_at(size_column);
    const std::optional<double> share =
        number_at(share_column_.value_or(size_column == 0 ? row.cells.size() - 1 : 0));
    if (!size || !share)
      throw InputError("expected a size in bytes and a cumulative share, but found " + excerpt(row.text));
    return {*size * unit_, *share};
  }

  /// Such as "10KB 0.5".
  static bool has_own_unit(const TableRow& row) {
    const std::string_view size = row.cells[0];
    return row.cells.size() == 2 && !size.empty() &&
           std::isdigit(static_cast<unsigned char>(size.front())) != 0 &&
           (size.back() == 'B' || size.back() == 'b') && row.number(1);
  }

  void read_title(const TableRow& row, const ImportReport::Place& place) {
    const auto share = row.find_column({"cdf", "share", "cumulative", "cumulativeshare",
                                        "cumulativeprobability", "cumulativeprob", "cumprob", "probability",
                                        "prob", "percent", "percentile", "fraction"});
    const auto size = row.cells.size() == 2 || row.cells.size() == 3 ? row.find_sizes() : std::nullopt;
    if (const std::optional<std::string> unit = row.size_unit_in_title(); unit || size) {
      has_heading_ = true;
      unit_ = static_cast<double>(parse_size("1" + (unit ? *unit : size->unit)));
    }
    // Spaces may part the words of a heading as well as the headings, so only their order counts.
    const bool is_spaced = row.text.find_first_of(",;\t") == std::string_view::npos;
    if (size && is_spaced) size_is_last_ = share && share->index < size->index;
    if (size && !is_spaced) size_column_ = size->index;
    if (size && share && !is_spaced) share_column_ = share->index;
    if (!has_heading_ && !row.is_comment) report_.skipped("title lines", place);
  }

  const std::string& path_;
  ImportReport& report_;
  bool has_heading_ = false;
  bool size_is_last_ = false;
  std::size_t size_column_ = 0;
  std::optional<std::size_t> share_column_;
  double unit_ = 1;
};

}  // namespace

SizeDistribution::SizeDistribution(std::vector<Point> points) : points_(std::move(points)), mean_(0) {
  const double total = points_.back().share;
  Point last{points_.front().size, 0};
  for (Point& point : points_) {
    point.share /= total;
    mean_ += (point.share - last.share) * (point.size + last.size) / 2;
    last = point;
  }
  mean_ = std::max(mean_, 1.0);
}

SizeDistribution SizeDistribution::read(const std::string& path) {
  ImportReport report;
  PointReader reader(path, report);
  for_each_row(path, [&](const TableRow& row) { reader.read(row); });
  const std::vector<Point>& points = reader.points;
  if (points.empty()) throw InputError(path + ": it has no rows of a size in bytes and a cumulative share");

  const double total = points.back().share;
  const bool is_percent = std::abs(total - 100) < 0.01;
  if (!is_percent && std::abs(total - 1) >= 1e-4)
    throw InputError(fmt::format("{}: the last share is {}, and not 100 or 1; {}", path, total,
                                 points.back().size == 1 ? "put the sizes first, or add the header cdf,size"
                                                         : "is the file truncated?"));
  SizeDistribution sizes(points);
  report.imported("points", std::ssize(points));
  if (const std::optional<double> stated = reader.first_number;
      stated && *stated != static_cast<double>(points.size()) && std::abs(*stated / sizes.mean_ - 1) > 0.05)
    report.not_carried_over(fmt::format(
        "the {:g} on its first line, which is neither the points' mean nor their count", *stated));
  sizes.notes_ = report.lines(fmt::format(", {}, with a mean size of {:.0f} B",
                                          is_percent ? "in percent" : "from 0 to 1", sizes.mean_));
  return sizes;
}

Bytes SizeDistribution::at(double share) const {
  const auto above = std::ranges::upper_bound(points_, share, {}, &Point::share);
  double size = above->size;
  if (above != points_.begin()) {
    const Point& below = *(above - 1);
    size = below.size + (above->size - below.size) * (share - below.share) / (above->share - below.share);
  }
  return std::max<Bytes>(std::llround(size), 1);
}

std::vector<SizeDistribution::Point> kind::SizePoints::parse(const Value& value) {
  const auto* const rows = value.as<Value::List>();
  if (rows == nullptr || rows->empty()) throw InputError("expected " + describe());
  std::vector<SizeDistribution::Point> points;
  for (const Value& each : *rows) {
    const auto* const row = each.as<Value::List>();
    if (row == nullptr || row->size() != 2)
      throw InputError(fmt::format("{} is not [size, cumulative share]", each.literal()));
    const SizeDistribution::Point point{static_cast<double>(Size{0, kTiB}.parse(row->front())),
                                        kProbability.parse(row->back())};
    if (!points.empty() && (point.size < points.back().size || point.share < points.back().share))
      throw InputError(
          fmt::format("sizes and shares must rise, but {} is below the row before it", each.literal()));
    points.push_back(point);
  }
  if (points.back().share != 1)
    throw InputError(fmt::format("the last share is {}, and not 1; each counts all flows up to its size",
                                 points.back().share));
  return points;
}

Value kind::SizePoints::print(const std::vector<SizeDistribution::Point>& points) {
  Value::List rows;
  for (const SizeDistribution::Point& point : points)
    rows.push_back({Value::List{Size::print(static_cast<Bytes>(point.size)), Number::print(point.share)}});
  return {rows};
}

}  // namespace sluice
