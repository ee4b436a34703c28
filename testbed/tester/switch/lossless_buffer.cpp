#include "testbed/tester/switch/lossless_buffer.hpp"

#include "core/quantity.hpp"
#include "switch/policy/buffer_plan.hpp"
#include "testbed/tester/arithmetic.hpp"
#include "testbed/tester/switch/hold.hpp"

namespace sluice::tester {
namespace {

/// Fine enough for alpha, which rests on the difference between two thresholds.
constexpr double kFine = 2e-5;

void fill_all(Hold& hold, Survey& survey, std::span<const Backlog> backlogs) {
  for (const Backlog& each : backlogs)
    hold.fill(each.path, shape_of_bytes(survey.tester(), each.bytes, survey.safe_rate(each.path)));
}

}  // namespace

Bytes LosslessBuffer::fill_until_paused(Path path, std::span<const Backlog> others) {
  const Bytes full = tester_.full_frame();
  const Rate rate = survey_.safe_rate(path);
  const TesterPort& sender = tester_.port(path.from);
  return tester_.attempt([&] {
    Hold hold(tester_);
    fill_all(hold, survey_, others);
    const Flow& flow = hold.fill(path, {rate, {full}, tester_.settings().largest_buffer / full});
    const bool is_paused = hold.is_paused(path.from);
    const TesterPort::PausesSeen seen = sender.pauses();
    hold.release();
    if (flow.intact() == 0) hold.require_all_arrived();
    if (seen.was_global)
      throw Failed("the switch pauses the sender's whole link (802.3x), and not one priority");
    if (const PriorityMask wrong = seen.ever & ~mask_of(flow.priority); wrong != 0)
      throw Failed(fmt::format("the switch pauses priority {} for traffic of priority {}",
                               std::countr_zero(wrong), flow.priority));
    if (is_paused) return flow.sent() * full;
    if (!sender.cable().loses_pauses_in.empty())
      throw Skipped(fmt::format("no pause came, but {} may hide them; check with `sluice doctor --loop`",
                                sender.cable().loses_pauses_in));
    if (flow.lost() == 0)
      throw Skipped(fmt::format("the switch held {} without a pause; raise test.largest_buffer",
                                approximate_size(flow.sent() * full)));
    throw Failed(fmt::format("the switch never pauses the sender: it holds {}, and drops the rest",
                             approximate_size(flow.received() * full)));
  });
}

Bytes LosslessBuffer::threshold(Path path, std::span<const Backlog> others, double share) {
  const Rate rate = survey_.safe_rate(path);
  const auto is_taken = [&](Bytes bytes) {
    return tester_.attempt([&] {
      Hold hold(tester_);
      fill_all(hold, survey_, others);
      hold.fill(path, shape_of_bytes(tester_, bytes, rate));
      const bool is_paused = hold.is_paused(path.from);
      hold.release();
      if (!is_paused) hold.require_all_arrived();
      return !is_paused;
    });
  };
  // What was sent until the pause came is a little too much.
  Bytes high = fill_until_paused(path, others);
  Bytes low = 0;
  for (Bytes step = 2 * tester_.full_frame(); (low = std::max<Bytes>(high - step, 0)) > 0 && !is_taken(low);
       step *= 2)
    high = low;
  return bisect(low, high, std::llround(share * static_cast<double>(high)), is_taken);
}

Bytes LosslessBuffer::threshold() {
  if (threshold_) return *threshold_;
  survey_.require_pfc();
  return threshold_.emplace(threshold(survey_.path(), {}, kFine));
}

/// A port is paused when it holds alpha times what is free, so its threshold is alpha / (1 + alpha) of
/// whatever the others leave. The frame that is tested is not yet in the pool, and counts as free.
LosslessBuffer::Pool LosslessBuffer::pool() {
  if (pool_) return *pool_;
  const Bytes alone = threshold();
  if (alone < 4 * kReserved) throw Skipped("the pause threshold is too low to tell how the buffer is shared");
  const std::array other{Backlog{survey_.path(), alone - alone / 16}};
  const Bytes beside = threshold(survey_.path().back(), other, kFine);
  const Bytes reserved = reserve(other[0].bytes, alone - beside);
  constexpr double kMostAlpha = 1024;
  const double share = std::clamp(ratio(alone - beside, other[0].bytes - reserved), 1 / (kMostAlpha + 1),
                                  kMostAlpha / (kMostAlpha + 1));
  return pool_.emplace(
      Pool{std::llround(static_cast<double>(alone - reserved) / share) - tester_.full_frame(),
           share / (1 - share), reserved});
}

/// A backlog lowers the threshold in proportion to what it holds beyond its reserve, so a second one tells
/// that.
Bytes LosslessBuffer::reserve(Bytes backlog, Bytes fall) {
  for (const Bytes smaller : {backlog / 2, backlog - backlog / 8}) {
    const std::array other{Backlog{survey_.path(), smaller}};
    const Bytes smaller_fall = threshold() - threshold(survey_.path().back(), other, kFine);
    if (smaller_fall >= fall) break;
    if (smaller_fall < fall / 50) continue;  // it lay within the reserve
    const Bytes found =
        backlog - std::llround(static_cast<double>(backlog - smaller) * ratio(fall, fall - smaller_fall));
    // A switch in software lets a frame more or less in, and one in hardware counts in cells.
    const Bytes doubt = tester_.bench().is_real() ? backlog / 20 : backlog / 500;
    return found > kReserved + std::max(doubt, kReserved) && found < smaller ? found : kReserved;
  }
  return kReserved;
}

std::int64_t LosslessBuffer::frames_kept(std::vector<Bytes> sizes) {
  const Path path = survey_.path();
  const std::array up_to_threshold{Backlog{path, threshold()}};
  return tester_.attempt([&] {
    Hold hold(tester_);
    fill_all(hold, survey_, up_to_threshold);
    TesterPort& sender = tester_.port(path.from);
    sender.ignore_pauses(tester_.settings().priority, true, tester_.bench().now());
    Flow& flow = tester_.send(path, tester_.settings().priority, {sender.rate(), sizes, std::ssize(sizes)});
    tester_.wait_until_sent(flow);
    tester_.fence(path, tester_.settings().lossy_priority);
    if (flow.received() > 0) throw lapse_of(tester_, path.to);
    hold.release();
    hold.require_all_arrived();
    tester_.drain(flow);
    return flow.intact();
  });
}

const LosslessBuffer::Headroom& LosslessBuffer::headroom() {
  if (headroom_) return *headroom_;
  const Bytes full = tester_.full_frame();
  const std::size_t sender = survey_.path().from;
  const PauseLoop loop{rate_of(survey_.from(sender).forwarding_bps), 2 * tester_.cable_delay(sender)};
  // Fewer than a ring holds, so that a cable that pushes back takes them all; and too soon for a watchdog.
  const auto most = static_cast<std::size_t>(std::clamp<Bytes>(loop.rate.bytes_in(20ms) / full, 16, 900));
  Headroom found{std::nullopt, full * static_cast<Bytes>(most), headroom_needed(loop, full)};

  std::vector<Bytes> sizes(most, full);
  if (const auto whole = static_cast<std::size_t>(frames_kept(sizes)); whole < most) {
    // The first frame beyond the threshold has to be a full one.
    sizes.resize(whole);
    sizes.resize(whole > 0 ? whole + static_cast<std::size_t>(full / Headroom::kStep) : 0, Headroom::kStep);
    const std::int64_t small =
        sizes.empty() ? 0 : std::max<std::int64_t>(frames_kept(sizes) - static_cast<std::int64_t>(whole), 0);
    found.size = full * static_cast<Bytes>(whole) + small * Headroom::kStep;
  }
  return headroom_.emplace(found);
}

}  // namespace sluice::tester
