// The suite ecn, after SONiC's ECN test plan: hold a queue, let it go, and see which of its frames are
// marked.
#include "core/quantity.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/hold.hpp"
#include "testbed/tester/switch/marking_samples.hpp"
#include "testbed/tester/switch/overload.hpp"
#include "testbed/tester/switch/suites.hpp"

namespace sluice::tester {
namespace {

constexpr Bytes kUsualFrame = 1024;

/// Builds queues of given frames, from as many senders as that takes without a pause.
class QueueBuilder {
 public:
  explicit QueueBuilder(SwitchUnderTest& device) : device_(device), tester_(device.tester) {
    add_sender(device.survey.path(), device.buffer.threshold());
  }

  [[nodiscard]] Bytes capacity() const { return capacity_; }

  /// Says whether there was another sender.
  bool widen() {
    const std::vector<std::size_t> senders = device_.survey.senders();
    if (shares_.size() == senders.size()) return false;
    const Path path{senders[shares_.size()], shares_.front().path.to};
    add_sender(path, device_.buffer.threshold(path, shares_, 0.02));
    return true;
  }

  /// Whether each was marked. Those beyond the capacity are left out.
  std::vector<bool> marks_of(std::vector<Bytes>& sizes, Ecn ecn) {
    std::vector<StreamShape> shapes;
    auto next = sizes.begin();
    for (const Backlog& share : shares_) {
      const auto first = next;
      for (Bytes left = share.bytes; next != sizes.end() && *next <= left;) left -= *next++;
      shapes.push_back({.rate = device_.survey.safe_rate(share.path),
                        .sizes = {first, next},
                        .count = next - first,
                        .ecn = ecn});
    }
    sizes.erase(next, sizes.end());
    return tester_.attempt([&] {
      Hold hold(tester_);
      std::vector<const Flow*> flows;
      for (std::size_t index = 0; index < shapes.size(); ++index) {
        if (shapes[index].count > 0) flows.push_back(&hold.fill(shares_[index].path, shapes[index]));
      }
      hold.release();
      hold.require_all_arrived();
      std::vector<bool> marks;
      for (const Flow* flow : flows) {
        for (const Flow::Arrival& arrival : flow->arrivals) marks.push_back(arrival.is_marked);
      }
      // A switch that counts in cells is full sooner with small frames.
      if (marks.size() < sizes.size()) sizes.resize(marks.size());
      return marks;
    });
  }

 private:
  void add_sender(Path path, Bytes threshold) {
    capacity_ += shares_
                     .emplace_back(
                         Backlog{path, std::max<Bytes>(threshold - threshold / 64 - tester_.full_frame(), 0)})
                     .bytes;
  }

  SwitchUnderTest& device_;
  SwitchTester& tester_;
  std::vector<Backlog> shares_;
  Bytes capacity_ = 0;
};

struct Congestion {
  std::int64_t frames = 0;
  std::int64_t marks = 0;
  std::string how;  // empty if there was none
};

Congestion congest_by_pause(SwitchUnderTest& device, Ecn ecn) {
  QueueBuilder builder(device);
  Congestion seen;
  const Bytes size = std::min(kUsualFrame, device.tester.full_frame());
  do {
    for (int round = 0; round < 8 && seen.marks == 0; ++round) {
      std::vector<Bytes> sizes(static_cast<std::size_t>(builder.capacity() / size), size);
      seen.marks += std::ranges::count(builder.marks_of(sizes, ecn), true);
      seen.frames += std::ssize(sizes);
    }
  } while (seen.marks == 0 && builder.widen());
  seen.how = fmt::format("in a queue of up to {}", approximate_size(builder.capacity()));
  return seen;
}

/// Without a queue, if the tester cannot overload the port.
Congestion congest_by_overload(SwitchUnderTest& device, Priority priority, Ecn ecn) {
  SwitchTester& tester = device.tester;
  const auto count = [&](const std::vector<Flow*>& flows, std::string how) {
    tester.drain(flows);
    Congestion seen{.how = std::move(how)};
    for (const Flow* flow : flows) {
      seen.frames += flow->received();
      seen.marks += flow->marked();
    }
    return seen;
  };
  try {
    Overload overload(device.survey);
    return tester.attempt([&] {
      return count(overload.run(std::array{priority}, tester.full_frame(), ecn),
                   fmt::format("in a full queue of priority {}", priority));
    });
  } catch (const Skipped&) {
    const Path path = device.survey.path();
    const Rate rate = device.survey.safe_rate(path);
    return tester.attempt([&] {
      Flow& flow = tester.send(path, priority,
                               {.rate = rate, .sizes = {tester.full_frame()}, .count = 1000, .ecn = ecn});
      tester.wait_until_sent(flow);
      return count({&flow}, "");
    });
  }
}

/// The longest queue of the lossless priority that the tester can make, one way or another.
Congestion congest(SwitchUnderTest& device, Ecn ecn) {
  try {
    if (device.survey.has_pfc()) return congest_by_pause(device, ecn);
  } catch (const Failed&) {
    // The suite pfc tells of that.
  }
  return congest_by_overload(device, device.tester.settings().priority, ecn);
}

/// No pause limits that queue, so it may be longer.
Congestion congest_lossy(SwitchUnderTest& device, Ecn ecn) {
  return congest_by_overload(device, device.tester.settings().lossy_priority, ecn);
}

constexpr const char* kNoQueue =
    "the tester could not make a queue; that takes a pause that it can hold, or two senders that it can "
    "drive fast enough";

Judgement test_marking(SwitchUnderTest& device) {
  const Congestion seen = congest(device, Ecn::kEct0);
  if (seen.how.empty()) throw Skipped(kNoQueue);
  Judgement judgement{
      seen.marks > 0 ? Verdict::kPass : Verdict::kFail,
      fmt::format("{} of {} ECN-capable frames are marked {}",
                  seen.marks > 0 ? std::to_string(seen.marks) : "none", seen.frames, seen.how),
      {{"marked_frames", seen.marks}}};

  if (seen.marks == 0 && device.survey.has_pfc() && congest_lossy(device, Ecn::kEct0).marks > 0) {
    judgement.text += ", where all senders are paused; but a longer, lossy queue has marks";
    judgement.verdict = Verdict::kSkipped;
  }
  return judgement;
}

Judgement test_not_ect(SwitchUnderTest& device) {
  bool had_queue = false;
  for (const auto make_queue : {congest, congest_lossy}) {
    const Congestion seen = make_queue(device, Ecn::kNotEct);
    const std::vector<Figure> figures{{"marked_frames", seen.marks}};
    if (seen.marks > 0)
      return {Verdict::kFail,
              fmt::format("{} of {} frames without ECT are marked, which RFC 3168 forbids", seen.marks,
                          seen.frames),
              figures};
    had_queue |= !seen.how.empty();
    if (!seen.how.empty() && make_queue(device, Ecn::kEct0).marks > 0)
      return {Verdict::kPass, fmt::format("no frame without ECT is marked {}", seen.how), figures};
  }
  throw Skipped(had_queue ? "the switch marks no frame with ECT either" : kNoQueue);
}

/// Samples the curve wherever it is least sure of it, until it is sure enough.
class CurveSearch {
 public:
  explicit CurveSearch(SwitchUnderTest& device) : tester_(device.tester), builder_(device) {}

  Judgement run() {
    find_marks();
    const bool is_real = tester_.bench().is_real();
    const double goal = is_real ? 0.07 : 0.02;
    const Time end = tester_.bench().now() + 30 * tester_.settings().duration.value_or(1s);
    const auto has_time = [&] { return is_real ? tester_.bench().now() < end : frames_ < 20'000'000; };
    Fit fit = samples().fit();
    for (std::int64_t rounds = 8; has_time(); rounds += rounds / 2) {
      const bool knows_kmin = fit.kmin_error <= std::max(goal * fit.kmin, 64.0);
      const bool knows_top = fit.share_error <= goal && fit.top_error <= std::max(goal / 2 * fit.top, 64.0);
      if (knows_kmin && knows_top && rounds > 20) break;
      for (std::int64_t round = 0; round < rounds && has_time(); ++round) {
        const Bytes from = std::max<Bytes>(std::llround(fit.kmin - 3 * fit.kmin_error) - kUsualFrame, 0);
        if (knows_top && !knows_kmin) {
          sample(from, std::llround(fit.kmin + 4 * fit.kmin_error) + kUsualFrame, kFineFrame);
        } else {
          const Bytes size =
              std::clamp<Bytes>(std::llround((fit.top - fit.kmin) / 256), kFineFrame, kUsualFrame);
          sample(from, fit.has_kmax ? std::llround(1.05 * fit.top) + 16 * size : builder_.capacity(), size);
        }
      }
      fit = samples().fit();
      if (!fit.has_kmax) builder_.widen();
    }
    return judgement_of(fit);
  }

 private:
  using Fit = MarkingSamples::Fit;
  static constexpr Bytes kFineFrame = 128;

  /// A mark at dequeue goes by the frames behind, and one at enqueue by those ahead. Only the right count has
  /// the marks at its deep end.
  [[nodiscard]] const MarkingSamples& samples() const { return marks_at_enqueue_ ? ahead_ : behind_; }

  void find_marks() {
    do {
      for (int round = 0; round < 32 && behind_.marks() < 32; ++round)
        sample(0, builder_.capacity(), kUsualFrame);
    } while (behind_.marks() < 32 && builder_.widen());
    if (behind_.marks() < 8)
      throw Skipped(fmt::format("there is no curve to measure: {} frames were marked, in a queue of up to {}",
                                behind_.marks(), approximate_size(builder_.capacity())));
    marks_at_enqueue_ = ahead_.mean_marked_queue() > behind_.mean_marked_queue();
    is_oriented_ = true;
  }

  /// A queue of `until` bytes, in which frames of that size meet the lengths from `from` on. Full frames make
  /// up the rest.
  void sample(Bytes from, Bytes until, Bytes size) {
    size = std::min(size, tester_.full_frame());
    until = std::min(until, builder_.capacity());
    // A frame of any size among them moves the others to new lengths.
    std::vector<Bytes> sizes{tester_.small_frame() + draws_.below(static_cast<std::uint32_t>(size))};
    sizes.front() = std::min(sizes.front(), tester_.full_frame());
    Bytes total = sizes.front();
    for (; total + tester_.full_frame() <= std::min(from, until); total += sizes.back())
      sizes.push_back(tester_.full_frame());
    for (; total + size <= until; total += size) sizes.push_back(size);
    if (!marks_at_enqueue_) std::ranges::reverse(sizes);

    const std::vector<bool> marks = builder_.marks_of(sizes, Ecn::kEct0);
    Bytes behind = std::reduce(sizes.begin(), sizes.end());
    Bytes ahead = 0;
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      behind -= sizes[index];
      if (!is_oriented_ || !marks_at_enqueue_) behind_.add(behind, marks[index]);
      if (!is_oriented_ || marks_at_enqueue_) ahead_.add(ahead, marks[index]);
      ahead += sizes[index];
    }
    frames_ += std::ssize(sizes);
  }

  [[nodiscard]] Judgement judgement_of(const Fit& fit) const {
    const auto size = [](double bytes) { return approximate_size(std::llround(bytes)); };
    const auto if_kmax = [&](double value) { return fit.has_kmax ? std::optional(value) : std::nullopt; };
    const double end = fit.has_kmax
                           ? std::min(1.25 * fit.top + kUsualFrame, static_cast<double>(builder_.capacity()))
                           : fit.top;
    Series fitted{"fitted", {{0, 0}, {fit.kmin / 1e3, 0}, {fit.top / 1e3 + 1e-6, 100 * fit.top_share}}};
    if (fit.has_kmax)
      fitted.points.insert(fitted.points.end(), {{fit.top / 1e3 + 2e-6, 100}, {end / 1e3, 100}});
    std::string text = fmt::format("marks start at {} (±{}), and reach {:.3g}% at {}", size(fit.kmin),
                                   size(fit.kmin_error), 100 * fit.top_share, size(fit.top));
    if (fit.kmin == fit.top)
      text = fmt::format("every frame is marked above {}, and none below", size(fit.top));
    text += marks_at_enqueue_ ? ", at enqueue" : ", at dequeue";
    if (!fit.has_kmax) text += "; kmax lies beyond that, where the senders are paused";
    return {Verdict::kMeasured,
            text,
            {{"kmin_bytes", std::round(fit.kmin)},
             {"kmax_bytes", if_kmax(std::round(fit.top))},
             {"pmax", if_kmax(fit.top_share)},
             {"kmin_error_bytes", std::round(fit.kmin_error)},
             {"pmax_error_share", fit.share_error},
             {"longest_bytes", std::round(fit.top)},
             {"longest_share", fit.top_share},
             {"at_enqueue_flag", marks_at_enqueue_}},
            {{"Marking curve",
              "queue (KB)",
              "frames marked (%)",
              {samples().shares(std::llround(end)), fitted}}}};
  }

  SwitchTester& tester_;
  QueueBuilder builder_;
  MarkingSamples behind_;
  MarkingSamples ahead_;
  bool is_oriented_ = false;
  bool marks_at_enqueue_ = false;
  RandomStream draws_{0};
  std::int64_t frames_ = 0;
};

Judgement test_marking_curve(SwitchUnderTest& device) {
  try {
    (void)device.buffer.threshold();
  } catch (const Failed& failure) {
    throw Skipped(fmt::format("it takes PFC to make a queue of known length, and {}", failure.what()));
  }
  return CurveSearch(device).run();
}

}  // namespace

std::vector<Test> ecn_tests(const SwitchSource& source) {
  return {{"ecn", "marking", on_switch(source, test_marking)},
          {"ecn", "not-ect", on_switch(source, test_not_ect)},
          {"ecn", "marking-curve", on_switch(source, test_marking_curve)}};
}

}  // namespace sluice::tester
