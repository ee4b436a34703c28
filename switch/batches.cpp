// A short cut for a switch whose balancer never looks at a queue. A batch of frames is then looked up before
// any is admitted, so that the processor waits for all their headers at once, and for no branch.
#include "switch/policy/flow_hash.hpp"
#include "switch/switch.hpp"

namespace sluice {

bool Switch::takes_batches(std::span<const TimedFrame> burst, Window window) const {
  return takes_short_cuts_ && !burst.empty() && events_due_ >= window.until &&
         burst.front().at() >= window.from && is_usual(burst.front().view());
}

/// Says how many frames it has handled. It stops at one that is unusual, or has no route.
std::size_t Switch::poll_in_batches(std::span<const TimedFrame> burst, Window window) {
  bool is_light = begin_light_load(burst.size(), window.from);
  if (on_real_ports_) return is_light ? pass_devices_lightly(burst, window.until) : 0;

  constexpr std::size_t kBatch = 256;
  std::array<RoutedFrame, kBatch>
      routes;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled before use
  const TimedFrame* const prefetch_end = gets_cold_frames_ ? last_to_prefetch(burst) : burst.data();
  std::size_t done = 0;
  for (bool goes_on = true; goes_on;) {
    std::span batch = burst.subspan(done, std::min(kBatch, burst.size() - done));
    batch = batch.first(look_up_batch(batch, prefetch_end, routes.data()));
    const std::size_t passed = is_light ? pass_lightly(batch, routes.data()) : 0;
    if (passed < batch.size()) {
      if (std::exchange(is_light, false)) end_light_load(batch[passed].at());
      admit_batch(batch.subspan(passed), &routes[passed], window.from);
    }
    done += batch.size();
    goes_on = batch.size() == kBatch;
  }
  if (is_light) end_light_load(done < burst.size() ? burst[done].at() : window.until);
  return done;
}

std::size_t Switch::look_up_batch(std::span<const TimedFrame> batch, const TimedFrame* prefetch_end,
                                  RoutedFrame* routes) {
  if (!table_.has_choice()) return find_routes<Lookup::kOnlyPath>(batch, prefetch_end, routes);
  return policies_.balancer ? find_routes<Lookup::kByBalancer>(batch, prefetch_end, routes)
                            : find_routes<Lookup::kByHash>(batch, prefetch_end, routes);
}

template <Switch::Lookup kLookup>
std::size_t Switch::find_routes(std::span<const TimedFrame> batch, const TimedFrame* prefetch_end,
                                RoutedFrame* routes) {
  RoutedFrame* route = routes;
  for (const TimedFrame& arrival : batch) {
    if (&arrival < prefetch_end) Frame::prefetch((&arrival)[kPrefetchDistance].mbuf());
    if (!find_route<kLookup>(arrival, *route)) [[unlikely]] {
      break;
    }
    ++route;
  }
  // It only says what to prefetch, so a sample does.
  if (route != routes) used_priorities_ |= mask_of(route[-1].of_dscp.priority);
  return static_cast<std::size_t>(route - routes);
}

/// False if the frame is unusual, or has no route.
template <Switch::Lookup kLookup>
bool Switch::find_route(TimedFrame arrival, RoutedFrame& route) {
  const FrameView frame = arrival.view();
  if (!is_usual(frame)) [[unlikely]] {
    return false;
  }
  route.size = static_cast<std::uint32_t>(frame.size);
  route.of_dscp = classes_[traffic_class(frame.data(), kPlainLayout) >> 2U];
  const Metadata meta{arrival.at(), kPlainLayout, route.of_dscp.priority, arrival.port()};
  if constexpr (kLookup == Lookup::kOnRealPorts) {
    Frame lent = arrival.claim();
    route.egress = look_up(meta, lent);
    (void)lent.release();
    return route.egress != kNoPort;
  }
  const HostId host = host_with_mac(ethernet_of(frame.data()).destination);
  if (!table_.is_host(host)) [[unlikely]] {
    return false;
  }
  const Attachment& attachment = table_.attachment_of(host);
  if (kLookup == Lookup::kByHash) {
    route.egress = hashed_port(table_.ports_to(attachment), frame.data(), kPlainLayout, policies_.hash_salt);
  } else if (table_.is_here(attachment)) {
    route.egress = attachment.port;
  } else if (const auto ports = table_.ports_to(attachment);
             kLookup == Lookup::kByBalancer && ports.size() > 1) {
    route.egress = policies_.balancer->choose({meta, frame}, {ports, attachment.edge}, *this);
  } else {
    route.egress = ports.front();
  }
  return route.egress != kNoPort;
}

[[gnu::noinline, gnu::flatten]] void Switch::admit_batch(std::span<const TimedFrame> batch,
                                                         const RoutedFrame* routes, Time from) {
  settle_buffer();
  for (const TimedFrame& arrival : batch) {
    const RoutedFrame route = *routes++;
    run_timers_before(arrival.at(), from);
    admit_routed(arrival, route);
  }
}

void Switch::admit_routed(TimedFrame arrival, RoutedFrame route) {
  admit({arrival.at(), kPlainLayout, route.of_dscp.priority, arrival.port(), route.egress}, arrival.claim());
}

}  // namespace sluice
