#include "testbed/search/estimate.hpp"

#include <fmt/format.h>

#include <boost/math/distributions/students_t.hpp>
#include <numeric>

namespace sluice {

// Boost would work in long double, and then start the program with a self-test that fails under Valgrind.
using StudentsT = boost::math::students_t_distribution<
    double, boost::math::policies::policy<boost::math::policies::promote_double<false>>>;

Estimate::Estimate(const std::vector<double>& samples)
    : count(samples.size()),
      mean(std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(count)) {
  if (count < 2) return;
  double squares = 0;
  for (const double sample : samples) squares += (sample - mean) * (sample - mean);
  const auto freedom = static_cast<double>(count - 1);
  half_width =
      quantile(StudentsT(freedom), 0.975) * std::sqrt(squares / freedom / static_cast<double>(count));
}

std::string Estimate::text(const char* plus_minus) const {
  int places = 0;
  while (mean != 0 && places < 9 && std::abs(mean) * std::pow(10, places) < 1000) ++places;
  const std::string centre = fmt::format("{:.{}f}", mean, places);
  return half_width ? fmt::format("{} {} {:.{}f}", centre, plus_minus, *half_width, places) : centre;
}

std::size_t SeedFigures::cut_off() const {
  return static_cast<std::size_t>(std::ranges::count(ranges, false, &FigureRange::is_exact));
}

std::optional<Estimate> SeedFigures::estimate() const {
  if (ranges.empty() || cut_off() > 0) return std::nullopt;
  std::vector<double> samples(ranges.size());
  std::ranges::transform(ranges, samples.begin(), &FigureRange::least);
  return Estimate(samples);
}

FigureRange SeedFigures::bounds() const {
  FigureRange sum{0, 0};
  for (const FigureRange& range : ranges) sum = {sum.least + range.least, sum.most + range.most};
  const auto count = static_cast<double>(ranges.size());
  return {sum.least / count, sum.most / count};
}

std::string SeedFigures::text(const char* plus_minus) const {
  if (const std::optional<Estimate> mean = estimate()) return mean->text(plus_minus);
  const FigureRange mean = bounds();
  if (std::isfinite(mean.most)) return "at most " + Estimate({mean.most}).text();
  return mean.least > 0 ? "at least " + Estimate({mean.least}).text() : "not known";
}

}  // namespace sluice
