#include "traffic-gen/workload/traces/size_distribution.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "traffic-gen/workload/traces/table_rows.hpp"

namespace sluice {

SizeDistribution SizeDistribution::read(const std::string& path) {
  SizeDistribution sizes(0);
  std::vector<Point>& points = sizes.points_ = {};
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
  Point last{points.front().size, 0};
  for (Point& point : points) {
    point.share /= total;
    sizes.mean_ += (point.share - last.share) * (point.size + last.size) / 2;
    last = point;
  }
  sizes.mean_ = std::max(sizes.mean_, 1.0);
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

}  // namespace sluice
