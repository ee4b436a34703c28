#include "engine/packet/window_loop.hpp"

#include "core/prefetch.hpp"

namespace sluice {

WindowLoop::WindowLoop(Fabric& fabric, std::vector<NodeId> nodes)
    : nodes_(std::move(nodes)),
      is_beyond_cache_(fabric.is_beyond_cache()),
      has_devices_(fabric.part().on_real_ports),
      slot_of_(fabric.experiment().topology.node_count()),
      first_port_of_(slot_of_.size()),
      tap_(fabric.make_tap()) {
  for (const NodeId node : nodes_) {
    const Fabric::Placement placement = fabric.placement_of(node);
    if (placement.first_port == 0) {
      Slot& slot = *slots_.emplace_back(std::make_unique<Slot>());
      slot.node = placement.node;
      slot.sorts_arrivals = slot.node->sorts_arrivals();
    }
    slot_of_[node] = slots_.back().get();
    first_port_of_[node] = placement.first_port;
  }
  for (const NodeId node : nodes_) {
    for (PortId port = 0; port < fabric.experiment().topology.port_count(node); ++port)
      connect(fabric.experiment(), {node, port});
  }
  choose_sides();
  scratch_.frames_are_cold = is_beyond_cache_ || !exits_.empty();
}

/// Breadth first. In a topology with a loop of odd length, some cable stays within one side.
void WindowLoop::choose_sides() {
  std::vector<Slot*> reached;
  const auto put = [&](Slot& slot, Side& side) {
    if (slot.node == nullptr || slot.side != nullptr) return;
    slot.side = &side;
    reached.push_back(&slot);
  };
  for (std::size_t next = 0; const auto& root : slots_) {
    for (put(*root, sides_[0]); next < reached.size(); ++next) {
      const Slot& slot = *reached[next];
      for (const Cable& cable : slot.cables) put(*cable.to, sides_[slot.side == sides_.data() ? 1 : 0]);
    }
  }
  for (const auto& slot : slots_) {
    if (slot->node == nullptr) continue;
    Side& side = *slot->side;
    slot->index = side.sleepers.add_slot();
    side.slots.push_back(slot.get());
    side.awake.push_back(slot.get());
    side.earliest_awake = {};
    side.longest_window = earlier(side.longest_window, slot->node->longest_window());
    for (const Cable& cable : slot->cables) {
      Time& shortest = cable.to->side == &side ? side.longest_window : side.delay_to_other;
      if (cable.to->node != nullptr) shortest = earlier(shortest, cable.delay);
    }
  }
  for (const Side& side : sides_)
    longest_window_ = std::min({longest_window_, side.longest_window, side.delay_to_other});
}

void WindowLoop::connect(const Experiment& experiment, LinkEnd end) {
  const LinkEnd peer = experiment.topology.peer_of(end);
  Cable cable{slot_of_[peer.node], experiment.delay_from(end),
              first_port_of_[peer.node] + peer.port - (first_port_of_[end.node] + end.port)};
  if (cable.to == nullptr) {
    // An exit's slot counts as awake for ever, so it never gets on the list to be polled.
    cable.to = slots_.emplace_back(std::make_unique<Slot>()).get();
    exits_.push_back({end, &cable.to->inbox.frames()});
  }
  slot_of_[end.node]->cables.push_back(cable);
  slot_of_[end.node]->ends.push_back(end);
}

void WindowLoop::run(Window window) {
  for (std::size_t index = 0; index < sides_.size(); ++index) {
    if (sides_[index].next_work() >= window.until) continue;
    run_side(sides_[index], window);
    note_arrivals(sides_[1 - index]);
  }
}

void WindowLoop::run_until(Time end, int divisor) {
  while (next_work() < end) {
    const std::size_t behind = sides_[1].next_work() < sides_[0].next_work() ? 1 : 0;
    Side& side = sides_[behind];
    Side& other = sides_[1 - behind];
    const Time from = side.next_work();
    // The other side does nothing until it has work, or hears from this one.
    const Time first_arrival = earlier(other.next_work(), from + side.delay_to_other) + other.delay_to_other;
    const Time length = earlier(first_arrival - from, side.longest_window) / divisor;
    run_side(side, {from, earlier(from + later(length, Time{1}), end)});
    note_arrivals(other);
  }
}

void WindowLoop::run_side(Side& side, Window window) {
  while (side.sleepers.earliest() < window.until) rouse(*side.slots[side.sleepers.earliest_slot()]);
  // Polling appends to the list, but only nodes whose work lies beyond this window.
  const std::size_t candidates = side.awake.size();
  for (std::size_t index = 0; index < candidates; ++index) {
    if (is_beyond_cache_) look_ahead(std::span(side.awake).first(candidates).subspan(index), window.until);
    if (side.awake[index]->next_work < window.until) poll(*side.awake[index], window);
  }

  const Time soon = window.until + 4 * (window.until - window.from);
  Time earliest = kNever;
  std::erase_if(side.awake, [&](Slot* slot) {
    if (slot->next_work < soon) {
      earliest = earlier(earliest, slot->next_work);
      return false;
    }
    slot->is_awake = false;
    side.sleepers.bring_forward(slot->index, slot->next_work);
    return true;
  });
  side.earliest_awake = earliest;
}

void WindowLoop::note_arrivals(Side& side) {
  Time earliest = kNever;
  for (const Slot* const slot : side.awake) earliest = earlier(earliest, slot->next_work);
  side.earliest_awake = earliest;
}

/// In steps, since each needs the addresses that the one before has fetched. The first node is about to run.
void WindowLoop::look_ahead(std::span<Slot* const> awake, Time until) {
  const auto due_at = [&](std::size_t place) {
    return place < awake.size() && awake[place]->next_work < until ? awake[place] : nullptr;
  };
  if (awake.size() > 4) prefetch_lines(awake[4], 2);
  if (const Slot* const slot = due_at(3)) {
    prefetch_lines(slot->node, Node::kFirstLines);
    prefetch_lines(slot->cables.data(), slot->cables.size() * sizeof(Cable) / kCacheLine + 1);
  }
  if (const Slot* const slot = due_at(2)) {
    slot->inbox.prefetch();
    if (is_busy(*slot)) slot->node->prefetch(Node::Turn::kAfterNext);
    for (const Cable& cable : slot->cables) prefetch_lines(cable.to);
  }
  if (const Slot* const slot = due_at(1)) {
    if (slot->cables.size() == 1) slot->inbox.prefetch_frames();
    if (is_busy(*slot)) slot->node->prefetch(Node::Turn::kNext);
    for (const Cable& cable : slot->cables) cable.to->inbox.prefetch_end();
  }
}

inline Inbox::Burst WindowLoop::take_arrivals(Slot& slot, Window window) {
  if (slot.sorts_arrivals) return slot.inbox.take_all(scratch_);
  if (slot.cables.size() != 1) return slot.inbox.take(window, scratch_);
  if (!is_beyond_cache_ && scratch_.frames_are_cold) slot.inbox.prefetch_frames();
  return slot.inbox.take_in_order(window.until);
}

void WindowLoop::poll(Slot& slot, Window window) {
  if (slot.cables.size() == 1 && !tap_) return poll_into(slot.cables.front(), slot, window);
  const Inbox::Burst burst = take_arrivals(slot, window);
  departures_.clear();
  slot.next_work = earlier(burst.next_arrival, slot.node->poll(burst.frames, window, departures_));

  if (tap_) apply_tap(slot);
  const Cable* const cables = slot.cables.data();
  std::span<TimedFrame> departures = departures_;
  if (has_devices_) departures = departures.subspan(pass_first_run(departures, cables));
  for (const TimedFrame& departure : departures) {
    const Cable& cable = cables[departure.port()];
    Slot& to = *cable.to;
    const TimedFrame arrival = departure.shifted(cable.delay, cable.port_change);
    to.inbox.add(arrival);
    wake(to, arrival.at());
  }
}

/// A device's burst mostly leaves by one port. Says how many frames it has passed on.
[[gnu::noinline]] std::size_t WindowLoop::pass_first_run(std::span<TimedFrame> departures,
                                                         const Cable* cables) {
  if (departures.empty()) return 0;
  const PortId port = departures.front().port();
  const Cable cable = cables[port];
  auto next = departures.begin();
#pragma GCC unroll 4
  for (; next != departures.end(); ++next) {
    if (next->port() != port) break;
    *next = next->shifted(cable.delay, cable.port_change);
  }
  std::vector<TimedFrame>& inbox = cable.to->inbox.frames();
  inbox.insert(inbox.end(), departures.begin(), next);
  wake(*cable.to, departures.front().at());
  return static_cast<std::size_t>(next - departures.begin());
}

/// A node with one cable puts its departures straight into the inbox at the other end.
[[gnu::always_inline]] inline void WindowLoop::poll_into(const Cable& cable, Slot& slot, Window window) {
  const Inbox::Burst burst = take_arrivals(slot, window);
  std::vector<TimedFrame>& inbox = cable.to->inbox.frames();
  const std::size_t before = inbox.size();
  slot.next_work = earlier(burst.next_arrival, slot.node->poll(burst.frames, window, inbox));
  const std::span<TimedFrame> sent = std::span(inbox).subspan(before);
  if (sent.empty()) return;
  for (const Cable copy = cable; TimedFrame & frame : sent)
    frame = frame.shifted(copy.delay, copy.port_change);
  wake(*cable.to, sent.front().at());
}

void WindowLoop::add_tap(Tap tap) {
  if (!tap_) std::swap(tap_, tap);
  if (!tap) return;
  tap_ = [first = std::move(tap_), second = std::move(tap)](LinkEnd from, Time at, const Frame& frame) {
    return first(from, at, frame) && second(from, at, frame);
  };
}

[[gnu::noinline]] void WindowLoop::tap_arrivals(LinkEnd from, std::span<const TimedFrame> frames) const {
  for (const TimedFrame& arrival : frames) {
    Frame frame = arrival.claim();
    tap_(from, arrival.at(), frame);
    (void)frame.release();
  }
}

void WindowLoop::apply_tap(const Slot& slot) {
  std::erase_if(departures_, [&](const TimedFrame& departure) {
    Frame frame = departure.claim();
    if (!tap_(slot.ends[departure.port()], departure.at(), frame)) return true;
    (void)frame.release();
    return false;
  });
}

[[gnu::noinline]] void WindowLoop::rouse(Slot& slot) {
  Side& side = *slot.side;
  slot.is_awake = true;
  side.awake.push_back(&slot);
  if (side.sleepers.deadline(slot.index) != kNever) side.sleepers.set(slot.index, kNever);
}

void WindowLoop::wake(NodeId node, Time now) {
  Slot& slot = *slot_of_[node];
  wake(slot, now);
  slot.side->earliest_awake = earlier(slot.side->earliest_awake, slot.next_work);
}

void WindowLoop::wake_all(Time now) {
  for (const NodeId node : nodes_) wake(node, now);
}

void WindowLoop::skip(Window skipped) {
  for (const auto& slot : slots_) {
    if (slot->node != nullptr) slot->node->skip(skipped);
  }
}

void WindowLoop::block_port(LinkEnd end, bool blocked, Time now) {
  slot_of_[end.node]->node->block_port(static_cast<PortId>(first_port_of_[end.node] + end.port), blocked,
                                       now);
  wake(end.node, now);
}

}  // namespace sluice
