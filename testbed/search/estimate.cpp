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

}  // namespace sluice
