// What packets make of one kind of contention: how much longer than max-min rates it takes, and how soon a
// sender that it slowed is fast again.
#pragma once

#include <deque>

#include "engine/flow/rates/transfer.hpp"

namespace sluice::flow {

/// Transfers that ask more of a port than it has.
struct Contention {
  struct Member {
    Transfer* transfer;
    double offered;  ///< the rate that it would have without this port
    bool is_held;    ///< by this port
    PortIndex port;  ///< of its legs, those that cross this one take part
  };

  PortIndex port;
  std::vector<Member> members;
  /// Those that build a queue at some other port. It is asked only for a trial.
  std::function<std::vector<Member>(PortIndex)> rivals_at;
  double length;         ///< in picoseconds, until the first of those that are held runs out of work
  std::uint64_t kind;    ///< the same for those that differ only in place and length
  std::uint64_t family;  ///< the same for those with the same settings, and about as many senders
};

/// Of the way from its share back to its line rate, how much a sender has regained.
struct Recovery {
  struct Stage {
    Time until;  ///< from its release
    double regained;
  };

  Trials::Plan plan;  ///< its first flow stays when the others have gone
  double fair_goodput = 0;
  double top_goodput = 0;
  bool is_brief = false;                       ///< the contention ended before rates had settled
  std::optional<std::vector<Stage>> stages{};  ///< once measured; after the last, it has it all
};

struct Measurement {
  double length;      ///< that max-min rates would have taken, in picoseconds
  double steady = 1;  ///< how much longer each further byte takes
  double extra = 0;   ///< picoseconds beyond that, which the start and unequal shares cost
  double paused_share = 0;
  bool has_drawn_cnps = false;  ///< their effect can take milliseconds to show
  bool was_filling = false;     ///< the buffers took the excess to the end, and nothing held the senders back
  double skew = 0;  ///< by how much the job that fared worst fell short of the one that fared best
  Bytes usual_queue = 0;
  Bytes queue_peak = 0;
  /// From Measurements::lag_in(), by the lasting jobs and whether they began first.
  std::map<std::pair<std::set<std::uint32_t>, bool>, double> lags{};
  std::optional<Recovery> recovery{};  ///< if a controller slowed some sender

  /// How much longer so much more takes, for senders that have contended for `age`. The extra time is taken
  /// to grow with the square root of the length, as it does under DCQCN from 1 MB to 1 GB. Where rates
  /// collapsed at the start, most of it was lost only once.
  [[nodiscard]] double stretch(double age, double more) const {
    const auto extra_by = [this](double time) {
      const double growth = std::sqrt(time / length);
      return extra * std::min(growth, 1.0) + std::min(extra, length / 2) * std::max(growth - 1, 0.0);
    };
    return steady + (extra_by(age + more) - extra_by(age)) / more;
  }
};

class Measurements {
 public:
  /// All three must outlive it.
  Measurements(const Experiment& experiment, Router& router, Trials& trials);

  /// It stays where it is. All four throw Refusal.
  Measurement& of(const Contention& contention, Time now);
  const std::vector<Recovery::Stage>& stages_of(Recovery& recovery);
  /// How many times as long the slowest flow of the other jobs takes if those of `lasting_jobs` do not end.
  double lag_in(Measurement& measurement, const Contention& contention,
                const std::set<std::uint32_t>& lasting_jobs, Time now);

  /// Of its fair share: what the unluckiest flow is left with, if they join one by one as these did.
  double least_share_in(const Contention& contention, Time now);

 private:
  struct Sender {
    TrialFlow flow;  // without its size
    const Transfer* transfer;
    double goodput;
    bool is_counted;  // it is among those whose time is the result
  };
  struct Samples {
    std::vector<Measurement*> all;
    std::size_t turn = 0;
  };
  struct Kind {
    Measurement* pilot = nullptr;
    Measurement* longest = nullptr;  // it stands for any that are longer
    std::map<int, Samples> by_length;
  };

  [[nodiscard]] std::set<PortIndex> ports_felt_by(const std::vector<Sender>& senders) const;
  [[nodiscard]] std::vector<Sender> senders_in(const Contention& contention) const;
  [[nodiscard]] static double time_for(const std::vector<Sender>& senders, double packet_hops);
  [[nodiscard]] static Trials::Plan plan_for(const std::vector<Sender>& senders, PortIndex port,
                                             double length, Time now);
  Measurement& measure(const std::vector<Sender>& senders, PortIndex port, double length, Time now);
  [[nodiscard]] static double skew_of(std::span<const Sender> senders, const TrialResult& result, Time until);
  void fill_buffers(Measurement& measurement, const Contention& contention) const;
  [[nodiscard]] std::optional<Recovery> plan_recovery(const std::vector<Sender>& senders, Trials::Plan plan,
                                                      const Measurement& measurement) const;

  const Experiment& experiment_;
  Router& router_;
  Trials& trials_;
  std::unordered_map<std::uint64_t, Kind> kinds_;
  std::unordered_map<std::uint64_t, double> least_shares_;
  std::deque<Measurement> all_;
};

}  // namespace sluice::flow
