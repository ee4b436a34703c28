#include "testbed/tester/switch/marking_samples.hpp"

#include "core/portable_math.hpp"
#include "testbed/tester/arithmetic.hpp"

namespace sluice::tester {

void MarkingSamples::add(Bytes queue, bool is_marked) {
  Counts& counts = bins_[queue / kBin * kBin + kBin / 2];
  ++counts.frames;
  if (!is_marked) return;
  ++counts.marks;
  ++marks_;
  marked_bytes_ += static_cast<double>(queue);
}

MarkingSamples::Fit MarkingSamples::fit() const {
  Bytes first_mark = 0;
  Bytes last_unmarked = 0;
  for (const auto& [queue, counts] : bins_) {
    if (counts.marks > 0 && first_mark == 0) first_mark = queue;
    if (counts.marks < counts.frames) last_unmarked = queue;
  }
  std::int64_t beyond = 0;
  for (auto bin = bins_.upper_bound(last_unmarked); bin != bins_.end(); ++bin) beyond += bin->second.frames;
  const Bytes next = beyond > 0 ? bins_.upper_bound(last_unmarked)->first : last_unmarked;
  const double top = static_cast<double>(last_unmarked + next) / 2;
  const double half_gap = static_cast<double>(next - last_unmarked) / 2;

  Fit fit{top, half_gap, top, half_gap, 1, 0, true};
  if (first_mark + kBin < last_unmarked) fit_ramp(fit, first_mark);
  // A ramp alone would not give so many marks in a row.
  fit.has_kmax = beyond >= 12 &&
                 (fit.top_share > 0.6 || static_cast<double>(beyond) * portable_log(fit.top_share) < -12);
  return fit;
}

/// A frame is marked with the chance slope x (queue - kmin). Taking the marks as Poisson events, the best
/// slope for a kmin makes their expected number come out right, which leaves only kmin to search. The
/// estimate is the mean of its likelihood.
void MarkingSamples::fit_ramp(Fit& fit, Bytes first_mark) const {
  struct Candidate {
    double kmin;
    double width;
    double slope;
    double log_likelihood;
  };
  const auto end = bins_.upper_bound(std::llround(fit.top));
  std::vector<Candidate> candidates;
  double marks = 0;
  for (Bytes gap = 10; gap < 11 * first_mark; gap += gap / 10) {  // in tenths of a byte
    const double width = static_cast<double>(gap) / 10;
    Candidate own{std::max(static_cast<double>(first_mark) - width, 0.0), width, 0, 0};
    double exposure = marks = 0;
    for (auto bin = bins_.upper_bound(static_cast<Bytes>(own.kmin)); bin != end; ++bin) {
      const double above = static_cast<double>(bin->first) - own.kmin;
      exposure += static_cast<double>(bin->second.frames) * above;
      marks += static_cast<double>(bin->second.marks);
      if (bin->second.marks > 0)
        own.log_likelihood += static_cast<double>(bin->second.marks) * portable_log(above);
    }
    own.slope = marks / exposure;
    own.log_likelihood += marks * portable_log(own.slope);
    candidates.push_back(own);
  }
  const double best = std::ranges::max(candidates, {}, &Candidate::log_likelihood).log_likelihood;
  const auto mean_of = [&](const auto& value) {
    double sum = 0;
    double weights = 0;
    for (const Candidate& each : candidates) {
      const double weight = each.width * portable_exp(std::max(each.log_likelihood - best, -100.0));
      sum += weight * value(each);
      weights += weight;
    }
    return sum / weights;
  };
  fit.kmin = mean_of([](const Candidate& each) { return each.kmin; });
  fit.kmin_error = 2 * std::sqrt(mean_of([&](const Candidate& each) {
                     return (each.kmin - fit.kmin) * (each.kmin - fit.kmin);
                   }));
  fit.top_share =
      std::min(mean_of([&](const Candidate& each) { return each.slope * (fit.top - each.kmin); }), 1.0);
  fit.share_error = 2 * std::sqrt(1.5 * (1 - fit.top_share / 2) / marks);
  // Where nearly all are marked, the last that was not lies some way below kmax.
  fit.top_error += fit.top_share > 0.9 ? (fit.top - fit.kmin) / std::sqrt(marks) : 0;
}

Series MarkingSamples::shares(Bytes up_to) const {
  const Bytes width = up_to / 60 + 1;
  std::map<Bytes, Counts> coarse;
  for (const auto& [queue, counts] : bins_) {
    if (queue > up_to) break;
    coarse[queue / width].frames += counts.frames;
    coarse[queue / width].marks += counts.marks;
  }
  Series series{"measured", {}};
  for (const auto& [index, counts] : coarse)
    series.points.emplace_back(ratio(index * width + width / 2, kKB),
                               100 * ratio(counts.marks, counts.frames));
  return series;
}

}  // namespace sluice::tester
