#include "engine/flow/rehearsal.hpp"

#include "engine/flow/carrier.hpp"

namespace sluice::flow {
namespace {

/// Notes when the last rank passes each of many even marks.
class Stopwatch final : public Carrier::Delegate {
 public:
  static constexpr std::size_t kMarks = 192;

  explicit Stopwatch(const Rehearsal& rehearsal) : share_(rehearsal.share) {
    for (const Rehearsal::Role& role : rehearsal.roles) {
      if (role.bytes > 0) ranks_[role.rank].between_marks = role.bytes * share_ / kMarks;
    }
    under_way_ = ranks_.size();
  }

  void on_progress(Rank rank, double bytes, Time now) override {
    const auto found = ranks_.find(rank);
    if (found == ranks_.end()) return;
    Runner& runner = found.value();
    runner.bytes += bytes;
    while (runner.marks < kMarks &&
           runner.bytes >= runner.between_marks * (static_cast<double>(runner.marks) + 0.5)) {
      times_[runner.marks++] = picoseconds_in(now);
      if (runner.marks == kMarks) --under_way_;
    }
  }

  [[nodiscard]] bool has_all() const { return under_way_ == 0; }

  /// Messages come in bursts, so the times form a staircase. Weights that fall to 0 at both ends keep a part
  /// of a stair from tilting the line.
  [[nodiscard]] Timing fit() const {
    constexpr std::size_t kFirst = kMarks / 4;
    constexpr double kMiddle = (kFirst + kMarks) / 2.0;
    double weights = 0;
    double mean = 0;
    double spread = 0;
    double slope = 0;
    for (std::size_t mark = kFirst; mark < kMarks; ++mark) {
      const double offset = static_cast<double>(mark) + 0.5 - kMiddle;
      const double fall = 1 - offset * offset / ((kMarks - kMiddle) * (kMarks - kMiddle));
      weights += fall * fall;
      mean += fall * fall * times_[mark];
      spread += fall * fall * offset * offset;
      slope += fall * fall * offset * times_[mark];
    }
    return {mean / weights - slope / spread * kMiddle, slope / spread * kMarks / share_, false};
  }

 private:
  struct Runner {
    double between_marks = 0;
    double bytes = 0;
    std::size_t marks = 0;
  };

  double share_;
  tsl::robin_map<std::uint64_t, Runner, MixedHash> ranks_;
  std::size_t under_way_;
  std::array<double, kMarks> times_{};
};

}  // namespace

double share_to_rehearse(double messages, double connections) {
  constexpr double kOnEachConnection = 32;
  constexpr double kInAnyCase = 8000;
  const double share = std::max(kOnEachConnection * connections, kInAnyCase) / std::max(messages, 1.0);
  return share < 0.4 ? share : 1;
}

Timing rehearse(Rehearsal rehearsal, const Experiment& experiment, Router& router, Paces& paces) {
  Stopwatch stopwatch(rehearsal);
  Network network(experiment, router, paces, Network::Scope::kHostLinks);
  Carrier carrier(experiment, network, stopwatch);
  for (Rehearsal::Role& role : rehearsal.roles)
    carrier.add_rank({rehearsal.job, role.rank}, std::move(role.schedule), {});
  Time now{};
  while (!carrier.has_finished() && (rehearsal.share == 1 || !stopwatch.has_all())) {
    if ((now = carrier.next_due()) == kNever) throw std::logic_error("a collective cannot end by itself");
    carrier.run_due(now);
    network.settle(now);
  }
  Timing timing = stopwatch.fit();
  if (rehearsal.share < 1) return timing;
  timing.streaming = std::clamp(timing.streaming, 0.0, picoseconds_in(now));
  return {picoseconds_in(now) - timing.streaming, timing.streaming, true};
}

}  // namespace sluice::flow
