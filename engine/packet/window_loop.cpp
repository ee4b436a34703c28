#include "engine/packet/window_loop.hpp"

#include "core/prefetch.hpp"

namespace sluice {

WindowLoop::WindowLoop(Fabric& fabric, std::vector<NodeId> nodes)
    : nodes_(std::move(nodes)),
      slot_of_(fabric.experiment().topology.node_count()),
      first_port_of_(slot_of_.size()),
      tap_(fabric.make_tap()) {
  for (const NodeId node : nodes_) {
    const Fabric::Placement placement = fabric.placement_of(node);
    if (placement.first_port == 0) {
      Slot& slot = *slots_.emplace_back(std::make_unique<Slot>());
      slot.node = placement.node;
      slot.sorts_arrivals = slot.node->sorts_arrivals();
      longest_window_ = earlier(longest_window_, slot.node->longest_window());
      slot.index = sleepers_.add_slot();
      awake_.push_back(&slot);
    }
    slot_of_[node] = slots_.back().get();
    first_port_of_[node] = placement.first_port;
  }
  for (const NodeId node : nodes_) {
    for (PortId port = 0; port < fabric.experiment().topology.port_count(node); ++port)
      connect(fabric.experiment(), {node, port});
  }
}

void WindowLoop::connect(const Experiment& experiment, LinkEnd end) {
  const LinkEnd peer = experiment.topology.peer_of(end);
  Cable cable{slot_of_[peer.node], experiment.delay_from(end),
              static_cast<PortId>(first_port_of_[peer.node] + peer.port)};
  if (cable.to != nullptr) {
    longest_window_ = earlier(longest_window_, cable.delay);
  } else {
    // An exit's slot counts as awake for ever, so it never gets on the list to be polled.
    cable.to = slots_.emplace_back(std::make_unique<Slot>()).get();
    exits_.push_back({end, &cable.to->inbox.frames()});
  }
  slot_of_[end.node]->cables.push_back(cable);
  slot_of_[end.node]->ends.push_back(end);
}

void WindowLoop::run(Window window) {
  while (sleepers_.earliest() < window.until) rouse(*slots_[sleepers_.earliest_slot()]);
  // Polling appends to the list, but only nodes whose work lies beyond this window.
  const std::size_t candidates = awake_.size();
  for (std::size_t index = 0; index < candidates; ++index) {
    if (is_large_) look_ahead(index);
    if (awake_[index]->next_work < window.until) poll(*awake_[index], window);
  }

  const Time soon = window.until + 4 * (window.until - window.from);
  earliest_awake_ = kNever;
  std::erase_if(awake_, [&](Slot* slot) {
    if (slot->next_work < soon) {
      earliest_awake_ = earlier(earliest_awake_, slot->next_work);
      return false;
    }
    slot->is_awake = false;
    sleepers_.bring_forward(slot->index, slot->next_work);
    return true;
  });
}

/// In two steps, since each needs the addresses that the one before has fetched.
void WindowLoop::look_ahead(std::size_t index) const {
  if (index + 2 >= awake_.size()) return;
  __builtin_prefetch(awake_[index + 2]);
  __builtin_prefetch(&awake_[index + 2]->cables);
  const Slot& next = *awake_[index + 1];
  next.inbox.prefetch();
  __builtin_prefetch(next.cables.data());
  prefetch_lines(next.node, 12);
}

inline Inbox::Burst WindowLoop::take_arrivals(Slot& slot, Window window) {
  if (slot.sorts_arrivals) return slot.inbox.take_all(scratch_);
  return slot.cables.size() == 1 ? slot.inbox.take_in_order(window.until) : slot.inbox.take(window, scratch_);
}

void WindowLoop::poll(Slot& slot, Window window) {
  const Inbox::Burst burst = take_arrivals(slot, window);
  departures_.clear();
  slot.next_work = earlier(burst.next_arrival, slot.node->poll(burst.frames, window, departures_));

  if (tap_) apply_tap(slot);
  for (const TimedFrame& departure : departures_) {
    const Cable& cable = slot.cables[departure.port()];
    const Time arrival = departure.at() + cable.delay;
    cable.to->inbox.add(departure.moved_to(arrival, cable.port));
    wake(*cable.to, arrival);
  }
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

void WindowLoop::rouse(Slot& slot) {
  slot.is_awake = true;
  awake_.push_back(&slot);
  if (sleepers_.deadline(slot.index) != kNever) sleepers_.set(slot.index, kNever);
}

void WindowLoop::wake(NodeId node, Time now) {
  wake(*slot_of_[node], now);
  earliest_awake_ = earlier(earliest_awake_, slot_of_[node]->next_work);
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
