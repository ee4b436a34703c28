#include "switch/buffer_plan.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "core/quantity.hpp"
#include "wire/scheduler.hpp"

namespace sluice {

void BufferSettings::declare(Settings& settings) {
  const kind::Number alpha_range{1.0 / 1024, 1024};
  settings.add("buffer", size, kind::Size{kKiB, kTiB}, "Packet memory, shared by all ports.");
  settings.add("flow_control", flow_control, kind::Choice<FlowControl>{"pfc", "none"},
               "With none, every priority is lossy.");
  settings.add("lossless", lossless, kind::Integers{kPriorityKind}, "The priorities under flow control.");
  settings.add_automatic(
      "headroom", headroom, kind::Size{0, kTiB},
      "Set aside for each port and lossless priority, for what arrives after a pause is decided. "
      "auto is the worst case for the port's rate and cable.");
  settings.add("reserved", reserved, kind::Size{0, kTiB},
               "Set aside for each port and lossless priority, and used before the shared pool.");
  settings.add(
      "alpha", alpha, alpha_range,
      "An ingress port's lossless priority is paused when it holds alpha times the free shared bytes.");
  settings.add_automatic("xon_offset", xon_offset, kind::Size{0, kTiB},
                         "It resumes this far below that threshold. auto is two full frames.");
  settings.add("pause_quanta", quanta, kind::Integer{1, kMostQuanta},
               "The time in a pause, in units of 512 bit times. It is refreshed when half has passed.");
  settings.add("lossy_alpha", lossy_alpha, alpha_range,
               "A lossy egress queue drops when it holds this many times the free shared bytes.");
}

Bytes headroom_needed(const PauseLoop& loop, Bytes largest_frame) {
  // Three frames: the one that crosses the threshold, the one that the pause waits behind, and the one that
  // the peer has just begun when the pause reaches it.
  return loop.rate.bytes_in(loop.round_trip) + 3 * wire_bytes(largest_frame) + wire_bytes(kSmallestFrame);
}

BufferPlan plan_buffer(const BufferSettings& settings, std::span<const PauseLoop> ports,
                       Bytes largest_frame) {
  BufferPlan plan{.lossless = settings.lossless_mask(),
                  .headroom = {},
                  .reserved = settings.reserved,
                  .shared = 0,
                  .xon_offset = settings.xon_offset.value_or(2 * largest_frame),
                  .alpha = settings.alpha,
                  .lossy_alpha = settings.lossy_alpha};
  for (const PauseLoop& port : ports) {
    plan.headroom.push_back(settings.headroom.value_or(headroom_needed(port, largest_frame)));
  }
  const int priorities = std::popcount(plan.lossless);
  const Bytes headroom = std::reduce(plan.headroom.begin(), plan.headroom.end());
  const Bytes set_aside = priorities * (headroom + std::ssize(ports) * plan.reserved);
  plan.shared = settings.size - set_aside;

  if (plan.shared < largest_frame && priorities == 0) {
    throw SettingError(
        "buffer", fmt::format("{} cannot hold one frame of {} B", format_size(settings.size), largest_frame));
  }
  if (plan.shared < largest_frame) {
    throw SettingError("buffer", fmt::format("{} ({} B) is too small for its headroom: {} ports x {} "
                                             "lossless {} x ({} B of headroom on average "
                                             "+ {} B reserved) = {} B, and the shared pool needs room for a "
                                             "frame of {} B. Give it at least {} B, "
                                             "or use fewer lossless priorities or shorter cables",
                                             format_size(settings.size), settings.size, ports.size(),
                                             priorities, priorities == 1 ? "priority" : "priorities",
                                             headroom / std::max<Bytes>(std::ssize(ports), 1), plan.reserved,
                                             set_aside, largest_frame, set_aside + largest_frame));
  }
  const Bytes fewest_quanta = 2 * (wire_bytes(largest_frame) / kBytesPerQuantum + 1);
  if (priorities > 0 && settings.quanta < fewest_quanta) {
    throw SettingError(
        "pause_quanta",
        fmt::format("{} quanta could run out while the refresh waits behind a frame of {} B; use at least {}",
                    settings.quanta, largest_frame, fewest_quanta));
  }
  return plan;
}

}  // namespace sluice
