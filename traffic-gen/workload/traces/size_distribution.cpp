#include "traffic-gen/workload/traces/size_distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/setting_kinds.hpp"
#include "traffic-gen/workload/traces/table_rows.hpp"

namespace sluice {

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
  std::vector<Point> points;
  std::size_t titles = 0;
  for_each_row(path, [&](const TableRow& row) {
    const std::optional<double> size = row.number(0);
    // The share comes last, since pFabric's files have a column of ones in between.
    const std::optional<double> share = row.number(row.cells.size() - 1);
    if (points.empty() && !size) return static_cast<void>(++titles);
    if (!size || !share || !(row.cells.size() == 2 || (row.cells.size() == 3 && row.cells[1] == "1")))
      throw InputError("expected a size in bytes and a cumulative share, but found " + excerpt(row.text));
    const Point last = points.empty() ? Point{0, 0} : points.back();
    if (*size < last.size || *size > kTiB || *share < last.share)
      throw InputError("sizes and shares must rise from 0, and sizes stay within 1TiB, but found " +
                       excerpt(row.text));
    points.push_back({*size, *share});
  });
  if (points.empty()) throw InputError(path + ": it has no rows of a size in bytes and a cumulative share");

  const double total = points.back().share;
  const bool is_percent = std::abs(total - 100) < 0.01;
  if (!is_percent && std::abs(total - 1) >= 1e-4)
    throw InputError(
        fmt::format("{}: the last share is {}, and not 100 or 1; is the file truncated?", path, total));
  SizeDistribution sizes(points);
  sizes.summary_ = fmt::format("imported {} points, {}, with a mean size of {:.0f} B; skipped {} title lines",
                               points.size(), is_percent ? "in percent" : "from 0 to 1", sizes.mean_, titles);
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
